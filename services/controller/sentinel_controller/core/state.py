"""Investigation State with the controller's own bookkeeping, and the rules it is run by."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sentinel_contracts.alerts import Alert
from sentinel_contracts.api import Propose
from sentinel_contracts.base import Component, Model, Time
from sentinel_contracts.entity import Commits, Entity
from sentinel_contracts.evidence import Evidence, EvidenceGap
from sentinel_contracts.investigation import Investigation, IssuedJob, JobState
from sentinel_contracts.jobs import Report
from sentinel_contracts.policy import Policy
from sentinel_contracts.postmortem import Conclusion, PostMortem, Revision
from sentinel_contracts.remediation import Fact, Indicator
from sentinel_contracts.rule import Rule
from sentinel_contracts.runbook import Runbook
from sentinel_runtime.lifecycle import Stage
from sentinel_runtime.model_settings import ModelSettings
from sentinel_runtime.systems import Systems

from . import words


@dataclass(frozen=True)
class Rules:
    policy: Policy
    runbooks: Sequence[Runbook]
    read_only: bool = False
    model: ModelSettings | None = None
    systems: Systems = field(default_factory=Systems)
    labels: Sequence[Rule] = ()


class Challenge(Model):
    hypothesis_id: str
    evidence_id: str
    rules_out: bool
    by: str


class Proposal(Propose):
    by: str
    component: Component


class ReportedFix(Model):
    by: str
    what: str
    at: Time


class LastCommand(Model):
    by: str
    seq: int
    """Of the last record that it made."""


class State(Investigation):
    """What it holds is immutable, so copying its lists and dicts makes an independent copy."""

    born_in: str = ""
    era: str = ""
    """The store's era when it opened, and now. They differ once the store may have gone back."""
    queued: bool = True
    rounds: int = 0
    round_began_at: Time | None = None
    reinvestigate_at: Time | None = None
    first_read_at: Time | None = None
    """By the environment's clock."""
    job_count: int = 0
    reports: dict[str, Report] = {}
    missed: dict[str, EvidenceGap] = {}
    observations: list[Evidence] = []
    challenges: list[Challenge] = []
    model_round: int = 0
    """The last round for which it was decided whether to send the model."""

    cleared: bool = False
    """The last round found no cause, so the Diagnosis is of what has since been mended."""
    wants_proposal: bool = False
    proposal: Proposal | None = None
    """What a person asked for, until it is requested or found not to apply."""
    failed_proposal: str | None = None
    """Why the last one was not requested."""
    commits: Commits | None = None
    """What GitOps last brought to the target."""
    wants_verification: bool = False
    refusals: int = 0
    declined: list[str] = []
    """Moves that were rejected, expired or failed. Only a person asks for them again."""
    first_revisions: dict[Component, str] = {}
    facts_before: dict[str, dict[str, Fact]] = {}
    """By Approval Request: the facts that it was made from, which its reverse needs."""
    verification_id: str | None = None
    """The only verification that can resolve the Investigation."""
    service_owner: str | None = None
    objectives: dict[Component, list[Indicator]] = {}
    outside: str | None = None
    """Why its alerts are not SENTINEL's to act on, by today's configuration."""
    entity: Entity | None = None
    """The diagnosed object, as the last proposal found it."""
    obstacle: str | None = None
    """Why nothing is proposed."""

    reported_fixes: dict[str, ReportedFix] = {}
    """By the verification that measured each."""
    last_commands: dict[str, LastCommand] = {}
    """By topic, so that someone who has not seen one is told of it."""
    declined_handoff: str | None = None

    postmortem_edits: dict[str, str] = {}
    cause_corrected_by: str | None = None
    revisions: list[Revision] = []
    approved_postmortem: PostMortem | None = None
    reviewed_conclusion: Conclusion | None = None
    """What the approved text concludes, whether or not its reviewer confirmed that."""

    recorded: dict[str, tuple[str, str]] = {}
    """By subject: the id and fingerprint of its latest record."""
    message_count: int = 0
    update_count: int = 0
    update_key: str = ""
    told_of: str = ""
    paged_for: str = ""
    """The trouble as it was at the last update and at the last page."""
    updates_sent_at: list[Time] = []
    next_update_at: Time | None = None
    news_at: Time | None = None

    def copied(self) -> "State":
        containers = {k: v.copy() for k, v in self.__dict__.items() if isinstance(v, list | dict)}
        return self.model_copy(update=containers)

    def name(self, letter: str, number: int) -> str:
        """An id of something in it. A restored store counts again, so its era is in the id."""
        return f"{self.id}-{letter}{number}" + ("" if self.era == self.born_in else f"x{self.era}")

    @property
    def alerted(self) -> str | None:
        """The service that the first Alert names, as a component."""
        return f"service/{self.service}" if self.service else None

    @property
    def impact(self) -> str:
        impact = (self.triage and self.triage.impact) or self.title
        if len(self.affected) < 2:
            return impact
        return (
            f"{impact.rstrip('.')}. Alerting: {words.listed(map(words.named, self.affected), 8)}."
        )

    @property
    def firing_first(self) -> list[Alert]:
        return sorted(self.alerts, key=lambda alert: not alert.firing)

    @property
    def ending(self) -> str:
        """What a person is told who asks something of it after its end."""
        onward = f" It was merged into {self.merged_into}." if self.merged_into else ""
        return f"{self.id} has ended.{onward}"

    @property
    def dismissals(self) -> dict[str, str]:
        """By hypothesis: why it is rejected, if a person ruled it out."""
        return {c.hypothesis_id: f"{c.by} ruled it out." for c in self.challenges if c.rules_out}

    @property
    def outstanding(self) -> list[IssuedJob]:
        return [job for job in self.jobs if job.state is JobState.ISSUED]

    @property
    def reading(self) -> bool:
        return self.queued or bool(self.outstanding)

    @property
    def stage(self) -> Stage:
        """It is read from the facts, and so can never disagree with them."""
        if not self.active:
            return Stage.MERGED if self.merged_into else Stage.ENDED
        if self.remediation_running:
            return Stage.ACTING
        if any(v.id == self.verification_id and v.operation_id for v in self.verifications):
            return Stage.MEASURING
        if self.remediation_pending:
            return Stage.ASKING
        if self.verification_id:
            return Stage.CHECKING
        return Stage.READING if self.reading else Stage.WATCHING

    @property
    def remediation_pending(self) -> bool:
        return any(r.action.mitigates for r in self.pending)

    @property
    def remediation_running(self) -> bool:
        return any(op.action.mitigates for op in self.unfinished)

    @property
    def well_again(self) -> bool:
        """Every alert has ended, and the look that followed found no trouble."""
        check = self.verifications[-1] if self.verifications else None
        return bool(not self.firing_count and check and check.checked_at and not check.failing)
