"""Payloads and signatures, as each sender writes them."""

import hmac
import json
from pathlib import Path

PAYLOADS = Path(__file__).with_name("payloads")
START = "2026-03-10T08:15:00Z"


def alert(name="HighErrorRate", labels=(), **fields):
    return {
        "status": "firing",
        "labels": {"alertname": name, "service": "cart", "severity": "critical", **dict(labels)},
        "annotations": {},
        "startsAt": START,
        "endsAt": "0001-01-01T00:00:00Z",
        **fields,
    }


def alertmanager(*alerts, **fields):
    return {"version": "4", "status": "firing", "alerts": list(alerts), **fields}


def grafana(*alerts):
    return alertmanager(*alerts, version="1", orgId=1, externalURL="https://grafana.example/")


def pagerduty(kind="incident.triggered", at=START, **fields):
    incident = {
        "id": "Q1",
        "title": "HighErrorRate",
        "created_at": START,
        "service": {"summary": "cart"},
        "priority": {"summary": "P1"},
        "urgency": "high",
    }
    return {"event": {"event_type": kind, "occurred_at": at, "data": incident | fields}}


def cloudevent(kind="com.example.alert.firing", **fields):
    data = {"alertname": "HighErrorRate", "service": "cart", "severity": "critical"}
    attributes = {"specversion": "1.0", "id": "1", "source": "/probe", "type": kind, "time": START}
    return attributes | {"data": data} | fields


FIRING = {
    "alertmanager": alertmanager(alert()),
    "grafana": grafana(alert()),
    "pagerduty": pagerduty(),
    "cloudevents": cloudevent(),
}


def encoded(payload):
    return payload if type(payload) is bytes else json.dumps(payload).encode()


def signed(source, body, secret, timestamp=None):
    def digest(content):
        return hmac.digest(secret.encode(), content, "sha256").hex()

    if source == "pagerduty":
        return {"x-pagerduty-signature": f"v1={'0' * 64}, v1={digest(body)}"}
    if timestamp is None:
        return {"x-grafana-alerting-signature": digest(body)}
    return {
        "x-grafana-alerting-timestamp": str(timestamp),
        "x-grafana-alerting-signature": digest(b"%d:%s" % (timestamp, body)),
    }
