"""Puts around one Action the steps without which it would not work, or would not last."""

from dataclasses import dataclass, field
from typing import Any

from sentinel_contracts.base import WORKLOAD_KINDS, name_of, placed, relative
from sentinel_contracts.changes import ObjectChange
from sentinel_contracts.entity import Entity, Handle, Surroundings, Syncer
from sentinel_contracts.remediation import Action
from sentinel_contracts.tools import infra
from sentinel_contracts.tools.contract import ToolContract

from .moves import Facts, InapplicableError, parameters_of

_RELEASES = (infra.ROLLBACK_DEPLOYMENT.name, infra.REDEPLOY_VERSION.name)
_GITOPS_MANAGERS = ("argocd", "kustomize-controller", "helm-controller")
_MOST_STEPS = 30


@dataclass
class Plan:
    action: Action
    warnings: list[str] = field(default_factory=list)
    obstacle: str | None = None


def undoing(change: ObjectChange) -> str:
    what = {"created": "creation", "edited": "edit", "deleted": "deletion"}[change.verb]
    by = f" by {change.manager}" if change.manager else ""
    return f"the {what} of {change.kind} {change.name}{by} at {change.at:%H:%M} UTC"


def around(main: Action, entity: Entity | None, facts: Facts, *, reverse: bool) -> Plan:
    if entity is None or entity.surroundings is None:
        return Plan(main)
    return _Planner(main, entity, entity.surroundings).plan(facts, reverse)


