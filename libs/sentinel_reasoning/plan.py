"""Which components get a Service Investigator next, and what each may read."""

from collections.abc import Collection, Sequence

from sentinel_contracts.evidence import Basis
from sentinel_contracts.jobs import Report, Suspect, TriageSummary

from .confidence import WORTH_NAMING

_WAVE = 3
_BUDGET = 9
_EXPECTED = 2
_BROKEN = 1
"""Surveys give a Service Priority above this only to an object that is visibly at fault."""


def wanted(
    summary: TriageSummary, reports: Sequence[Report], assigned: Collection[str]
) -> list[Suspect]:
    """The components still worth investigating, highest Service Priority first.

    It is one wave, to be asked for once the one before is over. The answer for a set of reports
    does not depend on the order in which they arrived.
    """
    found = {
        hypothesis.basis
        for report in reports
        for hypothesis in report.findings.hypotheses
        if not hypothesis.rejected_because and hypothesis.strength >= WORTH_NAMING
    }
    leads = [lead for report in reports for lead in report.findings.leads]
    suspects = [suspect for suspect in summary.suspects if suspect.component not in assigned]
    if not assigned:
        suspects = [s for s in suspects if s.priority > _BROKEN] or suspects
    elif Basis.MECHANISM in found:
        suspects = []
    elif Basis.SIGNAL in found:
        # Only a visibly broken object, or a signal that Triage expects, could still outrank it.
        expected = [s for s in summary.suspects if s.causes][:_EXPECTED]
        suspects = [s for s in suspects if s.priority > _BROKEN or s in expected]
    queue: dict[str, Suspect] = {}
    for suspect in sorted([*suspects[:_WAVE], *leads], key=lambda s: (-s.priority, s.component)):
        if suspect.component not in assigned:
            queue.setdefault(suspect.component, suspect)
    return list(queue.values())[: max(0, min(_WAVE, _BUDGET - len(assigned)))]


def scope(summary: TriageSummary, component: str) -> list[str]:
    """The component, its callers and its callees."""
    return sorted({component}.union(*(call for call in summary.calls if component in call)))
