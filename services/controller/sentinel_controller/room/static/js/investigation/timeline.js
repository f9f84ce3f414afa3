// The append-only record, in the order that things happened.

import { get, pathOf } from "../api.js";
import { h } from "../dom.js";
import { asked, offset, withQuery } from "../navigation.js";
import { card, pager } from "../parts.js";
import { day, second, zone } from "../time.js";
import { label } from "../words.js";

const SIZE = 500;
const ROUTINE = ["phase", "snapshot", "update", "hypothesis", "transition", "observation"];
const NAMES = { interpretation: "Diagnosis", receipt: "Result", verification: "Recovery", assignment: "Role", observation: "Evidence", transition: "Status" };
const TONES = { alert: "bad", refusal: "bad", security: "warn", gap: "warn", verification: "info", receipt: "info", interpretation: "info" };

export const load = (id) => get(`${pathOf(id)}/records`, { limit: SIZE, offset: offset() });

// What the sources date, and what people saw, belongs to the story. The rest of the Evidence is detail.
export const isKey = ({ kind, detail }) => !ROUTINE.includes(kind) || (kind === "observation" && (detail.start || detail.kind === "person"));

export function view(found, page) {
  const all = Boolean(asked("all"));
  const toggle = h("a", { href: withQuery({ all: all ? "" : "yes" }) }, all ? "Show key events" : "Show every record");
  return [card(all ? "Every record" : "Key events", toggle, events(all ? page.items : page.items.filter(isKey))), pager(page.total, SIZE)];
}

export function events(records) {
  const superseded = new Set(records.map((record) => record.supersedes));
  const ordered = records.toSorted((a, b) => Date.parse(a.event_time) - Date.parse(b.event_time) || a.seq - b.seq);
  return h("ol.timeline", ordered.map((record, n) => [
    (n === 0 || day(record.event_time) !== day(ordered[n - 1].event_time)) && h("li.day", `${day(record.event_time)}, ${zone()}`),
    h(`li.event.${TONES[record.kind] ?? "plain"}`, { key: record.id },
      h("time", { datetime: record.event_time, title: `Recorded at ${second(record.recorded_at)}` }, second(record.event_time)),
      h("div",
        h("p", record.summary),
        h("p.muted.small", `${NAMES[record.kind] ?? label(record.kind)} · ${record.actor.replace(/^(parent|service_investigator)$/, "sentinel")}`, superseded.has(record.id) && " · since corrected"))),
  ]));
}
