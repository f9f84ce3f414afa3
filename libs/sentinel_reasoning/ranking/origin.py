"""One entity as a candidate for the origin: what it shows, and what could account for that."""

from dataclasses import dataclass, field

from .blame import Blame
from .proof import Proof
from .standing import Standing
from .steps import Hops, Route

EXPLAINED = 0.5

_WEIGHT = {Proof.FITS: 0.45, Proof.FOLLOWS: 0.85, Proof.SHOWN: 1.1}


@dataclass(frozen=True)
class Step:
    route: Route
    accounts: float
    reach: float


@dataclass(eq=False)
class Origin:
    standing: Standing
    blame: Blame | None = None
    """The Change that is most to blame, in this entity or missed by it."""
    steps: dict[str, Step] = field(default_factory=dict)
    """To each entity that could account for its trouble."""
    reach: float = 0.0
    start: str = ""
    hops: Hops = ()
    """From `start`, which alerted, to this entity."""
    victims: list[str] = field(default_factory=list)
    score: float = 0.0
    sick_alone: bool = False
    """It is a node, and the only one of several that is in trouble."""

    @property
    def component(self) -> str:
        return self.standing.component

    @property
    def proof(self) -> Proof:
        return self.blame.proof if self.blame else Proof.NONE

    @property
    def weight(self) -> float:
        own, blamed = self.standing.weight, _WEIGHT.get(self.proof, 0)
        blamed += 0.2 * bool(self.blame and self.proof is Proof.FITS and self.blame.rare)
        return max(own, blamed) + 0.1 * min(own, blamed)

    @property
    def cause(self) -> Step | None:
        return max(self.steps.values(), key=lambda step: step.accounts, default=None)

    @property
    def explained(self) -> bool:
        return bool(self.cause and self.cause.accounts >= EXPLAINED)
