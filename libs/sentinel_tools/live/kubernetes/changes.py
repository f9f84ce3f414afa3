"""Remediations on Kubernetes: what each checks, and the one write that it comes to."""

from dataclasses import replace
from functools import partial
from typing import Any

from sentinel_contracts.base import component_of, kind_of, name_of, placed
from sentinel_contracts.changes import OWN_MANAGER, ObjectChange
from sentinel_contracts.tools import infra
from sentinel_runtime import clock
from sentinel_runtime.targets import Targets

from ... import namespaces
from ...backend import Failure, ToolError
from ..adapter import NotHereError
from . import capacity, gitops, helm, pins, standing, undoing
from .api import Api, Gaps, Raw
from .history import OPERATIONS, RESTARTED_AT, History, annotations_of, no_workload, read_history
from .locating import fetch, find, outline
from .past import Past
from .surroundings import autoscaler_of
from .writing import (
    Delete,
    Patch,
    Prepared,
    Write,
    Writer,
    made,
    reference_to,
    refusal,
    require_same_object,
)

CONTRACTS = (
    infra.ROLLBACK_DEPLOYMENT,
    infra.REDEPLOY_VERSION,
    infra.RESTART_WORKLOAD,
    infra.SCALE_WORKLOAD,
    infra.SET_NODE_SCHEDULABLE,
)

_BOOKKEEPING = ("deployment.kubernetes.io/", "kubectl.kubernetes.io/last-applied", OPERATIONS)
_BY_NAME = {contract.name: contract for contract in (*CONTRACTS, infra.SET_FEATURE_FLAG)}


