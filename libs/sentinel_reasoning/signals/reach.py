"""What a job may read, and how far its local view may be trusted."""

from sentinel_contracts.base import kind_of

from .. import plan
from ..scene import Scene, ServiceScene

_UNRANKED_STRENGTH = 0.15
_CLEAR_STRENGTH = 0.6
_MOST_COMPONENTS = 500


def neighbourhood(scene: Scene) -> list[str]:
    """The filter for a read: everything in Triage, and the scope of a Service Investigator."""
    if not isinstance(scene, ServiceScene):
        return []
    others = [c for c in plan.scope(scene.triage, scene.component) if c != scene.component]
    return [scene.component, *others][:_MOST_COMPONENTS]


def itself(scene: Scene) -> list[str]:
    return [scene.component] if isinstance(scene, ServiceScene) else []


def alerted(scene: Scene) -> set[str]:
    return {f"service/{alert.service}" for alert in scene.alerts if alert.service}


def on_service(scene: ServiceScene) -> bool:
    return kind_of(scene.component) == "service"


def suspected(scene: ServiceScene, component: str) -> dict[str, float]:
    return next((s.causes for s in scene.triage.suspects if s.component == component), {})


def follow(scene: ServiceScene, component: str, priority: float, reason: str) -> None:
    """A lead, unless Triage has seen the same signs and found a clear cause elsewhere."""
    clearest = max((max(s.causes.values(), default=0) for s in scene.triage.suspects), default=0)
    if clearest < _CLEAR_STRENGTH or clearest in suspected(scene, component).values():
        scene.suspect(component, priority, reason)


def tempered(scene: ServiceScene, cause: str, strength: float) -> float:
    """Triage compared all the services, so its strength stands over that of a local view.

    What it passed over is kept, but is too weak to be a Diagnosis.
    """
    return suspected(scene, scene.component).get(cause, min(strength, _UNRANKED_STRENGTH))
