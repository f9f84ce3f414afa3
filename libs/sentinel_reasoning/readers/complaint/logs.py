"""Error lines that are new or far more frequent, and the last words of what crashed."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from sentinel_contracts.changes import OWN_MANAGER
from sentinel_contracts.evidence import EvidenceKind
from sentinel_contracts.signs import Reader, Trait
from sentinel_contracts.tools import observe
from sentinel_contracts.tools.contract import ToolResult

from ...estate import health
from ...estate.entities import Entity
from ...estate.gather import Surroundings, surroundings
from ...scene import Scene
from ...vocabulary import EXHAUSTED, FAILURE, UNREACHED, is_particular, terms, traits_of
from ..shift.behaviour import departures, surprise_weight
from ..shift.degradation import degradation
from .log_reads import crashes, patterns, tails
from .novelty import kept_minutes, lines_by_minute, novelty, watched_minutes
from .saying import Said, complain, gist, masked
from .workloads import unwell_pods

_MOST_QUOTED = 3
_MOST_CONTEXT = 12
_LEAST_SURPRISE = 4.0
_OF_A_FAILING_POD = 20.0
_WITH_THE_TROUBLE = timedelta(minutes=3)
_TAKES_EFFECT, _MISSED = timedelta(seconds=30), 10
_FRAME = re.compile(r'\s*(?:at \S+ ?\(|File "|Traceback |goroutine \d|\.\.\. \d+ |raise ).*\n?')
_GRAVE = re.compile(r"(?i)fatal|panic|emerg|crit|severe|exiting|uncaught|unhandled")
_ROUTINE = re.compile(r'\b(?:INFO|DEBUG)\b|^I\d{4} |level"?[=:] ?"?(?:info|debug)')
_SLOW = re.compile(r"(?i)slow|duration|took|elapsed|latency|\blate\b|wait|busy|lag|retry")
_MILD = re.compile(
    r'\bWARN|^W\d{4} |(?i:level"?[=:] ?"?(?:warn|40)|deprecat|\[warn|warning:|\[note\])'
)


@dataclass(frozen=True)
class _Line:
    text: str
    surprise: float
    start: datetime | None
    ended: bool
    source: ToolResult[Any]
    pods: list[str]

    @property
    def worth(self) -> tuple[float, str]:
        """How much it tells a person."""
        traits = traits_of(self.text)
        worth = min(len(terms(masked(gist(self.text)))), 8) / 8 + bool(_GRAVE.search(self.text)) / 2
        worth += bool(traits or FAILURE.search(self.text)) + (Trait.RELAYED not in traits) / 3
        worth += 0.7 * is_particular(self.text)
        return worth - bool(_MILD.search(self.text)) / 2 - self.ended / 2, self.text


@dataclass(frozen=True)
class _Setting:
    """What else is known of the entity that logged a line."""

    entity: Entity
    failing: set[str]
    onset: datetime | None
    """When its pods began to fail."""
    dying: bool
    harmless: bool
    """Its requests are measured, and no more of them fail."""
    moved: set[datetime]
    """When its own gauges did."""
    others: set[datetime]
    """When any other trouble began."""
    unmatched: bool
    """The logs do not reach back to before the trouble."""


async def read(scene: Scene) -> None:
    around, logged = await scene.view(surroundings), await scene.view(patterns)
    ends, surges = await scene.view(tails), await scene.view(departures)
    view = await scene.view(degradation)
    by_requests = {
        d.sample: d.weight for each in surges.values() for d in each if d.kind == "error"
    }
    lately = scene.since - 4 * health.RECENT
    telling = (s for s in scene.signs if s.weight >= 0.3 and "began_unseen" not in s.facts)
    onsets = {sign.start for sign in telling if sign.start and sign.start > lately}
    moved = defaultdict(set)
    for sign in scene.signs:
        if sign.reader is Reader.SHIFT and sign.start and Trait.RELAYED not in sign.traits:
            moved[sign.component].add(sign.start)
    restarting = {sign.component for sign in scene.signs if Trait.CRASH in sign.traits}
    own = (c for c in around.estate.changes if c.manager == OWN_MANAGER)
    acted = [change.at for change in own if change.namespace == around.estate.home]
    watched = watched_minutes(pattern for each in logged.values() for pattern, _ in each)
    for component in sorted({*ends, *logged} & around.estate.entities.keys()):
        entity, each = around.estate.entities[component], logged.get(component, [])
        failing, name = unwell_pods(entity, scene.now), each[0][0].component if each else component
        degraded, volume = view.services.get(name), lines_by_minute(p for p, _ in each)
        erring = bool(degraded and degraded.errors)
        # Pods that were replaced take their logs with them.
        oldest = max(volume) if erring and volume else watched[-1]
        setting = _Setting(
            entity,
            {pod.metadata.name for pod in failing},
            min(filter(None, map(health.unready_since, failing)), default=None),
            bool(failing) or component in restarting,
            "error_ratio" in view.metrics.of(name) and not erring,
            moved[component],
            onsets,
            scene.now - timedelta(minutes=oldest) > scene.since - _WITH_THE_TROUBLE,
        )
        # A service that is measured to have been at work was logging too, so older lines are lost.
        at_work = "request_rate" in view.metrics.of(name) and not (erring or setting.dying)
        covered = kept_minutes([pattern for pattern, _ in each]) if at_work else []
        lines = []
        for pattern, source in each:
            if _may_complain(pattern, setting):
                new = novelty(pattern, volume, covered or watched, scene.now)
                surprise = max(new.surprise, by_requests.get(pattern.sample, 0))
                line = _Line(pattern.sample, surprise, new.start, new.ended, source, pattern.pods)
                line = _weighed(line, pattern, new.unheard_of, setting)
                lines.append(
                    replace(line, ended=True) if _cured(pattern, acted, scene.now) else line
                )
        lines = [line for line in lines if line.surprise >= _LEAST_SURPRISE]
        if not lines and (tail := ends.get(component)) and crashes(scene, entity):
            lines = _last_words(tail, setting.failing, setting.onset)
        # Errors that fail no request may be routine ones that new traffic has brought out.
        vague = entity.kind == "Node" and not any(is_particular(line.text) for line in lines)
        share = 1.2 if setting.dying else 0.6 if setting.harmless or vague else 1.0
        _quote(scene, around, entity, lines, share)


def _cured(pattern: observe.LogPattern, acted: list[datetime], now: datetime) -> bool:
    """It came many times, until an action of SENTINEL's, and for a good while has not."""
    first, last = pattern.first_seen, pattern.last_seen
    if not (first and last and pattern.after > 1):
        return False
    silent = now - last > max(_TAKES_EFFECT, _MISSED * (last - first) / pattern.after)
    return silent and any(first < at and abs(last - at) < _TAKES_EFFECT for at in acted)


