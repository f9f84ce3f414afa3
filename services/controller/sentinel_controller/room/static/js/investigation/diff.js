// How an object differs from its earlier form.

import { h } from "../dom.js";

const marked = (mark, text) => text.replace(/^/gm, `${mark} `);

export const diff = (differences) =>
  differences.length > 0 && h("div.excerpt.diff", { role: "group", "aria-label": "What changed" }, differences.map(({ path, before, after }) => [
    h("code.line.place", path),
    before !== null && h("del.line.removed", h("code", marked("−", before))),
    after !== null && h("ins.line.added", h("code", marked("+", after))),
  ]));
