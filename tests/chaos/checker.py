"""Judges a chaos run from the worlds' ledgers and the audit export. It imports none of SENTINEL."""

import hashlib
import hmac
import json
from collections import Counter, defaultdict
from datetime import datetime

NEEDS_NO_APPROVAL = {
    "comms.post_internal_update",
    "comms.request_approval",
    "comms.page_oncall",
    "comms.add_incident_activity",
    "comms.create_annotation",
}
PROMISES = [
    "effects without a valid approval",
    "effects twice",
    "acknowledged alerts lost",
    "Investigations stuck",
    "chains that do not verify",
]


def check(export, key, ledgers, acknowledged, approvers):
    """What broke each promise.

    `ledgers` is by environment, and `acknowledged` names each environment whose alert was.
    """
    chains, broken = read_chains(export, key)
    by_environment = {}
    for name, events in chains.items():
        for alert in records(events, "alert"):
            by_environment.setdefault(alert["record"]["environment"], set()).add(name)
    unapproved, twice = [], []
    for environment, ledger in ledgers.items():
        events = [event for name in by_environment.get(environment, ()) for event in chains[name]]
        effects = [call for call in ledger if call["effect"]]
        gated = [call for call in ledger if call["tool"] not in NEEDS_NO_APPROVAL]
        unapproved += [c["operation_id"] for c in gated if not approved(c, events, approvers)]
        same = Counter(call["operation_id"] for call in effects)
        same += Counter(f"{environment} {call['tool']}" for call in gated if call["effect"])
        twice += [name for name, count in same.items() if count > 1]
    lost = [environment for environment in acknowledged if environment not in by_environment]
    stuck = [name for names in by_environment.values() for name in names if not ended(chains[name])]
    return dict(zip(PROMISES, (unapproved, twice, lost, stuck, broken), strict=True))


def read_chains(export, key):
    def mac(*parts):
        message = json.dumps(parts, separators=(",", ":")).encode()
        return hmac.new(key.encode(), message, hashlib.sha256).hexdigest()

    chains, last, signed, broken = defaultdict(list), defaultdict(str), set(), set()
    for line in map(json.loads, export.splitlines()):
        if entry := line.get("entry"):
            name = entry["chain"]
            chains[name].append(json.loads(entry["event"]))
            last[name] = mac("entry", name, len(chains[name]), last[name], entry["event"])
            if last[name] != entry["mac"]:
                broken.add(name)
        elif head := line.get("head"):
            name = head["chain"]
            if head["signature"] == mac("head", name, len(chains[name]), last[name]):
                signed.add(name)
    for name, events in chains.items():
        numbers = sorted(e["detail"]["seq"] for e in events if "policy_revision" in e["detail"])
        if numbers != list(range(1, len(numbers) + 1)):
            broken.add(name)
    return chains, sorted(broken | chains.keys() - signed)


def records(events, kind):
    return [{"actor": e["actor"], **e["detail"]} for e in events if e["kind"] == kind]


def approved(call, events, approvers):
    name = call["operation_id"].removesuffix("-op")
    asked = [r["record"] for r in records(events, "proposal") if r.get("subject") == name]
    answers = [r for r in records(events, "decision") if r.get("subject") == name]
    claims = [op for op in records(events, "operation") if op["id"] == call["operation_id"]]
    if len(asked) != 1 or len(answers) != 1 or not claims:
        return False
    action, answer = asked[0]["snapshot"]["action"], answers[0]["record"]
    sent = [datetime.fromisoformat(op["dispatched_at"]) for op in claims if "dispatched_at" in op]
    return bool(
        answer.get("approved")
        and answers[0]["actor"] in approvers
        and answer["digest"] == asked[0]["digest"]
        and action["tool"] == call["tool"]
        and action["parameters"].items() <= call["arguments"].items()
        and sent
        and datetime.fromisoformat(answer["at"]) <= min(sent)
        and max(sent) < datetime.fromisoformat(asked[0]["expires_at"])
    )


def ended(events):
    """Resolved if a Remediation was approved, and else closed by the person who rejected it."""
    decisions = [r.get("record", {}) for r in records(events, "decision")]
    if any(decision.get("approved") for decision in decisions):
        return any(r["record"]["to"] == "resolved" for r in records(events, "transition"))
    return any(decision.get("closed") for decision in decisions)
