// The change history of a cluster, newest first. The address holds the question.

import { get } from "../api.js";
import { h } from "../dom.js";
import { choice, line } from "../fields.js";
import { diff } from "../investigation/diff.js";
import { asked, go, withQuery } from "../navigation.js";
import { empty, meta, more, notice } from "../parts.js";
import { may } from "../session.js";
import { ago, moment, now, second } from "../time.js";
import { count } from "../words.js";

const SPANS = new Map([["15", "15 minutes"], ["60", "hour"], ["360", "6 hours"], ["1440", "day"]]);
const FILTERS = ["minutes", "namespace", "environment"];

const minutes = () => (SPANS.has(asked("minutes")) ? asked("minutes") : "60");

export async function load() {
  if (!may("responder")) return { missing: "Only a responder can read the change history, since it shows configuration." };
  const since = new Date(now() - minutes() * 60_000).toISOString();
  try {
    return { since, ...(await get("changes", { since, namespace: asked("namespace"), environment: asked("environment") })) };
  } catch (error) {
    if (![404, 422].includes(error.status)) throw error;
    return { missing: error.message };
  }
}

export const title = () => "Changes";

// A Change sends no event.
export const changesUnannounced = ({ missing }) => !missing;

export const view = (history) => [
  h("h1", `What changed in the last ${SPANS.get(minutes())}`),
  h("form.filters.even", { role: "search", onsubmit, key: location.search },
    choice("minutes", "In the last", [...SPANS], minutes()),
    line("namespace", "Namespace", { value: asked("namespace"), placeholder: "Any", autocapitalize: "none", maxlength: 63 }),
    line("environment", "Environment", { value: asked("environment"), placeholder: "The default", autocapitalize: "none" }),
    h("button.button", "Show")),
  history.missing ? h("div.card", empty("info", "There is no change history to show", history.missing)) : listed(history),
];

const listed = ({ since, changes, left_out, history_since }) => [
  history_since === null && notice("warn", "Nothing is watching the cluster now, so Changes may be missing."),
  Date.parse(history_since) > Date.parse(since) && notice("warn", `The history is complete only since ${moment(history_since)}.`),
  h("div.card", changes.length > 0 ? h("ul.divided", changes.toReversed().map(change)) : empty("info", "No Change is on record")),
  left_out > 0 && h("p.muted", `Not shown: ${count(left_out, "older Change")}. Choose a namespace or a shorter time.`),
];

const change = (one) =>
  h("li.stack.tight", { key: one.id + one.at },
    h("p", h("strong", `${one.kind} ${one.name}`), ` was ${one.verb}`),
    meta(second(one.at), ago(one.at), one.namespace && `in ${one.namespace}`, one.manager && `by ${one.manager}`),
    one.verb === "edited" ? diff(one.differences) : one.differences.length > 0 && more("Its content", diff(one.differences)));

function onsubmit(event) {
  event.preventDefault();
  go(withQuery(Object.fromEntries(FILTERS.map((name) => [name, event.target.elements[name].value.trim()]))));
}
