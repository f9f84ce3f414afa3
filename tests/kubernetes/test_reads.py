"""Reads, logs and credentials against a real API server."""

from base64 import b64encode
from datetime import UTC, datetime, timedelta

import pytest

from sentinel_contracts.evidence import Availability
from sentinel_contracts.tools import infra, observe, repo
from sentinel_tools.backend import Failure
from sentinel_tools.live.kubernetes import api, credentials, logs
from tests.support.conformance import check_read
from tests.support.kubernetes import deployment
from tests.support.live import live
from tests.support.servers import wait_until

pytestmark = pytest.mark.xdist_group("kubernetes")

CART = "service/cart"
READ_ALL = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]


def window():
    now = datetime.now(UTC)
    return {"start": now - timedelta(hours=1), "end": now + timedelta(hours=1)}


@pytest.fixture
def pod(plane, namespace):
    plane.apply(deployment("cart", "shop/cart:v1"), namespace)
    plane.rolled_out("cart", namespace)
    return plane.list("Pod", namespace)[0]["metadata"]["name"]


async def test_an_empty_namespace_gives_complete_empty_answers(tools):
    for contract, arguments, field in (
        (infra.GET_WORKLOAD_STATUS, {}, "workloads"),
        (infra.GET_WORKLOAD_STATUS, {"components": ["service/../../secrets"]}, "workloads"),
        (infra.LIST_EVENTS, {"components": [CART]}, "events"),
        (infra.GET_SERVICE_ROUTING, {}, "services"),
        (observe.SEARCH_LOGS, window(), "lines"),
        (repo.LIST_DEPLOYMENTS, window(), "deployments"),
        (repo.GET_CURRENT_DEPLOYMENT, {"component": CART}, "deployment"),
    ):
        answer = await tools(contract, **arguments)
        assert answer.availability is Availability.COMPLETE_FOR_QUERY
        assert not getattr(answer, field)


async def test_a_service_is_read_with_its_pods_node_route_and_events(plane, namespace, tools, pod):
    spec = {"selector": {"app": "cart"}, "ports": [{"port": 80}]}
    plane.apply({"kind": "Service", "metadata": {"name": "basket"}, "spec": spec}, namespace)
    wait_until(lambda: any(e.get("subsets") for e in plane.list("Endpoints", namespace)), "a route")

    (status,) = (await tools(infra.GET_WORKLOAD_STATUS, components=[CART])).workloads
    (node,) = (await tools(infra.GET_NODE_STATUS, components=[CART])).nodes
    (route,) = (await tools(infra.GET_SERVICE_ROUTING, components=[CART])).services
    events = (await tools(infra.LIST_EVENTS, components=[CART])).events

    assert [found.metadata.name for found in status.pods] == [pod]
    assert node.metadata.name == "node-a"
    assert route.endpoints.subsets[0].addresses[0].target_ref.name == pod
    assert "ScalingReplicaSet" in {item.event.reason for item in events}


async def test_every_read_conforms(plane, namespace, tools, pod):
    spec = {"selector": {"app": "cart"}, "ports": [{"port": 80}]}
    plane.apply({"kind": "Service", "metadata": {"name": "cart"}, "spec": spec}, namespace)
    for name in ("search", "cart"):
        plane.apply(deployment(name, f"shop/{name}:v2"), namespace)
        plane.rolled_out(name, namespace)
    now = datetime.now(UTC)
    for running in plane.list("Pod", namespace):
        key = (namespace, running["metadata"]["name"], running["spec"]["containers"][0]["name"])
        plane.kubelet.logs[*key, False] = [(now, b"ERROR no disk"), (now, b"INFO ready to serve")]

    for contract, arguments in (
        (infra.GET_WORKLOAD_STATUS, {}),
        (infra.LIST_EVENTS, {}),
        (infra.GET_NODE_STATUS, {}),
        (infra.GET_SERVICE_ROUTING, {}),
        (infra.GET_NAMESPACE_RESOURCES, {}),
        (observe.SEARCH_LOGS, window()),
        (observe.GET_LOG_PATTERNS, window() | {"split": now}),
        (repo.LIST_DEPLOYMENTS, window()),
        (repo.GET_CURRENT_DEPLOYMENT, {"component": CART}),
        (repo.LIST_ROLLBACK_TARGETS, {"component": CART}),
    ):
        await check_read(tools.backend, "production", contract, contract.input(**arguments))


