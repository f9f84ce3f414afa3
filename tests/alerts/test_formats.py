"""What each sender's payloads mean."""

import json
from base64 import b64encode
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sentinel_controller import formats

from .senders import FIRING, alert, alertmanager, cloudevent, encoded, grafana, pagerduty, signed

NOW = datetime(2026, 3, 10, 9, tzinfo=UTC)
LATER = "2026-03-10T08:45:00Z"
RULE = "https://grafana.example/alerting/grafana/abc/view"


def read(payload, source=None, headers=()):
    body = encoded(payload)
    source = source or formats.detect(body)
    return formats.parse(source, body, dict(headers), environment="production", now=NOW)


def only(payload):
    (found,) = read(payload).alerts
    return found


@pytest.mark.parametrize("source", FIRING)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_every_format_gives_the_same_alert(source, encoding):
    found = only(json.dumps(FIRING[source], indent=2).replace("\n", "\r\n").encode(encoding))

    assert (found.source, found.name, found.service) == (source, "HighErrorRate", "cart")
    assert (found.severity, found.started_at) == ("critical", NOW.replace(hour=8, minute=15))


@pytest.mark.parametrize(
    "payload",
    [
        alertmanager(alert("InfoInhibitor")),
        alertmanager(alert("Watchdog", status="resolved")),
        alertmanager(alert("AlertmanagerE2eDeadManSwitch")),
        grafana(alert("TestAlert", {"instance": "Grafana"}, generatorURL="?orgId=1")),
        grafana(alert("My own name", {"instance": "Grafana"})),
        pagerduty("incident.acknowledged"),
        pagerduty("incident.priority_updated"),
        {"event": {"event_type": "service.of_a_future_kind", "data": None}},
        cloudevent("com.example.deploy.finished", data={"service": "cart", "status": "done"}),
        cloudevent("com.example.alert.rule.updated", data={"rule": 7}),
        cloudevent("com.example.alert.acknowledged"),
        cloudevent(data={"alertname": "Heartbeat"}),
        cloudevent("com.example.photo", data=None, data_base64="/9j/", datacontenttype="image/jpg"),
    ],
)
def test_what_is_no_alert_is_counted_and_opens_nothing(payload):
    assert read(payload) == formats.Delivery(ignored=1)


@pytest.mark.parametrize(
    "payload",
    [
        alertmanager(alert("WatchdogTimeout")),
        alertmanager(alert("DeadMansSwitchMissing")),
        grafana(alert("TestAlert", generatorURL=RULE)),
        grafana(alert("GrafanaSlow", {"instance": "Grafana"}, generatorURL=RULE)),
        pagerduty(title="Heartbeat"),
    ],
)
def test_a_real_alert_that_looks_like_plumbing_fires(payload):
    assert only(payload).firing


def test_a_group_is_read_alert_by_alert():
    delivery = read(alertmanager(alert(), alert("B", status="resolved"), truncatedAlerts=3))

    assert ([found.firing for found in delivery.alerts], delivery.truncated) == ([True, False], 3)
    assert read(alertmanager()) == formats.Delivery()


def test_an_episode_survives_a_repeat_and_ends_with_a_new_start():
    first = only(alertmanager(alert()))
    reordered = alert(startsAt="2026-03-10T09:15:00+01:00", annotations={"summary": "Worse"})
    reordered["labels"] = dict(reversed(reordered["labels"].items()))

    assert only(alertmanager(reordered)).episode == first.episode
    assert only(alertmanager(alert(startsAt=LATER))).episode != first.episode
    assert only(pagerduty(at=LATER)).episode == only(pagerduty()).episode
    assert only(pagerduty("incident.reopened", LATER)).episode != only(pagerduty()).episode
    assert only(cloudevent(source="/other")).episode != only(cloudevent()).episode


def test_a_grafana_rule_that_could_not_run_does_not_claim_its_threshold():
    blind = alert("DatasourceError", {"rulename": "Errors"}, annotations={"summary": "Above 5%"})

    assert only(grafana(blind)).summary == "The rule Errors could not be evaluated."


def test_a_link_is_absolute_and_http_or_absent():
    for written, link in (("?orgId=1", "https://grafana.example/?orgId=1"), ("javascript:x", None)):
        assert only(grafana(alert(generatorURL=written))).link == link


