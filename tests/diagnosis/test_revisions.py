"""Which release is blamed when there were several, and how far back its rollback goes."""

import json

import pytest

from sentinel_contracts.changes import OWN_MANAGER
from sentinel_contracts.signs import Reader, Trait

from .changing import API, ONSET, Cluster, diff, env, image, marked, reads, restart, signs, undone

JUST_BEFORE = ONSET + 1


@pytest.fixture
def cluster():
    return Cluster()


@pytest.mark.parametrize("later", [restart, env(BANNER="autumn")], ids=["restart", "setting"])
async def test_a_bad_release_is_blamed_under_a_later_harmless_one(cluster, later, tmp_path):
    cluster.revised("api", (JUST_BEFORE, image("2.0.0")), (8, later))
    cluster.fails()
    result = await cluster.diagnosed(tmp_path)
    assert undone(result) == (API, "2.0.0")
    assert result.diagnosis.facts["return_to"] == "api-r1"
    assert "superseded" not in result.diagnosis.facts


async def test_the_diff_of_an_earlier_release_is_all_that_its_rollback_undoes(cluster, tmp_path):
    cluster.revised("api", (JUST_BEFORE, image("2.0.0")), (8, env(BANNER="autumn")))
    cluster.fails()
    shown = " ".join(diff(await cluster.diagnosed(tmp_path)))
    assert "api:2.0.0" in shown and "autumn" in shown


async def test_an_earlier_release_that_ran_well_is_kept(cluster, tmp_path):
    cluster.revised("api", (180, image("2.0.0")), (JUST_BEFORE, image("3.0.0")))
    cluster.fails()
    result = await cluster.diagnosed(tmp_path)
    assert undone(result) == (API, "3.0.0")
    assert "return_to" not in result.diagnosis.facts


async def test_a_restart_does_not_put_an_innocent_release_under_suspicion(cluster, tmp_path):
    cluster.revised("api", (180, image("2.0.0")), (JUST_BEFORE, restart))
    cluster.fails()
    assert undone(await cluster.diagnosed(tmp_path)) is None


@pytest.mark.parametrize(
    ("released", "return_to"), [(JUST_BEFORE + 0.5, "api-r1"), (JUST_BEFORE + 3, None)]
)
async def test_a_setting_shields_no_code_that_had_no_time_to_fail(
    cluster, released, return_to, tmp_path
):
    cluster.revised("api", (released, image("2.0.0")), (JUST_BEFORE, env(BANNER="autumn")))
    cluster.fails()
    result = await cluster.diagnosed(tmp_path)
    assert undone(result)[0] == API
    assert result.diagnosis.facts.get("return_to") == return_to


@pytest.mark.parametrize(
    ("released", "return_to"), [(JUST_BEFORE + 0.5, "api-r1"), (JUST_BEFORE + 3, None)]
)
async def test_a_rollback_passes_over_code_that_had_no_time_to_fail(
    cluster, released, return_to, tmp_path
):
    cluster.revised("api", (released, image("2.0.0")), (JUST_BEFORE, image("2.0.1")))
    cluster.fails()
    result = await cluster.diagnosed(tmp_path)
    assert undone(result) == (API, "2.0.1")
    assert result.diagnosis.facts.get("return_to") == return_to


@pytest.mark.parametrize(("serving", "return_to"), [("api-r1", "api-r1"), ("api-r2", None)])
async def test_a_stuck_rollout_returns_to_the_revision_that_still_serves(
    cluster, serving, return_to, tmp_path
):
    cluster.revised("api", (300, image("2.0.0")), (ONSET, image("3.0.0")), crashing=ONSET)
    cluster.move(cluster.start(cluster.pods["api"][0], 300), cluster.find("ReplicaSet", serving))
    cluster.alert("RolloutStuck", "api", "The rollout does not progress.")
    result = await cluster.diagnosed(tmp_path)
    assert undone(result) == (API, "3.0.0")
    assert result.diagnosis.facts.get("return_to") == return_to


