"""Decides whether recovery has been measured. Only fresh, unbroken, healthy samples count."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

from sentinel_contracts.base import kind_of, name_of
from sentinel_contracts.changes import ObjectChange
from sentinel_contracts.entity import Entity
from sentinel_contracts.evidence import Series
from sentinel_contracts.remediation import Indicator, Recovery, Verification, VerificationState
from sentinel_contracts.tools.infra import WorkloadStatus
from sentinel_contracts.tools.observe import Slo

TRAFFIC = "request_rate"


@dataclass(frozen=True)
class Health:
    """The unbroken healthy stretch that lasts until now, or the reason that there is none."""

    since: datetime | None = None
    until: datetime | None = None
    trouble: str = ""
    latest: dict[str, float] = field(default_factory=dict)
    series: Sequence[Series] = ()
    blind: bool = False
    """The trouble is that nothing could be measured."""
    about: str | None = None
    """Whose trouble it is, if not the Recovery's own component's."""
    cured: bool = False
    """The Recovery's own component was seen to be unwell, and is now seen to be well."""
    sound_since: datetime | None = None
    put_back_by: str | None = None
    edits: Sequence[ObjectChange] = ()


def from_samples(
    recovery: Recovery, series: Sequence[Series], start: datetime, now: datetime
) -> Health:
    by_metric = {one.metric: one for one in series if one.component == recovery.component}
    tests: list[tuple[str, Callable[[float], bool]]] = [
        (indicator.metric, indicator.holds) for indicator in recovery.indicators
    ]
    # With no requests, an error ratio and a latency look perfect.
    per_request = any(metric == "error_ratio" or "latency" in metric for metric, _ in tests)
    if per_request or TRAFFIC in by_metric:
        tests.append((TRAFFIC, lambda rate: rate > 0))
    latest = {metric: one.values[-1] for metric, one in by_metric.items() if one.values}
    stretches = []
    for metric, holds in tests:
        one = by_metric.get(metric)
        every = zip(one.times, one.values, strict=True) if one else ()
        samples = [(t, v) for t, v in every if start.timestamp() <= t <= now.timestamp()]
        if not samples or now.timestamp() - samples[-1][0] > recovery.max_gap_seconds:
            trouble = f"there is no fresh sample of {metric}"
            return Health(trouble=trouble, latest=latest, blind=True)
        if not holds(samples[-1][1]):
            return Health(trouble=f"{metric} is {samples[-1][1]:.3g}", latest=latest)
        since = samples[-1][0]
        for time, value in reversed(samples):
            if not holds(value) or since - time > recovery.max_gap_seconds:
                break
            since = time
        stretches.append((since, samples[-1][0]))
    since, until = max(s for s, _ in stretches), min(u for _, u in stretches)
    return Health(
        datetime.fromtimestamp(since, UTC), datetime.fromtimestamp(until, UTC), "", latest
    )


def from_readiness(
    check: Verification,
    workloads: Sequence[WorkloadStatus],
    firing: Sequence[str],
    objectives: Sequence[Slo],
    now: datetime,
) -> Health:
    """For a Recovery with no indicator. Each look is one sample, so a missed look is a gap."""
    if not workloads:
        return Health(trouble="it has no objective, and its workload cannot be read", blind=True)
    if firing:
        return Health(trouble=f"{firing[0]} is still firing")
    for slo in objectives:
        if slo.value is None or not slo.indicator.holds(slo.value):
            return Health(trouble=f"it does not keep {_bound(slo.indicator)}")
    for found in workloads:
        spec, status = found.workload.spec, found.workload.status
        wanted = status.desired_number_scheduled or (1 if spec.replicas is None else spec.replicas)
        ready = status.number_ready or status.ready_replicas
        # Surplus pods are those of a rollout that has not finished.
        if not 0 < wanted <= ready or status.replicas > wanted:
            return Health(trouble=f"{ready} of {max(wanted, status.replicas)} replicas are ready")
    return looked_at(check, now)


