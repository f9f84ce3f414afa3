"""The live object behind a component, as far as acting on it needs.

Each component here is in full, as `KIND/NAMESPACE/NAME`, unless it has no namespace.
"""

from pydantic import Field

from .base import Component, Model
from .changes import ObjectChange

SYNC = "sync"
"""The flag of a GitOps object that is on while it applies what git says."""


class Identity(Model):
    """One object. Another of the same name, here or in another cluster, is not it."""

    cluster: str = Field(description="The address of its API server.")
    api_version: str
    kind: str
    namespace: str | None = None
    name: str
    uid: str | None = Field(None, description="Null while it does not exist.")

    def __str__(self) -> str:
        return f"{self.kind} {'/'.join(filter(None, (self.namespace, self.name)))}"


class Handle(Model):
    """What a write must name."""

    component: Component
    identity: Identity
    revision: str | None = None
    change: ObjectChange | None = Field(None, description="The Change to it that is in question.")
    obstacle: str | None = Field(None, description="Why no action on it can be taken.")


class Dependant(Handle):
    stale: bool = Field(False, description="Its pods hold the changed content until they restart.")


class Syncer(Handle):
    """A GitOps object that would put a direct change back."""

    tool: str
    flag: str = SYNC


class Commits(Model):
    """What the last sync brought."""

    repository: str = Field(description="OWNER/NAME.")
    before: str | None = Field(None, description="Null if only `after` is known.")
    after: str
    branch: str | None = Field(None, description="Null is the repository's default.")
    directory: str = Field("", description="Only what is under it was synced.")


class Autoscaler(Model):
    name: str
    uid: str
    least: int
    most: int


class StuckPod(Model):
    name: str
    uid: str


class Surroundings(Model):
    """What else an action on the object must take into account."""

    dependants: list[Dependant] = []
    syncers: list[Syncer] = Field([], description="Outermost first, as they must be paused.")
    commits: Commits | None = None
    replicas_synced: bool = Field(False, description="Git also decides how many replicas it has.")
    autoscaler: Autoscaler | None = None
    stuck_pods: list[StuckPod] = Field([], description="Its controller will not replace these.")
    release: str | None = Field(None, description="The Helm release that changed it.")
    together: list[Handle] = Field([], description="What else the same upgrade changed.")
    replaced: Handle | None = Field(None, description="What was deleted to make way for it.")
    resized: Handle | None = Field(None, description="What a new autoscaler has scaled down.")
    warnings: list[str] = []


class Entity(Handle):
    form: str = Field(
        description="To the executor, equal for equal content, whatever restarts came between."
    )
    written_by: str | None = Field(None, description="The field manager that edited it last.")
    flags: dict[str, bool] = {}
    trouble: str | None = Field(None, description="What it says is wrong, or is unfinished.")
    settling: str | None = Field(None, description="Why none of its pods should be deleted yet.")
    untried: list[Component] = Field(
        [], description="ConfigMaps that it reads, and that no ready pod has started with."
    )
    suspected: list[Component] = Field([], description="Of those, the ones that a pod failed with.")
    edits: list[ObjectChange] = Field([], description="Its latest, oldest first, if asked for.")
    surroundings: Surroundings | None = None
