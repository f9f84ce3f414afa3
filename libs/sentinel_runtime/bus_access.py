"""Who may publish and consume what, as a NATS server's `authorization` block."""

import json
from collections.abc import Sequence

from sentinel_contracts import subjects as s
from sentinel_contracts.subjects import stream_of

ALERT_PUBLISHER = "alerts"
OPERATOR = "operator"

# What each service publishes, then what it consumes.
_SERVICES: dict[str, tuple[Sequence[str], Sequence[str]]] = {
    "controller": (
        (s.JOBS, s.URGENT_JOBS, s.ORDERS, s.AUDIT, s.AUDIT_CHECK, s.READS),
        (s.ALERTS, s.REPORTS, s.PROGRESS, s.SLOS, s.QUARANTINE),
    ),
    "investigator": (
        (s.REPORTS, s.SLOS, s.AUDIT, s.MODEL_JOBS),
        (s.JOBS, s.URGENT_JOBS, s.MODEL_JOBS),
    ),
    "executor": ((s.PROGRESS, s.AUDIT), (s.ORDERS,)),
    "audit": ((), (s.AUDIT,)),
}
_TO_CONSUME = (
    "$JS.API.STREAM.INFO.{stream}",
    "$JS.API.STREAM.CREATE.{stream}",
    # To begin again when the stream's files are gone. It could acknowledge them all away as well.
    "$JS.API.STREAM.PURGE.{stream}",
    "$JS.API.CONSUMER.DELETE.{stream}.{user}",
    "$JS.API.CONSUMER.CREATE.{stream}.{user}",
    "$JS.API.CONSUMER.DURABLE.CREATE.{stream}.{user}",
    "$JS.API.CONSUMER.INFO.{stream}.{user}",
    "$JS.API.CONSUMER.MSG.NEXT.{stream}.{user}",
    "$JS.ACK.{stream}.>",
    # The longer form of an acknowledgement names a domain and an account first.
    "$JS.ACK.*.*.{stream}.>",
)
_TO_MARK = (
    "{subject}",
    "$JS.API.STREAM.CREATE.{stream}",
    "$JS.API.STREAM.PURGE.{stream}",
    "$JS.API.STREAM.MSG.GET.{stream}",
)
_READ_HISTORY = [f"$JS.API.STREAM.{verb}.{stream_of(s.CHANGES)}" for verb in ("INFO", "MSG.GET")]
_HISTORY = {
    "controller": _READ_HISTORY,
    "executor": [*_READ_HISTORY, s.SEALING_KEY],
    "investigator": [
        *_READ_HISTORY,
        *(f"$JS.API.STREAM.{v}.{stream_of(s.CHANGES)}" for v in ("CREATE", "UPDATE", "PURGE")),
        s.CHANGES,
    ],
}

USERS = (*_SERVICES, ALERT_PUBLISHER, OPERATOR)


def password_variable(user: str) -> str:
    """The server reads the value as configuration, so it must begin with a letter."""
    return f"NATS_{user.upper()}_PASSWORD"


def authorization() -> str:
    lines = ["authorization {", "  timeout: 10", "  users: ["]
    for user in USERS:
        lines += ["    {", f"      user: {user}", f"      password: ${password_variable(user)}"]
        lines += [f"      permissions: {json.dumps(_permissions(user))}", "    }"]
    return "\n".join([*lines, "  ]", "}", ""])


def _permissions(user: str) -> dict[str, object]:
    if user == OPERATOR:
        return {"publish": ">", "subscribe": ">"}
    if user == ALERT_PUBLISHER:
        # It needs an inbox for acknowledgements, and the services' work arrives in theirs.
        theirs = [f"_INBOX.{service}.>" for service in _SERVICES]
        return {"publish": s.ALERTS, "subscribe": {"allow": "_INBOX.>", "deny": theirs}}
    publishes, consumes = _SERVICES[user]
    consuming = [t.format(stream=stream_of(c), user=user) for c in consumes for t in _TO_CONSUME]
    marked = s.EVERY_MARK if user in ("controller", "executor") else ()
    marking = [t.format(stream=stream_of(m), subject=m) for m in marked for t in _TO_MARK]
    # The controller sees alerts as they are published too, to take the critical ones first.
    overheard = [s.ALERTS] if user == "controller" else []
    answers = {"audit": [s.AUDIT_CHECK], "investigator": [s.READS]}.get(user, [])
    allowed: dict[str, object] = {
        "publish": [*publishes, s.QUARANTINE, *consuming, *marking, *_HISTORY.get(user, [])],
        "subscribe": [f"_INBOX.{user}.>", *answers, *overheard],
    }
    return allowed | ({"allow_responses": True} if answers else {})
