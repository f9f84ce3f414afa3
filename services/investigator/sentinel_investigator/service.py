"""The investigator: read tools and no database. What it remembers can be read again."""

import asyncio
import secrets
from itertools import chain

from sentinel_contracts import subjects
from sentinel_contracts.audit import AuditEvent
from sentinel_contracts.evidence import Phase
from sentinel_contracts.jobs import Job, Report, SloReading
from sentinel_contracts.tools import observe
from sentinel_contracts.tools.contract import Actor
from sentinel_runtime.audit_batches import batches
from sentinel_runtime.bus import MAX_MESSAGE_BYTES, Bus
from sentinel_runtime.crash_points import Point, reach
from sentinel_runtime.errors import TransientError
from sentinel_runtime.periodic import Periodic
from sentinel_runtime.pooling import Pool
from sentinel_runtime.redaction import scrub
from sentinel_runtime.service import Runner, Service
from sentinel_runtime.settings import Settings
from sentinel_runtime.subscriber import Subscriber
from sentinel_tools.access import Caller
from sentinel_tools.toolbox import Toolbox

from . import bounds, model_work
from .reading import Reading
from .work import investigate


class _Stopping:
    """Tells a job of the model to report what it has, as a stop cannot wait minutes for it."""

    def __init__(self) -> None:
        self.event = asyncio.Event()

    async def run(self) -> None:
        try:
            await self.event.wait()
        finally:
            self.event.set()


def build(settings: Settings) -> Service:
    bus = Bus(settings.bus, "investigator")
    toolbox = Toolbox.configured(settings, writes=False)
    polled = [name for name, sources in settings.environments.items() if sources.slos]

    endpoint, stopping = model_work.load(settings.model), _Stopping()

    async def audit(calls: list[list[AuditEvent]]) -> list[None]:
        for batch_id, batch in batches(chain.from_iterable(calls)):
            await bus.publish(subjects.AUDIT, batch, batch_id)
        return [None] * len(calls)

    audits = Pool("audit calls", audit)

    async def send(job: Job, report: Report, events: list[AuditEvent]) -> None:
        # The calls are on the bus before the report that cites them.
        await audits.do(events)
        reach(Point.BEFORE_REPORT)
        payload = bounds.encoded(scrub(report), MAX_MESSAGE_BYTES)
        await bus.publish(subjects.REPORTS, payload, f"{job.id}:{job.attempt}")

    async def work(job: Job) -> None:
        if job.model is None:
            await send(job, *await investigate(toolbox, job, secrets.token_hex(3)))
        elif isinstance(endpoint, str):
            await send(job, model_work.failed(job, endpoint), [])
        else:
            # A queue and workers of their own, so that a slow model holds none of these.
            await bus.send(subjects.MODEL_JOBS, job, job.id)

    async def consult(job: Job) -> None:
        assert not isinstance(endpoint, str)
        done = await model_work.consult(
            toolbox, endpoint, job, secrets.token_hex(3), stopping.event
        )
        # Another delivery would spend the allowance again, so this one waits for the bus.
        while True:
            try:
                return await send(job, *done)
            except TransientError:
                await asyncio.sleep(1)

    async def poll(environment: str) -> None:
        gateway = await toolbox.gateway(Caller("", environment, Actor.PARENT, Phase.TRIAGE, "slo"))
        result = await gateway.read(observe.GET_SLO_STATUS, observe.SloQuery())
        if result.current:
            objectives = result.current.objectives
            reading = SloReading(environment=environment, at=gateway.now, objectives=objectives)
            await bus.send(subjects.SLOS, reading, f"{environment}:{gateway.now}")

    async def poll_objectives() -> None:
        await asyncio.gather(*map(poll, polled))

    queues = {subjects.JOBS: work, subjects.URGENT_JOBS: work}
    if not isinstance(endpoint, str):
        queues[subjects.MODEL_JOBS] = consult
    runners: list[Runner] = [Reading(bus, toolbox), stopping]
    runners += toolbox.watching(bus, settings)
    if polled:
        runners.append(Periodic(settings.slo_poll_seconds, poll_objectives))
    return Service(
        bus=bus,
        consumers=[
            Subscriber(bus, subject, handle, settings.workers) for subject, handle in queues.items()
        ],
        runners=runners,
        closers=[toolbox.close],
    )
