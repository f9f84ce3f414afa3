"""Which entry of the change history is blamed, and which is left alone."""

import pytest

from sentinel_contracts.changes import OWN_MANAGER
from sentinel_contracts.signs import Reader

from .changing import API, ONSET, THROWN, Cluster, diff, reads, signs, undone

CONF, JUST_BEFORE = "configmap/conf", ONSET + 1
NOT_A_NUMBER = "ERROR ValueError: POOL_SIZE is not a number"
RBAC = "rbac.authorization.k8s.io/v1"


@pytest.fixture
def cluster():
    return Cluster()


def data(**values):
    return {"data": values}


def spec(**values):
    return {"spec": values}


def misconfigured(cluster, started=ONSET):
    cluster.app("api", "1.1.0", config="conf")
    for pod in cluster.pods["api"]:
        cluster.start(pod, started)
    cluster.fails(NOT_A_NUMBER)
    return cluster.config("conf", POOL_SIZE="twenty", THEME="dark")


def autoscaler(cluster):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "api"}
    bounds = spec(scaleTargetRef=target, minReplicas=2, maxReplicas=8)
    return cluster.add("autoscaling/v2", "HorizontalPodAutoscaler", "api", **bounds)


async def test_an_edit_that_is_still_in_effect_is_blamed_under_a_later_one(cluster, tmp_path):
    conf = misconfigured(cluster)
    harmful = cluster.changed(conf, JUST_BEFORE, data(POOL_SIZE="20"), data(POOL_SIZE="twenty"))
    cluster.changed(conf, 8, data(THEME="light"), data(THEME="dark"))
    result = await cluster.diagnosed(tmp_path)
    assert undone(result) == (CONF, harmful)
    assert diff(result) == ["data.POOL_SIZE: 20 → twenty"]


@pytest.mark.parametrize("by", ["kubectl", OWN_MANAGER])
async def test_an_edit_that_was_taken_back_is_not_blamed(cluster, by, tmp_path):
    conf = misconfigured(cluster)
    conf["data"]["POOL_SIZE"] = "20"
    cluster.changed(conf, JUST_BEFORE, data(POOL_SIZE="20"), data(POOL_SIZE="twenty"))
    cluster.changed(conf, 8, data(POOL_SIZE="twenty"), data(POOL_SIZE="20"), by=by)
    assert undone(await cluster.diagnosed(tmp_path)) is None


@pytest.mark.parametrize(
    ("earlier", "by", "blamed"),
    [(JUST_BEFORE, "kubectl", False), (300, "kubectl", True), (JUST_BEFORE, OWN_MANAGER, True)],
    ids=["a quick fix", "long after", "against its own undo"],
)
async def test_a_persons_fix_is_not_undone(cluster, earlier, by, blamed, tmp_path):
    conf = misconfigured(cluster)
    cluster.changed(conf, earlier, data(POOL_SIZE="twenty"), data(POOL_SIZE="20"), by=by)
    back = cluster.changed(conf, ONSET + 0.5, data(POOL_SIZE="20"), data(POOL_SIZE="twenty"))
    assert undone(await cluster.diagnosed(tmp_path)) == ((CONF, back) if blamed else None)


def made_anew(cluster, deleted):
    conf = misconfigured(cluster)
    earlier = conf | {"metadata": conf["metadata"] | {"uid": "earlier"}}
    cluster.changed(earlier, deleted, data(POOL_SIZE="20", THEME="dark"), None)
    return cluster.changed(conf, JUST_BEFORE, None, data(**conf["data"]))


async def test_to_delete_an_object_and_make_it_anew_is_one_edit(cluster, tmp_path):
    creation = made_anew(cluster, deleted=JUST_BEFORE + 0.1)
    result = await cluster.diagnosed(tmp_path)
    assert undone(result) == (CONF, creation)
    assert diff(result) == ["data.POOL_SIZE: 20 → twenty"]


async def test_a_creation_long_after_a_deletion_is_no_edit(cluster, tmp_path):
    made_anew(cluster, deleted=JUST_BEFORE + 10)
    assert undone(await cluster.diagnosed(tmp_path)) is None


@pytest.mark.parametrize("started", [3000, JUST_BEFORE + 2 / 60], ids=["long", "two seconds"])
async def test_pods_that_started_before_an_edit_are_stale(cluster, started, tmp_path):
    conf = misconfigured(cluster, started)
    cluster.changed(conf, JUST_BEFORE, data(POOL_SIZE="twenty"), data(POOL_SIZE="20"))
    result = await cluster.diagnosed(tmp_path)
    assert (result.diagnosis.component, result.diagnosis.cause) == (API, "stale_configuration")
    assert undone(result) is None