class Changes:
    def __init__(self, reader: Api, writer: Api | None, past: Past, targets: Targets) -> None:
        """Only the executor has a `writer`."""
        self._reader, self._writer, self._past, self._targets = reader, writer, past, targets

    async def rollback(self, change: infra.Rollback) -> infra.RollbackReceipt:
        if change.change and change.pin is None:
            raise ToolError(Failure.INVALID, "an undo names the `pin` that its dry run gave")
        return infra.RollbackReceipt(revision=change.to_revision, **await self._apply(change))

    async def redeploy(self, change: infra.Redeploy) -> infra.RedeployReceipt:
        return infra.RedeployReceipt(revision=change.to_revision, **await self._apply(change))

    async def restart(self, change: infra.Restart) -> infra.RestartReceipt:
        receipt = await self._apply(change)
        at = None if receipt["detail"] else clock.now()
        return infra.RestartReceipt(restarted_at=at, **receipt)

    async def scale(self, change: infra.Scale) -> infra.ScaleReceipt:
        return infra.ScaleReceipt(replicas=change.replicas, **await self._apply(change))

    async def set_schedulable(self, change: infra.SetSchedulable) -> infra.SchedulableReceipt:
        return infra.SchedulableReceipt(schedulable=change.schedulable, **await self._apply(change))

    async def set_flag(self, change: infra.SetFlag) -> infra.FlagReceipt:
        if kind_of(change.component) == "service":
            raise NotHereError("a service's flags have no backend: configure webhooks and writes")
        return infra.FlagReceipt(enabled=change.enabled, **await self._apply(change))

    async def operation(self, query: infra.OperationQuery) -> infra.OperationStatus:
        component, given = query.component, query.arguments or {}
        of_a_service = kind_of(component or "") == "service"
        flag = query.tool == infra.SET_FEATURE_FLAG.name
        if component is None or query.tool not in _BY_NAME or (flag and of_a_service):
            raise NotHereError(f"nothing keeps a record of {query.tool}")
        named = {"operation_id": query.operation_id, "component": component}
        change = _BY_NAME[query.tool].input.model_validate(given | named) if given else None
        if query.dry_run and change:
            api = self._permitted(change)
            return await Writer(api).rehearse(change, partial(self._rehearsed, api, change))

        found, deletes = await self._written_to(component, change)
        record = made(found, query.operation_id)
        # A deleted object holds no record, and what its uid named can be deleted only once.
        gone = deletes and (undoing.is_absent(found) or _uid(found) != deletes)
        if not (record or gone):
            return infra.OperationStatus(idempotent=True)
        return infra.OperationStatus(
            state="applied",
            idempotent=True,
            reference=reference_to(found) if found else None,
            unfinished=bool(found and helm.handed_back(found, record, OWN_MANAGER)),
        )

    async def _rehearsed(self, api: Api, change: infra.Change) -> Prepared:
        """A step that brings an object back is tried as if its successor had been deleted."""
        if isinstance(change, infra.Rollback) and change.expected_revision == undoing.ABSENT:
            entry = await self._entry(change.change or "", change.component)
            live = await fetch(self._reader, outline(entry))
            return replace(await self._undo(api, change, entry, None), found=live)
        return await self._prepare(api, change)

    def _permitted(self, change: infra.Change) -> Api:
        if self._writer is None:
            raise ToolError(Failure.DENIED, "only the executor may write, even as a dry run")
        home = self._reader.home
        if reason := self._targets.write_denial(change.component, namespaces.current(), home):
            raise ToolError(Failure.DENIED, reason)
        return self._writer

    async def _apply(self, change: infra.Change) -> dict[str, Any]:
        api = self._permitted(change)
        return await Writer(api).apply(change, partial(self._prepare, api, change))

    async def _written_to(
        self, component: str, change: infra.Change | None
    ) -> tuple[Raw | None, str | None]:
        """The object that a write goes to, and the uid that it deletes, if it does."""
        api, namespace = self._reader, self._reader.namespace
        match change:
            case infra.Rollback(change=str() as name):
                entry = await self._entry(name, component)
                deletes = entry.uid if entry.verb == "created" else None
                return await fetch(api, outline(entry)), deletes
            case infra.Restart(pod=pod) if pod:
                return await api.get("Pod", namespace, pod.name), pod.uid
            case infra.Scale(autoscaler=scaler) if scaler:
                return await api.get("HorizontalPodAutoscaler", namespace, scaler.name), None
        return await find(api, component, namespace), None

    async def _entry(self, name: str, component: str) -> ObjectChange:
        entry = await self._past.entry(name)
        if entry is None:
            raise refusal(f"the change history no longer holds {name}")
        there, local = placed(component_of(entry.kind, entry.namespace, entry.name))
        if local != component or there not in (None, self._reader.namespace):
            raise refusal(f"{name} is a Change to {entry.kind} {entry.name}, not to {component}")
        return entry

    async def _prepare(self, api: Api, change: infra.Change) -> Prepared:
        # The namespace is the one that was diagnosed, whichever the write credential prefers.
        namespace = self._reader.namespace
        if isinstance(change, infra.Rollback) and change.change:
            entry = await self._entry(change.change, change.component)
            return await self._undo(api, change, entry, await fetch(self._reader, outline(entry)))
        if isinstance(change, infra.SetFlag | infra.SetSchedulable):
            raw = await find(self._reader, change.component, namespace)
            if raw is None:
                raise ToolError(Failure.UNAVAILABLE, f"the cluster has no {change.component}")
            require_same_object(raw, change.uid)
            if isinstance(change, infra.SetFlag):
                return Prepared(raw, partial(gitops.switch, raw, change.flag, change.enabled))
            return Prepared(raw, partial(_schedulable, raw, change))

        history = await read_history(api, change.component, namespace, Gaps())
        if history is None:
            raise no_workload(change.component, namespace)
        require_same_object(history.workload, change.uid)
        match change:
            case infra.Scale():
                return await self._scale(history, change)
            case infra.Restart(pod=named) if named:
                pod = await self._reader.get("Pod", namespace, named.name)
                return Prepared(pod, partial(_evict, history.workload, pod, named.uid))
            case infra.Restart():
                return Prepared(history.workload, partial(_restart, history, change))
        assert isinstance(change, infra.Rollback | infra.Redeploy)
        pin = self._pin(history, change.to_revision)
        return Prepared(history.workload, partial(_to_revision, history, change, pin), pin)

    def _pin(self, history: History, revision: str | None) -> str | None:
        """For the hidden values of both templates, which the names of revisions leave out."""
        current, target = history.current, history.find(revision or "")
        if target is None:
            return None
        both = {"from": current.template, "to": target.template}
        if not pins.hides("PodTemplate", both):
            return None
        # An edit of the running template makes a revision of another name, unless it is paused.
        version = [target.version, history.workload["spec"].get("paused") and current.version]
        return self._past.pins.exact("PodTemplate", both, version=version)

    async def _undo(
        self, api: Api, change: infra.Rollback, entry: ObjectChange, live: Raw | None
    ) -> Prepared:
        if reason := undoing.obstacle(entry):
            raise refusal(reason)
        forms = await self._past.forms(entry.id)
        # Whoever can write to the history can seal to it, so an approval names the very content.
        pin = self._past.pins.keyed([forms.before, forms.after, undoing.form_of(live, entry)])
        claims: list[Raw] = []
        if entry.verb == "created" and entry.namespace:
            claims = await self._reader.items("PersistentVolumeClaim", entry.namespace, Gaps())

        def decide() -> Write | None:
            for form in filter(None, (forms.before, forms.after)):
                if _place(form) != _place(outline(entry)):
                    raise refusal("the history's content is of another object")
            if (write := undoing.undo(entry, forms, live)) is None:
                return None
            if live:
                require_same_object(live, change.uid)
            elif (api.server, api.authority) != (self._reader.server, self._reader.authority):
                # No uid can tell that both credentials lead to one cluster.
                raise refusal("the write credential is for another address than the one read")
            if undoing.revision_of(live, entry) != change.expected_revision:
                raise refusal(f"{entry.kind} {entry.name} has been edited since the approval")
            if change.pin not in (None, pin):
                raise refusal("the history's content, or a hidden value, is not what was approved")
            owners = [o["uid"] for c in claims for o in c["metadata"].get("ownerReferences", [])]
            if entry.uid in owners:
                raise refusal("deleting it would delete its volumes")
            if live and any(one.path.startswith("spec.template") for one in entry.differences):
                _require_rollout(live)
            return write

        return Prepared(live, decide, pin)

    async def _scale(self, history: History, change: infra.Scale) -> Prepared:
        workload, bounds = history.workload, change.autoscaler
        replicas = workload["spec"].get("replicas")
        if replicas is None:
            raise ToolError(Failure.INVALID, "a DaemonSet has no replica count")
        scaler = await autoscaler_of(self._reader, workload)
        more = change.replicas - replicas
        shortage = await capacity.shortage(self._reader, workload, more) if more > 0 else None

        def decide() -> Patch | None:
            _require_revision(history, change)
            if shortage:
                raise refusal(shortage)
            if bounds:
                return _bound(scaler, bounds)
            if not more:
                return None
            if replicas != change.expected_replicas:
                raise refusal(f"it has {replicas} replicas, not {change.expected_replicas}")
            # An autoscaler leaves a workload at zero alone.
            if scaler and replicas and change.replicas:
                raise refusal(f"the autoscaler {scaler['metadata']['name']} would undo it")
            note = helm.heir(workload, "spec", "replicas")
            return Patch({"/spec/replicas": change.replicas}, note=note)

        return Prepared(scaler if bounds else workload, decide)


