"""Kubernetes' adapter compares its own last read with the approval, since time has passed.

`tests/kubernetes` shows the same on a real server, which is too slow to start for each guard.
"""

from types import SimpleNamespace

import pytest

from sentinel_contracts.changes import ObjectChange
from sentinel_contracts.tools import infra
from sentinel_runtime import clock
from sentinel_runtime.secret import Secret
from sentinel_runtime.targets import Targets
from sentinel_tools.backend import ToolError
from sentinel_tools.live.kubernetes import undoing
from sentinel_tools.live.kubernetes.changes import Changes
from sentinel_tools.live.kubernetes.history import OPERATIONS, history_of
from sentinel_tools.live.kubernetes.past import Forms
from sentinel_tools.live.kubernetes.pins import Pins
from tests.support.kubernetes import deployment

OP = {"operation_id": "op", "uid": "1"}


def placed(manifest, name, **metadata):
    meta = {"name": name, "namespace": "shop", "uid": "1", "resourceVersion": "7", **metadata}
    return manifest | {"apiVersion": "v1", "metadata": meta}


def release(version, password="a1", kind="Deployment", **metadata):
    variable = {"name": "DB_PASSWORD", "value": password}
    manifest = deployment("cart", "", containers=[{"name": "c", "image": f"c:{version}"}])
    manifest["spec"]["template"]["spec"]["containers"][0]["env"] = [variable]
    return placed(manifest | {"kind": kind}, metadata.pop("name", "cart"), **metadata)


def earlier(password="a1", **metadata):
    owners = [{"uid": "1", "kind": "Deployment"}]
    return release("v1", password, "ReplicaSet", name="old", ownerReferences=owners, **metadata)


def conf(name="conf", uid="1", **data):
    return placed(
        {"kind": "ConfigMap", "data": {"a": "bad", "password": "a1"} | data}, name, uid=uid
    )


class Cluster(SimpleNamespace):
    """Stands for the API and the change history."""

    namespace = home = "shop"
    server, authority, scalers = "https://a", None, ()

    async def workload(self, *_):
        return self.live

    fetch = workload

    async def selected(self, *_):
        return [self.stored]

    async def items_if_allowed(self, *_):
        return self.scalers

    async def entry(self, _):
        return self.change

    async def forms(self, _):
        return self.sealed

    async def path(self, *_):
        return "/"

    async def send(self, *_, json, **__):
        self.sent = json
        return SimpleNamespace(status=200, json=lambda: self.live)

    def changes(self, writer=None):
        return Changes(self, writer or self, self, Targets(writes=["*", "configmap/*"]))

    async def pinned(self, change):
        prepared = await self.changes()._prepare(self, change)
        return change.model_copy(update={"pin": prepared.pin})

    async def refusal(self, change, writer=None, /, **since):
        after = Cluster(**vars(self) | since)
        with pytest.raises(ToolError) as raised:
            await after.changes(writer)._apply(change)
        return raised.value.reason


@pytest.fixture
def key(tmp_path):
    (tmp_path / "key").write_text("k" * 32)
    return Secret(file=tmp_path / "key")


@pytest.mark.parametrize("keyed", [True, False])
async def test_a_rollback_is_of_the_approved_templates(key, keyed):
    cluster = Cluster(live=release("v2"), stored=earlier(), pins=Pins(key if keyed else None))
    now, then = history_of(cluster.live, [cluster.stored]).releases()
    named = {"expected_revision": now.revision, "to_revision": then.revision, "to_version": "v1"}
    change = await cluster.pinned(infra.Rollback(**OP, component="service/cart", **named))
    again = {OPERATIONS: '[{"id": "op", "attempt": 2}]'}

    for reason, since in (
        ("not the object", {"live": release("v2", uid="2")}),
        ("it now runs v3", {"live": release("v3")}),
        ("is gone, or was edited", {"stored": earlier() | {"spec": release("v0")["spec"]}}),
        ("a hidden value", {"stored": earlier("b2", generation=2)}),
        ("attempt 2 has been made", {"live": release("v2", annotations=again)}),
    ):
        assert reason in await cluster.refusal(change, **since)
    assert "not v0" in await cluster.refusal(change.model_copy(update={"to_version": "v0"}))
    elsewhere = change.model_copy(update={"component": "node/a"})
    assert "writes are off" in await cluster.refusal(elsewhere)
    assert (await cluster.changes().rollback(change)).changed
    assert {"op": "add", "path": "/metadata/resourceVersion", "value": "7"} in cluster.sent


