// What needs a decision, what is open, and what each stage is doing.

import { call, pathOf } from "../api.js";
import { h } from "../dom.js";
import { icon } from "../icons.js";
import { card, chip, empty, heading, headline, meta, tally } from "../parts.js";
import { session } from "../session.js";
import { rows, severity } from "../standing.js";
import { left } from "../time.js";
import { count, label, nameOf } from "../words.js";
import { demo, loadScenarios } from "./demo.js";

const STAGES = {
  sentinel: ["Watches alerts", "watching"],
  detective: ["Finds the cause", "investigating"],
  producer: ["Keeps people informed", "sending"],
  responder: ["Acts and verifies", "in progress"],
  wrap: ["Drafts Post-Mortems", "drafting"],
};

export async function load() {
  const [overview, scenarios] = await Promise.all([call("GET", "/room/overview"), session.demo && loadScenarios()]);
  return { ...overview, scenarios };
}

export const title = ({ urgent, queue }) => `${urgent.total ? "(!) " : queue.total ? `(${queue.total}) ` : ""}Overview`;

export function view({ urgent, queue, incidents, watches, ended, stages, scenarios }) {
  const known = new Map([...urgent.items, ...incidents.items, ...watches.items].map((found) => [found.id, found]));
  const starter = scenarios && demo(scenarios);
  const quiet = !known.size;
  return [
    h("h1", tell(urgent.total, queue.total, incidents.total, watches.total)),
    h("div.columns",
      h("div.stack.wide",
        list("Needs attention first", urgent, "/history?status=urgent"),
        queue.total > 0 && h("section.stack", { "aria-label": "Waiting for approval" },
          heading("Waiting for approval", tally(queue.total)),
          h("ul.stack", queue.items.map((request) => waiting(request, known.get(request.investigation_id)))),
          queue.total > queue.items.length && h("p.muted", `These expire soonest. ${count(queue.total - queue.items.length, "more waits", "more wait")} behind them.`),
        ),
        quiet && (starter || h("div.card", empty("good", "Nothing is open",
          "An alert sent to ", h("code", "/api/v1/alerts/alertmanager"), " appears here at once."))),
        list("Open Incidents", incidents, "/history?status=open&kind=incident"),
        list("Watches", watches, "/history?status=open&kind=watch"),
        list("Recently ended", ended, "/history?status=ended"),
      ),
      h("div.stack.wide", card("Stages", null, h("ul.stages", stages.map((one) => stage(one, known)))), !quiet && starter),
    ),
  ];
}

function tell(urgent, requests, incidents, watches) {
  if (urgent) return `${count(urgent, "Incident needs", "Incidents need")} attention now`;
  if (requests) return `${count(requests, "request needs", "requests need")} a decision`;
  if (incidents) return `${count(incidents, "Incident is", "Incidents are")} open`;
  return watches ? "No Incident is open" : "All quiet";
}

function waiting(request, found) {
  const { action, diagnosis } = request.snapshot;
  return h("li", { key: request.id },
    h("a.card.waiting", { href: `/${pathOf(request.investigation_id)}` },
      h("div.body",
        headline(request.summary),
        h("p.muted.clamp", found?.urgent ? found.headline : (action.component ? found?.diagnosis?.summary : action.parameters.text) || request.impact),
        meta(found && severity(found), action.environment, action.component && `${label(action.risk)} risk`, action.component && diagnosis && !found?.urgent && `${label(diagnosis[2])} confidence`),
      ),
      h("div.trail", chip("warn", left(request.expires_at), "clock"), h("span.button.primary", "Review", icon("arrow"))),
    ),
  );
}

const list = (name, page, rest) =>
  page.total > 0 && h("section.stack", { key: name, "aria-label": name },
    heading(name, page.total > page.items.length ? h("a", { href: rest }, `All ${page.total.toLocaleString("en")}`) : tally(page.total)),
    rows(page.items),
  );

function stage({ agent, active, blocked, active_incidents }, known) {
  const [job, doing] = STAGES[agent];
  const named = active_incidents.filter((id) => known.has(id)).slice(0, 3);
  const link = (id) => h("a", { href: `/${pathOf(id)}` }, nameOf(known.get(id).service ?? known.get(id).title));
  return h("li", { key: agent },
    h("div", h("p.strong", label(agent)), h("p.muted.small", job)),
    h("div.state",
      blocked > 0 && chip("info", `${blocked.toLocaleString("en")} to ${agent === "wrap" ? "review" : "decide"}`, "person"),
      active > blocked && chip("plain", `${(active - blocked).toLocaleString("en")} ${doing}`, "busy"),
      !active && h("span.muted.small", "Idle"),
    ),
    named.length > 0 && h("p.about.small", named.map(link)),
  );
}
