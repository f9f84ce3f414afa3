"""How bad it was and for how long, from the samples that the Investigation read."""

from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from statistics import fmean, median

from sentinel_contracts.evidence import Confidence, EvidenceGap, Series
from sentinel_contracts.remediation import VerificationState

from . import words
from .state import State

_ERRORS, _TRAFFIC = "error_ratio", "request_rate"
_WORSE = 1.5
_LEAD_IN_SECONDS = 600
_MOST_PLOTS, _MOST_POINTS = 2, 150


@dataclass(frozen=True)
class Harm:
    series: Series
    usual: float
    worst: float

    def __str__(self) -> str:
        metric = self.series.metric
        worst, usual = (words.quantity(metric, value) for value in (self.worst, self.usual))
        if metric == _ERRORS:
            return f"up to {worst} of requests failed (usually {usual})"
        return f"{words.metric_name(metric)} reached {worst} (usually {usual})"


def first_alert(state: State) -> datetime:
    return min([state.opened_at, *(alert.started_at for alert in state.alerts)])


def began(state: State) -> datetime:
    onset = state.diagnosis and state.diagnosis.onset
    return min(onset or state.opened_at, first_alert(state))


def recovered(state: State) -> datetime | None:
    """When the healthy stretch began that resolved the Investigation."""
    if state.active or state.closed_because:
        return None
    checks = (v for v in reversed(state.verifications) if v.state is VerificationState.RECOVERED)
    return next((check.healthy_since for check in checks), None) or state.ended_at


def lasted(state: State) -> float | None:
    end = recovered(state)
    return (end - began(state)).total_seconds() if end else None


def affected(state: State) -> list[str]:
    """What alerted comes first."""
    reach = state.triage.blast_radius if state.triage else []
    return list(dict.fromkeys(filter(None, [state.alerted, *reach, *state.affected])))


def felt_gaps(state: State) -> list[EvidenceGap]:
    """A source that the team does not have is no lesson of an incident that was solved without."""
    sure = state.diagnosis and state.diagnosis.confidence is Confidence.HIGH
    return [gap for gap in state.evidence_gaps if not (sure and gap.absent)]


def harms(state: State) -> list[Harm]:
    """Errors and latency, as callers feel them, of the first affected service that shows any."""
    start, every = began(state).timestamp(), _samples(state)
    for component in affected(state):
        found = []
        for series in every:
            felt = series.metric == _ERRORS or series.metric.startswith("latency")
            points = list(zip(series.times, series.values, strict=True))
            before = [value for time, value in points if time < start]
            since = [value for time, value in points if time >= start]
            if series.component == component and felt and before and since:
                found.append(Harm(series, median(before), max(since)))
        if worse := [harm for harm in found if harm.worst > _WORSE * harm.usual]:
            return sorted(worse, key=lambda harm: harm.series.metric)[:_MOST_PLOTS]
    return []


def failed_requests(state: State, errors: Series) -> tuple[int, float] | None:
    """The error ratio over the incident, times the mean request rate, which is answered too."""
    traffic = [
        value
        for series in _samples(state)
        if (series.component, series.metric) == (errors.component, _TRAFFIC)
        for value in series.values
    ]
    if not traffic:
        return None
    start, end = began(state).timestamp(), recovered(state)
    points = [
        (time, value)
        for time, value in zip(errors.times, errors.values, strict=True)
        if time >= start and (end is None or time <= end.timestamp())
    ]
    seconds = sum((b - a) * (x + y) / 2 for (a, x), (b, y) in pairwise(points))
    rate = fmean(traffic)
    return round(float(f"{seconds * rate:.2g}")), rate


def plots(state: State) -> list[Series]:
    cited = set(state.diagnosis.supporting if state.diagnosis else ())
    telling = {
        (e.series.component, e.series.metric) for e in state.evidence if e.series and e.id in cited
    }
    chosen = [harm.series for harm in harms(state)] or [
        series for series in _samples(state) if (series.component, series.metric) in telling
    ]
    start = began(state).timestamp() - _LEAD_IN_SECONDS
    drawn = []
    for series in chosen[:_MOST_PLOTS]:
        recent = sum(time >= start for time in series.times)
        if recent > 1:
            drawn.append(series.only(slice(-recent, None, recent // _MOST_POINTS + 1)))
    return drawn


def _samples(state: State) -> list[Series]:
    """Those of the Evidence and of every recovery check, as one series a metric."""
    merged: dict[tuple[str, str], dict[float, float]] = {}
    read = [evidence.series for evidence in state.evidence if evidence.series]
    for series in [*read, *(one for check in state.verifications for one in check.series)]:
        if series.pod is None and series.version is None:
            points = merged.setdefault((series.component, series.metric), {})
            points.update(zip(series.times, series.values, strict=True))
    return [
        Series(component=c, metric=m, times=sorted(at), values=[at[t] for t in sorted(at)])
        for (c, m), at in merged.items()
    ]
