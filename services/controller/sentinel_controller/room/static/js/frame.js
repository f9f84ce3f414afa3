// The bar at the top of every page, and the warning that the page is no longer current.

import { pathOf } from "./api.js";
import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { icon, MARK } from "./icons.js";
import { session, signOut } from "./session.js";
import { second } from "./time.js";

const PLACES = { "/": "Overview", "/history": "History", "/changes": "Changes", "/action-items": "Action items" };
const CONNECTIONS = { live: ["good", "Live"], connecting: ["clock", "Connecting"], dropped: ["warn", "Offline"] };

export function frame({ connection, failing, readAt, offers }) {
  if (!session.caller) return [];
  const behind = failing || connection === "dropped";
  const [tone, word] = CONNECTIONS[behind ? "dropped" : connection];
  const place = ([href, name]) => h("a", { href, "aria-current": location.pathname === href && "page" }, name);
  return [
    h("button.skip", { onclick: () => document.getElementById("page").focus() }, "Skip to the content"),
    h("div.bar",
      h("a.brand", { href: "/", "aria-label": "SENTINEL" }, h("img", { src: MARK, alt: "" }), h("span", "SENTINEL")),
      h("nav", { "aria-label": "Pages" }, Object.entries(PLACES).map(place)),
      h(`span.connection.${tone}`, { title: word }, icon(tone), h("span", word)),
      h("button.account", { onclick: account, "aria-label": `Signed in as ${session.caller.name}` }, icon("person"), h("span", session.caller.name)),
    ),
    offers.map(offer),
    behind && h("p.behind", { role: "alert" }, icon("warn"),
      `Connection lost. Reconnecting…${readAt ? ` This page is as of ${second(readAt)}.` : ""}`),
  ];
}

const offer = (found) =>
  h("p.offer", { key: found.id, role: "status" }, icon("person"),
    h("span", "You are offered command of ", h("a", { href: `/${pathOf(found.id)}/command` }, found.title)));

const account = () =>
  ask({
    title: `Signed in as ${session.caller.name}`,
    body: h("p", `You have the ${session.caller.role} role. What you do here is recorded under this name.`),
    submit: "Sign out",
    send: signOut,
  });