@pytest.mark.parametrize("complains", ["old", "new"])
async def test_of_old_and_new_pods_those_that_complain_decide(cluster, complains, tmp_path):
    conf = misconfigured(cluster)
    pods = dict(zip(("old", "new"), cluster.pods["api"], strict=True))
    cluster.start(pods["old"], 3000)
    for line in cluster.lines:
        line |= {"pod": pods[complains]} if line["component"] == API else {}
    edit = cluster.changed(conf, JUST_BEFORE, data(POOL_SIZE="20"), data(POOL_SIZE="twenty"))
    result = await cluster.diagnosed(tmp_path)
    assert undone(result) == ((CONF, edit) if complains == "new" else None)
    assert ("holds_stale_copy" in result.diagnosis.facts) == (complains == "old")


@pytest.mark.parametrize(("before", "blamed"), [(6, True), (1, False)], ids=["cut", "raised"])
async def test_a_cut_in_replicas_is_blamed_for_slowness(cluster, before, blamed, tmp_path):
    top = cluster.app("api", "1.1.0")
    edit = cluster.changed(top, JUST_BEFORE, spec(replicas=before), spec(replicas=2))
    cluster.slows("api", "web")
    assert undone(await cluster.diagnosed(tmp_path)) == ((API, edit) if blamed else None)


async def test_a_replica_count_under_an_autoscaler_is_no_change(cluster, tmp_path):
    top = cluster.app("api", "1.1.0")
    autoscaler(cluster)
    cluster.changed(top, JUST_BEFORE, spec(replicas=6), spec(replicas=2))
    cluster.slows("api", "web")
    result = await cluster.diagnosed(tmp_path)
    assert (undone(result), signs(result, API, Reader.CHANGE)) == (None, [])


async def test_scaling_to_zero_is_a_change_even_under_an_autoscaler(cluster, tmp_path):
    top = cluster.app("api", "1.1.0", replicas=0)
    autoscaler(cluster)
    cluster.changed(top, JUST_BEFORE, spec(replicas=2), spec(replicas=0))
    cluster.failing(ONSET, names=["web"])
    (change,) = signs(await cluster.diagnosed(tmp_path), API, Reader.CHANGE)
    assert list(map(str, change.diff)) == ["spec.replicas: 2 → 0"]


@pytest.mark.parametrize("lowered", [False, True])
async def test_growth_past_a_quota_is_blamed_unless_the_quota_changed(cluster, lowered, tmp_path):
    top = cluster.app("api", "1.1.0")
    top["spec"]["replicas"] = 9
    room = {"hard": {"pods": "7"}}
    used = room | {"used": {"pods": "7"}}
    quota = cluster.add("v1", "ResourceQuota", "cap", spec=room, status=used)
    refusal = 'Error creating: pods "api-x" is forbidden: exceeded quota: cap, requested: pods=1, '
    refusal += "used: pods=7, limited: pods=7"
    cluster.event(cluster.owned_by(top)[-1], "FailedCreate", refusal, 8)
    growth = cluster.changed(top, 8, spec(replicas=2), spec(replicas=9))
    if lowered:
        cluster.changed(quota, 9, spec(hard={"pods": "30"}), spec(**room))
    cluster.alert("ReplicasMismatch", "api", "Replicas are missing.", 3)
    result = await cluster.diagnosed(tmp_path)
    assert (undone(result) == (API, growth)) != lowered
    assert (result.diagnosis.component == API) != lowered


@pytest.mark.parametrize("joined", [True, False])
async def test_a_new_workload_is_blamed_only_if_it_joined_the_service(cluster, joined, tmp_path):
    cluster.app("api", "1.1.0")
    canary = cluster.revised("trial", replicas=1)
    pod = cluster.start(cluster.pods["trial"][0], JUST_BEFORE)
    fronts = [cluster.find(kind, "trial") for kind in ("Service", "Endpoints")]
    cluster.objects = [item for item in cluster.objects if item not in fronts]
    cluster.series = {key: v for key, v in cluster.series.items() if key[0] != "service/trial"}
    if joined:
        pod["metadata"]["labels"] = {"app": "api"}
        (subset,) = cluster.find("Endpoints", "api")["subsets"]
        subset["addresses"] += fronts[1]["subsets"][0]["addresses"]
    creation = cluster.changed(canary, JUST_BEFORE, None, spec(replicas=1))
    cluster.failing(ONSET)
    cluster.log("trial", THROWN, ONSET)
    blamed = ("service/trial", creation) if joined else None
    assert undone(await cluster.diagnosed(tmp_path)) == blamed


FORBIDDEN = (
    'ERROR configmaps is forbidden: User "system:serviceaccount:{}:robot" cannot list resource '
    '"configmaps"'
)


