"""What a detector reads from and writes its findings to."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Protocol, TypeVar

from sentinel_contracts.alerts import Alert
from sentinel_contracts.digest import derive_id
from sentinel_contracts.evidence import (
    Availability,
    Basis,
    Evidence,
    EvidenceKind,
    Hypothesis,
    Series,
    Speciality,
)
from sentinel_contracts.jobs import Suspect, TriageSummary
from sentinel_contracts.tools.contract import In, ReadOutput, ToolContract, ToolResult

Read = TypeVar("Read", bound=ReadOutput)
T = TypeVar("T")

# A report must fit in one bus message, whatever the source sent.
_CLAIM_LENGTH = 500
_EXCERPT_LENGTH = 1500
_CHART_POINTS = 120

_SPECIALITY = {
    EvidenceKind.CHANGE: Speciality.RELEASE,
    EvidenceKind.SPEC: Speciality.RELIABILITY,
    EvidenceKind.STATE: Speciality.RELIABILITY,
    EvidenceKind.EVENT: Speciality.RELIABILITY,
}


class Reader(Protocol):
    """The gateway, as a reasoner sees it."""

    async def read(self, contract: ToolContract[In, Read], arguments: In) -> ToolResult[Read]: ...


@dataclass
class Scene:
    """One job's workspace. Nothing in it outlives the job or comes from a sibling."""

    reader: Reader
    alerts: Sequence[Alert]
    now: datetime
    since: datetime
    """When the trouble is taken to have begun."""
    namespace: str | None
    evidence: dict[str, Evidence] = field(default_factory=dict)
    hypotheses: list[Hypothesis] = field(default_factory=list)
    suspects: list[Suspect] = field(default_factory=list)
    affected: set[str] = field(default_factory=set)
    """The Blast Radius."""
    impact: str = ""
    """What was measured of the trouble where it shows, as a sentence."""
    concerned: set[str] | None = None
    """The services whose fault could account for the alerts, where Triage can tell."""
    calls: set[tuple[str, str]] = field(default_factory=set)
    _shared: dict[object, asyncio.Future[Any]] = field(default_factory=dict)

    async def read(self, contract: ToolContract[In, Read], arguments: In) -> ToolResult[Read]:
        """Detectors that ask the same question share one call."""
        key = (contract.name, arguments.model_dump_json())
        return await self._once(key, lambda: self.reader.read(contract, arguments))

    async def view(self, build: Callable[[Any], Awaitable[T]]) -> T:
        """`build(scene)`, computed once for all the detectors that want it."""
        return await self._once(build, lambda: build(self))

    def observe(
        self,
        component: str,
        kind: EvidenceKind,
        claim: str,
        *sources: ToolResult[Any],
        start: datetime | None = None,
        excerpt: str | None = None,
        series: Series | None = None,
        speciality: Speciality | None = None,
    ) -> Evidence:
        """Records Evidence, citing the Tool Results that show it."""
        evidence = Evidence(
            id=derive_id("ev", component, kind, claim),
            component=component,
            kind=kind,
            speciality=speciality or _SPECIALITY.get(kind, Speciality.OBSERVABILITY),
            claim=_cut(claim, _CLAIM_LENGTH),
            citations=[source.id for source in sources],
            start=start,
            observed_at=self.now,
            availability=max((s.availability for s in sources), key=list(Availability).index),
            excerpt=excerpt and _cut(excerpt, _EXCERPT_LENGTH),
            series=series and _thinned(series),
        )
        return self.evidence.setdefault(evidence.id, evidence)

    def propose(
        self,
        component: str,
        cause: str,
        summary: str,
        *,
        basis: Basis,
        strength: float,
        supporting: Sequence[Evidence],
        contradicting: Sequence[Evidence] = (),
        onset: datetime | None = None,
        explains: Sequence[str] = (),
        facts: dict[str, str] | None = None,
        correction: str | None = None,
        rejected_because: str | None = None,
    ) -> None:
        """Records a hypothesis. One that was checked and ruled out says why."""
        self.hypotheses.append(
            Hypothesis(
                id=derive_id("hy", component, cause),
                component=component,
                cause=cause,
                summary=_cut(summary, _CLAIM_LENGTH),
                basis=basis,
                strength=strength,
                supporting=[evidence.id for evidence in supporting],
                contradicting=[evidence.id for evidence in contradicting],
                onset=onset,
                explains=sorted(explains),
                facts=facts or {},
                correction=correction,
                rejected_because=rejected_because,
            )
        )

    def suspect(self, component: str, priority: float, reason: str, *causes: str) -> None:
        """Asks for a Service Investigator: a suspect in Triage, and a lead after it."""
        strengths = dict.fromkeys(causes, priority)
        self.suspects.append(
            Suspect(component=component, priority=priority, reason=reason, causes=strengths)
        )

    async def _once(self, key: object, start: Callable[[], Awaitable[T]]) -> T:
        if key not in self._shared:
            self._shared[key] = asyncio.ensure_future(start())
        result: T = await self._shared[key]
        return result


@dataclass(kw_only=True)
class ServiceScene(Scene):
    """A Service Investigator's Isolated Investigator Context."""

    component: str
    triage: TriageSummary


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def _thinned(series: Series) -> Series:
    """Keeps the latest sample, since it shows whether the trouble still holds."""
    step = -(-len(series.times) // _CHART_POINTS) or 1
    first = (len(series.times) - 1) % step
    return series.model_copy(
        update={"times": series.times[first::step], "values": series.values[first::step]}
    )