def looked_at(check: Verification, now: datetime) -> Health:
    gap = timedelta(seconds=check.recovery.max_gap_seconds)
    unbroken = check.healthy_since and check.checked_at and now - check.checked_at <= gap
    return Health(check.healthy_since if unbroken else now, now)


def from_entity(recovery: Recovery, component: str, entity: Entity | None) -> Health | None:
    """What the object itself shows that no metric may: None if it shows nothing amiss."""
    if entity is None:
        return None
    if component == recovery.component and entity.form == recovery.faulty_form:
        who = entity.written_by or "someone"
        return Health(trouble=f"{who} put the fault back", put_back_by=who)
    if entity.trouble:
        return Health(trouble=entity.trouble, about=component)
    for name in set(recovery.suspected) & set(entity.untried):
        trouble = f"no pod has started well with {name} as it is now, so a restart may fail"
        return Health(trouble=trouble, about=component)
    return None


def combined(
    check: Verification,
    own: Health,
    others: Sequence[Health],
    faults: Sequence[Health],
    now: datetime,
) -> Health:
    """All must be healthy at once. `faults` are seen at a look, so the period starts after them."""
    sound_since = None if faults else check.sound_since or now
    troubled = [one for one in (own, *faults, *others) if one.trouble]
    if troubled:
        worst = min(troubled, key=lambda one: (not one.put_back_by, one.blind))
        return replace(worst, latest=own.latest, series=own.series, sound_since=sound_since)
    since = max(filter(None, (sound_since, *(one.since for one in (own, *others)))))
    until = min(filter(None, (one.until for one in (own, *others))))
    return replace(own, since=since, until=until, sound_since=sound_since)


def judged(check: Verification, health: Health, now: datetime) -> Verification:
    recovery, started = check.recovery, check.started_at or now
    name = name_of(recovery.component)
    healthy = (health.until - health.since).total_seconds() if health.since and health.until else 0
    state = VerificationState.MEASURING
    detail = f"{name} has been healthy for {max(healthy, 0):.0f} of {recovery.period_seconds} s."
    if health.trouble:
        detail = f"{name_of(health.about or recovery.component)} is not healthy: {health.trouble}."
    if health.put_back_by:
        state = VerificationState.NOT_RECOVERED
    elif healthy >= recovery.period_seconds:
        state = VerificationState.RECOVERED
        kept = " and ".join(map(_bound, recovery.indicators)) or (
            "every replica ready" if kind_of(recovery.component) == "service" else None
        )
        kept = "showed no trouble" if kept is None else f"kept {kept}"
        detail = f"{name} {kept} for {healthy:.0f} s."
    elif (now - started).total_seconds() >= recovery.give_up_seconds:
        state = VerificationState.NOT_RECOVERED
        detail = f"After {recovery.give_up_seconds} s, {detail}"
    # Thinned series can move a stretch's start a little; a restart moves it past the last look.
    broken = health.since is None or (check.checked_at and health.since > check.checked_at)
    elsewhere = bool(health.trouble) and health.about not in (None, recovery.component)
    return check.model_copy(
        update={
            "state": state,
            "detail": detail,
            "started_at": started,
            "checked_at": now,
            "healthy_since": health.since,
            "sound_since": health.sound_since,
            "failing": bool(health.trouble) and not health.blind,
            "elsewhere": elsewhere,
            "mended": elsewhere and health.cured,
            "edits": list(health.edits) or check.edits,
            "put_back_by": health.put_back_by,
            "restarts": check.restarts + bool(check.healthy_since and broken),
            "latest": health.latest,
            "series": list(health.series),
        }
    )


def between_looks(recovery: Recovery) -> timedelta:
    return timedelta(seconds=min(recovery.max_gap_seconds / 2, recovery.period_seconds / 5))


def _bound(indicator: Indicator) -> str:
    bounds = (("at least", indicator.at_least), ("at most", indicator.at_most))
    return f"{indicator.metric} " + " and ".join(f"{w} {v:g}" for w, v in bounds if v is not None)
