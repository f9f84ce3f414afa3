"""What happens when more than one thing is wrong, or the first suspect is a victim."""

from sentinel_contracts.evidence import Confidence
from tests.support.worlds import diagnose

from . import placing, running
from .shop import WORKERS, Shop


def lost(result):
    return {(h.component, h.cause): h.rejected_because for h in result.reconciliation.hypotheses}


def investigated(result):
    return [report.component for report in result.reports[1:]]


async def test_two_proved_faults_are_both_told_and_never_high(tmp_path):
    shop = Shop()
    running.private_image(shop)
    running.secret_deleted(shop)
    result = await diagnose(shop.write(tmp_path))
    assert result.diagnosis.component == "service/basket"
    assert result.diagnosis.confidence is Confidence.MEDIUM
    assert (
        "billing is at fault too, and may share the blame." in result.diagnosis.confidence_reasons
    )
    [second] = result.diagnosis.also_wrong
    assert second.startswith("billing cannot start")


async def test_a_caller_that_crashes_without_its_callee_is_a_victim(tmp_path):
    shop = Shop()
    shop.alerting = "basket"
    shop.crashing("basket")
    placing.volume_labelled_otherwise(shop)
    result = await diagnose(shop.write(tmp_path))
    assert result.diagnosis.component == "service/stash"
    assert result.diagnosis.confidence is Confidence.HIGH
    assert "suffers from the fault in stash" in lost(result)["service/basket", "reported_failure"]


async def test_a_pod_that_waits_for_a_dead_node_leads_to_the_node(tmp_path):
    shop = Shop()
    placing.kubelet_stopped(shop)
    taint = {"key": "node.kubernetes.io/unreachable", "effect": "NoSchedule"}
    shop.nodes[WORKERS[0]]["spec"]["taints"] = [taint]
    shop["billing"].spec["nodeSelector"] = {"kubernetes.io/hostname": WORKERS[0]}
    shop.pending("billing", "1 node(s) had untolerated taint {node.kubernetes.io/unreachable: }")
    result = await diagnose(shop.write(tmp_path))
    assert (result.diagnosis.component, result.diagnosis.cause) == ("node/boreal", "kubelet_down")
    assert ("service/billing", "taint_not_tolerated") not in lost(result)


async def test_a_defect_from_last_week_does_not_outrank_the_news(tmp_path):
    shop = Shop()
    running.private_image(shop)
    shop["basket"].pods[0]["age"] = 7 * 86_400
    running.secret_deleted(shop)
    result = await diagnose(shop.write(tmp_path))
    assert result.diagnosis.cause == "secret_missing"
    assert result.diagnosis.confidence is Confidence.HIGH
    assert lost(result)["service/basket", "image_pull_unauthorized"]


async def test_a_stale_event_is_listed_as_ruled_out(tmp_path):
    shop = Shop()
    placing.account_created_just_after_the_deployment(shop)
    running.private_image(shop)
    result = await diagnose(shop.write(tmp_path))
    assert result.diagnosis.cause == "image_pull_unauthorized"
    assert "created since" in lost(result)["service/basket", "service_account_missing"]


async def test_a_broken_object_is_investigated_before_the_service_that_alerts(tmp_path):
    shop = Shop()
    shop.alerting = "edge"
    running.private_image(shop)
    assert investigated(await diagnose(shop.write(tmp_path)))[0] == "service/basket"


async def test_a_broken_object_that_explains_nothing_does_not_take_the_blame(tmp_path):
    shop = Shop()
    shop.alerting = "billing"
    shop.restarted("stash", ago=600, times=2)
    shop.log("billing", "FATAL: password authentication failed for user app")
    result = await diagnose(shop.write(tmp_path))
    assert result.diagnosis.component == "service/billing"
    assert result.diagnosis.cause == "database_credentials_rejected"