async def test_a_switch_to_another_config_map_shows_how_the_two_differ(cluster, tmp_path):
    cluster.config("conf-a1", POOL_SIZE="20", THEME="dark")
    cluster.config("conf-b2", POOL_SIZE="twenty", THEME="dark")
    cluster.revised("api", (JUST_BEFORE, reads("conf-b2")), config="conf-a1")
    cluster.fails("ERROR ValueError: POOL_SIZE is not a number")
    result = await cluster.diagnosed(tmp_path)
    assert undone(result)[0] == API
    assert [line for line in diff(result) if line.startswith("data")] == [
        "data.POOL_SIZE: 20 → twenty"
    ]


@pytest.mark.parametrize("selected", [True, False])
async def test_a_version_label_counts_only_if_a_service_selects_by_it(cluster, selected, tmp_path):
    steps = (3000, marked("labels", "version", "v1")), (ONSET, marked("labels", "version", "v2"))
    cluster.revised("api", *steps)
    if selected:
        cluster.find("Service", "api")["spec"]["selector"]["version"] = "v1"
        cluster.find("Endpoints", "api")["subsets"] = []
    cluster.failing(ONSET, names=["web"])
    cluster.log("web", "ERROR dial tcp api:8080: connect: connection refused", ONSET)
    result = await cluster.diagnosed(tmp_path)
    assert ("metadata.labels.version: v1 → v2" in diff(result)) == selected
    assert bool(undone(result)) == selected


@pytest.mark.parametrize(("by", "blamed"), [(OWN_MANAGER, None), ("kubectl", (API, "2.0.0"))])
async def test_its_own_rollback_is_no_release(cluster, by, blamed, tmp_path):
    top = cluster.revised("api", (JUST_BEFORE, image("2.0.0")))
    before, after = (cluster.find("ReplicaSet", f"api-r{n}")["spec"]["template"] for n in (1, 2))
    forms = ({"spec": {"template": template}} for template in (before, after))
    cluster.changed(top, JUST_BEFORE, *forms, by=by)
    cluster.fails()
    assert undone(await cluster.diagnosed(tmp_path)) == blamed


async def test_its_own_restart_does_not_hide_a_release(cluster, tmp_path):
    top = cluster.revised("api", (JUST_BEFORE, image("2.0.0")), (8, restart))
    before, after = (cluster.find("ReplicaSet", f"api-r{n}")["spec"]["template"] for n in (2, 3))
    forms = ({"spec": {"template": template}} for template in (before, after))
    cluster.changed(top, 8, *forms, by=OWN_MANAGER)
    cluster.fails()
    assert undone(await cluster.diagnosed(tmp_path)) == (API, "2.0.0")


async def test_a_first_release_is_no_change(cluster, tmp_path):
    top = cluster.revised("api")
    for item in (top, *cluster.owned_by(top)):
        item["metadata"]["creationTimestamp"] = cluster.at(JUST_BEFORE)
        item["metadata"].pop("managedFields", None)
    for pod in cluster.pods["api"]:
        cluster.start(pod, JUST_BEFORE)
    # A live cluster's name for a revision ends in a digest of its template.
    first = {"1.1.0": {"revision": "api-r1@5f2c", "deployed_at": cluster.at(JUST_BEFORE)}}
    (tmp_path / "context.json").write_text(json.dumps({"services": {"api": {"releases": first}}}))
    cluster.fails()
    result = await cluster.diagnosed(tmp_path)
    assert (result.diagnosis.component, undone(result)) == (API, None)
    assert not [s for s in signs(result, API, Reader.CHANGE) if Trait.RELEASE in s.traits]


