"""What a person is shown of each step of a plan, before and after it."""

from pydantic import Field

from .base import Component, Model
from .changes import Difference


class PlannedStep(Model):
    summary: str
    component: Component
    diff: list[Difference] = Field([], description="What it will change, redacted.")
    dry_run: bool = Field(False, description="The target's own server worked the diff out.")

    def lines(self, most: int) -> list[str]:
        shown = [str(one) for one in self.diff[:most]]
        return shown + [f"and {len(self.diff) - most} more"] * (len(self.diff) > most)


class Trial(Model):
    """The dry run of one step."""

    diff: list[Difference] = []
    pin: str | None = None
    refusal: str | None = None


class DryRun(Model):
    job_id: str
    steps: list[Trial]
    form: str | None = Field(None, description="Of what is to recover, as the executor names it.")