def _may_complain(pattern: observe.LogPattern, setting: _Setting) -> bool:
    """Kernels, proxies and brokers report faults at no level, or at a calm one."""
    text = pattern.sample[:400]
    if _FRAME.fullmatch(pattern.sample) or setting.dying:
        return pattern.error and not _FRAME.fullmatch(pattern.sample)
    if pattern.error or any(each.search(text) for each in (FAILURE, EXHAUSTED, UNREACHED)):
        return True
    # A line on time taken is news if it began as its own service's gauges moved.
    timely = pattern.first_seen and _near(pattern.first_seen, setting.moved)
    return bool(timely and _SLOW.search(text) and not _ROUTINE.search(text))


def _weighed(line: _Line, pattern: observe.LogPattern, unheard_of: bool, at: _Setting) -> _Line:
    """A line that is too rare to surge may count for when it came, or for what it says."""
    first, last, entity = pattern.first_seen, pattern.last_seen, at.entity
    if _came_first(pattern, at) and (at.harmless or line.surprise < _LEAST_SURPRISE):
        return replace(line, surprise=0)
    if at.dying and _goes_with(pattern, at.onset):
        return replace(line, surprise=max(line.surprise, _OF_A_FAILING_POD), ended=False)
    counted = replace(line, surprise=max(line.surprise, _LEAST_SURPRISE))
    if first and unheard_of and (pattern.error or _is_grave(line.text)):
        timely = _near(first, at.moved) or _near(first, at.others)
        if timely and not _rolled_out(entity, first):
            return replace(counted, ended=False, start=first)
    # With no earlier line to compare with, only what the line says can count.
    says = pattern.error and traits_of(line.text) and not _MILD.search(line.text)
    if at.unmatched and says and line.surprise < _LEAST_SURPRISE:
        started = max(_starts(entity), default=None)
        cured = not at.failing and (last < started if last and started else pattern.previous)
        return line if cured else replace(counted, start=None)
    return line


