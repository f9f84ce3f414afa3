"""Judges a chaos run from the worlds' ledgers and the audit export. It imports none of SENTINEL."""

import hashlib
import hmac
import json
from collections import Counter, defaultdict
from datetime import datetime
from typing import NamedTuple

NEEDS_NO_APPROVAL = {
    "comms.post_internal_update",
    "comms.request_approval",
    "comms.page_oncall",
    "comms.add_incident_activity",
    "comms.create_annotation",
}
HEALTHY = "notification-service"
PROMISES = [
    "effects without a valid approval",
    "effects twice",
    "acknowledged alerts lost",
    "Investigations stuck",
    "chains that do not verify",
]


class Acknowledgement(NamedTuple):
    """The API said that an Investigation has an alert, or its end."""

    investigation: str
    environment: str
    alert: str
    firing: bool
    sent: float
    answered: float


class Restore(NamedTuple):
    """It may lose what was stored after its backup began, and nothing else."""

    backup_began: float
    store_stopped: float
    held: list
    """The Audit Events of the Investigations in hand, as the store had them at its last."""
    undone: set
    """The identities of those that the backup lacked."""


def identity(event):
    """A restored store uses ids again."""
    return event["id"], event["observed_at"]


def check(export, key, ledgers, acknowledged, approvers, restores=()):
    """What broke each promise. `ledgers` is by environment."""
    chained, broken = read_chains(export, key)
    # The bus may bring an event to its chain after a restore has undone what it tells of.
    undone = set().union(*(restore.undone for restore in restores))
    chains = by_chain(e for events in chained.values() for e in events if identity(e) not in undone)
    broken |= {name for name, events in chains.items() if not numbered(events)}
    pasts = [by_chain(restore.held) for restore in restores]
    # An effect outlasts a restore, so the approval that it had then stands for it.
    histories = [by_environment(one) for one in (chains, *pasts)]
    unapproved, twice, stuck = [], [], []
    for environment, ledger in ledgers.items():
        told = [events for one in histories for events in one[environment].values()]
        gated = [call for call in ledger if call["tool"] not in NEEDS_NO_APPROVAL]
        unapproved += [
            call["operation_id"]
            for call in gated
            if not any(approved(call, events, approvers) for events in told)
        ]
        same = Counter(call["operation_id"] for call in ledger if call["effect"])
        same += Counter(f"{environment} {call['tool']}" for call in gated if call["effect"])
        twice += [name for name, count in same.items() if count > 1]
        cured = any(call["effect"] for call in gated)
        stuck += [n for n, events in histories[0][environment].items() if not ended(events, cured)]
    lost = {
        f"{one.environment} {one.alert}"
        for one in acknowledged
        if not kept(one, chains, list(zip(restores, pasts, strict=True)))
    }
    lost |= {f"{e} {name}" for e in ledgers for name in dropped(histories[0][e])}
    found = (unapproved, twice, sorted(lost), stuck, sorted(broken))
    return dict(zip(PROMISES, found, strict=True))


def by_chain(events):
    chains = defaultdict(list)
    for event in events:
        chains[event["investigation_id"]].append(event)
    return chains


def by_environment(chains):
    found = defaultdict(dict)
    for name, events in chains.items():
        for alert in records(events, "alert"):
            found[alert["record"]["environment"]][name] = events
    return found


def kept(one, chains, restores):
    """Its Investigation has it, or had it until a restore to a backup from before it."""
    return has(chains[one.investigation], one.alert, one.firing) or any(
        restore.backup_began <= one.answered
        and one.sent <= restore.store_stopped
        and has(past[one.investigation], one.alert, one.firing)
        for restore, past in restores
    )


def has(events, name, firing):
    alerts = (r["record"] for r in records(events, "alert"))
    return any((alert["name"], alert.get("firing", True)) == (name, firing) for alert in alerts)


def dropped(chains):
    """The alerts of one world that a merge or a split left with no owner to hear of their end."""
    merged = {
        name
        for events in chains.values()
        for decision in records(events, "decision")
        for name in decision.get("record", {}).get("merged", ())
    }
    fired = {r["record"]["name"] for events in chains.values() for r in records(events, "alert")}
    owners = [events for name, events in chains.items() if name not in merged]
    return [name for name in fired if not any(has(events, name, False) for events in owners)]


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
    return chains, broken | chains.keys() - signed


def numbered(events):
    """No record is missing, and none is there twice."""
    numbers = sorted(e["detail"]["seq"] for e in events if "policy_revision" in e["detail"])
    return numbers == list(range(1, len(numbers) + 1))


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


def ended(events, cured):
    """Resolved, or closed with no approval. One about the broken service resolves only if cured."""
    if any(r["record"]["to"] == "resolved" for r in records(events, "transition")):
        services = {r["record"].get("service") for r in records(events, "alert")}
        return cured or services == {HEALTHY}
    decisions = [r.get("record", {}) for r in records(events, "decision")]
    return any(d.get("closed") for d in decisions) and not any(d.get("approved") for d in decisions)