@pytest.mark.parametrize(
    ("edit", "blamed"),
    [(env(BIND="127.0.0.1"), True), (image("2.0.0"), False)],
    ids=["a setting", "only new code"],
)
async def test_a_callee_that_its_own_release_put_out_of_reach_is_rolled_back(
    cluster, edit, blamed, tmp_path
):
    cluster.revised("api", (JUST_BEFORE, edit))
    cluster.metric("api", "request_rate", 40, 0, ONSET)
    cluster.failing(ONSET, names=["web"])
    cluster.log("web", "ERROR dial tcp api:8080: connect: connection refused", ONSET)
    result = await cluster.diagnosed(tmp_path)
    assert (undone(result) or [None])[0] == (API if blamed else None)


@pytest.mark.parametrize(
    ("ago", "origin"), [(JUST_BEFORE, API), (300, "external/rates.example.com")]
)
async def test_a_setting_that_leads_to_what_fails_is_blamed_and_not_what_it_leads_to(
    cluster, ago, origin, tmp_path
):
    old, new = (
        env(RATES_URL=f"https://{host}/v1") for host in ("fx.example.org", "rates.example.com")
    )
    cluster.revised("api", (3000, old), (ago, new))
    cluster.fails("ERROR GET https://rates.example.com/v1 failed: 503 Service Unavailable")
    result = await cluster.diagnosed(tmp_path)
    assert result.diagnosis.component == origin
    assert bool(undone(result)) == (origin == API)


@pytest.mark.parametrize(("ago", "origin"), [(JUST_BEFORE, API), (300, "service/fx2")])
async def test_a_service_that_fails_those_just_sent_to_it_is_not_the_origin(
    cluster, ago, origin, tmp_path
):
    old, new = (env(RATES_URL=f"http://{host}") for host in ("fx1", "fx2"))
    cluster.app("fx1", "1.1.0")
    cluster.app("fx2", "1.1.0")
    cluster.revised("api", (3000, old), (ago, new))
    cluster.fails("ERROR POST http://fx2/entries failed: 500 Internal Server Error")
    cluster.metric("fx2", "error_ratio", 0.002, 0.9, ONSET)
    cluster.log("fx2", "ERROR KeyError: 'tenant' in entries.py", ONSET)
    result = await cluster.diagnosed(tmp_path)
    assert result.diagnosis.component == origin
    assert bool(undone(result)) == (origin == API)
    assert result.reconciliation.conflicts == []


@pytest.mark.parametrize(("released", "blamed"), [(JUST_BEFORE, (API, "2.0.0")), (3000, None)])
async def test_an_image_that_may_not_write_its_own_files_is_blamed_and_no_volume(
    cluster, released, blamed, tmp_path
):
    def mounted(template):
        template["spec"]["volumes"] = [{"name": "conf", "configMap": {"name": "conf"}}]
        mounts = [{"name": "conf", "mountPath": "/etc/api"}]
        template["spec"]["containers"][0]["volumeMounts"] = mounts

    cluster.config("conf", mode="plain")
    cluster.revised("api", (4000, mounted), (released, image("2.0.0")), crashing=ONSET)
    cluster.fails("FATAL mkdir /var/cache/api: permission denied")
    result = await cluster.diagnosed(tmp_path)
    assert undone(result) == blamed
    assert result.diagnosis.cause != "volume_permission_denied"


async def test_a_new_probe_that_is_refused_outranks_a_setting_shipped_with_it(cluster, tmp_path):
    def probed(template):
        probe = {"httpGet": {"path": "/alive", "port": 8080}, "initialDelaySeconds": 30}
        template["spec"]["containers"][0]["livenessProbe"] = probe

    settings = cluster.config("conf", LOG_LEVEL="warn")
    cluster.revised("api", (JUST_BEFORE, probed), crashing=ONSET, config="conf")
    before, after = ({"data": {"LOG_LEVEL": level}} for level in ("info", "warn"))
    cluster.changed(settings, JUST_BEFORE, before, after)
    for pod in cluster.pods["api"]:
        said = "Liveness probe failed: HTTP probe failed with statuscode: 404"
        cluster.event(cluster.find("Pod", pod), "Unhealthy", said, ONSET)
    cluster.failing(ONSET)
    result = await cluster.diagnosed(tmp_path)
    assert undone(result)[0] == API
    assert result.diagnosis.confidence != "low"