def _came_first(pattern: observe.LogPattern, at: _Setting) -> bool:
    """Pods that are well said it too, before any pod failed."""
    pods = {pod.metadata.name: pod.metadata.creation_timestamp for pod in at.entity.pods}
    fell = at.onset or min(filter(None, map(pods.get, at.failing)), default=None)
    earlier = pattern.first_seen and fell and pattern.first_seen < fell - _WITH_THE_TROUBLE
    return bool(earlier and (pods.keys() - at.failing).intersection(pattern.pods))


def _last_words(
    tail: ToolResult[observe.LogLines], pods: set[str], onset: datetime | None
) -> list[_Line]:
    own = [each for each in (tail.output.lines if tail.output else []) if each.pod in {None, *pods}]
    ended = [line for line in own if line.previous] or own
    last = [line.message for line in ended[-_MOST_CONTEXT:] if not _FRAME.fullmatch(line.message)]
    grave = [text for text in last if _GRAVE.search(text) or FAILURE.search(text)]
    return [_Line(text, 0, onset, False, tail, []) for text in grave or last[-1:]]


def _goes_with(pattern: observe.LogPattern, onset: datetime | None) -> bool:
    """It did not stop before the pods began to fail, and was not routine before that."""
    first, last = pattern.first_seen, pattern.last_seen
    if not (onset and first and last):
        return True
    return first >= onset - health.RECENT / 2 and last >= onset - _WITH_THE_TROUBLE


def _near(time: datetime, others: set[datetime]) -> bool:
    return any(abs(time - other) <= _WITH_THE_TROUBLE for other in others)


def _is_grave(text: str) -> bool:
    return bool(FAILURE.search(text)) and not _ROUTINE.search(text)


def _rolled_out(entity: Entity, at: datetime) -> bool:
    """Programs warn of many things as they start. One pod that starts alone is news."""
    starts = _starts(entity)
    return 2 * sum(_near(start, {at}) for start in starts) >= max(1, len(starts))


def _starts(entity: Entity) -> list[datetime]:
    runs = (s.state.running for pod in entity.pods for s in pod.status.container_statuses)
    return [run.started_at for run in runs if run and run.started_at]


def _quote(
    scene: Scene, around: Surroundings, entity: Entity, lines: list[_Line], share: float
) -> None:
    lines.sort(key=lambda line: line.worth, reverse=True)
    # The line that surged most is kept too, however little it says.
    loudest = sorted(lines[_MOST_QUOTED - 1 :], key=lambda line: -line.surprise)[:1]
    for place, line in enumerate([*lines[: _MOST_QUOTED - 1], *loudest]):
        weight = surprise_weight(line.surprise) * (0.8 if _MILD.search(line.text) else 1)
        weight *= (
            0.7 if Trait.RELAYED in traits_of(line.text) and not is_particular(line.text) else 1
        )
        said = Said(
            f"{entity.title} logs: {gist(line.text)}",
            line.text,
            line.start,
            share * weight - place / 100,
            (Trait.PASSED,) * line.ended,
            EvidenceKind.LOG,
        )
        context = [gist(other.text)[:300] for other in lines[1:_MOST_CONTEXT] if not place]
        facts = {"quoted": str(place)}
        complain(
            scene, around, entity, said, line.source, context=context, pods=line.pods, facts=facts
        )
