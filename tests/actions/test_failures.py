"""What each adapter makes of a server that refuses, fails, stalls or is not what it should be."""

import json
from dataclasses import replace

import pytest

from sentinel_contracts.evidence import Availability, Phase
from sentinel_contracts.tools import comms, infra, observe, repo
from sentinel_contracts.tools.contract import Actor
from sentinel_runtime import clock
from sentinel_tools.access import Caller
from sentinel_tools.backend import Failure, ToolError
from sentinel_tools.gateway import Gateway
from sentinel_tools.rate_limit import RateLimiter
from tests.support.fake_http import Answer
from tests.support.servers import free_port

from .calls import CART, MESSAGE

NOW = clock.now()
TOKEN = {"env": "READ_TOKEN"}
CALLS = {
    "kubernetes": (
        (infra.GET_WORKLOAD_STATUS, {}),
        (
            infra.SET_NODE_SCHEDULABLE,
            {"operation_id": "op-1", "component": "node/a", "schedulable": True},
        ),
    ),
    "github": (
        (repo.LIST_COMMITS, {"component": CART}),
        (comms.CREATE_TICKET, MESSAGE | {"title": "Add the index", "body": ""}),
    ),
    "slack": ((comms.READ_CHANNEL, {}), (comms.POST_INTERNAL_UPDATE, MESSAGE | {"text": "Hi"})),
    "pagerduty": (
        (comms.GET_INCIDENT, {}),
        (comms.PAGE_ONCALL, MESSAGE | {"summary": "Down", "severity": "error"}),
    ),
    "grafana": (
        (observe.GET_DASHBOARD, {"component": CART, "start": NOW, "end": NOW}),
        (comms.CREATE_ANNOTATION, MESSAGE | {"time": NOW, "text": "Rolled back"}),
    ),
    "alertmanager": (
        (observe.LIST_ALERTS, {}),
        (
            comms.SILENCE_ALERT,
            MESSAGE | {"matchers": {"a": "b"}, "duration_seconds": 60, "comment": ""},
        ),
    ),
    "webhook": (
        (repo.LIST_FEATURE_FLAGS, {}),
        (infra.PURGE_CACHE, {"operation_id": "op-1", "component": CART}),
    ),
}
REPLIES = [
    (Answer(401, {"message": "Bad credentials", "token": "hunter2"}), Failure.DENIED),
    (Answer(403), Failure.DENIED),
    (Answer(429, headers={"Retry-After": "7"}), Failure.RATE_LIMITED),
    (Answer(500, b"dial postgres://app:hunter2@db: refused"), Failure.BROKEN),
    (Answer(503, b"<html>Service Unavailable</html>"), Failure.BROKEN),
    (Answer(504), Failure.TIMEOUT),
    (Answer(302, headers={"Location": "/login"}), Failure.UNAVAILABLE),
    (Answer(200, b"<html>Sign in</html>"), Failure.BROKEN),
    (Answer(200, b'{"items": [', {"Content-Length": 500}), Failure.BROKEN),
]

pytestmark = pytest.mark.parametrize("name", CALLS)


@pytest.fixture
def at(name, connect, credentials, tmp_path):
    def at(url):
        kubeconfig = {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}],
            "clusters": [{"name": "c", "cluster": {"server": url}}],
            "users": [{"name": "c", "user": {"token": "reads"}}],
        }
        (tmp_path / "kubeconfig").write_text(json.dumps(kubeconfig))
        api = {"url": url, "token": TOKEN}
        tools = [contract.name for contract, _ in CALLS[name]]
        settings = {
            "kubernetes": {"kubernetes": {"kubeconfig": tmp_path / "kubeconfig"}},
            "github": {"github": api | {"tickets": "a/b"}, "repositories": [{"github": "a/b"}]},
            "slack": {"slack": api | {"channel": "C1"}},
            "pagerduty": {"pagerduty": api | {"events_url": url, "routing_key": TOKEN}},
            "webhook": {"webhooks": [{"url": url, "secret": TOKEN, "tools": tools}]},
        }
        return connect(writes=["*", "node/*"], **settings.get(name, {name: api}))

    return at


async def test_each_bad_reply_is_a_failure_of_its_own_kind_that_names_the_source(name, at, serve):
    server = serve(lambda _: reply)
    tools = await at(server.url)
    for contract, arguments in CALLS[name]:
        for reply, failure in REPLIES:
            error = await tools.fails(contract, **arguments)
            assert (error.failure, name in error.reason.lower()) == (failure, True), reply
            assert error.retry_after == (7 if reply.status == 429 else None)
            assert "hunter2" not in error.reason


async def test_a_server_that_is_down_is_named(name, at):
    address = f"http://127.0.0.1:{free_port()}"
    tools = await at(address)
    for contract, arguments in CALLS[name]:
        assert address in (await tools.fails(contract, **arguments)).reason


async def test_a_stalled_read_is_a_gap_and_a_stalled_write_is_ambiguous(name, at, serve):
    server = serve(lambda _: server.closing.wait())
    backend = (await at(server.url)).backend
    (read, query), (write, change) = CALLS[name]

    def gateway(actor, **approved):
        caller = Caller("inv-1", "production", actor, Phase.RESPONSE_PROPOSAL, "job", **approved)
        return Gateway(backend, RateLimiter(), caller, NOW)

    result = await gateway(Actor.PARENT).read(
        replace(read, timeout_seconds=0.1, attempts=1), read.input(**query)
    )
    with pytest.raises(ToolError) as raised:
        await gateway(Actor.EXECUTOR, approved_tool=write.name).write(
            replace(write, timeout_seconds=0.1), write.input(**change)
        )

    assert (result.availability, result.reason) == (
        Availability.SOURCE_UNAVAILABLE,
        "no answer in 0.1 s",
    )
    assert raised.value.failure is Failure.TIMEOUT
