"""Turns what the readers found into Triage's report, with Service Priority."""

from sentinel_contracts.base import kind_of
from sentinel_contracts.jobs import Findings, Suspect, TriageSummary
from sentinel_contracts.signs import Link, Reader, Sign, Trait

from .estate.alerted import alerted
from .estate.entities import Entity
from .estate.gather import Surroundings
from .ranking import WORTH_NAMING
from .ranking.origin import Origin
from .ranking.origins import rank
from .ranking.proof import Proof
from .scene import Scene
from .wording import names, shortened

_MOST_SUSPECTS = 3
_MOST_KEPT = 40
_MOST_CHANGES = 8
_MOST_CHARTS = 12


def findings(scene: Scene, around: Surroundings) -> Findings:
    named, whole = alerted(around, scene.alerts)
    links = sorted((a, link, b) for (a, b), link in around.estate.links.items())
    summary = TriageSummary(
        as_of=scene.now,
        since=scene.since,
        namespace=None if scene.everywhere else scene.namespace or around.estate.home,
        alerted=named,
        whole_namespace=whole,
        any_age=not scene.alerts,
        calls_observed=bool(around.observed_calls),
        links=links,
        identities={c: _identity(e) for c, e in around.estate.entities.items()},
        nodes=len(around.estate.index.kinds["Node"]),
    )
    origins = rank(summary, scene.signs)
    kept = _kept(origins, named, limit=None if summary.any_age else _MOST_KEPT)
    # What it waits for is known by which of its callees are as they were.
    waiting = {o.component for o in origins[:_MOST_SUSPECTS] if o.standing.has(Trait.WAITING)}
    kept |= {b: None for a, link, b in links if link is Link.CALLS and a in waiting}
    signs = [sign for sign in scene.signs if sign.component in kept]
    used = {
        (source, target)
        for origin in origins
        if origin.component in kept
        for step in origin.steps.values()
        for source, (_, target) in zip(
            [origin.component, *(c for _, c in step.route.hops)], step.route.hops, strict=False
        )
    }
    calls = [(a, b) for a, link, b in links if link is Link.CALLS and (a in kept or b in kept)]
    # A release's source is read later, so the routes to what changed are kept whatever they score.
    near = [
        (a, link, b)
        for a, link, b in links
        if (a, b) in used or (b, a) in used or (a in kept and (b in kept or link is Link.CALLS))
    ]
    affected = _affected(origins, named)
    summary = summary.model_copy(
        update={
            "links": near,
            "calls": calls,
            "identities": {c: facts for c, facts in summary.identities.items() if c in kept},
            "suspects": _suspects(origins),
            "blast_radius": affected,
            "impact": _impact(signs, named, affected),
        }
    )
    order = {component: place for place, component in enumerate(kept)}
    best_first = sorted(signs, key=lambda sign: order[sign.component])
    cited = dict.fromkeys(id for sign in best_first for id in sign.evidence)
    evidence = [scene.evidence[id] for id in cited]
    charted = [each.id for each in evidence if each.series][:_MOST_CHARTS]
    evidence = [
        e if e.id in charted or not e.series else e.model_copy(update={"series": None})
        for e in evidence
    ]
    return Findings(triage=summary, signs=signs, evidence=evidence)


def _identity(entity: Entity) -> dict[str, str]:
    meta = entity.objects[0]["metadata"] if entity.objects else {}
    facts = {
        "kind": entity.kind,
        "name": entity.name,
        "namespace": entity.namespace,
        "uid": meta.get("uid"),
    }
    return {key: value for key, value in facts.items() if value and entity.objects}


def _kept(origins: list[Origin], named: list[str], limit: int | None) -> dict[str, None]:
    """A report holds what bears on the alert, the plainest of the rest, and the latest Changes."""
    troubled = [o for o in origins if o.weight][:limit]
    chosen = [*named, *(o.component for o in troubled)]
    chosen += [c for o in troubled[:_MOST_SUSPECTS] for c in (*o.victims, *(c for _, c in o.hops))]
    changed = [
        (o.proof, c.start, o.component) for o in origins for c in o.standing.changes if c.start
    ]
    chosen += [component for *_, component in sorted(changed, reverse=True)[:_MOST_CHANGES]]
    chosen += [c for o in troubled[:_MOST_SUSPECTS] for c in o.standing.named]
    chosen += [end for o in troubled[:_MOST_SUSPECTS] for end in o.steps]
    chosen += [o.blame.change.component for o in troubled if o.blame]
    return dict.fromkeys(chosen)


def _suspects(origins: list[Origin]) -> list[Suspect]:
    found = []
    for origin in origins:
        standing = origin.standing
        released = any(Trait.RELEASE in change.traits for change in standing.changes)
        worthy = origin.reach and (origin.score >= WORTH_NAMING / 4 or origin.explained)
        if kind_of(origin.component) == "service" and (
            worthy or (released and origin.proof >= Proof.RECENT)
        ):
            added = [
                float(s.facts["added_seconds"])
                for s in standing.signs
                if "added_seconds" in s.facts
            ]
            reason = next(iter([*standing.signs, *standing.changes]), None)
            found.append(
                Suspect(
                    component=origin.component,
                    priority=origin.score,
                    reason=shortened(reason.words, 200) if reason else "an alert names it",
                    released=released,
                    added_seconds=None if origin.explained else max(added, default=None),
                )
            )
    # A release that the source could prove guilty comes before a mere victim.
    found.sort(key=lambda suspect: suspect.priority < WORTH_NAMING and not suspect.released)
    return found[:_MOST_SUSPECTS]


def _affected(origins: list[Origin], named: list[str]) -> list[str]:
    leading = [
        o for o in origins[:_MOST_SUSPECTS] if o.score >= max(WORTH_NAMING, origins[0].score / 2)
    ]
    found = {c for o in leading for c in ([o.component] if o.standing.signs else []) + o.victims}
    return sorted(found | set(named))


def _impact(signs: list[Sign], named: list[str], affected: list[str]) -> str:
    felt = [
        s for s in signs if s.reader is Reader.SHIFT and {Trait.SLOW, Trait.FAILING} & set(s.traits)
    ]
    shown = min(
        (s for s in felt if s.component in affected),
        key=lambda s: s.component not in named,
        default=None,
    )
    if not affected:
        return "No service was found to be affected."
    reach = f"{names(affected)} {'is' if len(affected) == 1 else 'are'} affected."
    return f"{shown.words}. {reach}" if shown else reach
