"""What bears on an alert: callees, outside hosts, old log lines and pods that have gone."""

import pytest

from sentinel_contracts.signs import Reader

from .changing import API, ONSET, Cluster, env, image, signs, undone

HOST = "rates.example.com"


@pytest.fixture
def cluster():
    return Cluster()


@pytest.mark.parametrize(
    ("status", "released", "origin"),
    [
        ("404 Not Found", 3000, f"external/{HOST}"),
        ("404 Not Found", ONSET + 1, API),
        ("405 Method Not Allowed", ONSET + 1, API),
        ("410 Gone", ONSET + 1, API),
        ("410 Gone", 3000, f"external/{HOST}"),
        ("401 Unauthorized", 3000, API),
    ],
)
async def test_a_host_that_newly_refuses_an_unchanged_caller_is_at_fault(
    cluster, status, released, origin, tmp_path
):
    cluster.revised("api", (4000, env(RATES_URL=f"https://{HOST}")), (released, image("2.0.0")))
    cluster.fails(f"ERROR GET https://{HOST}/v1/latest: {status}")
    assert (await cluster.diagnosed(tmp_path)).diagnosis.component == origin


@pytest.mark.parametrize(("calm_since", "news"), [(4, False), (50, True)])
async def test_a_line_as_old_as_its_log_is_no_news(cluster, calm_since, news, tmp_path):
    cluster.app("api", "1.1.0")
    cluster.slows("api", "web")
    for ago in range(calm_since):
        cluster.log("api", "INFO served order {n}", ago + 0.5, once=True)
    for ago in [*range(4)] * 5:
        cluster.log("api", "ERROR coupon {n} could not be parsed", ago + 0.5, once=True)
    result = await cluster.diagnosed(tmp_path)
    assert any("coupon" in sign.text for sign in signs(result, API, Reader.COMPLAINT)) == news


@pytest.mark.parametrize("gone", [True, False])
async def test_a_pod_that_has_gone_is_no_contrast(cluster, gone, tmp_path):
    cluster.app("api", "1.1.0")
    cluster.failing(ONSET)
    first, second = cluster.pods["api"]
    for pod in (first, second) if gone else (first,):
        cluster.pod_metric("api", pod, "error_ratio", lambda ago: 0.3 if ago < ONSET else 0.002)
    cluster.pod_metric("api", "api-deleted" if gone else second, "error_ratio", lambda _: 0.002)
    assert bool(signs(await cluster.diagnosed(tmp_path), API, Reader.CONTRAST)) != gone


async def test_two_faults_that_are_each_proved_are_not_rivals(cluster, tmp_path):
    for name in ("api", "search"):
        cluster.revised(name, (ONSET + 1, image("2.0.0")))
        cluster.log(name, f"ERROR KeyError: '{name}_region' in {name}.py", ONSET)
    cluster.calls.append(["service/web", "service/search"])
    cluster.failing(ONSET, names=["api", "search", "web"])
    result = await cluster.diagnosed(tmp_path)
    (other,) = {"api", "search"} - {undone(result)[0].removeprefix("service/")}
    assert result.reconciliation.conflicts == []
    assert result.diagnosis.confidence != "low"
    assert other in result.diagnosis.also_wrong[0]


async def test_two_troubles_that_nothing_proves_are_still_rivals(cluster, tmp_path):
    for name in ("api", "search"):
        cluster.app(name, "1.1.0")
        cluster.metric(name, "error_ratio", 0.002, 0.3, ONSET)
    cluster.calls.append(["service/web", "service/search"])
    cluster.failing(ONSET, names=["web"])
    result = await cluster.diagnosed(tmp_path)
    assert (len(result.reconciliation.conflicts), result.diagnosis.confidence) == (1, "low")


@pytest.mark.parametrize(("seconds", "confidence"), [(20, "low"), (60, "medium")])
async def test_demand_that_has_only_just_risen_may_be_a_burst(
    cluster, seconds, confidence, tmp_path
):
    cluster.app("api", "1.1.0")
    moves = {"request_rate": (20, 160), "cpu_ratio": (0.2, 1), "latency_p95": (0.1, 2)}
    for metric, (usual, worst) in moves.items():
        every = range(900, -1, -2)
        cluster.series[API, metric] = [(s / 60, worst if s < seconds else usual) for s in every]
    cluster.alert("HighLatency", "api", "Requests are slow.", 0.1)
    found = (await cluster.diagnosed(tmp_path)).diagnosis
    assert ("demand_rose" in found.facts, found.confidence) == (True, confidence)


@pytest.mark.parametrize(("usual", "full"), [(0.85, True), (1, False)])
async def test_a_busy_service_is_out_of_cpu_once_it_reaches_its_limit(
    cluster, usual, full, tmp_path
):
    cluster.app("api", "1.1.0")
    cluster.metric("api", "request_rate", 20, 60, ONSET)
    cluster.series[API, "cpu_ratio"] = [(n, 1 if n < ONSET else usual) for n in range(90, -1, -1)]
    cluster.slows("api")
    found = (await cluster.diagnosed(tmp_path)).diagnosis
    assert (found.cause == "cpu_saturation", "demand_rose" in found.facts) == (full, full)
