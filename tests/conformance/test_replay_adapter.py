"""All 52 Tool Contracts, through the Replay Adapter and a real replay-env."""

from datetime import timedelta

import httpx
import pytest
import pytest_asyncio

from sentinel_contracts.tools import comms, infra, observe, repo
from sentinel_contracts.tools.contract import Permission
from sentinel_contracts.tools.registry import REGISTRY
from sentinel_runtime import clock
from sentinel_tools.backend import Failure, ToolError
from sentinel_tools.replay import ReplayBackend
from tests.support import replay_env
from tests.support.conformance import check_read, check_write
from tests.support.worlds import scenario_variant

pytestmark = [pytest.mark.xdist_group("conformance"), pytest.mark.asyncio(loop_scope="module")]

NOW = clock.now()
PAYMENT, GATEWAY = "service/payment-service", "service/api-gateway"
CHECKOUT, STOCK = "service/checkout-service", "service/inventory-service"
WINDOW = {"start": NOW - timedelta(minutes=10), "end": NOW + timedelta(hours=1)}
ONE = {"component": PAYMENT}
NOTE = {"investigation_id": "i-1", "text": "Latency is high."}
ID = {"investigation_id": "i-1"}


def event(service):
    about = {"kind": "Deployment", "name": service}
    return {"involvedObject": about, "reason": "ScalingReplicaSet", "lastTimestamp": "-3m"}


ADDITIONS = {
    "incidents": [{"id": "INC-7", "title": "Slow payments", "open": True}],
    "troubles": {
        "events": {
            "began": "-5m",
            "kubernetes": {"Event/a": event("api-gateway"), "Event/b": event("payment-service")},
        },
        "poisoned-cache": {
            "began": "-5m",
            "cured_by": [{"service": "api-gateway", "purged": True}],
            "kubernetes": {"ConfigMap/cache": {"data": {"entries": "poisoned"}}},
        },
    },
    "faults": {"first-log-read": None},
}

READS = {
    observe.GET_SERVICE_HEALTH: {},
    observe.QUERY_METRICS: {**WINDOW, "metrics": ["latency_*"]},
    observe.GET_RESOURCE_USAGE: {**WINDOW, "resources": ["cpu"]},
    observe.GET_SLO_STATUS: {},
    observe.LIST_ALERTS: {},
    observe.GET_TOPOLOGY: {},
    observe.SEARCH_LOGS: {**WINDOW, "limit": 5000},
    observe.GET_LOG_PATTERNS: {**WINDOW, "split": NOW},
    observe.SEARCH_TRACES: WINDOW,
    observe.GET_TRACE: {},
    observe.GET_SPAN_SUMMARY: WINDOW,
    observe.GET_SLOW_QUERIES: ONE,
    observe.GET_QUERY_PLAN: {**ONE, "query_id": "2291"},
    observe.GET_UPTIME_PROBES: {},
    observe.GET_DASHBOARD: {**ONE, **WINDOW},
    repo.LIST_DEPLOYMENTS: {**WINDOW, "start": NOW - timedelta(days=30)},
    repo.GET_CURRENT_DEPLOYMENT: ONE,
    repo.LIST_ROLLBACK_TARGETS: ONE,
    repo.LIST_COMMITS: ONE,
    repo.GET_PULL_REQUEST: {**ONE, "number": 482},
    repo.GET_DIFF: {**ONE, "base": "1f4c9aa", "head": "e5a91c7"},
    repo.GET_CI_STATUS: {**ONE, "commit": "e5a91c7"},
    repo.LIST_FEATURE_FLAGS: {},
    repo.GET_SERVICE_OWNER: ONE,
    repo.SEARCH_RUNBOOKS: {"text": "slow queries after a release"},
    infra.GET_WORKLOAD_STATUS: {},
    infra.LIST_EVENTS: {},
    infra.GET_NODE_STATUS: {},
    infra.GET_SERVICE_ROUTING: {},
    infra.GET_NAMESPACE_RESOURCES: {},
    infra.GET_OPERATION: {"operation_id": "unsent", "tool": "infra.purge_cache"},
    comms.GET_INCIDENT: {},
    comms.GET_ONCALL: {},
    comms.READ_CHANNEL: {},
}


def current(component):
    return repo.GET_CURRENT_DEPLOYMENT, {"component": component}


def channel(name):
    return comms.READ_CHANNEL, {"channel": name}


