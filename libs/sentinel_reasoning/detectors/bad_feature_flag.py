"""A feature flag that was switched just before its service's trouble."""

from sentinel_contracts.base import name_of
from sentinel_contracts.causes import Cause
from sentinel_contracts.evidence import Basis, EvidenceKind

from ..registry import detector
from ..scene import ServiceScene
from ..signals.changes import LOOK_BACK, flags, release_closeness, trouble
from ..signals.degradation import degradation


@detector
async def bad_feature_flag(scene: ServiceScene) -> None:
    troubled = await scene.view(trouble)
    if troubled is None:
        return
    component, name = scene.component, name_of(scene.component)
    source = await scene.view(flags)
    switched = [
        (troubled.closeness(flag.changed_at), flag.changed_at, flag.name, flag.enabled)
        for flag in (source.output.flags if source.output else [])
        if flag.changed_at and flag.changed_at >= scene.since - LOOK_BACK
    ]
    if not switched:
        return
    closeness, changed_at, flag, enabled = max(switched)
    state, other = ("on", "off") if enabled else ("off", "on")
    claim = f"Flag {flag} of {name} was switched {state} {troubled.timing(changed_at)}"
    evidence = scene.observe(component, EvidenceKind.CHANGE, f"{claim}.", source, start=changed_at)
    rejected = None
    if not closeness:
        rejected = f"It does not fit in time: it was switched {troubled.timing(changed_at)}."
    elif await scene.view(release_closeness) > closeness + 0.03:
        rejected = f"{name} ran well with the flag {state} until its next release."
    origin = (await scene.view(degradation)).origin(component)
    clarity = origin.clarity if origin else 0.5
    scene.propose(
        component,
        Cause.BAD_FEATURE_FLAG,
        f"{claim}: {troubled.description}.",
        basis=Basis.SIGNAL,
        strength=0.3 + 0.5 * clarity * (0.6 + 0.4 * closeness),
        supporting=[evidence, *troubled.evidence],
        onset=troubled.onset,
        explains=troubled.victims,
        facts={"flag": flag, "flag_enabled": str(enabled).lower()},
        correction=f"Keep {flag} {other} until the code behind it in {name} is corrected.",
        rejected_because=rejected,
    )
