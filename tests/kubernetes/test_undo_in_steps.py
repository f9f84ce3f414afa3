"""An undo that takes more than one write: of a replacement, and of what pods took a copy of."""

import pytest

from tests.kubernetes.acting import CART, READS_CONF, crashing, image_of, next_second
from tests.support import gitops
from tests.support.history import eventually
from tests.support.kubernetes import deployment

pytestmark = pytest.mark.xdist_group("kubernetes")

RBAC = "rbac.authorization.k8s.io"


@pytest.fixture
async def acting(remembering):
    kinds = ("configmap", "rolebinding", "limitrange", "horizontalpodautoscaler")
    await remembering.remember(writes=["*", *(f"{kind}/*" for kind in kinds)])
    return remembering


def config_map(value):
    return {"apiVersion": "v1", "kind": "ConfigMap", "immutable": True, "data": {"conf": value}}


def service(value):
    spec = {"selector": {"app": value}, "ports": [{"port": 80}]}
    return {"apiVersion": "v1", "kind": "Service", "spec": spec}


def binding(value):
    role = {"apiGroup": RBAC, "kind": "Role", "name": value}
    return {"apiVersion": f"{RBAC}/v1", "kind": "RoleBinding", "roleRef": role}


def named(acting, manifest, name="conf", **metadata):
    return manifest | {"metadata": {"name": name, "namespace": acting.namespace, **metadata}}


def content(acting, manifest):
    found = gitops.read(acting.plane, manifest)
    return found and {k: v for k, v in found.items() if k not in ("metadata", "status")}


async def replace(acting, old, new):
    """Answers the content that was deleted, and the Change that made its successor."""
    gitops.apply(acting.plane, old)
    first, earlier = await acting.change(old["kind"], "created"), content(acting, old)
    acting.plane.client.delete(gitops.path(old))
    await acting.change(old["kind"], "deleted")
    gitops.apply(acting.plane, new)

    async def successor():
        known = await acting.past.entries(acting.namespace, kind=old["kind"], name=first.name)
        return next((c for c in known if c.verb == "created" and c.uid != first.uid), None)

    return earlier, await eventually(successor, "its successor")


@pytest.mark.parametrize("make", [config_map, service, binding])
async def test_what_was_deleted_and_made_anew_is_undone_in_two_steps(acting, make):
    old, new = (named(acting, make(value)) for value in ("good", "bad"))
    earlier, change = await replace(acting, old, new)
    broken = gitops.read(acting.plane, new)
    await acting.alert()

    request = await acting.diagnose(f"{old['kind'].lower()}/conf", "bad_change", change=change.id)

    assert request, acting.state().next_step
    delete, bring_back = request.steps
    assert (delete.dry_run, bring_back.dry_run, request.warnings) == (True, True, [])
    assert any("bad → good" in line for line in bring_back.lines(9))
    assert gitops.read(acting.plane, new) == broken

    operation = await acting.carry_out(request)

    assert (operation.result, operation.done) == ("executed", ["executed"] * 2), operation.detail
    assert content(acting, old) == earlier
    await acting.end_alert()
    check = await acting.measured()
    assert check.state == "recovered", check.detail


async def test_the_reader_of_a_replaced_config_map_restarts_once_it_is_back(acting):
    old, new = (named(acting, config_map(value)) for value in ("good", "bad"))
    _, change = await replace(acting, old, new)
    acting.ship("v1", **READS_CONF)
    await acting.alert()

    request = await acting.diagnose("configmap/conf", "bad_change", change=change.id)
    operation = await acting.carry_out(request)
    acting.plane.rolled_out("cart", acting.namespace)
    await acting.end_alert()

    assert [step.component for step in request.steps] == ["configmap/conf"] * 2 + [CART]
    assert (operation.done, acting.conf()) == (["executed"] * 3, {"conf": "good"})
    assert (await acting.measured()).state == "recovered"


async def test_a_successor_that_was_edited_after_approval_was_asked_is_not_deleted(acting):
    old, new = (named(acting, service(value)) for value in ("good", "bad"))
    _, change = await replace(acting, old, new)
    await acting.alert()
    request = await acting.diagnose("service/conf", "bad_change", change=change.id)

    gitops.apply(acting.plane, named(acting, service("better")))
    operation = await acting.carry_out(request)

    assert operation.result != "executed" and "executed" not in operation.done
    assert content(acting, new)["spec"]["selector"] == {"app": "better"}


async def test_a_successor_with_a_finalizer_is_not_deleted_again(acting):
    held = named(acting, config_map("bad"), finalizers=["shop.example/keep"])
    _, change = await replace(acting, named(acting, config_map("good")), held)
    await acting.alert()

    assert await acting.diagnose("configmap/conf", "bad_change", change=change.id) is None
    assert "not safe to delete again" in acting.state().next_step


async def test_a_workload_that_was_made_anew_is_not_deleted_again(acting):
    old, new = (
        named(acting, deployment("cart", f"shop/cart:{tag}") | {"apiVersion": "apps/v1"}, "cart")
        for tag in ("v1", "v2")
    )
    _, change = await replace(acting, old, new)
    await acting.alert()

    assert await acting.diagnose(CART, "bad_change", change=change.id) is None
    assert "not safe to delete again" in acting.state().next_step
    assert image_of(acting.get()) == "v2"


