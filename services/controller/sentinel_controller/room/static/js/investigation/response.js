// What is being done about it, or what a person should do now.

import { pathOf } from "../api.js";
import { h } from "../dom.js";
import { bullets, button, buttons, card, chip, notice } from "../parts.js";
import { may } from "../session.js";
import { minute } from "../time.js";
import { label, nameOf, sentence } from "../words.js";
import { approval, whyClosed } from "./approval.js";
import { recovery } from "./recovery.js";
import { handoff } from "./roles.js";
import { changesSomething, pending, requestOf } from "./state.js";
import { promote, reinvestigate, settle, verify } from "./steering.js";

const RESULTS = { executed: "good", skipped: "info", refused: "warn", failed: "bad" };

export function response(found) {
  const remediations = found.operations.filter((op) => op.action.component);
  const last = remediations.at(-1);
  return [
    setback(found, last),
    lapsed(found),
    found.operations.filter((op) => op.state !== "finished").map((op) => operation(found, op)),
    pending(found).map((request) => approval(found, request)),
    handoff(found),
    standing(found),
    recovery(found),
    last?.result && operation(found, last),
  ];
}

// A request that follows a failed attempt makes no sense without this.
function setback(found, last) {
  if (!last || !pending(found).some(changesSomething)) return null;
  const inVain = found.verifications.some((check) => check.operation_id === last.id && check.state === "not_recovered");
  const fate = inVain ? "did not help" : { refused: "was refused", failed: "failed" }[last.result];
  return fate && notice("warn", h("p.strong", `The last Remediation ${fate}.`), h("p", `It was: ${requestOf(found, last.request_id).summary}. `, !inVain && last.detail && sentence(last.detail)));
}

// The last Remediation that was asked for and not run, until a later one is approved.
function lapsed(found) {
  const request = found.approval_requests.filter((one) => changesSomething(one) && one.state !== "pending").at(-1);
  if (!request || request.state === "approved" || found.ended_at) return null;
  const replaced = pending(found).some(changesSomething);
  return notice("warn", h("p.strong", `${replaced ? "An earlier" : "The"} request ${whyClosed(request)}`),
    h("p", replaced ? "Read the new one before you decide." : `Not run: ${request.summary}.`));
}

function standing(found) {
  if (found.activity === "ended") return ended(found);
  if (found.activity === "queued") return card("Next", null, h("p", found.next_step));
  if (found.activity === "investigating") return working(found);
  if (found.activity !== "watching") return null;
  const advice = found.recommendations.filter((one) => one.purpose === "mitigation").map((one) => one.summary);
  const offer = (words, act, style) => may("responder") && button(words, () => act(found), style);
  if (found.kind === "watch") {
    return card("This is a Watch", null,
      h("p", "Nothing is changed or published until a person promotes it to an Incident."),
      advice.map((words) => h("p.muted", `SENTINEL would then consider: ${words}.`)),
      buttons(offer("Promote to Incident…", promote, ".primary")));
  }
  return card("Nothing is proposed", null,
    h("p", sentence(found.obstacle ?? "no runbook applies")),
    advice.map((words) => h("p.muted", `What the runbook would do: ${words}.`)),
    buttons(offer("Look again…", reinvestigate, ".primary"), offer("I fixed it by hand…", verify)));
}

function working(found) {
  const jobs = found.jobs.filter((job) => job.state === "issued" && job.component);
  return card("Investigating", found.phase && chip("info", label(found.phase), "busy"),
    h("p", "SENTINEL is reading the sources. It changes nothing without approval."),
    h("div.muted.small", bullets(jobs.map((job) => `Reading ${nameOf(job.component)}`))));
}

const ended = (found) =>
  card(found.closed_because ? "Closed" : "Resolved", null,
    h("p", found.closed_because ? sentence(found.closed_because) : `Recovery was verified at ${minute(found.ended_at)}.`),
    buttons(h(found.reviewed_by ? "a.button" : "a.button.primary", { href: `/${pathOf(found.id)}/postmortem` },
      found.reviewed_by ? "Read the Post-Mortem" : "Review the Post-Mortem")));

export function outcome(op) {
  if (op.result) return chip(RESULTS[op.result], label(op.result));
  return op.state === "OUTCOME_UNKNOWN" ? chip("warn", "Outcome unknown") : chip("info", "Running", "busy");
}

function operation(found, op) {
  const request = requestOf(found, op.request_id);
  const unknown = op.state === "OUTCOME_UNKNOWN" && !op.needs_person;
  return card(op.action.component ? "Remediation" : "Communication", outcome(op),
    h("p.strong", request.summary),
    h("p.muted.small", `${label(request.state)} by ${request.decisions.map((one) => one.approver).join(" and ")} at ${minute(request.decisions.at(-1).at)}.`),
    op.detail && h("p", sentence(op.detail)),
    unknown && notice("warn", "No answer came. SENTINEL is reading the target to learn what happened."),
    op.needs_person && [
      notice("bad", "SENTINEL cannot tell whether this happened. Check the target, then say what you found."),
      buttons(may("approver") && button("Settle the outcome…", () => settle(found, op), ".primary")),
    ],
  );
}

export function correction(found) {
  const advice = found.recommendations.find((one) => one.purpose === "long_term_correction");
  return advice && card("Long-term correction", null, h("p", advice.summary),
    h("p.muted.small", `${advice.owner ? `For ${advice.owner}. ` : ""}SENTINEL does not carry this out.`));
}
