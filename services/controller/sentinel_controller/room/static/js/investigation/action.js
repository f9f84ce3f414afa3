// Exactly what an Approval Request would do, in the words that its card and its dialog share.

import { h } from "../dom.js";
import { icon } from "../icons.js";
import { chip, headline, more, notice, terms } from "../parts.js";
import { moment, span } from "../time.js";
import { bound, label, metricName, nameOf, plain } from "../words.js";
import { diff } from "./diff.js";

const side = (name, [value, note]) => h("div", h("span.muted.small", name), h("span.value", String(value), note && h("small", ` ${note}`)));

function fromAndTo(given, version) {
  const state = (on, yes, no) => (on ? yes : no);
  if (given.to_version) {
    return [version ? [version, given.expected_revision] : [given.expected_revision], [given.to_version, given.to_revision]]
      .map(([value, revision]) => [value, revision !== value && revision && `revision ${revision.replace(/@.*/, "")}`]);
  }
  if ("replicas" in given) return [given.expected_replicas, given.replicas].map((n) => [n, state(n === 1, "replica", "replicas")]);
  if ("to_region" in given) return [[given.from_region], [given.to_region]];
  if ("enabled" in given) return [!given.enabled, given.enabled].map((on) => [state(on, "On", "Off"), given.flag]);
  if ("schedulable" in given) return [!given.schedulable, given.schedulable].map((on) => [state(on, "Schedulable", "Cordoned")]);
  return null;
}

const written = (value) => (typeof value === "string" ? value : JSON.stringify(value));

export function exactly(found, request) {
  const { action } = request.snapshot;
  const change = action.component && fromAndTo(action.parameters, found.versions[request.id]);
  // An expected diff of one step says no more than from and to do.
  const planned = request.steps.length > 1 || request.steps.some((step) => step.diff.length > 0 && (step.dry_run || !change));
  const told = Object.entries(action.parameters).filter(([name]) => !["investigation_id", "component"].includes(name));
  return [
    headline(request.summary),
    change && h("div.change", side("From", change[0]), icon("arrow"), side("To", change[1])),
    planned && plan(request.steps),
    !action.component && told.map(([name, value]) => value !== null && h("div", h("p.muted.small", label(name)), h("blockquote", { tabindex: written(value).length > 300 && "0" }, written(value)))),
    request.warnings.map((warning) => notice("warn", plain(warning))),
    terms(
      ["Target", action.component ? [h("strong", nameOf(action.component)), " in ", h("strong", action.environment), action.identity?.namespace && `, namespace ${action.identity.namespace}`] : `People and systems outside the team (${action.environment})`],
      ["Depends on it", request.dependants.map(nameOf).join(", ")],
      ["Proposed by", request.proposed_by],
      ["Risk", action.component && chip(action.risk === "low" ? "good" : "warn", label(action.risk))],
      ["To undo", request.rollback_plan && plain(request.rollback_plan)],
      ["Then", action.recovery && measured(action.recovery)],
    ),
  ];
}

const plan = (steps) =>
  h("ol.stack", { "aria-label": "What it will do" }, steps.map((step, n) =>
    h("li.stack.tight",
      steps.length > 1 && h("p.strong.small", `${n + 1}. ${step.summary}`),
      diff(step.diff),
      step.diff.length > 0 && h("p.muted.small", step.dry_run ? "The cluster worked this out in a dry run." : "This is expected, and no dry run has confirmed it."))));

function measured({ indicators, period_seconds }) {
  const kept = indicators.map((one) => `${metricName(one.metric).replace(/^[A-Z](?=[a-z])/, (c) => c.toLowerCase())} ${bound(one)}`);
  return `Recovery counts once it holds for ${span(period_seconds)}: ${kept.join(", ") || "every replica ready"}.`;
}

function condition({ fact, ...tests }) {
  const given = Object.entries(tests).filter(([, value]) => value !== null);
  return h("div", h("code", `${fact} ${given.map(([test, value]) => `${test} ${value}`).join(", ")}`));
}

export function smallPrint(request) {
  const { action } = request.snapshot;
  return more("The exact call",
    h("pre", `${action.tool} ${JSON.stringify(action.parameters, null, 2)}`),
    terms(
      ["Only if", action.preconditions.length > 0 && action.preconditions.map(condition)],
      ["Runbook", action.runbook && `${action.runbook}, revision ${action.runbook_revision}`],
      ["Expires", moment(request.expires_at)],
      ["Request", h("code", request.id)],
      ["Digest", h("code", request.digest)],
    ),
  );
}
