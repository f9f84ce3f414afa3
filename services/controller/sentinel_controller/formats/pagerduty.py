"""PagerDuty's v3 webhook."""

from sentinel_runtime.alert_labels import OWN_KEY, OWN_TITLE

from .delivery import Reading, mapping, text, time

_FIRING = {"incident.triggered": True, "incident.reopened": True, "incident.resolved": False}


def read(document: object, reading: Reading) -> None:
    event = mapping(mapping(document, "body").get("event"), "event")
    kind = text(event.get("event_type"), "event.event_type", required=True)
    # PagerDuty disables a subscription that refuses events, and its list of types grows.
    if kind not in _FIRING:
        reading.ignore()
        return
    incident = mapping(event.get("data"), "event.data")
    incident_id = text(incident.get("id"), "event.data.id", required=True)
    title = text(incident.get("title") or incident.get("summary"), "event.data.title")
    incident_key = text(incident.get("incident_key"), "event.data.incident_key")
    if incident_key.startswith(OWN_KEY) or title.startswith(OWN_TITLE):
        reading.ignore()
        return
    occurred_at = time(event.get("occurred_at"), "event.occurred_at")
    created_at = time(incident.get("created_at"), "event.data.created_at")

    def summary_of(key: str) -> str:
        path = f"event.data.{key}"
        reference = mapping(incident.get(key), path, required=False)
        return text(reference.get("summary") or reference.get("name"), f"{path}.summary")

    labels = {
        "incident_id": incident_id,
        "incident_key": incident_key,
        "service": summary_of("service"),
        "severity": summary_of("priority"),
        "urgency": text(incident.get("urgency"), "event.data.urgency"),
    }
    reading.add(
        name=title or f"PagerDuty incident {incident_id}",
        fingerprint=incident_id,
        labels={key: value for key, value in labels.items() if value},
        summary=title,
        link=text(incident.get("html_url"), "event.data.html_url"),
        firing=_FIRING[kind],
        # A reopened incident keeps its creation time, and is a new episode all the same.
        started_at=occurred_at if kind == "incident.reopened" else created_at or occurred_at,
        ended_at=occurred_at,
    )