class _Planner:
    def __init__(self, main: Action, entity: Entity, near: Surroundings) -> None:
        self._main, self._entity, self._near = main, entity, near
        self._warnings = list(near.warnings)
        bare = placed(main.component or "")[0] is None
        self._home = main.namespace or (entity.identity.namespace if bare else None)

    def plan(self, facts: Facts, reverse: bool) -> Plan:
        main, near = self._main, self._near
        if main.tool == infra.SCALE_WORKLOAD.name:
            main = self._through_autoscaler(facts, reverse)
            if main.parameters["replicas"] == 0:
                self._warnings.append(f"It stops every pod of {self._entity.identity.name}.")
        syncers = near.syncers if self._would_be_put_back() else []
        obstacle = next(
            (f"{s.tool} would put it back, and {s.obstacle}" for s in syncers if s.obstacle), None
        )
        before = [self._pause(syncer) for syncer in syncers]
        after: list[Action] = []
        together = self._together() if main.tool == infra.ROLLBACK_DEPLOYMENT.name else []
        # What pods read is restored before they start, and what was added goes once they have.
        for handle in sorted(together, key=_was_added):
            late = _was_added(handle) or handle.identity.kind in WORKLOAD_KINDS
            (after if late else before).append(self._undo(handle))
        if main.tool == infra.ROLLBACK_DEPLOYMENT.name and (earlier := near.replaced):
            obstacle = obstacle or earlier.obstacle
            after.insert(0, self._undo(earlier))
        if main.tool == infra.ROLLBACK_DEPLOYMENT.name and (resized := near.resized):
            obstacle = obstacle or resized.obstacle
            after.append(self._undo(resized))
        if main.tool in _RELEASES:
            after += self._stuck_pods() + self._restarts(together)
        if len(before) + len(after) >= _MOST_STEPS:
            raise InapplicableError(f"it would take more than {_MOST_STEPS} steps")

        recovery = main.recovery
        if recovery:
            restored = {handle.component for handle in together}
            # Pods that return to their earlier template ran with the earlier content.
            if any(handle.identity.kind in WORKLOAD_KINDS for handle in together):
                restored.add(self._entity.component)
            started = {step.component for step in after if _is_workload(step)} - {main.component}
            recovery = recovery.model_copy(
                update={
                    "suspected": [name for name in recovery.suspected if name not in restored],
                    "others": sorted(filter(None, started)),
                }
            )
        action = main.model_copy(update={"before": before, "after": after, "recovery": recovery})
        return Plan(action, self._warnings, obstacle)

    def _would_be_put_back(self) -> bool:
        """Undoing an edit that was made by hand returns to what git says."""
        if self._main.tool == infra.SCALE_WORKLOAD.name:
            return self._near.replicas_synced
        manager = self._entity.change.manager if self._entity.change else None
        from_git = manager is None or manager.startswith(_GITOPS_MANAGERS)
        return self._main.tool in _RELEASES and from_git

    def _through_autoscaler(self, facts: Facts, reverse: bool) -> Action:
        main, scaler = self._main, self._near.autoscaler
        now, wanted = main.parameters["expected_replicas"], main.parameters["replicas"]
        assert isinstance(now, int) and isinstance(wanted, int)
        # An autoscaler leaves a workload at zero alone.
        if scaler is None or not now or not wanted:
            return main
        least, most = wanted, max(scaler.most, wanted)
        if reverse and "before.autoscaler_most" in facts:
            least, most = (int(facts[f"before.autoscaler_{end}"]) for end in ("least", "most"))
        elif wanted < now:
            least, most = min(scaler.least, wanted), wanted
        bounds = infra.Bounds(**dict(scaler), to_least=least, to_most=most)
        return main.model_copy(
            update={
                "parameters": main.parameters | {"autoscaler": bounds.model_dump()},
                "summary": f"Scale {self._entity.identity.name} to {wanted} replicas: "
                f"its autoscaler gets a minimum of {least} and a maximum of {most}",
            }
        )

    def _together(self) -> list[Handle]:
        for handle in self._near.together:
            if handle.obstacle:
                self._warnings.append(
                    f"The same upgrade of {self._near.release} changed {handle.identity}, "
                    f"which stays as it is: {handle.obstacle}."
                )
        return [handle for handle in self._near.together if not handle.obstacle]

    def _stuck_pods(self) -> list[Action]:
        change = self._entity.change
        if change and not any(one.path.startswith("spec.template") for one in change.differences):
            return []
        return [
            self._step(
                self._entity.model_copy(update={"revision": None}),
                infra.RESTART_WORKLOAD,
                f"Delete the stuck pod {pod.name}",
                expected_revision=pod.uid,
                pod=pod,
            )
            for pod in self._near.stuck_pods
        ]

    def _restarts(self, together: list[Handle]) -> list[Action]:
        main, entity, steps = self._main, self._entity, []
        replaced = {handle.identity for handle in together}
        for reader in self._near.dependants:
            if not reader.stale or reader.identity in replaced:
                continue
            name = name_of(placed(reader.component)[1])
            if reader.obstacle:
                self._warnings.append(f"Restart {name} yourself afterwards: {reader.obstacle}.")
            else:
                summary = f"Restart {name}, so that it reads it again"
                steps.append(self._step(reader, infra.RESTART_WORKLOAD, summary))
        # The pods of the earlier release are still running, so a rollback alone starts none.
        doubted = set(entity.suspected) - {handle.component for handle in together}
        revision = main.parameters.get("to_revision")
        if doubted and revision and entity.identity.kind == "Deployment" and main.recovery:
            summary = f"Restart {entity.identity.name}, to try it with {', '.join(sorted(doubted))}"
            rolled_back = entity.model_copy(update={"revision": revision})
            steps.append(self._step(rolled_back, infra.RESTART_WORKLOAD, summary))
        return steps

    def _pause(self, syncer: Syncer) -> Action:
        what = f"{syncer.tool}'s sync of {syncer.identity}"
        if child := syncer.flag.partition(".")[2]:
            what = f"the control that {syncer.identity} has over the sync of {child}"
        flag = {"flag": syncer.flag, "enabled": False}
        return self._step(syncer, infra.SET_FEATURE_FLAG, f"Pause {what}", **flag)

    def _undo(self, handle: Handle) -> Action:
        assert handle.change is not None
        summary = f"Undo {undoing(handle.change)}"
        return self._step(handle, infra.ROLLBACK_DEPLOYMENT, summary, change=handle.change.id)

    def _step(
        self, handle: Handle, contract: ToolContract[Any, Any], summary: str, **given: Any
    ) -> Action:
        component = relative(handle.component, self._home)
        if handle.revision:
            given["expected_revision"] = handle.revision
        return Action(
            tool=contract.name,
            parameters=parameters_of(contract, component, uid=handle.identity.uid, **given),
            summary=summary,
            environment=self._main.environment,
            namespace=self._main.namespace,
            component=component,
            identity=handle.identity,
            target_revision=handle.revision,
            risk=self._main.risk,
        )


def _was_added(handle: Handle) -> bool:
    return bool(handle.change and handle.change.verb == "created")


def _is_workload(step: Action) -> bool:
    return bool(step.identity and step.identity.kind in WORKLOAD_KINDS)