def _to_revision(
    history: History, change: infra.Rollback | infra.Redeploy, pin: str | None
) -> Patch | None:
    current, target = history.current, history.find(change.to_revision or "")
    resume = isinstance(change, infra.Rollback) and change.resume
    _require_rollout(history.workload, resume=resume)
    if target is not current:
        _require_revision(history, change)
    if target is None:
        raise refusal(f"the revision {change.to_revision} is gone, or was edited")
    if target.release.version != change.to_version:
        raise refusal(f"that revision is {target.release.version}, not {change.to_version}")
    if target is current:
        return None
    if change.pin not in (None, pin):
        raise refusal("a hidden value of the revision may have been edited since it was approved")
    annotations = None
    if target.annotations is not None:
        # The controller copies a Deployment's annotations onto the ReplicaSet that it runs.
        now = annotations_of(history.workload)
        annotations = {k: v for k, v in now.items() if k.startswith(_BOOKKEEPING)}
        annotations |= {
            k: v for k, v in target.annotations.items() if not k.startswith(_BOOKKEEPING)
        }
    note = {"undid": current.release.revision} if isinstance(change, infra.Rollback) else {}
    note |= helm.heir(history.workload, "spec", "template")
    resumed = {"/spec/paused": None} if history.workload["spec"].get("paused") else {}
    return Patch({"/spec/template": target.template, **resumed}, annotations, note)