@pytest.mark.parametrize(("released", "blamed"), [(JUST_BEFORE, (API, "2.0.0")), (3000, None)])
async def test_a_new_image_that_trusts_no_authority_is_blamed(cluster, released, blamed, tmp_path):
    url = "https://rates.example.com"
    cluster.revised("api", (4000, env(RATES_URL=url)), (released, image("2.0.0")))
    cluster.fails(f"ERROR GET {url}: certificate verify failed: unable to get local issuer")
    assert undone(await cluster.diagnosed(tmp_path)) == blamed


async def test_a_release_that_left_no_revision_is_read_from_the_history(cluster, tmp_path):
    def running(tag):
        container = {"name": "api", "image": f"registry.example/api:{tag}"}
        return {"spec": {"template": {"spec": {"containers": [container]}}}}

    edit = cluster.changed(cluster.revised("api"), JUST_BEFORE, running("1.0.0"), running("1.1.0"))
    cluster.fails()
    result = await cluster.diagnosed(tmp_path)
    assert (result.diagnosis.component, result.diagnosis.facts["change"]) == (API, edit)
    assert "api:1.0.0" in diff(result)[0]


@pytest.mark.parametrize(("seconds", "confidence"), [(20, "low"), (60, "medium")])
async def test_new_pods_that_are_only_slow_may_be_warming_up(
    cluster, seconds, confidence, tmp_path
):
    cluster.revised("api", (seconds / 60, image("2.0.0")))
    every = range(900, -1, -2)
    cluster.series[API, "latency_p95"] = [(s / 60, 2 if s < seconds else 0.1) for s in every]
    cluster.alert("HighLatency", "api", "Requests are slow.", 0.1)
    result = await cluster.diagnosed(tmp_path)
    assert (undone(result), result.diagnosis.confidence) == ((API, "2.0.0"), confidence)


@pytest.mark.parametrize(("tried", "blamed"), [(JUST_BEFORE + 1, None), (3000, (API, "1.1.0"))])
async def test_a_persons_rollback_is_not_rolled_forward(cluster, tried, blamed, tmp_path):
    cluster.revised("api", (tried, image("2.0.0")), (JUST_BEFORE, image("1.1.0")))
    first, again = (cluster.find("ReplicaSet", name) for name in ("api-r1", "api-r3"))
    again["metadata"]["creationTimestamp"] = first["metadata"]["creationTimestamp"]
    cluster.objects.remove(first)
    cluster.fails()
    assert undone(await cluster.diagnosed(tmp_path)) == blamed


@pytest.mark.parametrize(("well", "blamed"), [(42, None), (0, (API, "2.0.0"))])
async def test_a_release_is_not_blamed_for_trouble_that_has_passed(cluster, well, blamed, tmp_path):
    cluster.revised("api", (1, image("2.0.0")))
    for metric, (usual, worst) in {"latency_p95": (0.1, 2), "error_ratio": (0.001, 0.5)}.items():
        samples = [(s / 60, worst if well <= s < 60 else usual) for s in range(900, -1, -6)]
        cluster.series[API, metric] = samples
    cluster.alert("HighLatency", "api", "Requests are slow.", 0.9)
    assert undone(await cluster.diagnosed(tmp_path)) == blamed


def memory(limit):
    def edit(template):
        template["spec"]["containers"][0]["resources"] = {"limits": {"memory": limit}}

    return edit


@pytest.mark.parametrize(("limit", "return_to"), [("1Gi", "api-r2"), ("128Mi", None)])
async def test_a_limit_that_was_raised_is_never_what_is_rolled_back(
    cluster, limit, return_to, tmp_path
):
    steps = (600, memory("256Mi")), (ONSET + 3, image("2.0.0")), (JUST_BEFORE, memory(limit))
    cluster.revised("api", *steps)
    cluster.fails()
    assert (await cluster.diagnosed(tmp_path)).diagnosis.facts.get("return_to") == return_to