def test_severity_comes_from_a_label_then_an_annotation_and_never_from_urgency():
    noted = alert(annotations={"severity": "warn"})
    assert only(alertmanager(noted)).severity == "critical"
    del noted["labels"]["severity"]
    assert only(alertmanager(noted)).severity == "warning"
    assert only(pagerduty(priority=None)).severity == "unknown"


def test_an_alert_with_no_start_began_when_it_arrived():
    for payload in (cloudevent(time=None), alertmanager(alert(startsAt="0001-01-01T00:00:00Z"))):
        assert only(payload).started_at == NOW and formats.UNDATED in only(payload).labels


def test_cloudevents_binary_and_batch_modes_equal_the_structured_one():
    event = cloudevent(source="/a b")
    attributes = {f"ce-{key}": value for key, value in event.items() if key != "data"}
    packed = b64encode(encoded(event["data"])).decode()
    vendor = {"data": None, "data_base64": packed, "datacontenttype": "application/vnd.a+json"}

    binary = read(event["data"], "cloudevents", attributes | {"ce-source": "/a%20b"})

    assert binary == read(event) == read([event | vendor])
    assert not only(cloudevent("com.example.alert.resolved", id="2")).firing


@pytest.mark.parametrize(
    ("payload", "message"),
    [
        (b"", "body is empty"),
        (b'{"alerts": [', "body is not JSON .* line 1"),
        (b'{"alerts": "caf\xe9"}', "body is not UTF-8"),
        (b"[" * 100_000, "body is nested too deeply"),
        ({"text": "hello"}, "body has no `alerts`"),
        ({"alerts": {}}, "alerts must be a list"),
        ({"alerts": [0] * 100_001}, "alerts holds more than 100,000"),
        ({"ruleName": "Old"}, "legacy"),
        ({"event_action": "trigger"}, "v3 webhook"),
        (pagerduty(id=None), "event.data.id is missing"),
        (cloudevent(source=""), "source is missing"),
        (cloudevent(data='{"alertname": "A"}'), "data must be an object"),
        (cloudevent(data={"service": "cart"}), "data.alertname is missing"),
        (cloudevent(data_base64="e30="), "data_base64 cannot stand beside data"),
        (cloudevent(time="2026-03-10T08:15:00"), "time has no time zone"),
    ],
    ids=lambda value: value if type(value) is str else "",
)
def test_a_malformed_payload_names_its_field(payload, message):
    with pytest.raises(formats.MalformedAlertError, match=message):
        read(payload)


def test_a_bad_alert_is_set_aside_without_its_secrets():
    bad = alert(labels={"password": "hunter2"}, startsAt="10/03/2026")

    delivery = read(alertmanager(alert("A"), bad, None, alert("B")))

    assert [found.name for found in delivery.alerts] == ["A", "B"]
    assert [item.field for item in delivery.rejected] == ["alerts[1].startsAt", "alerts[2]"]
    assert "hunter2" not in repr(delivery)


def places(value):
    for key, inner in value.items() if type(value) is dict else enumerate(value):
        yield value, key
        yield from places(inner) if type(inner) in (dict, list) else ()


ODD = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(st.characters(exclude_categories=[])),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=3,
) | st.sampled_from(["9999-12-31T23:59:59-23:00", "0001-01-02T00:00:00+23:00", "x" * 100_000])


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.sampled_from(formats.SOURCES), st.integers(0, 99), ODD)
def test_any_value_in_any_field_is_refused_or_gives_a_small_storable_alert(source, place, value):
    payload = json.loads(encoded(FIRING[source]))
    found = list(places(payload))
    holder, key = found[place % len(found)]
    holder[key] = value
    try:
        delivery = read(payload, source)
    except formats.MalformedAlertError as error:
        assert error.field
        return
    for stored in (one.model_dump_json() for one in delivery.alerts):
        assert len(stored) < 20_000 and "\\u0000" not in stored


def test_a_signature_covers_the_body_and_grafanas_time():
    def holds(source, headers, body=b"{}"):
        return formats.verify_signature(source, body, headers, "key", NOW)

    now = int(NOW.timestamp())
    for source, stamp in (("pagerduty", None), ("grafana", None), ("grafana", now - 200)):
        assert holds(source, signed(source, b"{}", "key", stamp))
        assert not holds(source, signed(source, b"{}", "key", stamp), b"{} ")
        assert not holds(source, signed(source, b"{}", "other", stamp))
        assert not holds(source, {})
    assert not holds("grafana", signed("grafana", b"{}", "key", now - 400))
    assert not holds("grafana", {"x-grafana-alerting-signature": "é"})
