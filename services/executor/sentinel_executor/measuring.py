"""One look at recovery: at what was diagnosed, and at everything that alerted."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from sentinel_contracts.alerts import Alert
from sentinel_contracts.base import kind_of, placed, qualified, relative
from sentinel_contracts.changes import OWN_MANAGER
from sentinel_contracts.entity import Entity
from sentinel_contracts.evidence import Availability, Series
from sentinel_contracts.investigation import Investigation
from sentinel_contracts.remediation import Indicator, Recovery, Verification
from sentinel_contracts.tools import infra, observe
from sentinel_contracts.tools.contract import ToolResult
from sentinel_tools.gateway import Gateway, Read
from sentinel_tools.target import read_entity

from . import recovery
from .recovery import Health

_MOST_POINTS, _DRAWN_POINTS = 11_000, 120


async def measure(gateway: Gateway, check: Verification, state: Investigation | None) -> Health:
    wanted, now = check.recovery, gateway.now
    alerts = state.alerts if state else []
    # With no operation to account for a recovery, someone's edit may.
    since = state.opened_at.replace(microsecond=0) if state and not check.operation_id else None
    services = [_service_of(alert, gateway) for alert in alerts]
    others = [c for c in dict.fromkeys([*services, *wanted.others]) if c and c != wanted.component]
    every = [wanted.component, *others]
    results = await asyncio.gather(
        read_entity(gateway, wanted.component, change=wanted.change, edited_since=since),
        *(read_entity(gateway, component, edited_since=since) for component in others),
    )
    entities = [result.current.entity if result.current else None for result in results]
    faults = [
        _unanswered(result) or recovery.from_entity(wanted, component, entity)
        for component, result, entity in zip(every, results, entities, strict=True)
    ]

    objectives: dict[str, list[Indicator]] = {}
    if others:
        slos = await gateway.read(observe.GET_SLO_STATUS, observe.SloQuery(components=others))
        faults.append(_unanswered(slos))
        for slo in slos.output.objectives if slos.output else []:
            objectives.setdefault(slo.component, []).append(slo.indicator)
    sampled = await asyncio.gather(
        *(
            _samples(gateway, check, wanted.model_copy(update={"component": c, "indicators": i}))
            for c, i in objectives.items()
        )
    )

    removed = _is_removed(entities[0])
    if removed:
        own = recovery.looked_at(check, now)
    elif wanted.indicators:
        own = await _samples(gateway, check, wanted)
    elif _runs_pods(wanted.component, entities[0]) or not (others or entities[0]):
        own = await _readiness(gateway, check)
    else:
        own = recovery.looked_at(check, now)

    measured = {*objectives}
    if (wanted.indicators or wanted.was_unready) and not removed:
        measured.add(wanted.component)
    unmeasured = [
        (alert, service)
        for alert, service in zip(alerts, services, strict=True)
        if alert.firing and service not in measured
    ]
    faults.append(await _still_firing(gateway, unmeasured))
    edits = [e for entity in entities if entity for e in entity.edits if e.manager != OWN_MANAGER]
    health = recovery.combined(check, own, sampled, list(filter(None, faults)), now)
    was_unwell = wanted.component in {*measured, *services}
    return replace(health, edits=edits, cured=was_unwell and not own.trouble)


def _is_removed(entity: Entity | None) -> bool:
    """Its creation was undone, so only what it harmed can show recovery."""
    made = entity and entity.change and entity.change.verb == "created"
    return bool(entity and made and not entity.identity.uid)


def _runs_pods(component: str, entity: Entity | None) -> bool:
    return kind_of(component) == "service" and not (entity and entity.identity.kind == "Service")


def _service_of(alert: Alert, gateway: Gateway) -> str | None:
    if alert.service is None:
        return None
    component, home = f"service/{alert.service}", gateway.caller.namespace
    return relative(qualified(component, alert.namespace), home) if home else component


def _unanswered(result: ToolResult[Read]) -> Health | None:
    """A source that is there and does not answer may be the one that knows of the trouble."""
    if result.availability is Availability.COMPLETE_FOR_QUERY or result.absent:
        return None
    return Health(trouble=f"{result.tool} is {result.availability}", blind=True)


async def _still_firing(
    gateway: Gateway, alerts: Sequence[tuple[Alert, str | None]]
) -> Health | None:
    """Where nothing else shows what alerted, the alert must have ended.

    Its source knows that minutes before a notification says so, if it can be asked.
    """
    if not alerts:
        return None
    listed = await gateway.read(observe.LIST_ALERTS, observe.AlertsQuery(limit=2000))
    if blind := _unanswered(listed):
        return blind
    known = listed.output
    for alert, service in alerts:
        local = service and placed(service)[1]
        here = alert.namespace in (None, gateway.caller.namespace)
        if not (known and here and alert.source == "alertmanager") or any(
            one.name == alert.name and (not local or one.component in (None, local))
            for one in known.alerts
        ):
            return Health(trouble=f"{alert.name} is still firing", about=service)
    return None


async def _samples(gateway: Gateway, check: Verification, wanted: Recovery) -> Health:
    now = gateway.now
    start = check.started_at or now
    query = observe.MetricsQuery(
        components=[wanted.component],
        metrics=sorted({recovery.TRAFFIC, *(i.metric for i in wanted.indicators)}),
        start=min(start, now - timedelta(seconds=1)),
        end=now,
        max_points=_MOST_POINTS,
    )
    result = await gateway.read(observe.QUERY_METRICS, query)
    # A partial answer may have left out the very sample that breaks the objective.
    if result.output is None or result.availability is not Availability.COMPLETE_FOR_QUERY:
        trouble = f"its metrics are {result.availability} ({result.reason})"
        return Health(trouble=trouble, blind=True, about=wanted.component)
    health = recovery.from_samples(wanted, result.output.series, start, now)
    series = [_thinned(one) for one in result.output.series]
    return replace(health, series=series, about=wanted.component)


async def _readiness(gateway: Gateway, check: Verification) -> Health:
    """The objectives are read too: the proposal may have had none only because that read failed."""
    components = [check.recovery.component]
    found, alerts, slos = await asyncio.gather(
        gateway.read(infra.GET_WORKLOAD_STATUS, infra.WorkloadQuery(components=components)),
        gateway.read(observe.LIST_ALERTS, observe.AlertsQuery(components=components)),
        gateway.read(observe.GET_SLO_STATUS, observe.SloQuery(components=components)),
    )
    if blind := _unanswered(alerts) or _unanswered(slos):
        return blind
    firing = [alert.name for alert in alerts.output.alerts] if alerts.output else []
    objectives = slos.output.objectives if slos.output else []
    workloads = found.current.workloads if found.current else []
    return recovery.from_readiness(check, workloads, firing, objectives, gateway.now)


def _thinned(series: Series) -> Series:
    step = len(series.times) // _DRAWN_POINTS + 1
    return series.only(slice((len(series.times) - 1) % step, None, step))
