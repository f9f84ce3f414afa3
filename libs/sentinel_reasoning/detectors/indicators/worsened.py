"""Finds the services whose indicators got worse, and places the fault when no more is known."""

from sentinel_contracts.base import name_of
from sentinel_contracts.causes import Cause
from sentinel_contracts.evidence import Basis

from ...registry import detector, survey
from ...scene import Scene, ServiceScene
from ...signals.indicators import culprits, describe, indicators, lasts, own_harm
from ...signals.reach import alerted, on_service
from .verdict import bears_on_the_alert

_MOST_SUSPECTS = 5


@survey
async def find_worsened(scene: Scene) -> None:
    view, named = await scene.view(indicators), alerted(scene)
    found = []
    for component in view.shifts:
        if shift := next(filter(lasts, view.worsened(component)), None):
            found.append((await bears_on_the_alert(scene, component), component, shift))
    found.sort(key=lambda each: (not each[0], each[1] not in named, each[1]))
    for bears, component, shift in found[:_MOST_SUSPECTS]:
        scene.suspect(component, 0.7 if bears else 0.25, f"its {describe(shift)}")
        if bears:
            view.cite(scene, shift)
            scene.affected.add(component)
            scene.impact = scene.impact or f"On {name_of(component)}, {describe(shift)}."


@detector
async def place_the_harm(scene: ServiceScene) -> None:
    component, name = scene.component, name_of(scene.component)
    if not on_service(scene) or not (view := await scene.view(indicators)).worsened(component):
        return
    for culprit in await scene.view(culprits):
        scene.suspect(culprit, 0.5, f"{name} calls it, and it is unwell too")
    if shift := await scene.view(own_harm):
        scene.propose(
            component,
            Cause.SERVICE_DEGRADED,
            f"The trouble starts in {name}: its {describe(shift)}.",
            basis=Basis.SIGNAL,
            strength=0.35 if await bears_on_the_alert(scene, component) else 0.15,
            supporting=[view.cite(scene, shift)],
            onset=shift.onset,
            correction=f"Look inside {name}, and at whatever it uses that is not measured.",
        )
