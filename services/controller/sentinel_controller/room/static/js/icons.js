// Every tone has a shape of its own, so that colour is never the only signal.

import { svg } from "./dom.js";

export const MARK = new URL("../mark.svg", import.meta.url).pathname;

const CIRCLE = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5";
const PATHS = {
  bad: "M5.4 1.75h5.2l3.65 3.65v5.2l-3.65 3.65H5.4L1.75 10.6V5.4zM8 5v3.4M8 11h.01",
  warn: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5h.01",
  good: `${CIRCLE}M5.3 8.2l1.9 1.9 3.5-4`,
  info: `${CIRCLE}M8 7.5V11M8 5h.01`,
  busy: "M1.5 8h3l2-5 3 10 2-5h3",
  clock: `${CIRCLE}M8 4.75V8l2.25 1.5`,
  eye: "M1.25 8S3.75 3.5 8 3.5 14.75 8 14.75 8 12.25 12.5 8 12.5 1.25 8 1.25 8M8 6.25a1.75 1.75 0 1 0 0 3.5 1.75 1.75 0 0 0 0-3.5",
  ended: `${CIRCLE}M5.5 8h5`,
  person: "M8 2a2.75 2.75 0 1 0 0 5.5A2.75 2.75 0 0 0 8 2M2.75 14c.4-2.7 2.5-4 5.25-4s4.85 1.3 5.25 4",
  arrow: "M2.5 8h11M9.5 4l4 4-4 4",
  out: "M6.5 3.5H3v9.5h9.5V9.5M9.5 2.5h4v4M13.5 2.5L7.5 8.5",
};

export const icon = (name) =>
  svg("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
