"""The golden path is derived from its Source Material, and so is the blame for any change."""

from datetime import UTC, datetime

import pytest

from sentinel_contracts.evidence import Confidence
from sentinel_replay.world import World
from tests.support.worlds import diagnose, scenario_variant

PAYMENT = "service/payment-service"
SCAN = {"node_type": "Seq Scan", "relation": "orders", "filter": "(user_id = $1)"}
SCAN |= {"estimated_rows": 6, "total_cost": 241850, "relation_rows": 8_400_000}


def golden(folder, changes=None, **options):
    return scenario_variant(folder, "golden-path", {"faults": None} | (changes or {}), **options)


def payment(**changes):
    return {"services": {"payment-service": changes}}


def verdict(result):
    return result.diagnosis.component, result.diagnosis.cause


def why_not(result, component, cause):
    hypotheses = result.reconciliation.hypotheses
    return next(h for h in hypotheses if (h.component, h.cause) == (component, cause))


async def test_the_lookup_is_traced_from_the_symptom_to_the_diff(tmp_path):
    result = await diagnose(golden(tmp_path))
    assert verdict(result) == (PAYMENT, "missing_index")
    assert result.diagnosis.confidence is Confidence.HIGH
    kinds = {result.evidence[id].kind for id in result.diagnosis.supporting}
    assert kinds == {"metric", "trace", "log", "database", "change"}
    assert "orders (user_id)" in result.diagnosis.correction


async def test_it_is_found_with_every_name_changed_and_the_clock_shifted(tmp_path):
    names = {"payment-service": "notification-service", "notification-service": "payment-service"}
    names |= {"api-gateway": "door", "checkout-service": "till", "inventory-service": "attic"}
    names |= {"orders": "parcels", "user_id": "owner", "payments": "dues"}
    start = datetime(2019, 2, 28, 23, 58, tzinfo=UTC)
    result = await diagnose(World.load(golden(tmp_path, rename=names), start))
    assert verdict(result) == ("service/notification-service", "missing_index")
    assert result.diagnosis.confidence is Confidence.HIGH
    assert "parcels (owner)" in result.diagnosis.correction


async def test_it_is_found_in_another_service(tmp_path):
    move = {"payment-service": "checkout-service", "POST /charges": "POST /orders"}
    move |= {"[payment-service, INSERT payments]": "[inventory-service, POST /reservations]"}
    move |= {"v2.3.0, v2.3.1": "v1.14.2", "r42": "r59"}
    result = await diagnose(golden(tmp_path, move=move))
    assert verdict(result) == ("service/checkout-service", "missing_index")
    assert result.diagnosis.confidence is Confidence.HIGH


async def test_it_is_found_when_only_the_caller_alerts(tmp_path):
    alerts = {"alerts": {"HighLatency": {"labels": {"service": "api-gateway"}}}}
    assert verdict(await diagnose(golden(tmp_path, alerts))) == (PAYMENT, "missing_index")


@pytest.mark.parametrize(
    "node",
    [
        SCAN | {"node_type": "Index Scan", "index": "orders_user_id", "total_cost": 8},
        SCAN | {"relation_rows": 200},
        SCAN | {"estimated_rows": 7_000_000},
    ],
    ids=["an index scan", "a small table", "most rows are wanted"],
)
async def test_with_a_sound_plan_the_release_is_blamed_and_not_an_index(node, tmp_path):
    result = await diagnose(golden(tmp_path, payment(queries={"2291": {"plan": [node]}})))
    assert verdict(result) == (PAYMENT, "bad_release")
    assert "plan" in why_not(result, PAYMENT, "missing_index").rejected_because


@pytest.mark.parametrize(
    ("deployed_at", "reason"), [("-3m", "after the trouble began"), ("-8m", "did not change")]
)
async def test_the_latest_release_is_cleared_with_the_reason(deployed_at, reason, tmp_path):
    latest = {"notification-service": {"releases": {"v0.9.4": {"deployed_at": deployed_at}}}}
    result = await diagnose(golden(tmp_path, {"services": latest}))
    assert verdict(result) == (PAYMENT, "missing_index")
    assert reason in why_not(result, "service/notification-service", "bad_release").rejected_because


@pytest.mark.parametrize(
    ("released", "switched", "cause"),
    [
        ("-9m", "-40m", "bad_release"),
        ("-40m", "-8m", "bad_feature_flag"),
        ("-2d", "-2m", "service_degraded"),
        ("-2m", "-2d", "service_degraded"),
    ],
)
async def test_only_the_change_that_fits_in_time_is_blamed(released, switched, cause, tmp_path):
    changes = payment(
        queries={"2291": None},
        releases={"v2.3.2": {"deployed_at": released}},
        flags={"instant-refunds": {"changed_at": switched}},
    )
    assert verdict(await diagnose(golden(tmp_path, changes))) == (PAYMENT, cause)
