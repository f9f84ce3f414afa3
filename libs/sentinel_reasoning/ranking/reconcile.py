"""Evidence Reconciliation: from every report to one Diagnosis, or Insufficient Confidence."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from sentinel_contracts.alerts import Alert
from sentinel_contracts.base import kind_of, placed
from sentinel_contracts.causes import Cause
from sentinel_contracts.digest import derive_id
from sentinel_contracts.evidence import (
    Basis,
    Confidence,
    Conflict,
    Diagnosis,
    Evidence,
    EvidenceGap,
    Hypothesis,
    Reconciliation,
)
from sentinel_contracts.jobs import Report, TriageSummary
from sentinel_contracts.rule import Rule
from sentinel_contracts.signs import Reader, Sign, Trait

from ..labels import Label, label_of, rule_for_alerts
from ..wording import called, cause_words, shortened
from . import WORTH_NAMING
from .confidence import assess, cited, is_verified
from .origin import EXPLAINED, Origin
from .origins import rank
from .proof import Proof
from .summary import path, summary

_MOST_HYPOTHESES = 10
_MOST_CLEARED = 3
_MOST_ALSO_WRONG = 5
_MOST_CONFLICTS = 3
_RIVAL_OF_THE_VERIFIED = 0.7
_RIVAL = 0.45
_PLAINLY_WRONG = 0.3


@dataclass(frozen=True)
class Ranking:
    triage: TriageSummary
    origins: dict[str, Origin]
    """Best first."""
    evidence: Mapping[str, Evidence]
    signs: Sequence[Sign]
    gaps: Sequence[EvidenceGap]
    alerts: Sequence[Alert]
    rules: Sequence[Rule]
    _labels: dict[str, Label] = field(default_factory=dict, init=False)
    _hypotheses: dict[str, Hypothesis] = field(default_factory=dict, init=False)

    @classmethod
    def of(
        cls,
        triage: TriageSummary,
        reports: Sequence[Report],
        gaps: Sequence[EvidenceGap],
        alerts: Sequence[Alert] = (),
        rules: Sequence[Rule] = (),
    ) -> "Ranking":
        """`reports` includes Triage's own. Their order does not matter."""
        in_order = sorted(reports, key=lambda report: report.job_id)
        evidence = {e.id: e for report in in_order for e in report.findings.evidence}
        every = (sign for report in in_order for sign in report.findings.signs)
        signs = [
            sign for sign in every if any(id in evidence for id in sign.evidence) or sign.ruled_out
        ]
        origins = {origin.component: origin for origin in rank(triage, signs)}
        return cls(triage, origins, evidence, signs, gaps, alerts, rules)

    def label(self, origin: Origin) -> Label:
        if (name := origin.component) not in self._labels:
            kind = self.triage.identities.get(name, {}).get("kind", "")
            self._labels[name] = label_of(origin, kind, self.alerts, self.rules)
        return self._labels[name]

    def hypothesis(self, origin: Origin) -> Hypothesis:
        if origin.component not in self._hypotheses:
            self._hypotheses[origin.component] = self._hypothesis(origin)
        return self._hypotheses[origin.component]

    def _hypothesis(self, origin: Origin) -> Hypothesis:
        label, blame = self.label(origin), origin.blame
        lead = next(iter(origin.standing.signs), None)
        blamed = blame if blame and blame.proof >= Proof.FITS else None
        return Hypothesis(
            id=derive_id("hy", origin.component, label.cause),
            component=origin.component,
            cause=label.cause,
            summary=summary(origin, self.origins, self.triage.as_of),
            basis=Basis.MECHANISM if is_verified(origin) else lead.basis if lead else Basis.SIGNAL,
            strength=min(1.0, origin.score),
            supporting=[each.id for each in cited(origin, self.evidence)],
            onset=origin.standing.onset or (blamed.victim.onset if blamed else None),
            explains=sorted(origin.victims),
            facts=self.triage.identities.get(origin.component, {}) | label.facts,
            correction=label.correction,
            path=path(origin, self.origins) if origin.reach else [],
            diff=blamed.change.diff if blamed else [],
        )

    def diagnosis(
        self, origin: Origin, rivals: Sequence[Origin], second: Sequence[Origin] = ()
    ) -> Diagnosis:
        held = self.hypothesis(origin)
        supporting = cited(origin, self.evidence)
        level, reasons = assess(origin, supporting, rivals, second, self.gaps, self.triage)
        return Diagnosis(
            hypothesis_id=held.id,
            confidence=level,
            confidence_reasons=reasons,
            advice=self.label(origin).advice,
            **held.model_dump(include=set(Diagnosis.model_fields)),
        )


