// The Diagnosis in one sentence, and how far to trust it.

import { pathOf } from "../api.js";
import { h } from "../dom.js";
import { bullets, card, chip, more, notice, outside, terms } from "../parts.js";
import { day, span } from "../time.js";
import { causeOf, count, label, plain } from "../words.js";
import { diff } from "./diff.js";
import { evidenceOf } from "./state.js";

const WIDE = matchMedia("(min-width: 60rem)");
const LEVELS = { high: ["good", 3], medium: ["warn", 2], low: ["bad", 1], insufficient: ["plain", 0] };

export function confidence(level) {
  const [tone, filled] = LEVELS[level];
  const bars = h("span.bars", { "aria-hidden": "true" }, [1, 2, 3].map((n) => h(n <= filled ? "i.on" : "i")));
  return h(`span.chip.${tone}`, bars, `${label(level)} confidence`);
}

export function diagnosis(found) {
  const { diagnosis } = found;
  if (!diagnosis) return undiagnosed(found);
  const against = evidenceOf(found, diagnosis.contradicting).map((one) => one.claim);
  return card("Diagnosis", found.doubt ? chip("warn", "In doubt") : confidence(diagnosis.confidence),
    found.doubt && notice("warn", h("strong", "This may be wrong, or not the whole cause. "), found.doubt),
    h("p.finding", causeOf(found)),
    against.length > 0 && notice("warn", h("p.strong", "Evidence against it"), bullets(against)),
    // On a phone the request must stay in sight, so the grounds are folded.
    WIDE.matches ? grounds(found) : more(found.precedents.length ? "Seen before; the grounds, and what to do" : "The grounds, and what to do", grounds(found)),
  );
}

const grounds = ({ diagnosis, doubt, ended_at, precedents, alerts }) => [
  diff(diagnosis.diff),
  diagnosis.advice !== diagnosis.correction && diagnosis.advice && !ended_at && !doubt && h("p", h("strong", "What to do: "), diagnosis.advice),
  !doubt && h("div.muted.small", bullets(diagnosis.confidence_reasons)),
  precedents.map(precedent),
  diagnosis.also_wrong.length > 0 && more("Also wrong, with no path to the alert", h("div.small", bullets(diagnosis.also_wrong))),
  fromTheAlert({ alerts }),
];

function undiagnosed(found) {
  const impact = found.triage?.impact && h("p.muted", found.triage.impact);
  if (found.finding) {
    const why = found.finding.replace(/^Insufficient Confidence\. /, "");
    return card("Diagnosis", confidence("insufficient"), h("p.finding", `The cause is not known. ${plain(why)}`), impact, fromTheAlert(found));
  }
  const words = found.ended_at ? "It ended before a Diagnosis was made." : "Not known yet.";
  return card("Diagnosis", null, h("p.finding", words), impact,
    found.evidence.length > 0 && h("p.muted.small", `${count(found.evidence.length, "piece")} of Evidence so far.`));
}

function fromTheAlert({ alerts }) {
  const described = alerts.find((alert) => alert.description && alert.description !== alert.summary);
  const runbook = alerts.find((alert) => alert.runbook_url);
  return [
    described && h("p.muted.small.lines", `The alert says: ${described.description}`),
    runbook && h("p.small", outside(runbook.runbook_url, `Runbook of ${runbook.name}`)),
  ];
}

function precedent(earlier, n) {
  const some = (items) => items.length > 0 && (items.length > 1 ? bullets(items) : items[0]);
  return h("details.more.precedent", { key: earlier.investigation_id, open: n === 0 },
    h("summary", `Seen before, on ${day(earlier.began_at ?? earlier.approved_at)}`),
    h("div.stack",
      terms(
        ["Cause", earlier.corrected && `Not what SENTINEL said. ${earlier.summary}`],
        ["Fixed by", earlier.mitigation ?? "No fix is on record"],
        ["It took", earlier.seconds_to_recovery !== null && `${span(earlier.seconds_to_recovery)} from onset to recovery`],
        ["Did not help", some(earlier.did_not_help)],
        ["Reviewer", earlier.note ? `${earlier.approved_by}: “${earlier.note}”` : earlier.approved_by],
        ["Still open", some(earlier.open_items)],
      ),
      h("p.small", h("a", { href: `/${pathOf(earlier.investigation_id)}/postmortem` }, "Read its Post-Mortem"))));
}
