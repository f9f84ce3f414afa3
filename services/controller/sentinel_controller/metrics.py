"""The controller's metrics. They are counted after the commit, so a retry counts once."""

from collections.abc import Iterable

from prometheus_client import Counter, Gauge, Histogram

from sentinel_contracts.postmortem import Measures
from sentinel_contracts.records import RecordKind

from .persist import Change

_SECONDS = (0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300, 900, 3600, 14_400)

ALERTS = Counter("sentinel_alerts", "Alerts taken in, by outcome.", ["outcome"])
ACTIVE = Gauge("sentinel_investigations", "Investigations that have not ended.", ["activity"])
_PHASES = Counter("sentinel_phases", "Investigation Phases begun.", ["phase"])
_TRANSITIONS = Counter("sentinel_transitions", "Changes of status, by the new one.", ["status"])
_DIAGNOSES = Counter("sentinel_diagnoses", "Conclusions, by Confidence Level.", ["confidence"])
_REQUESTS = Counter("sentinel_approval_requests", "Approval Requests, by new state.", ["state"])
_TIMES = Histogram(
    "sentinel_response_seconds", "Time to each milestone.", ["milestone"], buckets=_SECONDS
)
_COUNTS = Counter("sentinel_response_events", "Measures of incident command.", ["measure"])


def count(changes: Iterable[Change]) -> None:
    for change in changes:
        before, state = change.before, change.state
        for record in (record for turn in change.turns for record in turn.records):
            if record.kind is RecordKind.PHASE:
                _PHASES.labels(record.detail["phase"]).inc()
            elif record.kind is RecordKind.TRANSITION:
                _TRANSITIONS.labels(record.detail["to"]).inc()
            elif record.kind is RecordKind.INTERPRETATION:
                _DIAGNOSES.labels(record.detail.get("confidence", "insufficient")).inc()
        for request in state.approval_requests:
            earlier = before.request(request.id)
            if earlier is None or earlier.state is not request.state:
                _REQUESTS.labels(request.state).inc()
        for name in Measures.model_fields:
            was, now = getattr(before.measures, name), getattr(state.measures, name)
            if now != was and name.startswith("seconds_to_"):
                _TIMES.labels(name.removeprefix("seconds_to_")).observe(now)
            elif now != was:
                _COUNTS.labels(name).inc(now - was)