def reconcile(ranking: Ranking, dismissed: Mapping[str, str]) -> Reconciliation:
    """`dismissed` gives a person's reason against each hypothesis that they have ruled out."""
    ranking, refuted = _without(ranking, dismissed)
    reached = [origin for origin in ranking.origins.values() if origin.reach and origin.weight]
    held = {o.component: ranking.hypothesis(o) for o in reached[:_MOST_HYPOTHESES]}
    standing = [o for o in reached if o.component in held and held[o.component].id not in dismissed]
    worthy = [origin for origin in standing if origin.score >= WORTH_NAMING]
    taught = [o for o in standing if ranking.label(o).preferred]
    best = next(iter([*taught, *worthy]), None)
    rivals = [other for other in worthy if best and _rivals(other, best, ranking)]
    losers = [
        _lost(held[o.component], dismissed.get(held[o.component].id) or _why_lost(o, best, rivals))
        for o in reached[:_MOST_HYPOTHESES]
        if o is not best
    ]
    second = [o for o in worthy if best and _is_also_at_fault(o, best, ranking)]
    apart = [o for o in ranking.origins.values() if _is_also_wrong(o, best)][:_MOST_ALSO_WRONG]
    losers += [
        _lost(ranking.hypothesis(o), "No known link leads from the alert to it.")
        for o in apart
        if o.component not in held
    ]
    losers += [h for h in refuted if all(h.id != other.id for other in losers)]
    known = {h.id for h in losers} | ({held[best.component].id} if best else set())
    losers += {h.id: h for h in _cleared(ranking, best) if h.id not in known}.values()
    candidates = list(dict.fromkeys([*([best.component] if best else []), *held]))
    also_wrong = [shortened(held[origin.component].summary, 200) for origin in second]
    also_wrong += [shortened(origin.standing.signs[0].words, 200) for origin in apart]
    if best is None:
        reason = "No Evidence points to a cause that could reach what alerted."
        if rule := rule_for_alerts(ranking.alerts, ranking.rules):
            reason += f" Your rule {rule.name} advises: {rule.advice}"
        return Reconciliation(
            diagnosis=None, reason=reason, hypotheses=losers, candidates=candidates
        )
    diagnosis = ranking.diagnosis(best, rivals, second)
    diagnosis = diagnosis.model_copy(update={"also_wrong": also_wrong})
    if best not in worthy[:1]:
        reasons = [*diagnosis.confidence_reasons, "A rule prefers it to what the Evidence favours."]
        diagnosis = diagnosis.model_copy(
            update={"confidence": Confidence.LOW, "confidence_reasons": reasons}
        )
    return Reconciliation(
        diagnosis=diagnosis,
        reason=diagnosis.summary,
        hypotheses=[held[best.component], *losers],
        candidates=candidates,
        conflicts=[
            _conflict(held[best.component], held[r.component]) for r in rivals[:_MOST_CONFLICTS]
        ],
    )


def _without(ranking: Ranking, dismissed: Mapping[str, str]) -> tuple[Ranking, list[Hypothesis]]:
    """A person who rules out one cause leaves open the others in the same component."""
    if not dismissed:
        return ranking, []
    kept, refuted = [], {}
    for sign in ranking.signs:
        cause = sign.label or (_cause_of(sign) if sign.reader is Reader.CHANGE else "")
        if because := dismissed.get(id := derive_id("hy", sign.component, cause)):
            refuted[id] = _ruled_out(sign, cause, because)
        else:
            kept.append(sign)
    if not refuted:
        return ranking, []
    origins = {origin.component: origin for origin in rank(ranking.triage, kept)}
    return replace(ranking, signs=kept, origins=origins), list(refuted.values())


def _cause_of(change: Sign) -> str:
    if Trait.RELEASE in change.traits:
        return Cause.BAD_RELEASE
    return Cause.BAD_FEATURE_FLAG if Trait.FLAG in change.traits else Cause.BAD_CHANGE


def survey(ranking: Ranking) -> list[Diagnosis]:
    """With no alert: each distinct origin once, worst first."""
    origins, home = ranking.origins, ranking.triage.namespace
    found = [o for o in origins.values() if o.score >= WORTH_NAMING and not o.explained]
    diagnoses = []
    for origin in sorted(found, key=lambda o: (-len(o.victims), -o.score)):
        suffering = [origin.component, *origin.victims]
        # A node belongs to no namespace, and concerns this one only through what it harms there.
        here = [c for c in suffering if not placed(c)[0] and kind_of(c) != "node"]
        if home and not here:
            continue
        # Trouble elsewhere is another finding, and a rival only if it could account for this one.
        steps = (step for c in suffering for step in origins[c].steps.values())
        could = {step.route.end for step in steps if step.accounts >= _PLAINLY_WRONG}
        rivals = [origins[c] for c in sorted(could) if _rivals(origins[c], origin, ranking)]
        if origin.standing.signs or origin.victims:
            diagnoses.append(ranking.diagnosis(origin, rivals))
    return diagnoses


