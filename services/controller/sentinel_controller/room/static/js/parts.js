// Small pieces that every page uses.

import { h } from "./dom.js";
import { icon } from "./icons.js";
import { offset, withQuery } from "./navigation.js";

export const chip = (tone, words, shape = tone) => h(`span.chip.${tone}`, icon(shape), words);

export const notice = (tone, ...words) => h(`div.notice.${tone}`, icon(tone), h("div", words));

export const button = (words, onclick, style = "") => h(`button.button${style}`, { type: "button", key: words, onclick }, words);

export const buttons = (...some) => some.flat().some(Boolean) && h("div.buttons", some);

export const heading = (title, aside) => h("div.heading", h("h2", title), aside);

export const card = (title, aside, ...body) => h("section.card", { key: title, "aria-label": title }, heading(title, aside), body);

// Lines break between words, and never at the hyphen of a service's name.
export const headline = (words) => h("p.title", words.split(/(\S+-\S+)/).map((part, n) => (n % 2 ? h("span.whole", part) : part)));

export const tally = (total) => h("span.tally", total.toLocaleString("en"));

export const empty = (shape, words, ...more) => h("div.empty", icon(shape), h("p.strong", words), more.length > 0 && h("p.muted", more));

export const more = (title, ...body) => h("details.more", { key: title }, h("summary", title), h("div.stack", body));

export const bullets = (items) => items.length > 0 && h("ul.bullets", items.map((item) => h("li", item)));

export const meta = (...items) => h("div.meta", items.filter(Boolean).map((item) => h("span", item)));

// Pairs of a term and its value. A pair with no value is left out.
export const terms = (...pairs) =>
  h("dl.terms", pairs.filter(([, value]) => value).map(([term, value]) => h("div", h("dt", term), h("dd", value))));

// An address from outside is a link only if it is a web address.
export const outside = (address, words) =>
  /^https?:\/\//i.test(address ?? "") && h("a.outside", { href: address, target: "_blank", rel: "noopener noreferrer" }, words, icon("out"));

export function pager(total, size) {
  const first = offset();
  if (total <= size && !first) return null;
  const step = (words, to) => h("a.button", { key: words, href: withQuery({ offset: to }) }, words);
  const shown = [Math.min(first + 1, total), Math.min(first + size, total), total].map((n) => n.toLocaleString("en"));
  return h("nav.pager", { "aria-label": "Pages of the list" },
    h("span.muted", `${shown[0]} to ${shown[1]} of ${shown[2]}`),
    first > 0 && step("Previous", Math.max(Math.min(first, total) - size, 0)),
    first + size < total && step("Next", first + size),
  );
}
