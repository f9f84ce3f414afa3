// The Diagnosis in one sentence, and how far to trust it.

import { pathOf } from "../api.js";
import { h } from "../dom.js";
import { bullets, card, notice } from "../parts.js";
import { day } from "../time.js";
import { count, label } from "../words.js";
import { evidenceOf } from "./state.js";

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
  return card("Diagnosis", confidence(diagnosis.confidence),
    h("p.finding", diagnosis.summary),
    h("div.muted.small", bullets(diagnosis.confidence_reasons)),
    against.length > 0 && notice("warn", h("p.strong", "Evidence against it"), bullets(against)),
    found.precedents.map(precedent),
  );
}

function undiagnosed(found) {
  const impact = found.triage?.impact && h("p.muted", found.triage.impact);
  if (found.finding) {
    const why = found.finding.replace(/^Insufficient Confidence\. /, "");
    return card("Diagnosis", confidence("insufficient"), h("p.finding", `The cause is not known. ${why}`), impact);
  }
  const words = found.ended_at ? "It ended before a Diagnosis was made." : "Not known yet.";
  return card("Diagnosis", null, h("p.finding", words), impact,
    found.evidence.length > 0 && h("p.muted.small", `${count(found.evidence.length, "piece")} of Evidence so far.`));
}

const precedent = ({ investigation_id, approved_at, approved_by, mitigation }) =>
  h("p.small", h("a", { href: `/${pathOf(investigation_id)}/postmortem` }, `Seen before, on ${day(approved_at)}`),
    `, as ${approved_by} confirmed.`, mitigation && ` What helped: ${mitigation}.`);