async def test_scaling_and_restarting_start_from_what_was_approved():
    cluster = Cluster(live=release("v2"), stored=earlier())
    running = history_of(cluster.live, []).current.release.revision
    about = OP | {"component": "service/cart", "expected_revision": running}
    scale = infra.Scale(**about, expected_replicas=2, replicas=0)
    bounds = infra.Bounds(name="cart", uid="1", least=1, most=2, to_least=1, to_most=4)
    bounded = scale.model_copy(update={"autoscaler": bounds})

    def scalers(most, uid):
        spec = {"scaleTargetRef": {"kind": "Deployment", "name": "cart"}, "maxReplicas": most}
        return [placed({"kind": "HorizontalPodAutoscaler", "spec": spec}, "cart", uid=uid)]

    for change in (scale, infra.Restart(**about)):
        assert "it now runs v3" in await cluster.refusal(change, live=release("v3"))
    assert "1 replicas, not 2" in await cluster.refusal(scale)
    assert "no longer scales it" in await cluster.refusal(bounded, scalers=scalers(2, "2"))
    assert "now 1 to 3" in await cluster.refusal(bounded, scalers=scalers(3, "1"))


async def test_a_node_and_a_pod_are_the_approved_ones():
    async def get(kind, *_):
        return placed({"kind": kind, "spec": {}}, "a", uid="2")

    cluster = Cluster(live=release("v2"), stored=earlier(), get=get)
    cordon = infra.SetSchedulable(**OP, component="node/a", schedulable=False)
    with pytest.raises(ToolError, match="not the object"):
        await cluster.changes()._prepare(cluster, cordon)

    def restart(uid):
        pod = {"name": "a", "uid": uid}
        return infra.Restart(**OP, component="service/cart", expected_revision=uid, pod=pod)

    assert not (await cluster.changes().restart(restart("3"))).changed
    assert "does not belong" in await cluster.refusal(restart("2"))


async def test_an_undo_is_of_the_approved_content(key):
    about = {"api_version": "v1", "kind": "ConfigMap", "namespace": "shop", "name": "conf"}
    entry = ObjectChange(id="c", **about, verb="edited", at=clock.now(), restorable=True)
    cluster = Cluster(live=conf(), change=entry, sealed=Forms(conf(a="ok"), conf()), pins=Pins(key))
    named = {"change": "c", "expected_revision": undoing.revision_of(conf(), entry)}
    bare = infra.Rollback(**OP, component="configmap/conf", **named)
    change = await cluster.pinned(bare)

    for reason, since in (
        ("edited since the approval", {"live": conf(b="new")}),
        ("a hidden value", {"live": conf(password="b2")}),
        ("the history's content", {"sealed": Forms(conf(a="forged"), conf())}),
        ("of another object", {"sealed": Forms(conf("other"), conf())}),
        ("that was changed is gone", {"live": conf(uid="2")}),
        ("not to configmap/conf", {"change": entry.model_copy(update={"name": "other"})}),
        ("no `undo_key`", {"change": entry.model_copy(update={"restorable": False})}),
    ):
        assert reason in await cluster.refusal(change, **since)
    assert "not the object" in await cluster.refusal(change.model_copy(update={"uid": "2"}))
    deleted = {"live": None, "sealed": Forms(conf(), None)}
    elsewhere = Cluster(server="https://b")
    assert "another address" in await cluster.refusal(change, elsewhere, **deleted)
    with pytest.raises(ToolError, match="names the `pin`"):
        await cluster.changes().rollback(bare)
    assert (await cluster.changes().rollback(change)).changed