def _restart(history: History, change: infra.Restart) -> Patch:
    _require_revision(history, change)
    _require_rollout(history.workload)
    template = history.current.template
    notes = annotations_of(template) | {RESTARTED_AT: clock.now().isoformat()}
    metadata = template["metadata"] | {"annotations": notes}
    patch = {"/spec/template": template | {"metadata": metadata}}
    return Patch(patch, note=helm.heir(history.workload, whose=False))


def _evict(workload: Raw, pod: Raw | None, uid: str) -> Delete | None:
    if pod is None or _uid(pod) != uid or pod["metadata"].get("deletionTimestamp"):
        return None
    if _uid(workload) not in [owner["uid"] for owner in pod["metadata"].get("ownerReferences", [])]:
        raise refusal(f"{reference_to(pod)} does not belong to {reference_to(workload)}")
    # Once a pod is ready, its controller replaces it in its turn.
    return None if standing.is_ready(pod) else Delete(evict=True)


def _bound(scaler: Raw | None, bounds: infra.Bounds) -> Patch | None:
    if scaler is None or _uid(scaler) != bounds.uid:
        raise refusal(f"the autoscaler {bounds.name} that was approved no longer scales it")
    for owner in scaler["metadata"].get("ownerReferences") or []:
        raise refusal(f"{owner['kind']} {owner['name']} sets the bounds of its autoscaler")
    now = (scaler["spec"].get("minReplicas", 1), scaler["spec"]["maxReplicas"])
    if now == (bounds.to_least, bounds.to_most):
        return None
    if now != (bounds.least, bounds.most):
        raise refusal(f"the autoscaler's bounds are now {now[0]} to {now[1]}")
    values = {"/spec/minReplicas": bounds.to_least, "/spec/maxReplicas": bounds.to_most}
    return Patch(values, note=helm.heir(scaler, "spec", "maxReplicas"))


def _schedulable(node: Raw, change: infra.SetSchedulable) -> Patch | None:
    if node["kind"] != "Node":
        raise ToolError(Failure.INVALID, f"{name_of(change.component)} is no node")
    as_asked = node["spec"].get("unschedulable", False) != change.schedulable
    return None if as_asked else Patch({"/spec/unschedulable": not change.schedulable})


def _require_revision(history: History, change: infra.GuardedChange) -> None:
    current = history.current.release
    if current.revision != change.expected_revision:
        raise refusal(
            f"it now runs {current.version} ({current.revision}), not {change.expected_revision}"
        )


def _require_rollout(workload: Raw, *, resume: bool = False) -> None:
    """The API accepts a template for these, and replaces no pod, or only some."""
    spec = workload["spec"]
    strategy = spec.get("updateStrategy") or {}
    if spec.get("paused") and not resume:
        raise refusal("the Deployment is paused; resume it first")
    if strategy.get("type") == "OnDelete":
        raise refusal("its update strategy is OnDelete, so no pod would be replaced")
    if partition := (strategy.get("rollingUpdate") or {}).get("partition"):
        raise refusal(f"its rollout is partitioned at {partition}, so a person is staging it")


def _uid(raw: Raw | None) -> str | None:
    return raw["metadata"]["uid"] if raw else None


def _place(raw: Raw) -> tuple[str, str | None, str]:
    return raw["kind"], raw["metadata"].get("namespace"), raw["metadata"]["name"]