@pytest.mark.parametrize(
    ("account", "said", "blamed"),
    [("robot", FORBIDDEN, True), ("robot", THROWN, False), ("stranger", FORBIDDEN, False)],
    ids=["its account", "another complaint", "another account"],
)
async def test_a_binding_that_dropped_an_account_is_blamed_for_what_that_is_forbidden(
    cluster, account, said, blamed, tmp_path
):
    cluster.app("api", "1.1.0", pod={"serviceAccountName": "robot"})
    cluster.add("v1", "ServiceAccount", "robot")
    before, after = ({"subjects": [{"kind": "ServiceAccount", "name": n}]} for n in (account, "x"))
    binding = cluster.add(RBAC, "RoleBinding", "viewers", **after)
    edit = cluster.changed(binding, JUST_BEFORE, before, after)
    cluster.fails(said.format(cluster.ns))
    expected = ("rolebinding/viewers", edit) if blamed else None
    assert undone(await cluster.diagnosed(tmp_path)) == expected


@pytest.mark.parametrize(("dropped", "blamed"), [("robot", True), ("stranger", False)])
async def test_one_name_links_a_binding_to_the_user_that_is_forbidden(
    cluster, dropped, blamed, tmp_path
):
    cluster.app("api", "1.1.0")
    before, after = ({"subjects": [{"kind": "User", "name": name}]} for name in (dropped, "x"))
    binding = cluster.add(RBAC, "RoleBinding", "viewers", **after)
    edit = cluster.changed(binding, JUST_BEFORE, before, after)
    cluster.fails('ERROR leases is forbidden: User "robot" cannot get resource "leases"')
    expected = ("rolebinding/viewers", edit) if blamed else None
    assert undone(await cluster.diagnosed(tmp_path)) == expected


def pool(name):
    return {"metadata": {"labels": {"pool": name}}}


TAINT = spec(taints=[{"key": "maintenance", "effect": "NoSchedule"}])


@pytest.mark.parametrize(
    ("before", "after", "blamed"),
    [(pool("fast"), pool("quick"), True), (pool("slow"), pool("quick"), False), ({}, TAINT, True)],
    ids=["lost its label", "lost another", "tainted"],
)
async def test_the_edit_that_closed_a_node_to_a_pod_is_blamed(
    cluster, before, after, blamed, tmp_path
):
    top = cluster.app("api", "1.1.0", replicas=1, pod={"nodeSelector": {"pool": "fast"}})
    top["status"] |= {"readyReplicas": 0, "availableReplicas": 0}
    pod = cluster.find("Pod", cluster.pods["api"][0])
    node = cluster.find("Node", pod["spec"].pop("nodeName"))
    unplaced = cluster.condition("PodScheduled", False, ONSET, reason="Unschedulable")
    pod["metadata"]["creationTimestamp"] = cluster.at(ONSET)
    pod["status"] = {"phase": "Pending", "conditions": [unplaced]}
    node["metadata"]["labels"] |= after.get("metadata", pool("fast")["metadata"])["labels"]
    node["spec"] |= after.get("spec", {})
    edit = cluster.changed(node, JUST_BEFORE, before, after)
    cluster.alert("KubePodNotReady", "api", "A pod is pending.")
    expected = (f"node/{node['metadata']['name']}", edit) if blamed else None
    result = await cluster.diagnosed(tmp_path)
    assert undone(result) == expected
    assert "sick_node" not in result.diagnosis.facts


async def test_a_database_that_a_setting_led_away_from_is_no_rival(cluster, tmp_path):
    cluster.store("ledger-db", "postgres", "16.3.0", 5432)
    settings = cluster.config("conf", DB_HOST="replica.example.com")
    misconfigured(cluster)
    before, after = data(DB_HOST="ledger-db"), data(DB_HOST="replica.example.com")
    edit = cluster.changed(settings, JUST_BEFORE, before, after)
    cluster.fails("ERROR cannot execute UPDATE in a read-only transaction")
    result = await cluster.diagnosed(tmp_path)
    assert (undone(result), result.reconciliation.conflicts) == ((CONF, edit), [])


@pytest.mark.parametrize(
    ("said", "apart", "blamed", "confidence"),
    [
        ("ERROR no free slot in the pool", 0.2, "c0", "medium"),
        ("ERROR totals do not add up", 0.2, "c1", "low"),
        ("ERROR totals do not add up", 3, "c1", "medium"),
    ],
)
async def test_of_edits_that_pods_met_together_only_the_one_they_speak_of_is_sure(
    cluster, said, apart, blamed, confidence, tmp_path
):
    settings = cluster.config("settings", DB_POOL_SIZE="1", BANNER="autumn")
    cluster.revised("api", (600, reads("settings")))
    for pod in [o for o in cluster.objects if o["kind"] == "Pod"]:
        if pod["metadata"]["name"].startswith("api-"):
            cluster.start(pod["metadata"]["name"], ONSET)
    for ago, name, value in ((apart, "DB_POOL_SIZE", "1"), (0, "BANNER", "autumn")):
        cluster.changed(settings, ONSET + 0.5 + ago, {"data": {name: "9"}}, {"data": {name: value}})
    cluster.fails(said)
    found = (await cluster.diagnosed(tmp_path)).diagnosis
    assert (found.facts["change"], found.confidence) == (blamed, confidence)
