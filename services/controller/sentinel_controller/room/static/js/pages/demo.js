// The buttons of `sentinel demo --ui`. No other controller has the routes behind them.

import { call, pathOf } from "../api.js";
import { h } from "../dom.js";
import { go, refresh } from "../navigation.js";
import { card, more, notice } from "../parts.js";
import { label } from "../words.js";

const FIRST = ["golden-path", "three-incidents", "tool-degraded", "watch"];

let titles, starting, problem;

export const loadScenarios = async () => (titles ??= await call("GET", "/demo/scenarios"));

export function demo(scenarios) {
  const starter = (name) =>
    h("li", h("button.scenario", { onclick: () => start(name), "aria-busy": starting === name && "true" },
      h("span.strong", label(name.replaceAll("-", " "))), h("span.muted.small", scenarios[name])));
  const others = Object.keys(scenarios).filter((name) => !FIRST.includes(name));
  return card("Start a scenario", null,
    h("p.muted", "The real services handle a replayed system. Nothing live is touched."),
    problem && notice("bad", problem),
    h("ul.scenarios", FIRST.map(starter)),
    more(`${others.length} more scenarios`, h("ul.scenarios", others.map(starter))),
  );
}

async function start(name) {
  if (starting) return;
  [starting, problem] = [name, null];
  refresh();
  try {
    const opened = await call("POST", `/demo/scenarios/${name}`);
    if (opened.length === 1) go(`/${pathOf(opened[0])}`);
  } catch (error) {
    problem = error.message;
  }
  starting = null;
  refresh();
}
