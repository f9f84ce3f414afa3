// Chooses the series that matter, and the events to mark on them.

import { h } from "../dom.js";
import { card, more } from "../parts.js";
import { zone } from "../time.js";
import { count } from "../words.js";
import { chart } from "./chart.js";
import { evidenceOf } from "./state.js";

const FIRST = 2;
const MOST = 12;
const LEAD_IN_SECONDS = 600;

const seconds = (time) => Date.parse(time) / 1000;
const same = (a, b) => a.component === b.component && a.metric === b.metric;

export function signals(found) {
  const supporting = evidenceOf(found, found.diagnosis?.supporting ?? []);
  const changed = found.evidence.filter((one) => one.start);
  const every = [...supporting, ...changed, ...found.evidence].map((one) => one.series).filter((series) => series?.times.length > 1);
  const chosen = every.filter((series, n) => every.findIndex((other) => same(series, other)) === n).slice(0, MOST);
  if (!chosen.length) return null;
  const marks = markers(found, supporting);
  const charts = chosen.map((series) => draw(found, series, marks));
  const telling = chosen.filter((series) => [...supporting, ...changed].some((one) => one.series === series));
  const first = Math.min(FIRST, telling.length);
  return card("Signals", h("span.muted.small", `Times in ${zone()}`),
    first > 0 && h("div.charts", charts.slice(0, first)),
    charts.length > first && more(count(charts.length - first, first ? "more signal" : "background signal"), h("div.charts", charts.slice(first))),
  );
}

// Each kind of marker has a row of its own, so labels never collide.
function markers(found, supporting) {
  const change = supporting.find((one) => one.kind === "change" && one.start);
  const acted = found.operations.filter((op) => op.action.component && op.result === "executed");
  const alerted = Math.min(...found.alerts.map((alert) => seconds(alert.started_at)));
  // A verification's times are the environment's, as the samples' are.
  const actedAt = (op) => found.verifications.find((check) => check.operation_id === op.id)?.started_at ?? op.finished_at;
  return [
    ...acted.map((op, n) => ({ kind: "action", at: seconds(actedAt(op)), name: n === acted.length - 1 && "Action" })),
    { kind: "alert", at: alerted, name: "Alert" },
    change && { kind: "deploy", at: seconds(change.start), name: found.diagnosis.facts.flag ? "Flag" : "Deploy" },
  ].filter((mark) => Number.isFinite(mark?.at));
}

function draw(found, series, marks) {
  const points = (one) => one.times.map((time, n) => [time, one.values[n]]);
  const checks = found.verifications.filter((check) => check.recovery.component === series.component);
  const later = checks.flatMap((check) => {
    const measured = check.series.find((one) => same(one, series));
    if (measured) return points(measured);
    return series.metric in check.latest ? [[seconds(check.checked_at), check.latest[series.metric]]] : [];
  });
  const all = [...points(series), ...later.filter(([time]) => time > series.times.at(-1))];
  const objectives = [...checks, ...found.recommendations.map((one) => one.action)].map((one) => one?.recovery);
  const objective = objectives.filter((one) => one?.component === series.component).flatMap((one) => one.indicators).find((one) => one.metric === series.metric);

  const end = all.at(-1)[0];
  const near = marks.filter((mark) => mark.at >= all[0][0] && mark.at <= end + (end - all[0][0]));
  const earliest = Math.min(end, ...near.map((mark) => mark.at), seconds(found.diagnosis?.onset) || end);
  const start = earliest - Math.max(LEAD_IN_SECONDS, (end - earliest) / 2);
  const recent = all.filter(([time]) => time >= start);
  return chart(series, recent.length > 4 ? recent : all, near, objective);
}
