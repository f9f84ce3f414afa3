"""Retries, Evidence Gaps and rate limits, and what a Service Investigator is told."""

from sentinel_contracts.evidence import Phase
from sentinel_contracts.jobs import Suspect
from sentinel_contracts.tools import observe
from sentinel_contracts.tools.contract import Actor
from sentinel_tools.access import Caller
from sentinel_tools.rate_limit import RateLimiter
from tests.support import servers


async def read_objectives(rig, **fault):
    rig.load("watch")
    rig.fault(tool=observe.GET_SLO_STATUS.name, **fault)
    gateway = await rig.toolbox.gateway(
        Caller("inv", "production", Actor.PARENT, Phase.TRIAGE, "w")
    )
    return gateway, await gateway.read(observe.GET_SLO_STATUS, observe.SloQuery())


async def test_a_read_that_recovers_leaves_no_gap(one_rig):
    gateway, result = await read_objectives(one_rig, kind="timeout", count=2)
    assert result.output.objectives
    assert ([failure.recovered for failure in gateway.failures], gateway.gaps) == ([True], [])


async def test_a_read_that_keeps_failing_is_a_gap_after_three_attempts(one_rig):
    gateway, result = await read_objectives(one_rig, kind="broken", count=5)
    assert (result.output, one_rig.world.faults[-1].count) == (None, 2)
    assert [gap.availability for gap in gateway.gaps] == ["SOURCE_UNAVAILABLE"]


async def test_a_denial_is_not_retried(one_rig):
    gateway, _ = await read_objectives(one_rig, kind="denied", count=5)
    assert (gateway.gaps[0].availability, one_rig.world.faults[-1].count) == ("ACCESS_DENIED", 4)


async def test_replicas_share_a_limit_through_redis_and_outlive_it():
    with servers.redis() as url:
        one, other = RateLimiter(url), RateLimiter(url)
        taken = [await limiter.take("tool", 3, second=1) for limiter in (one, other, one, other)]
        assert taken == [True, True, True, False]
    assert [await one.take("tool", 1, second=2) for _ in range(2)] == [True, False]
    await one.close()
    await other.close()


async def test_a_service_investigator_gets_the_summary_and_its_own_scope(one_rig):
    await one_rig.fire()
    await one_rig.controller.take_reports([await one_rig.report(*one_rig.jobs())])
    jobs = {job.component: job for job in one_rig.jobs()}
    payments = jobs["service/payment-service"]
    assert payments.scope == ["service/api-gateway", "service/payment-service"]
    assert not any(item.id in payments.model_dump_json() for item in one_rig.state().evidence)


async def test_three_service_investigators_go_at_once_by_service_priority(one_rig):
    await one_rig.fire()
    report = await one_rig.report(*one_rig.jobs())
    # The first has neither a release nor a slow statement, and so nothing more to read.
    suspects = [
        Suspect(component=f"service/s{n}", priority=n / 10, reason="", released=n < 6)
        for n in range(6, 0, -1)
    ]
    triage = report.findings.triage.model_copy(update={"suspects": suspects})
    findings = report.findings.model_copy(update={"triage": triage, "hypotheses": []})
    await one_rig.controller.take_reports([report.model_copy(update={"findings": findings})])
    for expected in (["s5", "s4", "s3"], ["s2", "s1"]):
        wave = one_rig.jobs()
        assert [job.component.removeprefix("service/") for job in wave] == expected
        await one_rig.controller.take_reports([await one_rig.report(job) for job in wave])
