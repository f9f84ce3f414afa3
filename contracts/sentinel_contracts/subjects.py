"""Bus subjects. Ids travel in payloads, never in subjects."""

ALERTS = "sentinel.alerts.*"
"""A raw alert payload. The last token names its format, such as `alertmanager`."""

JOBS = "sentinel.jobs"
REPORTS = "sentinel.reports"
ORDERS = "sentinel.orders"
PROGRESS = "sentinel.progress"
AUDIT = "sentinel.audit"
QUARANTINE = "sentinel.quarantine"


def alerts(source: str) -> str:
    return ALERTS.replace("*", source)
