"""How each entity stands: its Signs, sorted into trouble, Changes and background."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property

from sentinel_contracts.evidence import Basis
from sentinel_contracts.signs import Reader, Sign, Trait

from ..vocabulary import NO_CONNECTION, PROVOKED, terms

LONG_BEFORE = timedelta(hours=3)
_AT_ONCE = timedelta(minutes=3)
_OF_THE_PAST = 0.3
_SECOND_READER = 0.04


@dataclass
class Standing:
    component: str
    signs: list[Sign] = field(default_factory=list)
    """Its trouble, the weightiest first."""
    asides: list[Sign] = field(default_factory=list)
    """What moved or is amiss, and does no harm by itself."""
    changes: list[Sign] = field(default_factory=list)
    steady: bool = False
    hearsay: bool = False
    """All that is known of it is what its callers say."""

    @cached_property
    def weight(self) -> float:
        readers = {sign.reader for sign in self.signs if sign.weight > 0.25}
        return self.signs[0].weight + _SECOND_READER * max(0, len(readers) - 1) if self.signs else 0

    @cached_property
    def onset(self) -> datetime | None:
        telling = [s for s in self.signs if s.weight >= min(0.25, self.signs[0].weight)]
        sudden = [s for s in telling if not {Trait.CLIMB, Trait.SKIPPED} & set(s.traits)] or telling
        return min((sign.start for sign in sudden if sign.start), default=None)

    @property
    def slack(self) -> timedelta:
        return timedelta(seconds=max((s.slack_seconds for s in self.signs), default=30))

    @cached_property
    def complaint(self) -> Sign | None:
        """What it says that tells most. That a probe fails, or a pod restarts, tells nothing."""
        said = [s for s in self.signs if s.text and s.basis is not Basis.SYMPTOM]
        return min(said, key=lambda s: s.facts.get("quoted", "0") != "0", default=None)

    @cached_property
    def terms(self) -> set[str]:
        said = (text for sign in self.signs for text in (sign.text, *sign.context))
        return {term for term in terms(" ".join(said)) if term.isalpha()}

    @cached_property
    def named(self) -> set[str]:
        return {target for sign in self.signs for target in sign.points_to}

    @property
    def unreached(self) -> set[str]:
        """Those that it says it cannot connect to."""
        said = (sign for sign in self.signs if NO_CONNECTION.search(sign.text))
        return {target for sign in said for target in sign.points_to}

    @cached_property
    def provokes(self) -> bool:
        """Since its release it asks for what a server must refuse."""
        said = self.complaint
        if not (said and said.start and PROVOKED.search(said.text)):
            return False
        released = (c.start for c in self.changes if c.start and c.traits == [Trait.RELEASE])
        return any(-self.slack <= said.start - at <= _AT_ONCE for at in released)

    def blames(self, said: Sign, target: str) -> Sign:
        """Notes whom a Complaint is about, though it names no one."""
        self.signs[self.signs.index(said)] = named = said.model_copy(update={"points_to": [target]})
        self.forget()
        return named

    def forget(self) -> None:
        """Drops the answers that are kept, once its Signs have changed."""
        for name in ("weight", "onset", "complaint", "terms", "named", "provokes"):
            self.__dict__.pop(name, None)

    def has(self, *traits: Trait) -> bool:
        return any(trait in sign.traits for sign in (*self.signs, *self.asides) for trait in traits)

    def says(self, *traits: Trait) -> bool:
        return bool(self.complaint and set(traits) & set(self.complaint.traits))


def standings(signs: Iterable[Sign], since: datetime) -> dict[str, Standing]:
    found: dict[str, Standing] = {}
    for sign in sorted(signs, key=lambda s: (-s.weight, s.component, s.words, s.evidence)):
        standing = found.setdefault(sign.component, Standing(sign.component))
        if sign.reader is Reader.CHANGE:
            _add_change(standing, sign)
        elif Trait.STEADY in sign.traits:
            standing.steady = True
        elif not sign.ruled_out:
            (standing.asides if Trait.NEUTRAL in sign.traits else standing.signs).append(sign)
    for standing in found.values():
        standing.signs = _current(standing.signs, since)
    return found


def _add_change(standing: Standing, sign: Sign) -> None:
    """Triage sees a release, and a Service Investigator its source. They are one Change."""
    for place, known in enumerate(standing.changes):
        if all(Trait.RELEASE in s.traits and "superseded" not in s.facts for s in (sign, known)):
            plain, source = sorted((known, sign), key=lambda s: "source_known" in s.facts)
            settings = [each for each in plain.diff if not each.path.endswith(".image")]
            merged = {
                "evidence": [*source.evidence, *plain.evidence],
                "terms": sorted({*plain.terms, *source.terms}),
                "diff": [*source.diff, *plain.diff],
                "traits": plain.traits if settings else source.traits,
                "points_to": plain.points_to,
                "facts": plain.facts | source.facts,
            }
            standing.changes[place] = source.model_copy(update=merged)
            return
    standing.changes.append(sign)


def _current(signs: list[Sign], since: datetime) -> list[Sign]:
    """Beside news, what was as bad long before is background. So is what has passed."""
    lasting = [sign for sign in signs if Trait.PASSED not in sign.traits]
    if not lasting:
        return [sign.model_copy(update={"weight": _OF_THE_PAST * sign.weight}) for sign in signs]
    old = [
        s
        for s in lasting
        if s.start and s.start < since - LONG_BEFORE and Trait.CLIMB not in s.traits
    ]
    measured = any(s.reader is Reader.SHIFT and s not in old and s.weight > 0.25 for s in lasting)
    return [sign for sign in lasting if sign not in old] if measured else lasting