async def test_undoing_a_limit_range_restarts_only_the_pods_that_it_gave_defaults(acting):
    own = {"name": "search", "image": "shop/search:v1", "resources": {"limits": {"memory": "1Gi"}}}
    acting.ship("v1", name="older")
    next_second()
    limits = [{"type": "Container", "default": {"memory": "16Mi"}}]
    manifest = {"kind": "LimitRange", "metadata": {"name": "small"}, "spec": {"limits": limits}}
    acting.plane.apply(manifest, acting.namespace)
    change = await acting.change("LimitRange", "created")
    next_second()
    acting.ship("v1")
    acting.ship("v1", name="search", containers=[own])
    assert "16Mi" in str(acting.pods())
    await acting.alert()

    request = await acting.diagnose("limitrange/small", "bad_change", change=change.id)
    operation = await acting.carry_out(request)

    assert [step.component for step in request.steps] == ["limitrange/small", CART]
    assert operation.done == ["executed"] * 2, operation.detail
    assert acting.plane.list("LimitRange", acting.namespace) == []


async def test_undoing_a_new_autoscaler_gives_back_the_replicas_that_it_took(acting):
    def scale(replicas):
        acting.plane.patch("Deployment", "cart", {"spec": {"replicas": replicas}}, acting.namespace)

    acting.ship("v1")
    scale(3)
    await acting.change("Deployment", "edited")
    next_second()
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "cart"}
    scaler = {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler"}
    scaler["spec"] = {"scaleTargetRef": target, "maxReplicas": 1}
    gitops.apply(acting.plane, named(acting, scaler, "cart"))
    change = await acting.change("HorizontalPodAutoscaler", "created")
    scale(1)

    async def cut():
        known = await acting.past.entries(acting.namespace, kind="Deployment", name="cart")
        return "3 → 1" in str(known[-1].differences[0])

    await eventually(cut, "the cut")
    await acting.alert()

    request = await acting.diagnose("horizontalpodautoscaler/cart", "bad_change", change=change.id)
    operation = await acting.carry_out(request)

    assert operation.done == ["executed"] * 2, operation.detail
    assert acting.get()["spec"]["replicas"] == 3


async def test_removing_a_new_workload_is_verified_by_the_end_of_what_alerted(acting):
    acting.ship("v1")
    acting.ship("v2", name="canary")

    async def made():
        return await acting.past.entries(acting.namespace, kind="Deployment", name="canary")

    change, *_ = await eventually(made, "the canary")
    await acting.alert()

    request = await acting.diagnose("service/canary", "bad_change", change=change.id)
    assert (await acting.carry_out(request)).result == "executed"
    await acting.end_alert()

    check = await acting.measured()
    assert check.state == "recovered", check.detail


@pytest.mark.parametrize("diagnosed", [True, False])
async def test_a_service_with_a_name_of_its_own_is_undone_if_it_was_diagnosed(acting, diagnosed):
    acting.ship("v1")
    good = named(acting, service("cart"), "cart-api")
    gitops.apply(acting.plane, good)
    await acting.change("Service", "created")
    earlier = content(acting, good)
    moved = {"spec": {"ports": [{"port": 80, "targetPort": 9090}]}}
    acting.plane.patch("Service", "cart-api", moved, acting.namespace)
    change = await acting.change("Service", "edited")
    await acting.alert()

    uid = change.uid if diagnosed else "another"
    request = await acting.diagnose(CART, "bad_change", change=change.id, kind="Service", uid=uid)

    if not diagnosed:
        assert request is None and "was not diagnosed" in acting.state().next_step
        return
    assert (await acting.carry_out(request)).result == "executed"
    assert content(acting, good) == earlier
    await acting.end_alert()
    assert (await acting.measured()).state == "recovered"


@pytest.mark.parametrize(("tag", "suspected"), [("v2", False), ("v1", True)])
async def test_a_config_map_is_no_longer_suspected_if_its_helm_upgrade_is_undone_whole(
    acting, monkeypatch, tag, suspected
):
    """With its template restored too, the old pods stay, and none starts to try the ConfigMap."""
    release = {"meta.helm.sh/release-name": "cart", "meta.helm.sh/release-namespace": "shop"}
    marks = {"annotations": release, "labels": {"app.kubernetes.io/managed-by": "Helm"}}

    def upgrade(conf, tag):
        settings = {"apiVersion": "v1", "kind": "ConfigMap", "data": {"conf": conf}}
        cart = deployment("cart", f"shop/cart:{tag}", **READS_CONF) | {"apiVersion": "apps/v1"}
        gitops.apply(acting.plane, named(acting, settings, **marks), "helm")
        gitops.apply(acting.plane, named(acting, cart, "cart", **marks), "helm")

    upgrade("good", "v1")
    acting.plane.rolled_out("cart", acting.namespace)
    await acting.change("Deployment", "created")
    next_second()
    crashing(acting.plane, monkeypatch, lambda _: acting.conf()["conf"] == "bad")
    upgrade("bad", tag)
    if suspected:
        acting.plane.delete("Pod", acting.pod_of("cart"), acting.namespace)
    else:
        await acting.change("Deployment", "edited")
    acting.until_a_pod_crashes()
    change = await acting.change("ConfigMap", "edited")
    await acting.alert()

    request = await acting.diagnose("configmap/conf", "bad_change", change=change.id)

    assert [step.component for step in request.steps] == ["configmap/conf", CART]
    assert request.action.recovery.suspected == [f"configmap/{acting.namespace}/conf"] * suspected
