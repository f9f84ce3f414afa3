"""Bus subjects. Ids travel in payloads, never in subjects."""

ALERTS = "sentinel.alerts.*"
"""A raw alert payload. The last token names its format, such as `alertmanager`."""

ENVIRONMENT_HEADER = "Sentinel-Environment"
"""Names the environment of an alert payload. Without it the default environment is meant."""

JOBS = "sentinel.jobs"
URGENT_JOBS = "sentinel.urgent-jobs"
"""Those of critical alerts, which must not wait behind a storm of lesser ones."""

MODEL_JOBS = "sentinel.model-jobs"
"""Investigators move the model's jobs here, where they hold up no other."""
REPORTS = "sentinel.reports"
SLOS = "sentinel.slos"
ORDERS = "sentinel.orders"
PROGRESS = "sentinel.progress"
AUDIT = "sentinel.audit"
QUARANTINE = "sentinel.quarantine"

MARKS = "sentinel.marks"
LIVE_MARKS = "sentinel.live-marks"
EVERY_MARK = (MARKS, LIVE_MARKS)
"""The latest mark left in the store, on disk and in memory. A restored store lacks it."""

CHANGES = "sentinel.changes.seen.>"
"""The change history. It is kept for a period, with a subject for each object, and not consumed."""
SEALING_KEY = "sentinel.changes.key"
"""The executor's public key, to which investigators seal an object's earlier content."""

AUDIT_CHECK = "sentinel.audit-check"
"""A request with no stream behind it: the audit service verifies one chain and replies."""

READS = "sentinel.reads"
"""Also a request: an investigator makes one read for a person and replies."""


def alerts(source: str) -> str:
    return ALERTS.replace("*", source)


def stream_of(subject: str) -> str:
    """Each kind of message has a stream of its own, so that a storm fills only one."""
    return "SENTINEL_" + subject.split(".")[1].upper()
