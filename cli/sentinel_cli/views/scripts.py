"""The JSON forms that scripts rely on."""

from collections.abc import Iterable

from sentinel_contracts.evidence import Confidence, Diagnosis, Evidence, RecordedResult
from sentinel_contracts.investigation import Investigation
from sentinel_contracts.remediation import Action

_TOLD = {"component", "cause", "confidence", "summary", "confidence_reasons", "correction"}
_TOLD |= {"advice", "path", "diff", "also_wrong"}


def diagnosis_of(
    found: Diagnosis | None, evidence: Iterable[Evidence], results: Iterable[RecordedResult]
) -> dict[str, object] | None:
    if found is None:
        return None
    known = {item.id: item for item in evidence}
    cited = [
        known[id].model_dump(include={"kind", "claim", "citations"}) for id in found.supporting
    ]
    ids = {citation for item in cited for citation in item["citations"]}
    reads = {result.id: result.model_dump(exclude={"id"}) for result in results if result.id in ids}
    return {**found.model_dump(include=_TOLD), "evidence": cited, "reads": reads}


def proposal_of(action: Action | None) -> dict[str, object] | None:
    return action.model_dump(include={"tool", "component", "parameters"}) if action else None


def steps_for_a_person(found: Investigation) -> list[str]:
    return [r.summary for r in found.recommendations if r.purpose == "mitigation" and not r.action]


def proposed(found: Investigation, least: Confidence) -> Action | None:
    """What was first requested, or would be if this were an Incident with writes switched on."""
    asked = [request.action for request in found.approval_requests if request.action.component]
    sure = found.diagnosis and found.diagnosis.confidence.at_least(least)
    return next(
        iter([*asked, *(r.action for r in found.recommendations if r.action and sure)]), None
    )