async def test_releases_carry_their_commits_and_changes(plane, namespace, tools):
    for image, marks in (("cart:main-3f9ab12", {}), ("cart:2.0", {"git-commit": "c0ffee1"})):
        plane.apply(deployment("cart", image, annotations=marks), namespace)
        plane.rolled_out("cart", namespace)

    new, old = (await tools(repo.LIST_DEPLOYMENTS, **window())).deployments

    assert (new.version, new.commit, new.changes) == ("2.0", "c0ffee1", ["cart: image"])
    assert old.commit == "3f9ab12"


async def test_paging_is_followed_up_to_a_stated_limit(plane, namespace, tools, monkeypatch):
    for number in range(6):
        plane.apply({"kind": "ServiceAccount", "metadata": {"name": f"a{number}"}}, namespace)
    monkeypatch.setattr(api, "PAGE_SIZE", 2)
    whole = await tools(infra.GET_NAMESPACE_RESOURCES)
    monkeypatch.setattr(api, "MAX_OBJECTS", 4)
    cut = await tools(infra.GET_NAMESPACE_RESOURCES)

    assert (len(whole.service_accounts), whole.detail) == (7, None)
    assert (len(cut.service_accounts), cut.availability) == (4, Availability.PARTIAL)


async def test_no_secret_value_crosses_the_wire(plane, namespace, tools, monkeypatch):
    value = "correct-horse-battery"
    applied = {"kubectl.kubernetes.io/last-applied-configuration": value}
    metadata = {"name": "database", "annotations": applied}
    plane.apply({"kind": "Secret", "metadata": metadata, "stringData": {"k": value}}, namespace)
    received, send = bytearray(), api.Api.send

    async def overhear(*arguments, **options):
        reply = await send(*arguments, **options)
        received.extend(reply.content)
        return reply

    monkeypatch.setattr(api.Api, "send", overhear)
    assert (await tools(infra.GET_NAMESPACE_RESOURCES)).secrets == {"database": None}
    assert value.encode() not in received
    assert b64encode(value.encode()) not in received


async def test_crash_lines_are_found_behind_start_up_noise(plane, namespace, tools, pod):
    crashed = {
        "name": "cart",
        "restartCount": 1,
        "state": {"waiting": {"reason": "CrashLoopBackOff"}},
        "lastState": {"terminated": {"exitCode": 2}},
    }
    plane.patch("Pod", f"{pod}/status", {"status": {"containerStatuses": [crashed]}}, namespace)
    now = datetime.now(UTC)
    noise = [(now, b"INFO loading plugin %d" % n) for n in range(logs.TAIL_LINES + 100)]
    plane.kubelet.logs[namespace, pod, "cart", True] = [*noise, (now, b"FATAL no disk")]

    found = await tools(observe.SEARCH_LOGS, **window(), components=[CART], errors_only=True)
    mined = await tools(observe.GET_LOG_PATTERNS, **window(), split=now, errors_only=True)

    assert [(line.message, line.previous) for line in found.lines] == [("FATAL no disk", True)]
    assert found.availability is Availability.PARTIAL
    assert [pattern.sample for pattern in mined.patterns] == ["FATAL no disk"]

    before_this_crash = window() | {"end": now - timedelta(seconds=5)}
    again = await tools(observe.SEARCH_LOGS, **before_this_crash, errors_only=True)
    assert [line.message for line in again.lines] == ["FATAL no disk"]


