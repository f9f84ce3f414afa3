"""The investigator: stateless, with read tools and no database."""

import asyncio
import secrets

from sentinel_contracts import subjects
from sentinel_contracts.audit import AuditBatch
from sentinel_contracts.evidence import Phase
from sentinel_contracts.jobs import Job, SloReading
from sentinel_contracts.tools import observe
from sentinel_contracts.tools.contract import Actor
from sentinel_runtime.bus import MAX_MESSAGE_BYTES, Bus
from sentinel_runtime.consumer import Consumer, as_model
from sentinel_runtime.crash_points import Point, reach
from sentinel_runtime.periodic import Periodic
from sentinel_runtime.redaction import scrub
from sentinel_runtime.service import Service
from sentinel_runtime.settings import Settings
from sentinel_tools.access import Caller
from sentinel_tools.toolbox import Toolbox

from . import bounds
from .work import investigate


def build(settings: Settings) -> Service:
    bus = Bus(settings.bus, "investigator")
    toolbox = Toolbox.configured(settings, writes=False)
    polled = [name for name, sources in settings.environments.items() if sources.slos]

    async def work(jobs: list[Job]) -> None:
        for job in jobs:
            delivery = secrets.token_hex(3)
            report, events = await investigate(toolbox, job, delivery)
            # The calls are on the bus before the report that cites them.
            batch = AuditBatch(id=f"{job.id}.{delivery}", events=events)
            await bus.publish(subjects.AUDIT, batch.model_dump_json().encode(), batch.id)
            reach(Point.BEFORE_REPORT)
            payload = bounds.encoded(scrub(report), MAX_MESSAGE_BYTES)
            await bus.publish(subjects.REPORTS, payload, f"{job.id}:{job.attempt}")

    async def poll(environment: str) -> None:
        gateway = await toolbox.gateway(Caller("", environment, Actor.PARENT, Phase.TRIAGE, "slo"))
        result = await gateway.read(observe.GET_SLO_STATUS, observe.SloQuery())
        if result.current:
            objectives = result.current.objectives
            reading = SloReading(environment=environment, at=gateway.now, objectives=objectives)
            payload = reading.model_dump_json().encode()
            await bus.publish(subjects.SLOS, payload, f"{environment}:{gateway.now}")

    async def poll_objectives() -> None:
        await asyncio.gather(*map(poll, polled))

    return Service(
        bus=bus,
        consumers=[Consumer(bus, subjects.JOBS, as_model(Job), work, workers=settings.workers)],
        runners=[Periodic(settings.slo_poll_seconds, poll_objectives)] if polled else [],
        closers=[toolbox.close],
    )
