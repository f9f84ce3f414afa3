"""What else an action on an object must take into account."""

from sentinel_contracts.base import WORKLOAD_KINDS, component_of
from sentinel_contracts.changes import ObjectChange, replaced_by
from sentinel_contracts.entity import (
    Autoscaler,
    Dependant,
    Handle,
    StuckPod,
    Surroundings,
    Syncer,
)
from sentinel_runtime.targets import Targets

from ... import namespaces
from ...backend import Failure, ToolError
from . import gitops, helm, standing, undoing
from .api import Api, Gaps, Raw
from .history import read_history
from .locating import fetch, identity_of, outline
from .past import Past


async def autoscaler_of(api: Api, workload: Raw) -> Raw | None:
    meta = workload["metadata"]
    for one in await api.items_if_allowed("HorizontalPodAutoscaler", meta["namespace"], Gaps()):
        target = one["spec"]["scaleTargetRef"]
        if (target["kind"], target["name"]) == (workload["kind"], meta["name"]):
            return one
    return None


def _only_cuts_replicas(change: ObjectChange) -> bool:
    return len(change.differences) == 1 and change.differences[0].cuts_replicas


class Surveyor:
    def __init__(self, api: Api, past: Past, targets: Targets) -> None:
        self._api, self._past, self._targets = api, past, targets

    def handle(self, raw: Raw, change: ObjectChange | None = None) -> Handle:
        """`raw` is an outline, with no uid, if the object does not exist."""
        identity = identity_of(self._api, raw)
        local = component_of(identity.kind, None, identity.name)
        namespace = identity.namespace or namespaces.current()
        # Only whoever holds the credential knows which namespace is its own.
        denial = self._targets.write_denial(local, namespace, self._api.home)
        return Handle(
            component=component_of(identity.kind, identity.namespace, identity.name),
            identity=identity,
            change=change,
            revision=undoing.revision_of(raw if identity.uid else None, change) if change else None,
            obstacle=(undoing.obstacle(change) if change else None) or denial,
        )

    async def around(self, raw: Raw, change: ObjectChange | None) -> Surroundings:
        api, owners = self._api, await gitops.owners(self._api, raw)
        found = Surroundings(
            dependants=await self._dependants(raw, change),
            syncers=[
                Syncer(**dict(self.handle(owner)), tool=gitops.tool_of(owner), flag=flag)
                for owner, flag in owners.syncing
            ],
            commits=owners.commits,
            warnings=owners.warnings
            + [
                f"{owner['kind']} {owner['name']} owns it and may undo a direct change."
                for owner in raw["metadata"].get("ownerReferences") or []
            ],
        )
        more = await self._release(raw, change)
        more["replaced"] = await self._replaced(raw, change) if change else None
        more["resized"] = await self._resized(raw, change) if change else None
        if raw["kind"] in WORKLOAD_KINDS and "spec" in raw:
            scaler = await autoscaler_of(api, raw)
            more["replicas_synced"] = gitops.decides_replicas(raw)
            if scaler:
                meta, spec = scaler["metadata"], scaler["spec"]
                bounds = {"least": spec.get("minReplicas", 1), "most": spec["maxReplicas"]}
                more["autoscaler"] = Autoscaler(name=meta["name"], uid=meta["uid"], **bounds)
                more["replicas_synced"] = bool((await gitops.owners(api, scaler)).syncing)
            if raw["kind"] == "StatefulSet":
                stuck = standing.stuck_pods(raw, await api.selected("Pod", raw, Gaps()))
                named = (pod["metadata"] for pod in stuck)
                more["stuck_pods"] = [StuckPod(name=m["name"], uid=m["uid"]) for m in named]
        return found.model_copy(update=more)

    async def _replaced(self, raw: Raw, change: ObjectChange) -> Handle | None:
        """Between the two steps neither exists, so the first must be quick and cost no pod."""
        known = await self._past.entries(change.namespace, kind=change.kind, name=change.name)
        if (gone := replaced_by(change, known)) is None:
            return None
        handle = self.handle(outline(gone), gone)
        if raw["kind"] in WORKLOAD_KINDS or raw["metadata"].get("finalizers"):
            why = f"{handle.identity} was deleted and made anew, and is not safe to delete again"
            return handle.model_copy(update={"obstacle": why})
        return handle

    async def _resized(self, raw: Raw, change: ObjectChange) -> Handle | None:
        """Deleting an autoscaler leaves the workload at the size that it was last given."""
        target = (raw.get("spec") or {}).get("scaleTargetRef")
        if (raw["kind"], change.verb) != ("HorizontalPodAutoscaler", "created") or not target:
            return None
        known = await self._past.entries(change.namespace, kind=target["kind"], name=target["name"])
        cut = next((one for one in known if one.at >= change.at and _only_cuts_replicas(one)), None)
        workload = await fetch(self._api, outline(cut)) if cut else None
        if not (cut and workload) or str(workload["spec"]["replicas"]) != cut.differences[0].after:
            return None
        return self.handle(workload, cut)

    async def _dependants(self, raw: Raw, change: ObjectChange | None) -> list[Dependant]:
        api, gaps, namespace = self._api, Gaps(), raw["metadata"].get("namespace")
        if namespace is None:
            return []
        if raw["kind"] in WORKLOAD_KINDS:
            services = await api.items_if_allowed("Service", namespace, gaps)
            fronts = [one for one in services if "spec" in raw and standing.bears_on(one, raw)]
            return [Dependant(**dict(self.handle(one))) for one in fronts]
        found = []
        for workload in await api.workloads(namespace, gaps):
            if not standing.bears_on(raw, workload):
                continue
            handle, stale = self.handle(workload), False
            if change and raw["kind"] in ("ConfigMap", "LimitRange"):
                pods = await api.selected("Pod", workload, gaps)
                since = f"{change.at:%Y-%m-%dT%H:%M:%SZ}"
                stale = any(standing.took(raw["kind"], pod, since) for pod in pods)
            local = f"service/{workload['metadata']['name']}"
            history = await read_history(api, local, namespace, gaps) if stale else None
            revision = history.current.release.revision if history else None
            found.append(Dependant(**dict(handle) | {"revision": revision}, stale=stale))
        return found

    async def _release(self, raw: Raw, change: ObjectChange | None) -> dict[str, object]:
        """With no Change in question, the one that gave a workload its present template."""
        meta = raw["metadata"]
        if (release := helm.release_of(raw)) is None:
            return {}
        entries = await self._past.entries(meta.get("namespace"))
        releases = (
            entry
            for entry in reversed(entries)
            if entry.uid == meta.get("uid")
            and any(
                one.path.startswith("spec.template") and "restartedAt" not in one.path
                for one in entry.differences
            )
        )
        change = change or next(releases, None)
        if change is None or change.manager not in (*helm.MANAGERS, None):
            return {}
        together = {}
        for entry in helm.same_upgrade(change, entries):
            try:
                other = await fetch(self._api, outline(entry)) or outline(entry)
            except ToolError as error:
                if error.failure is not Failure.DENIED:
                    raise
                other = outline(entry)
            unreadable = entry.kind == "Secret" and entry.manager
            if helm.release_of(other) == release or unreadable:
                together[entry.kind, entry.name] = self.handle(other, entry)
        return {"release": release, "together": list(together.values())}
