// What could make the Diagnosis wrong, what was ruled out, and the alerts that began it.

import { h } from "../dom.js";
import { bullets, card, chip, meta, more, notice, outside, tally } from "../parts.js";
import { second } from "../time.js";
import { AVAILABILITY, capital, count, nameOf, plain, sentence, sourceName, spaced } from "../words.js";
import { citations, excerpt, pieces } from "./evidence.js";
import { evidenceOf } from "./state.js";

export const doubts = (found) => [conflicts(found), security(found), gaps(found)];

const conflicts = ({ conflicts }) =>
  conflicts.length > 0 && card("Conflicts", tally(conflicts.length),
    conflicts.map((one) => notice("warn", h("p.strong", one.summary), h("p", `To tell them apart: ${one.discriminating_query}`))));

const security = (found) =>
  found.security_findings.length > 0 && card("Security findings", tally(found.security_findings.length),
    found.security_findings.map((one) =>
      h("div.stack", notice("warn", one.summary), excerpt(one.excerpt), one.citations.length > 0 && more("Query", citations(found, one.citations)))));

// One outage fails many reads, so gaps with one reason are told once. A source that the team
// does not have is no news, and is folded away.
function gaps({ evidence_gaps }) {
  const byReason = new Map();
  const absent = [...new Set(evidence_gaps.filter((gap) => gap.absent).map((gap) => sentence(plain(gap.reason))))];
  for (const gap of evidence_gaps.filter((one) => !one.absent)) byReason.set(gap.reason, [...(byReason.get(gap.reason) ?? []), gap]);
  const distinct = (some, pick) => [...new Set(some.map(pick).filter(Boolean))].join(", ");
  return evidence_gaps.length > 0 && card("Evidence Gaps", tally(byReason.size + absent.length),
    byReason.size > 0 && h("ul.divided", [...byReason].map(([reason, some]) =>
      h("li.stack.tight",
        h("div.spread", h("p", sentence(plain(reason))), chip("warn", capital(AVAILABILITY[some[0].availability]))),
        more(`${count(some.length, "read")} fell short`,
          meta(distinct(some, (gap) => gap.component && nameOf(gap.component)), distinct(some, (gap) => sourceName(gap.source))))))),
    absent.length > 0 && more(`${count(absent.length, "source is", "sources are")} not connected`, bullets(absent)));
}

export function hypotheses(found) {
  const others = found.hypotheses.filter((one) => one.id !== found.diagnosis?.hypothesis_id);
  const one = (idea) =>
    h("details.piece", { key: idea.id },
      h("summary", h("span.kind", idea.subsumed ? "Less exact" : idea.rejected_because ? "Rejected" : "Possible"),
        h("span.claim", h("span.strong", `${nameOf(idea.component)}: ${spaced(idea.cause).replace("cpu", "CPU")}`), h("span.muted.block", idea.rejected_because ?? idea.summary))),
      h("div.stack",
        h("p", idea.summary, idea.proposed_by === "model" && " A model proposed this."),
        [["For", idea.supporting], ["Against", idea.contradicting]].map(([side, ids]) =>
          evidenceOf(found, ids).length > 0 && [h("h3", side), pieces(found, evidenceOf(found, ids))]),
      ));
  return others.length > 0 && card("Other hypotheses", tally(others.length), h("div.pieces", others.map(one)));
}

export function alerts(found) {
  const one = (alert) =>
    h("details.piece", { key: alert.fingerprint + alert.started_at },
      h("summary", h("span.kind", alert.firing ? "Fired" : "Ended"), h("span.claim", h("span.strong", alert.name), h("span.muted.block", alert.summary))),
      h("div.stack",
        meta(alert.source, `began at ${second(alert.started_at)}`, alert.ended_at && `ended at ${second(alert.ended_at)}`, outside(alert.link, "Open at the source")),
        excerpt(Object.entries(alert.labels).map(([name, value]) => `${name}: ${value}`).join("\n"))));
  const unlisted = found.alert_count - found.alerts.length;
  return card("Alerts", tally(found.alert_count), h("div.pieces", found.alerts.map(one)),
    unlisted > 0 && h("p.muted.small", `The timeline has ${count(unlisted, "more alert")}.`));
}
