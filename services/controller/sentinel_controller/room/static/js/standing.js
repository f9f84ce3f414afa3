// Where an Investigation stands, as chips and as a row of a list.

import { pathOf } from "./api.js";
import { h } from "./dom.js";
import { chip, meta } from "./parts.js";
import { ago } from "./time.js";
import { causeOf, label } from "./words.js";

const SEVERITY_TONES = { critical: "bad", error: "warn", warning: "warn" };
export const ACTIVITIES = {
  queued: ["plain", "Queued", "clock"],
  investigating: ["info", "Investigating", "busy"],
  awaiting_approval: ["info", "Needs approval", "person"],
  executing: ["info", "Remediating", "busy"],
  needs_person: ["bad", "Needs a person", "person"],
  verifying: ["info", "Measuring recovery", "busy"],
};

export const severity = ({ severity, ended_at }) =>
  SEVERITY_TONES[severity] ? chip(ended_at ? "plain" : SEVERITY_TONES[severity], label(severity), SEVERITY_TONES[severity]) : chip("plain", severity === "info" ? "Info" : "No severity", "info");

export function activity(found) {
  if (found.urgent) return chip("bad", "Needs attention", "person");
  if (found.activity === "watching") {
    return found.kind === "watch" ? chip("plain", "Watching", "eye") : chip("warn", "Nothing proposed", "person");
  }
  if (found.activity !== "ended") return chip(...(ACTIVITIES[found.activity] ?? ["plain", label(found.activity), "info"]));
  if (found.closed_because) return chip("plain", found.merged_into ? "Merged" : "Closed", "ended");
  return chip("good", found.status === "review" ? "Reviewed" : "Resolved");
}

export const row = (found) =>
  h("li", { key: found.id },
    h("a.row", { href: `/${pathOf(found.id)}` },
      h("div.lead", severity(found)),
      h("div.body",
        h("p.strong.clamp", found.title),
        (found.urgent || !found.ended_at) && found.headline && h(found.urgent ? "p.alarm" : "p", found.headline),
        found.diagnosis && !found.urgent && h("p.muted.clamp", causeOf(found)),
        meta(label(found.kind), found.service, found.environment, ago(found.opened_at)),
      ),
      h("div.trail", activity(found)),
    ),
  );

export const rows = (items) => h("ul.rows", items.map(row));
