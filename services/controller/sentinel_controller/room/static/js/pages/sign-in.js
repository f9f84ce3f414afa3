import { h } from "../dom.js";
import { line } from "../fields.js";
import { MARK } from "../icons.js";
import { asked, refresh } from "../navigation.js";
import { notice } from "../parts.js";
import { session, signIn } from "../session.js";

const REFUSALS = new Map([
  ["role", "Your provider knows you, but none of your groups has a role in SENTINEL. Ask whoever runs it."],
  ["expired", "That sign-in took too long, or began in another browser. Try again."],
  ["provider", "Single sign-on failed, and the controller's log says why. A token still works."],
]);

let problem = "";

export const load = () => null;
export const title = () => "Sign in";

function whyEnded() {
  const why = { revoked: "Your access was revoked. An approval of yours that has not yet run no longer counts.", expired: "Your session has expired." };
  const unsent = session.lost?.interrupted ? " The dialog that you had open was not sent. What you wrote in it is kept in this tab." : "";
  return (session.ended || session.lost) && (why[session.ended] ?? "You were signed out.") + unsent;
}

export function view() {
  const refused = problem || whyEnded() || REFUSALS.get(asked("refused"));
  const start = `/auth/oidc/start?${new URLSearchParams({ then: location.pathname })}`;
  return h("section.card.sign-in",
    h("img", { src: MARK, alt: "" }),
    h("h1", "Sign in to SENTINEL"),
    refused && h("div", { role: "alert" }, notice("bad", refused)),
    session.oidc && [h("a.button.primary", { href: start, "data-leaves": true }, "Continue with single sign-on"), h("p.or", "or")],
    h("form.stack", { onsubmit },
      line("token", "Token", { type: "password", required: true, autocomplete: "current-password" }),
      h(session.oidc ? "button.button" : "button.button.primary", "Sign in"),
    ),
    h("p.muted.small", session.demo
      ? "Open the address that the demo printed in your terminal: it signs you in."
      : ["To make a token, run this where SENTINEL runs:", h("code.command", "sentinel token create NAME --role approver")]),
  );
}

async function onsubmit(event) {
  event.preventDefault();
  problem = await signIn(event.target.elements.token.value).then(() => "", (error) => error.message);
  refresh();
}
