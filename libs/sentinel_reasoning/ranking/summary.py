"""What a tired person reads: what is broken, what changed, and how that reaches the alert."""

from collections.abc import Mapping
from datetime import datetime

from sentinel_contracts.evidence import Basis, Hop
from sentinel_contracts.signs import Link, Reader, Sign, Trait

from ..vocabulary import terms
from ..wording import called, duration, names, shortened
from .origin import Origin
from .proof import Proof
from .standing import Standing

LONGEST = 400
_LONGEST_DIFF = 110
_LEAST_ROOM = 75
_A_SENTENCE = 25
_ADDS_NOTHING = 0.7


def path(origin: Origin, origins: Mapping[str, Origin]) -> list[Hop]:
    """From the origin to what alerted. Each hop says how it depends on the one before."""
    components = [origin.start, *(component for _, component in origin.hops)]
    links = [*(link for link, _ in origin.hops), ""]
    return [
        Hop(component=component, link=link, trouble=_trouble(origins.get(component)))
        for component, link in reversed(list(zip(components, links, strict=True)))
    ]


def summary(origin: Origin, origins: Mapping[str, Origin], now: datetime) -> str:
    """Each sentence has a share of the room. The last are dropped first."""
    standing, blame = origin.standing, origin.blame
    own = _telling(standing)
    sentences = [(sign.words, 2.0 if sign.text else 1.3) for sign in own[:2]]
    if blame and blame.proof >= Proof.FITS:
        sentences.insert(
            0 if blame.proof >= Proof.FOLLOWS else len(sentences), (_changed(origin, now), 1.6)
        )
        if blame.victim is not standing:
            sentences += [
                (s.words, 2.0) for s in (_telling(blame.victim) or blame.victim.asides)[:2]
            ]
    between = [
        origins[c].standing for _, c in ((None, origin.start), *origin.hops)[-2::-1] if c in origins
    ]
    between += [origins[component].standing for component in origin.victims]
    complaints = filter(None, (each.complaint for each in between))
    said = min(complaints, key=lambda sign: Trait.RELAYED in sign.traits, default=None)
    if said and not standing.hearsay:
        sentences.append((said.words, 1.5))
    sentences += [(sign.words, 1.0) for sign in own[2:4]]
    nearby = (origins[end] for end in origin.steps if origin.proof < Proof.FOLLOWS)
    fitting = [
        o for o in nearby if o.blame and o.proof >= Proof.FITS and o.blame.victim is standing
    ]
    sentences[2:2] = [(_changed(other, now), 1.2) for other in fitting[:1]]
    sentences.insert(3, (_reach(origin), 0.8))
    if blame and blame.proof is Proof.RECENT and blame.victim is standing:
        sentences.append((f"{_changed(origin, now)}, but {blame.because}", 1.0))
    return _fitted(list({text: share for text, share in sentences if text}.items()))


def _telling(standing: Standing) -> list[Sign]:
    """Its lead, its own words, and then each Sign that says something more."""
    asides = [
        s
        for s in standing.asides
        if {Trait.CLIMB, Trait.LOAD} & set(s.traits)
        or "absent" in s.facts
        or (not standing.complaint and s.reader is Reader.SHIFT and Trait.RELAYED not in s.traits)
    ]
    signs = [s for s in standing.signs if s.weight > 0.1 or s is standing.signs[0]]
    lead = [s for s in signs[:1] if not s.text or not standing.complaint]
    vague = [s for s in signs if s.basis is Basis.SYMPTOM and s.reader is Reader.COMPLAINT]
    ordered = [*lead, *filter(None, [standing.complaint]), *(s for s in signs if s not in vague)]
    chosen: list[Sign] = []
    told: set[str] = set()
    for sign in [*ordered, *(asides if signs else []), *vague]:
        new = terms(sign.words)
        quoted = sign.text.rpartition(": ")[2].rstrip(". ")
        if len(quoted) > _A_SENTENCE and any(quoted in each.words for each in chosen):
            continue
        if sign not in chosen and (not told or len(new & told) < _ADDS_NOTHING * len(new)):
            chosen.append(sign)
            told |= new
    return chosen


def _changed(origin: Origin, now: datetime) -> str:
    assert origin.blame
    change = origin.blame.change
    verb, comma, rest = change.words.partition(", replacing")
    ago = f" {duration(max(1.0, (now - change.start).total_seconds()))} ago" if change.start else ""
    shown = [d for d in change.diff if not d.path.endswith(".image") or not comma]
    each = (str(d).rpartition("containers")[2].removeprefix("spec.") for d in shown[:2])
    detail = " ".join(("; ".join(each) or change.text).split())
    # A diff that would be cut says less than the name of what it touches.
    detail = detail if len(detail) <= _LONGEST_DIFF or not shown else f"it changes {shown[0].path}"
    words = f"{verb}{ago}{comma}{rest}" + (
        f" ({detail})" if detail and origin.proof >= Proof.FITS else ""
    )
    if origin.blame.stale:
        return f"{words}, and pods of {called(origin.component)} still hold the old value"
    return words


def _reach(origin: Origin) -> str:
    if not origin.hops:
        return (
            f"{names(origin.victims)} suffer{'s' * (len(origin.victims) == 1)} from it"
            if origin.victims
            else ""
        )
    if len(origin.hops) > 2:
        return (
            f"{called(origin.start)} depends on it through {names(c for _, c in origin.hops[:-1])}"
        )
    steps = (
        f"{'depends on' if link is Link.MENTIONS else link} {called(c)}" for link, c in origin.hops
    )
    return f"{called(origin.start)} {', which '.join(steps)}"


def _fitted(sentences: list[tuple[str, float]]) -> str:
    while True:
        room, unit = LONGEST - 2 * len(sentences), 0.0
        left = sorted(sentences, key=lambda each: len(each[0]) / each[1])
        while left and len(left[0][0]) / left[0][1] <= (unit := room / sum(s for _, s in left)):
            room -= len(left.pop(0)[0])
        if not left or unit >= _LEAST_ROOM or len(sentences) == 1:
            fitted = (_cut(t, int(unit * s)) if (t, s) in left else t for t, s in sentences)
            return " ".join(f"{text.rstrip('. ')}." for text in fitted)[:LONGEST]
        sentences = sentences[:-1]


def _cut(sentence: str, length: int) -> str:
    """A Change without its diff is still a sentence."""
    change, ago, detail = sentence.partition(" ago (")
    whole = ago and detail.endswith(")") and len(change) + len(ago) <= length
    return f"{change} ago" if whole else shortened(sentence, length)


def _trouble(origin: Origin | None) -> str:
    signs = (_telling(origin.standing) or origin.standing.changes) if origin else []
    return shortened(signs[0].words, 200) if signs else ""
