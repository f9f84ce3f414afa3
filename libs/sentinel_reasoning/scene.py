"""One job's workspace: what the readers read from, and write their Signs to."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Protocol, TypeVar

from sentinel_contracts.alerts import Alert
from sentinel_contracts.digest import derive_id
from sentinel_contracts.evidence import Availability, Evidence, EvidenceKind, Series, Speciality
from sentinel_contracts.signs import Reader, Sign
from sentinel_contracts.tools.contract import Filter, In, ReadOutput, ToolContract, ToolResult

from .wording import cut

Read = TypeVar("Read", bound=ReadOutput)
T = TypeVar("T")

# A report must fit in one bus message, whatever the source sent.
_CLAIM_LENGTH = 500
_EXCERPT_LENGTH = 1500
_CHART_POINTS = 120
_BETWEEN_TURNS = 8

_SPECIALITY = {
    EvidenceKind.CHANGE: Speciality.RELEASE,
    EvidenceKind.SPEC: Speciality.RELIABILITY,
    EvidenceKind.STATE: Speciality.RELIABILITY,
    EvidenceKind.EVENT: Speciality.RELIABILITY,
}


class Tools(Protocol):
    """The gateway, as a reasoner sees it."""

    async def read(self, contract: ToolContract[In, Read], arguments: In) -> ToolResult[Read]: ...


@dataclass
class Scene:
    """Nothing in it outlives the job or comes from a sibling."""

    tools: Tools
    alerts: Sequence[Alert]
    now: datetime
    since: datetime
    """When the trouble is taken to have begun."""
    namespace: str | None
    everywhere: bool = False
    """Every namespace is of interest, and not only those that links lead to."""
    evidence: dict[str, Evidence] = field(default_factory=dict)
    signs: list[Sign] = field(default_factory=list)
    resolve: Callable[[str], str] = str
    """From a name that a source uses to that of the entity."""
    large: bool = False
    """Its work is long enough to hold up the other jobs of its process, so it takes turns."""
    _shared: dict[object, asyncio.Future[Any]] = field(default_factory=dict)

    @property
    def alerted(self) -> set[str]:
        """The services that the alerts name, as their telemetry does."""
        return {f"service/{alert.service}" for alert in self.alerts if alert.service}

    async def read(self, contract: ToolContract[In, Read], arguments: In) -> ToolResult[Read]:
        if self.everywhere and isinstance(arguments, Filter) and not arguments.components:
            # A source would answer for one namespace, under names that are not unique.
            return ToolResult("", contract.name, Availability.SOURCE_UNAVAILABLE, None, absent=True)
        return await self.tools.read(contract, arguments)

    async def view(self, build: Callable[["Scene"], Awaitable[T]]) -> T:
        """`build(scene)`, computed once for all the readers that want it."""
        if build not in self._shared:
            self._shared[build] = asyncio.ensure_future(build(self))
        result: T = await self._shared[build]
        return result

    async def work_out(self, work: Callable[..., T], *arguments: object) -> T:
        """No other task of this job may use what `work` changes."""
        return await asyncio.to_thread(work, *arguments) if self.large else work(*arguments)

    async def each(self, items: Iterable[T]) -> AsyncIterator[T]:
        for number, item in enumerate(list(items)):
            if self.large and not number % _BETWEEN_TURNS:
                await asyncio.sleep(0)
            yield item

    def observe(
        self,
        component: str,
        kind: EvidenceKind,
        claim: str,
        *sources: ToolResult[Any],
        start: datetime | None = None,
        excerpt: str | None = None,
        series: Series | None = None,
    ) -> Evidence:
        """Records Evidence, citing the Tool Results that show it."""
        component = self.resolve(component)
        evidence = Evidence(
            id=derive_id("ev", component, kind, claim),
            component=component,
            kind=kind,
            speciality=_SPECIALITY.get(kind, Speciality.OBSERVABILITY),
            claim=cut(claim, _CLAIM_LENGTH),
            citations=[source.id for source in sources],
            start=start,
            observed_at=self.now,
            availability=max((s.availability for s in sources), key=list(Availability).index),
            excerpt=excerpt and cut(excerpt, _EXCERPT_LENGTH),
            series=series and _thinned(series),
        )
        return self.evidence.setdefault(evidence.id, evidence)

    def sign(
        self,
        component: str,
        reader: Reader,
        words: str,
        evidence: Iterable[Evidence | None],
        *,
        points_to: Iterable[str] = (),
        text: str = "",
        **more: Any,
    ) -> None:
        component = self.resolve(component)
        self.signs.append(
            Sign(
                component=component,
                reader=reader,
                words=cut(words.removesuffix("."), _CLAIM_LENGTH),
                text=cut(text, _EXCERPT_LENGTH),
                evidence=list(dict.fromkeys(each.id for each in evidence if each)),
                points_to=sorted({*map(self.resolve, points_to)} - {component}),
                **more,
            )
        )


def _thinned(series: Series) -> Series:
    """Keeps the latest sample, since it shows whether the trouble still holds."""
    step = -(-len(series.times) // _CHART_POINTS) or 1
    return series.only(slice((len(series.times) - 1) % step, None, step))
