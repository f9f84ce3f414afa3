"""What the detectors of this package check alike before they name a cause."""

from collections.abc import Sequence

from sentinel_contracts.base import name_of
from sentinel_contracts.evidence import Basis, Evidence

from ...scene import Scene, ServiceScene
from ...signals.changes import follows_a_change, trouble
from ...signals.degradation import degradation
from ...signals.indicators import culprits
from ...signals.reach import alerted
from ...signals.shifts import Shift
from ...signals.wording import names

_PROVEN, _LIKELY, _ASIDE = 0.85, 0.75, 0.3


async def bears_on_the_alert(scene: Scene, component: str) -> bool:
    """An alert that names no service could be about any."""
    named = alerted(scene)
    graph = (await scene.view(degradation)).graph
    return not named or component in named or component in graph.below(*named)


async def conclude(
    scene: ServiceScene,
    cause: str,
    shift: Shift,
    summary: str,
    evidence: Sequence[Evidence],
    correction: str,
    *,
    proven: bool,
    rejected_because: str | None = None,
    explains: Sequence[str] = (),
    facts: dict[str, str] | None = None,
) -> None:
    """`proven` says that the mechanism was seen, and not only its effect."""
    component, name = scene.component, name_of(scene.component)
    if unwell := await scene.view(culprits):
        rejected_because = f"It is a symptom: {name} depends on {names(unwell)}, unwell now."
    elif await follows_a_change(scene):
        rejected_because = f"It began with a change to {name}, which is the thing to undo."
    troubled, view = await scene.view(trouble), await scene.view(degradation)
    bears = await bears_on_the_alert(scene, component)
    # A mechanism outranks every signal, so one that is off the alert's path must not be called so.
    proven = proven and bears
    supporting = {e.id: e for e in (*evidence, *(troubled.evidence if troubled else []))}
    scene.propose(
        component,
        cause,
        summary,
        basis=Basis.MECHANISM if proven else Basis.SIGNAL,
        strength=0 if rejected_because else _PROVEN if proven else _LIKELY if bears else _ASIDE,
        supporting=[*supporting.values()],
        onset=shift.onset,
        explains=sorted({*explains, *view.victims(component)}),
        facts=facts,
        correction=correction,
        rejected_because=rejected_because,
    )
