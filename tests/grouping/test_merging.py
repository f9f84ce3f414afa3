"""One outage is one Investigation, and a person can merge and split."""

from functools import partial

import pytest

from sentinel_audit import stored
from sentinel_contracts import api
from sentinel_contracts.command import Role
from sentinel_contracts.evidence import Confidence, Hop
from sentinel_controller import queries
from sentinel_controller.core import grouping
from sentinel_controller.core.inputs import RefusedError
from sentinel_runtime.systems import Systems
from tests.diagnosis.changing import ONSET, Cluster
from tests.support.outages import dead_node
from tests.support.rig import KEYS

TWO_ALERTS = "one-service-two-investigations"


def listed(rig, **wanted):
    return rig.store.read_now(partial(queries.summaries, api.InvestigationFilter(**wanted))).items


def chain_problems(rig):
    rig.chain()
    names = rig.store.read_now(stored.names)
    verdicts = (rig.store.read_now(partial(stored.read, KEYS, name)).verdict for name in names)
    return [verdict for verdict in verdicts if verdict.problem]


async def test_two_diagnoses_with_one_origin_become_one_request_and_one_thread(rig):
    await rig.begin(TWO_ALERTS)
    await rig.settle()

    (one,) = rig.open()
    (merged,) = (rig.state(name) for name in rig.opened if name != one.id)
    assert (merged.merged_into, one.merged, one.firing_count) == (one.id, [merged.id], 2)
    assert sorted(one.affected) == ["service/api-gateway", "service/payment-service"]
    assert all(
        name in one.pending[0].impact.partition("Alerting:")[2] for name in ("gateway", "payment")
    )
    assert [write.arguments["investigation_id"] for write in rig.writes("comms.")] == [one.id] * 2
    assert [row.id for row in listed(rig)] == [one.id]
    assert [row.merged_into for row in listed(rig, q=merged.id)] == [one.id]
    assert list((await rig.controller.take_alerts(rig.alerts)).investigations) == [one.id]

    await rig.controller.take_alerts([a.model_copy(update={"firing": False}) for a in rig.alerts])
    assert rig.state(one.id).firing_count == 0
    assert chain_problems(rig) == []


async def test_what_a_diagnosis_explains_joins_it_without_being_investigated(one_rig):
    rig = one_rig
    rig.load(TWO_ALERTS)
    rig.configure(max_investigating=1, incident_severities=["error"])
    error = {"severity": rig.policy.incident_severities[0]}
    alerts = sorted(rig.alerts, key=lambda alert: alert.service != "payment-service")
    tally = await rig.controller.take_alerts([alert.model_copy(update=error) for alert in alerts])
    await rig.investigate()

    first, queued = map(rig.state, tally.investigations)
    assert (queued.merged_into, queued.rounds, first.firing_count) == (first.id, 0, 2)


@pytest.mark.parametrize("left", [1, 2])
async def test_doubtful_diagnoses_merge_only_if_they_place_the_trouble_alike(
    one_rig, tmp_path, left
):
    cluster, alerts = Cluster(), []
    cluster.app("api", "1.1.0")
    cluster.app("search", "1.1.0", calls=["api"] if left == 1 else [])
    cluster.fails("ERROR totals: the ledger does not balance")
    cluster.metric("search", "error_ratio", 0.002, 0.3, ONSET)
    said = "GET http://api:8080/totals: 503" if left == 1 else "the index does not balance"
    cluster.log("search", f"ERROR {said}", ONSET)
    for name in ("web", "search"):
        cluster.alert("HighErrorRate", name, "Requests fail.", severity="critical")
        alerts += cluster.alerts
    cluster.alerts = alerts
    cluster.write(tmp_path)

    await one_rig.begin(tmp_path)
    await one_rig.settle()

    assert [state.diagnosis.confidence for state in one_rig.open()] == ["low"] * left


async def test_strangers_that_each_doubt_one_host_stay_apart(one_rig):
    await one_rig.begin()
    state, host = one_rig.state(), "external/rates.example.com"
    doubt = {"component": host, "confidence": Confidence.LOW, "facts": {}}
    doubt["path"] = [Hop(component=host, trouble="Calls to it fail")]
    state.diagnosis = state.diagnosis.model_copy(update=doubt)

    def suspect(namespace):
        return grouping.suspect(state.model_copy(update={"namespace": namespace}), Systems())

    assert host in suspect("shop") and suspect("shop") != suspect("billing")


async def test_unrelated_outages_at_once_stay_apart(one_rig):
    await one_rig.begin("three-incidents")

    assert [len(state.pending) for state in one_rig.open()] == [1, 1, 1]


