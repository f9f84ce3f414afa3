// The Post-Mortem: facts apart from inferences, its review, and its action items.

import { get, pathOf } from "../api.js";
import { h } from "../dom.js";
import { text, tick } from "../fields.js";
import { bullets, button, buttons, card, chip, more, terms } from "../parts.js";
import { may } from "../session.js";
import { span } from "../time.js";
import { count, label } from "../words.js";
import { actionItem } from "./action-item.js";
import { communications } from "./command.js";
import { confidence } from "./diagnosis.js";
import { pieces } from "./evidence.js";
import { evidenceOf } from "./state.js";
import { give } from "./steering.js";
import { events, isKey } from "./timeline.js";

const STATES = { in_progress: ["plain", "In progress", "clock"], draft: ["info", "Draft", "person"], approved: ["good", "Approved"] };
const MEASURES = { seconds_to_mitigation: "To mitigation", seconds_to_recovery: "To recovery" };

export const load = (id) => get(`${pathOf(id)}/postmortem`);

export function view(found, paper) {
  const topics = [...new Set(paper.facts.map((fact) => fact.topic))];
  const facts = (topic) => bullets(paper.facts.filter((fact) => fact.topic === topic).map((fact) => fact.statement));
  const addenda = paper.addenda.filter(isKey);
  return h("div.summary",
    card("Summary", null, h("p.finding", paper.summary),
      terms(...Object.entries(MEASURES).map(([name, words]) => [words, found.measures[name] !== null && span(found.measures[name])]))),
    h("div.stack.wide.response", communications(found), review(found, paper),
      paper.action_items.length > 0 && card("Action items", null,
        h("ul.divided", paper.action_items.map((item) => actionItem(found.id, item, null, Boolean(found.ended_at)))))),
    h("div.stack.wide.grounds",
      card("Facts", h("span.muted.small", "From the record"), topics.map((topic) => h("div", h("h3", label(topic)), facts(topic)))),
      paper.inferences.length > 0 && card("Inferences", h("span.muted.small", "Drawn from Evidence"), h("ul.divided", paper.inferences.map((one) => inference(found, one)))),
      paper.detection_gaps.length > 0 && card("Detection gaps", null, bullets(paper.detection_gaps)),
      card("Timeline", null, events(paper.timeline.filter(isKey).slice(0, 200)), h("a", { href: `/${pathOf(found.id)}/timeline?all=yes` }, "Show every record")),
      addenda.length > 0 && card("Added since", null, events(addenda.slice(-200))),
    ),
  );
}

const inference = (found, one) =>
  h("li.stack.tight",
    h("div.spread", h("h3", label(one.topic)), confidence(one.confidence)),
    h("p", one.statement),
    more(`${count(one.evidence.length, "piece")} of Evidence`, pieces(found, evidenceOf(found, one.evidence))));

function review(found, paper) {
  const words = {
    in_progress: "It can be reviewed once the Investigation ends.",
    draft: "Read it, then approve it. Later Investigations cite only a Diagnosis that a person confirmed.",
    approved: `Approved by ${paper.reviewed_by}. The Diagnosis is ${found.conclusion ? "" : "not "}confirmed.`,
  };
  return card("Review", chip(...STATES[paper.state]), h("p", words[paper.state]),
    buttons(
      paper.state === "draft" && may("approver") && button("Approve the Post-Mortem…", () => approve(found), ".primary"),
      h("a.button", { href: `/api/v1/${pathOf(found.id)}/postmortem.md`, download: `postmortem-${found.id}.md` }, "Export"),
    ));
}

const approve = (found) =>
  give(found.id, "review", {
    title: "Approve the Post-Mortem?",
    fields: [
      found.diagnosis && tick("diagnosis_confirmed", "The Diagnosis was right", true),
      found.kind === "incident" && !found.cancelled && tick("publish", "Also request approval to publish it"),
      text("note", "Note (optional)"),
    ],
    submit: "Approve",
  });