async def test_log_bytes_that_are_not_utf8_are_read_with_replacement(plane, namespace, tools, pod):
    now = datetime.now(UTC)
    plane.kubelet.logs[namespace, pod, "cart", False] = [(now, b"caf\xe9 \xff"), (now, b"other")]

    found = await tools(observe.SEARCH_LOGS, **window(), contains="CAF")

    assert [(line.message, line.time) for line in found.lines] == [("caf\ufffd \ufffd", now)]
    assert found.availability is Availability.COMPLETE_FOR_QUERY


async def test_a_log_that_the_node_lost_or_rotated_is_not_taken_for_whole(
    plane, namespace, tools, pod, monkeypatch
):
    now = datetime.now(UTC)
    began = now - timedelta(hours=2)
    running = {"name": "cart", "state": {"running": {"startedAt": f"{began:%FT%TZ}"}}}
    plane.patch("Pod", f"{pod}/status", {"status": {"containerStatuses": [running]}}, namespace)
    lines = plane.kubelet.logs[namespace, pod, "cart", False] = [(now, b"ERROR no disk")]

    rotated = await tools(observe.SEARCH_LOGS, **window())
    lines.insert(0, (began, b"started"))
    quiet = await tools(observe.SEARCH_LOGS, **window())
    gone = b"unable to retrieve container logs for containerd://0a1b"
    monkeypatch.setattr(plane.kubelet, "log", lambda _: gone)

    assert "only from" in rotated.detail and rotated.lines == quiet.lines and not quiet.detail
    assert "no longer has a log" in (await tools.fails(observe.SEARCH_LOGS, **window())).reason


async def test_the_default_container_gives_the_version(plane, namespace, tools):
    containers = [{"name": "proxy", "image": "envoy:1.30"}, {"name": "cart", "image": "cart:v7"}]
    notes = {"kubectl.kubernetes.io/default-container": "cart"}
    plane.apply(deployment("cart", "", annotations=notes, containers=containers), namespace)

    assert (await tools(repo.GET_CURRENT_DEPLOYMENT, component=CART)).deployment.version == "v7"


async def test_a_pod_signs_in_with_its_own_account(plane, namespace, tmp_path, monkeypatch):
    (tmp_path / "token").write_text(plane.account("sentinel", namespace, READ_ALL))
    (tmp_path / "namespace").write_text(namespace)
    (tmp_path / "ca.crt").write_bytes(plane.certificate.read_bytes())
    monkeypatch.setattr(credentials, "POD_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", plane.url.rpartition(":")[2])

    async with live({"kubernetes": {}}) as tools:
        found = await tools(infra.GET_NAMESPACE_RESOURCES)
        refused = [check.subject for check in await tools.checks() if not check.ok]
        denied = await tools.fails(infra.GET_NODE_STATUS)

    assert "sentinel" in found.service_accounts
    assert "persistentvolumes is not permitted" in found.detail
    assert refused == ["list nodes"]
    assert denied.failure is Failure.DENIED


async def test_writes_use_their_own_credential(plane, namespace, pod):
    reader = plane.write_kubeconfig({"token": plane.account("reader", namespace, READ_ALL)})
    shared = {"kubeconfig": reader, "namespace": namespace}
    async with (
        live({"kubernetes": shared, "writes": ["cart"]}) as one,
        live(
            {"kubernetes": shared | {"write_kubeconfig": plane.kubeconfig}, "writes": ["cart"]}
        ) as two,
    ):
        revision = (await one(repo.GET_CURRENT_DEPLOYMENT, component=CART)).deployment.revision
        change = {"operation_id": "op-1", "component": CART, "expected_revision": revision}

        assert (await one.fails(infra.RESTART_WORKLOAD, **change)).failure is Failure.DENIED
        assert "patch deployments" in [c.subject for c in await one.checks() if not c.ok]
        assert (await two(infra.RESTART_WORKLOAD, **change)).changed
