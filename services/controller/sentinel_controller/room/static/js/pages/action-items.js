// Accepted action items across Investigations, soonest due first.

import { get, pathOf } from "../api.js";
import { h } from "../dom.js";
import { actionItem } from "../investigation/action-item.js";
import { offset } from "../navigation.js";
import { empty, pager } from "../parts.js";

const SIZE = 50;

export const load = () => get("action-items", { limit: SIZE, offset: offset() });
export const title = () => "Action items";

export const view = (page) => [
  h("h1", "Action items"),
  h("div.card", page.items.length > 0
    ? h("ul.divided", page.items.map(withItsSource))
    : empty("good", "No action item is open", "One appears here when someone accepts it in a Post-Mortem.")),
  pager(page.total, SIZE),
];

function withItsSource(item) {
  const id = item.id.slice(0, item.id.lastIndexOf("-"));
  return actionItem(id, item, h("a", { href: `/${pathOf(id)}/postmortem` }, "Post-Mortem"));
}
