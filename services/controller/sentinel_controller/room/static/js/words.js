// Names and quantities as an on-call engineer would say them.

export const spaced = (name) => name.replaceAll("_", " ").toLowerCase();
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const label = (name) => capital(spaced(name));
export const sentence = (text) => capital(text.trim()).replace(/([^.!?])$/, "$1.");
export const count = (n, one, many = `${one}s`) => `${n.toLocaleString("en")} ${n === 1 ? one : many}`;

// A service goes by its name alone; a node or a namespace says what it is.
export const nameOf = (component) => component.replace(/^service\//, "").replace(/^(node|namespace)\//, "$1 ");

export function metricName(metric) {
  if (metric.startsWith("latency_")) return `${metric.slice(8)} latency`;
  return capital(metric.replaceAll("_", " ").replace(":", " ")).replace(/^Cpu ratio/, "CPU use").replace(/^Cpu/, "CPU");
}

const digits = (value) => Number(value.toPrecision(Math.abs(value) < 100 ? 2 : 3)).toLocaleString("en", { maximumFractionDigits: 6 });

export function quantity(metric, value) {
  if (metric.includes("latency")) return value >= 1 || value === 0 ? `${digits(value)}\u00a0s` : `${digits(value * 1000)}\u00a0ms`;
  if (/_ratio($|_in:)/.test(metric)) return `${digits(value * 100)}%`;
  return digits(value);
}

export function bound({ metric, at_least, at_most }) {
  const limits = [["at least", at_least], ["at most", at_most]].filter(([, value]) => value !== null);
  return limits.map(([words, value]) => `${words} ${quantity(metric, value)}`).join(" and ");
}

export const holds = ({ at_least, at_most }, value) =>
  (at_most === null || value <= at_most) && (at_least === null || value >= at_least);
