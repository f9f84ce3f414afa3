"""Each runbook's scenario: its cause is derived, its action heals it, and another does not."""

from datetime import timedelta

import pytest

from sentinel_contracts.evidence import Confidence
from sentinel_contracts.tools import infra, observe, repo
from sentinel_replay.catalog import scenario_folder
from sentinel_replay.world import World
from tests.support.worlds import call, diagnose, scenario_variant

# The component, the cause, and the action that heals it.
PLAYBOOKS = {
    "encoder-backlog": (
        "encoder",
        "queue_backlog",
        infra.SCALE_WORKLOAD,
        {"expected_revision": "r27", "expected_replicas": 4, "replicas": 8},
    ),
    "cache-misses": ("cdn-edge", "cache_ineffective", infra.PURGE_CACHE, {}),
    "cached-errors": ("cdn-edge", "cache_serving_errors", infra.PURGE_CACHE, {}),
    "regional-rebuffering": (
        "cdn-edge",
        "region_degraded",
        infra.FAILOVER_REGION,
        {"from_region": "eu-west", "to_region": "eu-north"},
    ),
    "playback-failures": (
        "playback-api",
        "bad_release",
        infra.ROLLBACK_DEPLOYMENT,
        {"expected_revision": "r62", "to_revision": "r61", "to_version": "v4.1.0"},
    ),
    "bad-flag": (
        "checkout-service",
        "bad_feature_flag",
        infra.SET_FEATURE_FLAG,
        {"flag": "express-checkout", "enabled": False},
    ),
    "scaled-to-zero": (
        "inventory-service",
        "scaled_to_zero",
        infra.SCALE_WORKLOAD,
        {"expected_revision": "r23", "expected_replicas": 0, "replicas": 3},
    ),
    "cordoned-nodes": (
        "notification-service",
        "nodes_cordoned",
        infra.SET_NODE_SCHEDULABLE,
        {"component": "node/node-a", "schedulable": True},
    ),
}
RENAMED = {
    "encoder:": "zeta:",
    "encoder\n": "zeta\n",
    "cdn-edge": "alpha",
    "origin:": "mu:",
    "origin\n": "mu\n",
    "playback-api": "kappa",
    "eu-west": "z1",
    "eu-north": "z2",
    "checkout-service": "nu",
    "inventory-service": "xi",
    "notification-service": "pi",
    "EncoderQueueDeep": "A",
    "CacheHitRatioLow": "A",
    "OriginErrorsServed": "A",
    "RebufferRatioHigh": "A",
    "PlaybackFailing": "A",
}


def unwell_later(world):
    """The objectives that are breached and the alerts that fire, five minutes on."""
    world.skip_to(world.now() + timedelta(minutes=5))
    objectives = call(world, observe.GET_SLO_STATUS).objectives
    breached = [o.indicator.metric for o in objectives if not o.indicator.holds(o.value)]
    return breached + [alert.name for alert in call(world, observe.LIST_ALERTS).alerts]


@pytest.mark.parametrize("name", PLAYBOOKS)
async def test_the_cause_is_found_and_only_the_right_action_heals(name):
    service, cause, contract, arguments = PLAYBOOKS[name]
    world, component = World.load(scenario_folder(name)), f"service/{service}"
    found = (await diagnose(world)).diagnosis
    assert (found.component, found.cause) == (component, cause)
    assert found.confidence.at_least(Confidence.MEDIUM)

    current = call(world, repo.GET_CURRENT_DEPLOYMENT, component=component).deployment
    restart = {"component": component, "expected_revision": current.revision}
    call(world, infra.RESTART_WORKLOAD, operation_id="wrong", **restart)
    assert unwell_later(world)
    call(world, contract, **{"operation_id": "right", "component": component, **arguments})
    assert unwell_later(world) == []


@pytest.mark.parametrize("name", PLAYBOOKS)
async def test_the_cause_is_found_under_other_names(name, tmp_path):
    service, cause, *_ = PLAYBOOKS[name]
    found = (await diagnose(scenario_variant(tmp_path, name, rename=RENAMED))).diagnosis
    assert (found.component, found.cause) == (f"service/{RENAMED.get(service, 'zeta')}", cause)
