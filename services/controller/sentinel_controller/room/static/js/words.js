// Names and quantities as an on-call engineer would say them.

export const spaced = (name) => name.replaceAll("_", " ").toLowerCase();
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const label = (name) => capital(spaced(name));
export const sentence = (text) => capital(text.trim()).replace(/([^.!?])$/, "$1.");
export const count = (n, one, many = `${one}s`) => `${n.toLocaleString("en")} ${n === 1 ? one : many}`;

const KINDS = { configmap: "ConfigMap", secret: "Secret", networkpolicy: "NetworkPolicy", persistentvolumeclaim: "volume claim", horizontalpodautoscaler: "autoscaler" };

// A service or a host goes by its name alone; anything else says what it is.
export const nameOf = (component) => component.replace(/^(service|external)\/|^(\w+)\//, (_, bare, kind) => (bare ? "" : `${KINDS[kind] ?? kind} `));

// What a tool reads: `observe.search_traces` reads traces.
export const sourceName = (tool) => spaced(tool.replace(/^\w+\.(get|list|search|query|read)_/, ""));

export const AVAILABILITY = {
  COMPLETE_FOR_QUERY: "complete",
  PARTIAL: "partly read",
  STALE: "out of date",
  ACCESS_DENIED: "not permitted",
  SOURCE_UNAVAILABLE: "unavailable",
};

// Records and refusals are worded for a terminal too, with its commands, ids and constants.
const TERMINAL_WORDS = [
  [/`sentinel resume inv-\S+`/g, "a request to resume it"],
  [/find it in `sentinel changes`, then: .*/, "propose undoing that Change."],
  [/: sentinel \w+ inv-\S+( [a-z_]+)?( NAME)?/g, "."],
  [/ \(sentinel [^)]*\)| Now pending: \S+| from snapshot inv-[\w-]+/g, ""],
  [/\b(Approval Request|Investigation|action item|operation|hypothesis|observation) (inv|hy|ev)-[\w-]+/g, "such $1"],
  [/\binv-[0-9a-f]{8,}-a[\w]+(-op)?/g, "the request"],
  [/^inv-[0-9a-f]{8,}\b/, "The Investigation"],
  [/\binv-[0-9a-f]{8,}(-[\w-]+)?/g, "another Investigation"],
  [/\bOUTCOME_UNKNOWN\b/g, "outcome unknown"],
  [new RegExp(`\\b(${Object.keys(AVAILABILITY).join("|")})\\b`, "g"), (name) => AVAILABILITY[name]],
  [/\b(observe|repo|infra|comms)\.(get|list|search|query|read)_\w+/g, (tool) => `the source of ${sourceName(tool)}`],
  [/\b(error_ratio|latency_p\d+) (is|at most|at least) (\d+(?:\.\d+)?(?:e-\d+)?)/g, (_, metric, verb, value) => `${metricName(metric).toLowerCase()} ${verb} ${quantity(metric, Number(value))}`],
  [/\b(service_owner|operations_lead|communications_lead|error_ratio|request_rate)\b/g, spaced],
  [/\b(After|for) (\d{3,}) s\b/g, (_, word, seconds) => `${word} ${Math.round(seconds / 60)} min`],
  [/(no runbook applies to )(\w+)/g, (_, words, cause) => words + spaced(cause)],
  [/(^|\s)service\/(?=[\w-]+)/g, "$1"],
];

export const plain = (text) => TERMINAL_WORDS.reduce((told, [pattern, words]) => told.replace(pattern, words), text);

// “9 min ago” was true when the Diagnosis was made, and is not once the Investigation has ended.
export const causeOf = ({ diagnosis, ended_at }) => (ended_at ? diagnosis.summary.replace(/ \d[\d.]* \w+ ago\b/g, "") : diagnosis.summary);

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