def _rivals(other: Origin, best: Origin, ranking: Ranking) -> bool:
    share = _RIVAL_OF_THE_VERIFIED if is_verified(best) or best.proof >= Proof.FOLLOWS else _RIVAL
    return (
        other is not best
        and other.component not in best.victims
        and other.score >= share * best.score
        and not _is_a_second_fault(other, best, ranking)
    )


def _is_a_second_fault(other: Origin, best: Origin, ranking: Ranking) -> bool:
    """Each is proved by trouble that the other cannot account for, so both are to be mended."""
    sufferer = ranking.origins[best.blame.victim.component] if best.blame else best
    own = sufferer.standing.signs and not sufferer.standing.says(Trait.RELAYED)
    proved = is_verified(best) or (best.proof >= Proof.FOLLOWS and bool(own))
    step = sufferer.steps.get(other.component)
    apart = sufferer is not other and not (step and step.accounts >= EXPLAINED)
    return proved and apart and (is_verified(other) or other.proof >= Proof.FOLLOWS)


def _is_also_at_fault(other: Origin, best: Origin, ranking: Ranking) -> bool:
    apart = other is not best and not other.explained and other.score >= _RIVAL * best.score
    return apart and _is_a_second_fault(other, best, ranking)


def _is_also_wrong(origin: Origin, best: Origin | None) -> bool:
    unrelated = origin is not best and origin.reach < WORTH_NAMING and not origin.explained
    return unrelated and origin.standing.weight >= _PLAINLY_WRONG and not origin.standing.hearsay


def _why_lost(loser: Origin, best: Origin | None, rivals: Sequence[Origin]) -> str:
    if loser.explained and loser.cause:
        return (
            f"{called(loser.component)} suffers from the fault in {called(loser.cause.route.end)}."
        )
    if loser.standing.signs and all(Trait.PASSED in sign.traits for sign in loser.standing.signs):
        return "It has passed."
    if loser.reach < WORTH_NAMING:
        if not loser.hops:
            return "It was already so long before the alert."
        return f"Nothing shows that it can harm {called(loser.start)}, which alerted."
    if best is None:
        return "The Evidence is too slight to name a cause."
    doubt = "It is not ruled out, but the" if loser in rivals else "The"
    return f"{doubt} Evidence against {called(best.component)} is stronger."


def _cleared(ranking: Ranking, best: Origin | None) -> Iterator[Hypothesis]:
    """What a person would suspect next, and why it is not that."""
    near = {o.component for o in ranking.origins.values() if o.reach}
    for sign in ranking.signs:
        if sign.ruled_out and sign.label and sign.component in near:
            yield _ruled_out(sign, sign.label, sign.ruled_out)
    if best is None:
        return
    for sign in best.standing.signs if best.proof >= Proof.FOLLOWS else ():
        if sign.label:
            yield _ruled_out(
                sign, sign.label, "It began with a change, which is the thing to undo."
            )
    blamed = best.blame.change if best.blame and best.proof >= Proof.FITS else None
    changes = [
        (o, c) for o in ranking.origins.values() for c in o.standing.changes if c is not blamed
    ]
    recent = [
        (c.start, o, c)
        for o, c in changes
        if c.start and {Trait.RELEASE, Trait.FLAG} & set(c.traits)
    ]
    onset = best.standing.onset or ranking.triage.since
    for at, origin, change in sorted(recent, key=lambda each: each[0], reverse=True)[
        :_MOST_CLEARED
    ]:
        because = f"no known call leads from the alert to {called(origin.component)}"
        if origin.blame and origin.blame.change is change:
            because = origin.blame.because
        elif at > onset:
            because = "it came after the trouble began"
        elif origin.standing.steady:
            because = f"the latency and errors of {called(origin.component)} did not change"
        elif origin is best or origin.reach:
            because = "another Change or fault accounts for the trouble"
        yield _ruled_out(change, _cause_of(change), f"It is recent, but {because}.")


def _ruled_out(sign: Sign, cause: str, because: str) -> Hypothesis:
    return Hypothesis(
        id=derive_id("hy", sign.component, cause),
        component=sign.component,
        cause=cause,
        summary=f"{sign.words}.",
        basis=Basis.SIGNAL,
        strength=0,
        supporting=sign.evidence,
        rejected_because=because,
    )


def _lost(hypothesis: Hypothesis, because: str) -> Hypothesis:
    return hypothesis.model_copy(update={"rejected_because": because})


def _conflict(best: Hypothesis, rival: Hypothesis) -> Conflict:
    one, other = called(best.component), called(rival.component)
    return Conflict(
        hypotheses=[best.id, rival.id],
        summary=f"The Evidence fits both {cause_words(best.cause)} in {one} and "
        f"{cause_words(rival.cause)} in {other}.",
        discriminating_query=f"See whether a failing request stops at {one} or at {other}.",
    )