# Each write with the read that shows it. They touch different things, so any order will do.
WRITES = {
    infra.ROLLBACK_DEPLOYMENT: (
        {**ONE, "expected_revision": "r42", "to_revision": "r41", "to_version": "v2.3.1"},
        current(PAYMENT),
    ),
    infra.REDEPLOY_VERSION: (
        {
            "component": "service/notification-service",
            "expected_revision": "r16",
            "to_revision": "r15",
            "to_version": "v0.9.3",
        },
        current("service/notification-service"),
    ),
    infra.RESTART_WORKLOAD: (
        {"component": STOCK, "expected_revision": "r23"},
        (infra.GET_WORKLOAD_STATUS, {"components": [STOCK]}),
    ),
    infra.SCALE_WORKLOAD: (
        {"component": CHECKOUT, "expected_revision": "r58", "expected_replicas": 2, "replicas": 4},
        (infra.GET_WORKLOAD_STATUS, {"components": [CHECKOUT]}),
    ),
    infra.SET_FEATURE_FLAG: (
        {**ONE, "flag": "instant-refunds", "enabled": False},
        (repo.LIST_FEATURE_FLAGS, {}),
    ),
    infra.PURGE_CACHE: ({"component": GATEWAY}, (infra.GET_NAMESPACE_RESOURCES, {})),
    infra.FAILOVER_REGION: (
        {"component": GATEWAY, "from_region": "eu-west", "to_region": "eu-north"},
        current(GATEWAY),
    ),
    infra.SET_NODE_SCHEDULABLE: (
        {"component": "node/node-a", "schedulable": False},
        (infra.GET_NODE_STATUS, {}),
    ),
    comms.POST_INTERNAL_UPDATE: (NOTE, channel(None)),
    comms.REQUEST_APPROVAL: (
        {**NOTE, "request_id": "q-1", "digest": "d", "expires_at": NOW},
        channel(None),
    ),
    comms.PAGE_ONCALL: ({**ID, "summary": "Wake up", "severity": "critical"}, channel("pages")),
    comms.ADD_INCIDENT_ACTIVITY: (
        {**NOTE, "incident_id": "INC-7"},
        (comms.GET_INCIDENT, {"incident_id": "INC-7"}),
    ),
    comms.CREATE_ANNOTATION: ({**NOTE, "time": NOW}, (observe.GET_DASHBOARD, {**ONE, **WINDOW})),
    comms.CREATE_INCIDENT: (
        {**ID, "title": "Payments fail", "severity": "critical"},
        (comms.GET_INCIDENT, {}),
    ),
    comms.SILENCE_ALERT: (
        {**ID, "matchers": {"alertname": "HighLatency"}, "duration_seconds": 600, "comment": ""},
        (observe.LIST_ALERTS, {}),
    ),
    comms.PUBLISH_EXTERNAL_UPDATE: (NOTE, channel("status-page")),
    comms.PUBLISH_POSTMORTEM: ({**ID, "title": "T", "markdown": "M"}, channel("post-mortems")),
    comms.CREATE_TICKET: ({**ID, "title": "Add the index", "body": ""}, channel("tickets")),
}


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("conformance")
    scenario = scenario_variant(folder / "scenario", "golden-path", ADDITIONS)
    with replay_env.served(folder) as url:
        for world in ("reads", "writes"):
            httpx.put(
                f"{url}/worlds/{world}",
                json={"path": str(scenario)},
                headers={"Authorization": f"Bearer {replay_env.TOKEN}"},
                trust_env=False,
                timeout=60,
            ).raise_for_status()
        yield url


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def backend(url):
    backend = ReplayBackend(url, replay_env.TOKEN)
    yield backend
    await backend.close()


async def test_every_one_of_the_52_contracts_has_a_sample():
    assert len(REGISTRY) == 52
    assert {*READS} == {c for c in REGISTRY.values() if c.permission is Permission.READ}
    assert {*READS, *WRITES} == {*REGISTRY.values()}


@pytest.mark.parametrize("contract", READS, ids=lambda contract: contract.name)
async def test_a_read_keeps_its_contract(backend, contract):
    sample = READS[contract]
    if contract is observe.GET_TRACE:
        found = await backend.call("reads", observe.SEARCH_TRACES, observe.TraceQuery(**WINDOW))
        sample = {"trace_id": found.traces[0].trace_id}
    await check_read(backend, "reads", contract, contract.input(**sample))


@pytest.mark.parametrize("contract", WRITES, ids=lambda contract: contract.name)
async def test_a_write_shows_acts_once_and_fences(backend, contract):
    sample, (read, question) = WRITES[contract]
    arguments = contract.input(operation_id=contract.name, **sample)

    def shown():
        return backend.call("writes", read, read.input(**question))

    await check_write(backend, "writes", contract, arguments, shown)


async def test_every_tool_refuses_an_argument_that_it_does_not_know(url):
    async with replay_env.client(url) as client:
        for name, contract in REGISTRY.items():
            answer = (await client.post(f"/worlds/reads/tools/{name}", json={"typo": 1})).json()
            assert answer["failure"] == "invalid", name
            assert answer["reason"].split(":")[0] in {"typo", *contract.input.model_fields}


async def test_a_world_that_is_not_loaded_is_unavailable(backend):
    with pytest.raises(ToolError) as refused:
        await backend.call("nowhere", comms.GET_ONCALL, comms.OnCallQuery())
    assert refused.value.failure is Failure.UNAVAILABLE
