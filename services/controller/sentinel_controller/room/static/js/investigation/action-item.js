// An action item: proposed, accepted for an owner, then closed.

import { h } from "../dom.js";
import { choice, line, text, tick } from "../fields.js";
import { button, chip, meta } from "../parts.js";
import { may } from "../session.js";
import { day, now } from "../time.js";
import { label } from "../words.js";
import { give } from "./steering.js";

const STATES = { proposed: ["plain", "Proposed", "info"], accepted: ["info", "Accepted", "person"], closed: ["good", "Closed"] };
const PRIORITIES = ["high", "medium", "low"].map((priority) => [priority, label(priority)]);

export function actionItem(id, item, source, changeable = true) {
  const due = item.due && `${item.due}T23:59:59`;
  const overdue = item.state === "accepted" && Date.parse(due) < now();
  const next = { proposed: button("Accept…", () => accept(id, item)), accepted: button("Close…", () => close(id, item)) };
  return h("li.stack.tight", { key: item.id },
    h("p.strong", item.summary),
    h("p.muted.small", item.outcome ? `Outcome: ${item.outcome}` : `Done when: ${item.verification}`),
    meta(item.owner ?? "No owner", `${label(item.priority)} priority`, due && `due ${day(due)}`, source),
    h("div.spread", overdue ? chip("bad", "Overdue") : chip(...STATES[item.state]), changeable && may("responder") && next[item.state]),
  );
}

const accept = (id, item) =>
  give(id, "action-items/accept", {
    title: "Accept this action item",
    says: item.summary,
    fields: [
      line("owner", "Owner", { required: true, value: item.owner }),
      choice("priority", "Priority", PRIORITIES, item.priority),
      line("due", "Due", { type: "date", required: true }),
      tick("ticket", "Also request approval to file a ticket"),
    ],
    submit: "Accept",
    body: (values) => ({ ...values, item_id: item.id }),
  });

const close = (id, item) =>
  give(id, "action-items/close", {
    title: "Close this action item",
    says: `Done when: ${item.verification}`,
    fields: text("outcome", "How it was verified", { required: true }),
    submit: "Close it",
    body: (values) => ({ ...values, item_id: item.id }),
  });
