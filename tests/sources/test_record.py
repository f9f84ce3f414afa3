"""A Recording made through the read tools answers as the system that it was made from did."""

import json
from datetime import timedelta

import pytest

from sentinel_cli.live.recorder import Period, record
from sentinel_contracts.evidence import Availability
from sentinel_contracts.tools import infra, observe, repo
from sentinel_replay.catalog import scenario_folder
from sentinel_replay.world import World
from tests.support.worlds import WorldBackend, alerts_of, diagnose

pytestmark = pytest.mark.xdist_group("record")


async def recorded(world, folder, alerts=(), end=None):
    past, end = end is not None, end or world.now()
    made = await record(
        WorldBackend(world), "w", Period(end - timedelta(hours=1), end, past), alerts
    )
    folder.mkdir(exist_ok=True)
    for name, text in made.files.items():
        (folder / name).write_text(text, newline="")
    return made, World.load(folder)


@pytest.fixture(scope="module")
def world():
    world = World.load(scenario_folder("golden-path"))
    world.clear_faults()
    return world


async def test_the_recording_gives_the_same_answers_and_the_same_diagnosis(world, tmp_path):
    _, replayed = await recorded(world, tmp_path, alerts_of(world))
    original = (await diagnose(world)).diagnosis
    again = (await diagnose(replayed)).diagnosis
    assert (again.component, again.cause, again.confidence) == (
        original.component,
        original.cause,
        original.confidence,
    )
    one = {"component": original.component}
    for tool, arguments in (
        (observe.GET_TOPOLOGY, {}),
        (infra.GET_WORKLOAD_STATUS, {}),
        (infra.GET_NODE_STATUS, {}),
        (infra.GET_SERVICE_ROUTING, {}),
        (infra.GET_NAMESPACE_RESOURCES, {}),
        (repo.GET_CURRENT_DEPLOYMENT, one),
        (repo.LIST_ROLLBACK_TARGETS, one),
        (repo.GET_SERVICE_OWNER, one),
    ):
        query = tool.input(**arguments)
        assert replayed.call(tool, query) == world.call(tool, query), tool.name


async def test_a_past_window_holds_no_release_from_after_it(world, tmp_path):
    hour = {"start": world.now() - timedelta(hours=1), "end": world.now()}
    latest = world.call(repo.LIST_DEPLOYMENTS, repo.DeploymentsQuery(**hour)).deployments[0]
    _, replayed = await recorded(world, tmp_path, end=latest.deployed_at - timedelta(seconds=1))
    query = repo.CurrentDeploymentQuery(component=latest.component)
    assert replayed.call(repo.GET_CURRENT_DEPLOYMENT, query).deployment.version != latest.version


async def test_secrets_are_left_out_formulas_disarmed_and_gaps_kept(tmp_path):
    source, at = tmp_path / "source", "2026-03-01T10:00:00Z"
    source.mkdir()
    alert = {"labels": {"alertname": "Slow", "service": "cart"}, "startsAt": at}
    line = {"component": "service/cart", "message": "ERROR login password=hunter2", "time": None}
    (source / "recording.json").write_text(json.dumps({"format": 1, "now": at}))
    (source / "alert.json").write_text(json.dumps({"alerts": [alert]}))
    (source / "logs.jsonl").write_text(json.dumps(line))
    (source / "spans.csv").write_text(
        "trace_id,span_id,parent_id,component,operation,start,duration_seconds,error\n"
        f"a,b,,service/cart,=1+1,{at},1,0\n"
    )
    made, replayed = await recorded(World.load(source), tmp_path / "copy")
    assert made.files["logs.jsonl"].count("ERROR login password=[REDACTED]") == 1
    assert ",'=1+1," in made.files["spans.csv"]
    assert not any("hunter2" in text for text in made.files.values())
    assert replayed.alert["alerts"][0]["labels"]["alertname"] == "Slow"
    assert "observe.query_metrics" in {gap.source for gap in made.gaps}
    health = replayed.call(observe.GET_SERVICE_HEALTH, observe.HealthQuery())
    assert health.availability is Availability.SOURCE_UNAVAILABLE
