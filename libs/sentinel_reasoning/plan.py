"""Which components get a Service Investigator next, and what each may read."""

from collections.abc import Collection, Sequence

from sentinel_contracts.jobs import Report, Suspect, TriageSummary

_SUSPECTS = 3
_BUDGET = 8


def wanted(
    summary: TriageSummary, reports: Sequence[Report], assigned: Collection[str]
) -> list[Suspect]:
    """The components still worth investigating, highest Service Priority first.

    The answer for a set of reports must not depend on the order in which they arrived.
    """
    leads = [lead for report in reports for lead in report.findings.leads]
    queue: dict[str, Suspect] = {}
    for suspect in sorted([*summary.suspects[:_SUSPECTS], *leads], key=lambda s: -s.priority):
        if suspect.component not in assigned:
            queue.setdefault(suspect.component, suspect)
    return list(queue.values())[: max(0, _BUDGET - len(assigned))]


def scope(summary: TriageSummary, component: str) -> list[str]:
    """The component, its callers and its callees."""
    return sorted({component}.union(*(call for call in summary.calls if component in call)))
