// Who holds which role, and the handoff of command.

import { h } from "../dom.js";
import { person, text } from "../fields.js";
import { bullets, button, buttons, card } from "../parts.js";
import { may, session } from "../session.js";
import { ago } from "../time.js";
import { nameOf } from "../words.js";
import { commander, holders } from "./state.js";
import { give } from "./steering.js";

const LEADS = { operations_lead: "Operations lead", communications_lead: "Communications lead" };

export function roles(found) {
  const inCommand = may("admin") || (may("responder") && commander(found) === session.caller.name);
  const holder = (role) => holders(found).find((held) => held.role === role)?.person;
  const owners = holders(found).filter((held) => held.component);
  const row = (name, who, action) =>
    h("li.spread", { key: name }, h("div", h("p.muted.small", name), h(who ? "p.strong" : "p", who ?? "No one")), !found.ended_at && action);
  const assigns = (name, who, command) => row(name, who, inCommand &&
    h("button.button", { "aria-label": `Assign: ${name}`, onclick: () => assign(found, name, who, command) }, who ? "Change…" : "Assign…"));
  const services = new Set([...owners.map((held) => held.component), found.diagnosis?.component].filter(Boolean));
  return card("Roles", null,
    h("ul.divided",
      row("Incident Commander", commander(found), commander(found)
        ? inCommand && button("Hand off…", () => offer(found))
        : may("responder") && button("Name a commander…", () => nameCommander(found), ".primary")),
      Object.entries(LEADS).map(([role, name]) => assigns(name, holder(role), { role })),
      [...services].map((component) =>
        assigns(`Owner of ${nameOf(component)}`, owners.find((held) => held.component === component)?.person, { role: "service_owner", component })),
    ),
    !inCommand && !found.ended_at && commander(found) && h("p.muted.small", "The commander or an admin gives roles and hands off."),
  );
}

export const nameCommander = (found) =>
  give(found.id, "assignments", {
    title: "Name the Incident Commander",
    fields: person("person", "Person", { value: session.caller.name }),
    submit: "Give command",
    body: ({ person }) => ({ role: "commander", person }),
  });

const assign = (found, name, holder, command) =>
  give(found.id, "assignments", {
    title: name,
    fields: person("person", holder ? "Person (empty ends the assignment)" : "Person", { value: holder, required: !holder }),
    submit: "Assign",
    body: ({ person }) => ({ ...command, person: person || null }),
  });

const offer = (found) =>
  give(found.id, "handoff", {
    title: "Hand off command",
    says: "Command passes only when they acknowledge. Approvals that have not yet run are then void.",
    fields: person("to", "To"),
    submit: "Offer command",
  });

export function handoff(found) {
  const offered = found.handoff;
  if (!offered) return null;
  const mine = offered.to === session.caller.name && may("responder");
  return card("Handoff", null,
    h("p", `${offered.offered_by} offered command to ${mine ? "you" : offered.to} `, ago(offered.offered_at), "."),
    mine ? buttons(button("Read and take command…", () => acknowledge(found, offered.snapshot), ".primary"))
      : h("p.muted.small", "Nothing changes until they acknowledge."),
  );
}

function acknowledge(found, { situation, digest }) {
  const part = (name, items) => Object.values(items).length > 0 && h("div.small", h("h3", name), bullets(Object.values(items)));
  give(found.id, "handoff/acknowledge", {
    title: "Take command?",
    says: [
      h("p", situation.impact),
      part("Thought to be the cause", situation.active_hypotheses),
      part("Waiting for approval, and void once you take command", situation.pending_approvals),
      part("Done so far", situation.operations),
      part("Contradictions", situation.contradictions),
      part("Not known", [...situation.open_questions, ...situation.evidence_gaps]),
      part("Confirmed", situation.confirmed_facts),
      part("Ruled out", situation.rejected_hypotheses),
    ],
    fields: text("correction", "Correction (optional)", { rows: 2 }),
    submit: "Take command",
    body: ({ correction }) => ({ digest, corrections: correction ? [correction] : [] }),
  });
}
