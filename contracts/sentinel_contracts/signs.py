"""What the readers hand to the ranking: Signs on entities, and the links between entities."""

from enum import StrEnum, auto

from pydantic import Field

from .base import Component, Model, Time
from .changes import Difference
from .evidence import Basis


class Link(StrEnum):
    """How one entity depends on another. The value reads between their names."""

    CALLS = "calls"
    MENTIONS = "names"
    REFERS_TO = "refers to"
    OWNS = "owns"
    SELECTS = "selects"
    RUNS_ON = "runs on"
    KEPT_BY = "is kept by"
    MANAGED_BY = "is managed by"
    GOVERNED_BY = "is subject to"
    SERVED_BY = "is served by"
    CALLED_BY = "is called by"
    HOSTS = "hosts"
    ASSUMED = "may depend on"


INDIRECT_LINKS = (Link.ASSUMED, Link.CALLED_BY, Link.HOSTS)


class Reader(StrEnum):
    COMPLAINT = auto()
    CHANGE = auto()
    SHIFT = auto()
    CONTRAST = auto()
    CHECK = auto()


class Trait(StrEnum):
    """What sort of Sign it is. None of these names a cause."""

    OWN = auto()
    """Nothing that the entity calls could bring it about."""
    RELAYED = auto()
    """Something else was not reached, or did not answer well."""
    SURROUNDINGS = auto()
    """It is about a limit, a permission or another system, and not about the code."""
    PLATFORM = auto()
    """A pod could not be made, placed or started."""
    CREDENTIALS = auto()
    THROWN = auto()
    CRASH = auto()
    FAILING = auto()
    SLOW = auto()
    WAITING = auto()
    """The added time is measured to be spent between services, or with no added work."""
    LOSS = auto()
    SKIPPED = auto()
    CARRIES_ON = auto()
    """A step is skipped, and the calls that come after it are still made."""
    SATURATED = auto()
    ROSE = auto()
    FELL = auto()
    CLIMB = auto()
    BACKLOG = auto()
    LOAD = auto()
    STARVED = auto()
    NEUTRAL = auto()
    """It does no harm by itself."""
    PAUSED = auto()
    STEADY = auto()
    """The entity is measured, and is as it was."""
    PASSED = auto()
    NEW_REVISION = auto()
    """Only the newest revision fails."""
    ONE_NODE = auto()
    RELEASE = auto()
    FLAG = auto()
    INERT = auto()
    """The Change touches nothing that runs."""


class Sign(Model):
    """One reader's finding about one entity."""

    component: Component
    reader: Reader
    words: str = Field(description="A sentence for a person, with no full stop.")
    text: str = Field("", description="The system's own words, which rules match.")
    context: list[str] = Field(default_factory=list, description="Other lines of the same failure.")
    pods: list[str] = Field(
        default_factory=list, description="Those that said it, where that is known."
    )
    evidence: list[str]
    basis: Basis = Basis.SIGNAL
    weight: float = Field(0, ge=0, description="How plainly it shows a fault here.")
    start: Time | None = None
    slack_seconds: float = Field(30, description="How much later than `start` it may have begun.")
    points_to: list[Component] = Field(
        default_factory=list, description="What it names as being at fault."
    )
    traits: list[Trait] = Field(default_factory=list)
    terms: list[str] = Field(
        default_factory=list, description="What a Change touched, or a Check found at fault."
    )
    label: str | None = Field(None, description="The mechanism that a Check recomputed.")
    facts: dict[str, str] = Field(default_factory=dict)
    diff: list[Difference] = Field(default_factory=list)
    correction: str | None = None
    ruled_out: str | None = Field(None, description="Why a Check finds that it does not hold.")
