"""Alerts into the running services: two controllers on PostgreSQL, over HTTP and the bus."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import httpx
import nats
import pytest

from sentinel_cli.local.home import Home
from sentinel_cli.local.suite import Suite
from sentinel_contracts import subjects
from sentinel_contracts.api import Page
from sentinel_contracts.audit import QuarantinedMessage
from sentinel_contracts.command import Role
from sentinel_controller import formats
from sentinel_runtime import clock
from tests.support import monitoring
from tests.support.fake_http import Answer, serving
from tests.support.servers import wait_until

from .senders import FIRING, PAYLOADS, alert, alertmanager, cloudevent, encoded, grafana, signed

SIGNING_KEY = "shared-with-the-sender"
SIGNING = ("grafana", "pagerduty")
NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def loki():
    with serving(lambda _: Answer(403)) as server:
        yield server


@pytest.fixture(scope="module")
def suite(tmp_path_factory, postgres_server, loki):
    folder = tmp_path_factory.mktemp("intake")
    (folder / "key").write_text(SIGNING_KEY + "\n")
    overrides = {
        "store": {"url": postgres_server.create_database()},
        "alert_secrets": {source: {"file": folder / "key"} for source in SIGNING},
        "environments": {"skewed": {"loki": {"url": loki.url, "service_label": "app"}}},
    }
    with Suite(Home(folder), overrides=overrides, replicas={"controller": 2}) as suite:
        yield suite


@pytest.fixture(scope="module")
def client(suite):
    return suite.client("zoe")


@pytest.fixture
def environment():
    return f"test-{next(NUMBERS)}"


@pytest.fixture(scope="module")
def http():
    with httpx.Client(trust_env=False, verify=False, timeout=60) as http:
        yield http


@pytest.fixture
def post(suite, http, environment):
    """Sends as that source would: signed if it can sign, and else with a token."""
    token = {"Authorization": f"Bearer {suite.client('monitor', Role.ALERT_SOURCE).token}"}

    def post(source, payload, headers=None, to="controller", environment=environment, extra=()):
        body = encoded(payload)
        if headers is None:
            headers = signed(source, body, SIGNING_KEY) if source in SIGNING else token
        url = f"{suite.children.by_name[to].url}/api/v1/alerts/{source}"
        params = {"environment": environment}
        return http.post(url, content=body, headers={**headers, **dict(extra)}, params=params)

    return post


@pytest.fixture
async def publish(suite, environment):
    bus = suite.bus()
    connection = await nats.connect(
        bus.url, user=bus.user, password=bus.password.read(), inbox_prefix=f"_INBOX.{bus.user}"
    )

    async def publish(source, payload, headers=()):
        headers = {subjects.ENVIRONMENT_HEADER: environment, **dict(headers)}
        stream = connection.jetstream()
        await stream.publish(subjects.alerts(source), encoded(payload), headers=headers)

    yield publish
    await connection.close()


def opened(client, environment, alerts=1):
    def found():
        listed = client.investigations(environment=environment).items
        return sum(one.alert_count for one in listed) >= alerts and listed

    return [client.investigation(one.id) for one in wait_until(found, "the alerts")]


def quarantined(client, environment, count):
    def found():
        listed = client.get(Page[QuarantinedMessage], "quarantine", limit=1000).items
        ours = [message for message in listed if message.environment == environment]
        return len(ours) >= count and ours

    return wait_until(found, "the quarantine")


@pytest.mark.parametrize("source", formats.SOURCES)
async def test_each_format_is_the_same_alert_on_the_bus_and_over_http(
    client, post, publish, environment, source
):
    await publish(source, FIRING[source])
    (investigation,) = opened(client, environment)

    again = post(source, FIRING[source])
    elsewhere = post(source, FIRING[source], environment=f"{environment}-http")

    assert [(a.source, a.service) for a in investigation.alerts] == [(source, "cart")]
    assert (again.json()["investigations"], again.json()["duplicates"]) == ([investigation.id], 1)
    assert (elsewhere.status_code, elsewhere.json()["new"]) == (202, 1)


async def test_a_cloudevent_may_carry_its_attributes_in_headers(client, post, publish, environment):
    event = cloudevent()
    headers = {f"Ce-{key}": value for key, value in event.items() if key != "data"}

    await publish("cloudevents", event["data"], headers)
    opened(client, environment)

    assert post("cloudevents", event["data"], extra=headers).json()["duplicates"] == 1


def test_a_real_alertmanager_fires_and_resolves(suite, client, http, environment, tmp_path):
    webhook = {
        "url": f"{suite.url}/api/v1/alerts/alertmanager?environment={environment}",
        "http_config": {"authorization": {"credentials": client.token}},
    }
    labels = {"alertname": "Größe", "pod": "cart-7c9d5b6f48-x2kqp", "severity": "warn"}
    with monitoring.alertmanager(tmp_path, webhook) as url:
        http.post(f"{url}/api/v2/alerts", json=[{"labels": labels}])
        (investigation,) = opened(client, environment)
        ended = {"labels": labels, "endsAt": clock.now().isoformat()}
        http.post(f"{url}/api/v2/alerts", json=[ended])

        (found,) = client.wait(investigation.id, lambda now: now.firing_count == 0).alerts

    assert (found.name, found.service, found.severity) == ("Größe", "cart", "warning")


def test_a_delivery_without_its_signature_or_token_opens_nothing(client, post, environment):
    token = {"Authorization": f"Bearer {client.token}"}
    body, now = encoded(FIRING["grafana"]), int(time.time())
    for source, headers in (
        *((source, {}) for source in formats.SOURCES),
        *((source, token) for source in SIGNING),
        *((source, signed(source, encoded(FIRING[source]), "wrong")) for source in SIGNING),
        ("grafana", signed("grafana", body, SIGNING_KEY, now - 3600)),
    ):
        assert post(source, FIRING[source], headers).status_code == 401, (source, headers)
    assert not client.investigations(environment=environment).items
    assert post("grafana", body, signed("grafana", body, SIGNING_KEY, now)).status_code == 202


def test_a_malformed_or_oversized_delivery_gets_a_4xx_that_names_the_field(post):
    for source, payload, status, field in (
        ("alertmanager", b'{"alerts": [', 422, "body"),
        ("alertmanager", alertmanager(alert(startsAt="today")), 422, "alerts[0].startsAt"),
        ("alertmanager", b" " * (formats.MAX_BYTES + 1), 413, "body"),
        ("grafana", {"alerts": "none"}, 422, "alerts"),
        ("pagerduty", {"event": {}}, 422, "event.event_type"),
        ("cloudevents", cloudevent(id=None), 422, "id"),
        ("nagios", {}, 404, "source"),
    ):
        reply = post(source, payload)
        assert (reply.status_code, reply.json()["detail"][: len(field)]) == (status, field)


def test_a_bad_alert_is_quarantined_and_its_neighbours_go_through(client, post, environment):
    bad = alert("Bad", {"dsn": "postgres://app:hunter2@db"}, status="pending")

    reply = post("alertmanager", alertmanager(alert("A"), bad, alert("B")))

    assert (reply.status_code, reply.json()["new"]) == (202, 2)
    assert [item["field"] for item in reply.json()["rejected"]] == ["alerts[1].status"]
    (kept,) = quarantined(client, environment, 1)
    assert "Bad" in kept.payload and "hunter2" not in kept.payload


async def test_a_bad_message_is_quarantined_and_its_neighbours_go_through(
    client, publish, environment
):
    await publish("alertmanager", alertmanager(alert("A")))
    await publish("alertmanager", b"\xff password=hunter2 " + b"x" * 900_000)
    await publish("nagios", {"host": "web"})
    await publish("cloudevents", [cloudevent(type=None), cloudevent()])

    (investigation,) = opened(client, environment, alerts=2)
    kept = {message.subject: message for message in quarantined(client, environment, 3)}

    assert sorted(found.name for found in investigation.alerts) == ["A", "HighErrorRate"]
    huge = kept[subjects.alerts("alertmanager")]
    assert huge.truncated and huge.reason.startswith("body") and "hunter2" not in huge.payload
    assert kept[subjects.alerts("nagios")].reason.startswith("source")
    assert kept[subjects.alerts("cloudevents")].reason.startswith("[0].type")


def test_the_samples_make_the_episodes_that_they_should(post):
    def tally(source, number):
        (file,) = PAYLOADS.glob(f"{number:02}-*")
        answer = post(source, file.read_bytes()).json()
        return answer["new"], answer["duplicates"], answer["resolved"], answer["investigations"]

    assert tally("alertmanager", 7) == (0, 0, 1, [])
    sequence = [tally("alertmanager", number)[:3] for number in (11, 12, 13, 12, 14)]
    assert sequence == [(1, 0, 0), (0, 1, 0), (0, 0, 1), (0, 1, 0), (1, 0, 0)]
    assert [tally("cloudevents", number)[0] for number in (24, 25, 24)] == [1, 1, 0]


def test_a_password_in_an_alert_reaches_no_store_bus_or_log(suite, client, post):
    secret = "FAKE-password-one"
    reply = post("alertmanager", (PAYLOADS / "15-am-markup-secret.json").read_bytes())

    investigation = client.wait(reply.json()["investigations"][0])

    assert "search-index.example" in investigation.alerts[0].labels["url"]
    assert secret not in repr([investigation, client.records(investigation.id)])
    for file in filter(lambda path: path.is_file(), suite.home.folder.rglob("*")):
        assert secret.encode() not in file.read_bytes(), file


def test_text_that_postgresql_cannot_hold_is_stored_and_can_be_searched(client, post, environment):
    notes = {"summary": "nul \0 and half \ud83d an emoji"}
    unrepetitive = "".join(chr(0x4E00 + n * 7919 % 20_000) for n in range(2000))
    odd = alert("A\0", {"service": "c\0rt", "k\0": "\0"}, annotations=notes, generatorURL="?a=1")

    reply = post("grafana", grafana(odd, alert(unrepetitive, {"service": ""})))

    assert (reply.status_code, reply.json()["new"]) == (202, 2)
    (found,) = client.investigations(environment=environment, q="emoji").items
    assert client.wait(found.id).title == "nul \ufffd and half \ufffd an emoji"
    assert client.audit_problem(found.id) is None


def test_a_start_a_year_ahead_is_noted_and_the_present_is_read(client, post, loki):
    ahead = alert(startsAt=(clock.now() + timedelta(days=365)).isoformat())

    (name,) = post("alertmanager", alertmanager(ahead), environment="skewed").json()[
        "investigations"
    ]

    client.wait(name)
    assert any("ahead of SENTINEL's clock" in record.summary for record in client.records(name))
    ends = [int(r.params["end"]) / 1e9 for r in loki.requests if "end" in r.params]
    assert ends and all(abs(end - time.time()) < 3600 for end in ends)


def test_one_new_alert_at_two_controllers_opens_one_investigation(client, post, environment):
    with ThreadPoolExecutor(2) as pool:
        for number in range(10):
            payload = alertmanager(alert(labels={"service": f"app{number}"}))
            sends = [
                pool.submit(post, "alertmanager", payload, to=controller)
                for controller in ("controller", "controller-2")
            ]
            one, other = (send.result().json() for send in sends)
            assert one["investigations"] == other["investigations"]
            assert one["new"] + other["new"] == 1
    assert client.investigations(environment=environment).total == 10