async def test_rule_08_no_approval_carries_over_a_merge(rig):
    rig.configure(approval_rules=[{"approvals": 2}])
    source = await rig.begin("three-incidents")
    target = rig.state(rig.opened[1])
    await rig.answer(source, "maya")
    with pytest.raises(RefusedError, match="responder role"):
        await rig.ask(api.Merge(into=target.id), "vera", Role.VIEWER)

    merged = await rig.ask(api.Merge(into=target.id))

    assert [(r.id, r.decisions) for r in merged.pending] == [(target.pending[0].id, [])]
    with pytest.raises(RefusedError, match=f"merged into {target.id}"):
        await rig.answer(source, "tomas")
    await rig.execute()
    assert rig.writes() == [] and chain_problems(rig) == []


async def test_one_with_no_request_looks_at_once_at_what_a_person_merges_into_it(one_rig):
    rig = one_rig
    request = await rig.begin()
    mail = {"fingerprint": "mail", "service": "mail", "about": [], "labels": {}}
    stranger = rig.alerts[0].model_copy(update=mail)
    (target,) = (await rig.controller.take_alerts([stranger])).investigations
    await rig.investigate()
    assert rig.state(target).stage == "watching"

    await rig.ask(api.Merge(into=target))
    await rig.investigate()

    assert [(r.summary, r.decisions) for r in rig.state(target).pending] == [(request.summary, [])]


async def test_a_split_takes_alerts_and_no_approval_and_stays_split(rig):
    await rig.begin(TWO_ALERTS)
    (whole,) = rig.open()
    rig.id = whole.id
    for names, reason in ((["nothing"], "No firing alert"), (whole.affected, "all of its")):
        with pytest.raises(RefusedError, match=reason):
            await rig.ask(api.Split(alerts=names))

    part = await rig.ask(api.Split(alerts=["api-gateway"]))
    assert (part.split_from, part.approval_requests) == (whole.id, [])
    await rig.investigate()

    assert sorted((s.affected, s.firing_count) for s in rig.open()) == [
        (["service/api-gateway"], 1),
        (["service/payment-service"], 1),
    ]
    (alert,) = rig.state(part.id).alerts
    another = alert.model_copy(update={"fingerprint": "another"})
    assert list((await rig.controller.take_alerts([alert, another])).investigations) == [part.id]
    assert chain_problems(rig) == []


async def test_after_a_split_each_side_asks_for_what_its_own_alerts_need(one_rig):
    rig = one_rig
    await rig.begin("three-incidents")
    kept, other, _ = rig.open()
    wanted = {state.service: state.pending[0].summary for state in (kept, other)}
    rig.id = other.id
    await rig.ask(api.Merge(into=kept.id))
    for asked in (api.Reinvestigate(), api.Split(alerts=[other.service]), api.Observe(text="Hm.")):
        with pytest.raises(RefusedError, match=f"merged into {kept.id}"):
            await rig.ask(asked)

    rig.id = kept.id
    part = await rig.ask(api.Split(alerts=[kept.service]))
    await rig.investigate()

    sides = map(rig.state, (kept.id, part.id))
    assert {state.service: state.pending[0].summary for state in sides} == wanted


async def test_an_alert_that_outlasts_its_group_gets_its_own_look(one_rig):
    rig = one_rig
    await rig.begin(TWO_ALERTS)
    (whole,) = rig.open()
    rig.id = whole.id
    await rig.answer(whole.pending[0])
    assert (await rig.settle()).status == "resolved"
    over = next(alert for alert in rig.alerts if alert.service == "payment-service")
    await rig.controller.take_alerts([over.model_copy(update={"firing": False})])

    await rig.sweep(after=600)

    assert [state.affected for state in rig.open()] == [["service/api-gateway"]]


@pytest.mark.parametrize("bad_release", [False, True])
async def test_a_dead_node_is_one_investigation_and_a_bad_release_another(
    one_rig, tmp_path, bad_release
):
    rig = one_rig
    rig.configure(max_investigating=2)
    await rig.begin(dead_node(tmp_path / "world", 12, bad_release=bad_release))
    while any(state.activity == "queued" for state in rig.open()):
        await rig.sweep()
        await rig.investigate()
    await rig.settle()

    found = {state.diagnosis.component: state for state in rig.open()}
    assert len(rig.open()) == len(found) == 1 + bad_release
    node = found["node/node-c"]
    assert len(node.affected) == node.firing_count == 12
    assert sum(rig.state(name).rounds for name in node.merged) <= 3
    assert len([w for w in rig.writes("comms.") if w.arguments["investigation_id"] == node.id]) <= 2
    assert {w.arguments["investigation_id"] for w in rig.writes("comms.")} == {
        s.id for s in found.values()
    }
