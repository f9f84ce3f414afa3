"""Measures recovery until it is shown or given up on."""

import asyncio
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from sqlalchemy import Connection, select, update

from sentinel_contracts.evidence import Availability, Series
from sentinel_contracts.remediation import Verification, VerificationState
from sentinel_contracts.tools import infra, observe
from sentinel_runtime import clock
from sentinel_runtime.store import operations
from sentinel_runtime.store.tables import verifications
from sentinel_tools.gateway import Gateway

from . import recovery
from .desk import Desk, lock_and_wake

_LONGEST_WAIT = timedelta(seconds=15)
_MOST_POINTS, _DRAWN_POINTS = 11_000, 120


async def advance(desk: Desk, verification_id: str) -> None:
    while seen := await desk.store.read(partial(_due, verification_id)):
        gateway = await desk.gateway(seen.investigation_id, seen.environment, seen.id)
        check = recovery.judged(seen, await _measure(gateway, seen), gateway.now)
        check = check.model_copy(update={"citations": [result.id for result in gateway.results]})
        wake_at = None
        if check.state is VerificationState.MEASURING:
            wait = recovery.between_looks(check.recovery)
            skipped = await desk.toolbox.backend.skip_to(check.environment, gateway.now + wait)
            wake_at = clock.now() + (timedelta(0) if skipped else min(wait, _LONGEST_WAIT))
        if not await desk.commit(gateway, partial(_save, seen, check, wake_at)):
            return


def _due(verification_id: str, connection: Connection) -> Verification | None:
    rows = verifications
    due = select(rows.c.body).where(rows.c.id == verification_id, rows.c.wake_at <= clock.now())
    body = connection.scalar(due)
    return Verification.model_validate_json(body) if body else None


async def _measure(gateway: Gateway, check: Verification) -> recovery.Health:
    wanted, now = check.recovery, gateway.now
    components, start = [wanted.component], check.started_at or now
    if not wanted.indicators:
        return await _measure_readiness(gateway, check)
    query = observe.MetricsQuery(
        components=components,
        metrics=sorted({recovery.TRAFFIC, *(i.metric for i in wanted.indicators)}),
        start=min(start, now - timedelta(seconds=1)),
        end=now,
        max_points=_MOST_POINTS,
    )
    result = await gateway.read(observe.QUERY_METRICS, query)
    # A partial answer may have left out the very sample that breaks the objective.
    if result.output is None or result.availability is not Availability.COMPLETE_FOR_QUERY:
        return recovery.Health(trouble=f"its metrics are {result.availability} ({result.reason})")
    health = recovery.from_samples(wanted, result.output.series, start, now)
    return replace(health, series=[_thinned(one) for one in result.output.series])


async def _measure_readiness(gateway: Gateway, check: Verification) -> recovery.Health:
    """The objectives are read too: the proposal may have had none only because that read failed."""
    components = [check.recovery.component]
    found, alerts, slos = await asyncio.gather(
        gateway.read(infra.GET_WORKLOAD_STATUS, infra.WorkloadQuery(components=components)),
        gateway.read(observe.LIST_ALERTS, observe.AlertsQuery(components=components)),
        gateway.read(observe.GET_SLO_STATUS, observe.SloQuery(components=components)),
    )
    # A source that is there and does not answer may be the one that knows of the trouble.
    for result in (alerts, slos):
        if result.availability is not Availability.COMPLETE_FOR_QUERY and not result.absent:
            return recovery.Health(trouble=f"{result.tool} is {result.availability}")
    firing = [alert.name for alert in alerts.output.alerts] if alerts.output else []
    objectives = slos.output.objectives if slos.output else []
    workloads = found.current.workloads if found.current else []
    return recovery.from_readiness(check, workloads, firing, objectives, gateway.now)


def _thinned(series: Series) -> Series:
    step = len(series.times) // _DRAWN_POINTS + 1
    kept = slice((len(series.times) - 1) % step, None, step)
    return series.model_copy(update={"times": series.times[kept], "values": series.values[kept]})


def _save(
    seen: Verification, check: Verification, wake_at: datetime | None, connection: Connection
) -> bool:
    """False if another executor has looked since."""
    lock_and_wake(connection, seen.investigation_id)
    this = verifications.c.id == seen.id
    stored = connection.execute(select(verifications.c.body).where(this)).scalar_one()
    if Verification.model_validate_json(stored) != seen:
        return False
    body = check.model_dump_json()
    connection.execute(update(verifications).where(this).values(wake_at=wake_at, body=body))
    if wake_at is None and check.operation_id:
        operations.release(connection, check.operation_id)
    return True
