// Every Investigation, searched and filtered. The address holds the search, so it can be shared.

import { get } from "../api.js";
import { h } from "../dom.js";
import { choice, line } from "../fields.js";
import { asked, go, offset, withQuery } from "../navigation.js";
import { empty, pager } from "../parts.js";
import { rows } from "../standing.js";
import { count, label } from "../words.js";

const SIZE = 25;
const FILTERS = ["q", "active", "kind", "status", "environment"];
const STATUSES = ["triage", "investigating", "mitigating", "monitoring", "resolved"];

const wanted = () => Object.fromEntries(FILTERS.map((name) => [name, asked(name)]));

export const load = () => get("investigations", { ...wanted(), limit: SIZE, offset: offset() });
export const title = () => "History";

export function view(page) {
  const filtered = FILTERS.some(asked);
  const select = (name, words, options) =>
    choice(name, words, [["", "Any"], ...options], asked(name), { key: name, onchange: (event) => event.target.form.requestSubmit() });
  return [
    h("h1", "History"),
    h("form.filters", { role: "search", onsubmit, key: searches(wanted()) },
      line("q", "Search", { type: "search", value: asked("q"), placeholder: "Title, service, cause or id" }),
      select("active", "State", [["true", "Open"], ["false", "Ended"]]),
      select("kind", "Kind", [["incident", "Incident"], ["watch", "Watch"]]),
      select("status", "Status", [...STATUSES.map((status) => [status, label(status)]), ["review", "Reviewed"]]),
      line("environment", "Environment", { value: asked("environment"), placeholder: "Any", autocapitalize: "none", pattern: "[A-Za-z0-9][\\w.\\-]{0,127}" }),
      h("button.button", "Search"),
    ),
    page.total > 0 && h("p.muted", { role: "status" }, count(page.total, "Investigation")),
    page.items.length > 0 ? rows(page.items) : h("div.card", filtered
      ? empty("info", "Nothing matches", h("a", { href: "/history" }, "Clear the search"))
      : empty("info", "No Investigation yet", "The first alert opens one.")),
    pager(page.total, SIZE),
  ];
}

// The form keeps its focus through its own searches, and is made anew for any other address.
let [typed, generation] = ["", 0];

function searches(filters) {
  if (JSON.stringify(filters) !== typed) generation++;
  typed = JSON.stringify(filters);
  return `filters ${generation}`;
}

function onsubmit(event) {
  event.preventDefault();
  const filters = Object.fromEntries(FILTERS.map((name) => [name, event.target.elements[name].value.trim()]));
  typed = JSON.stringify(filters);
  go(withQuery({ ...filters, offset: 0 }));
}
