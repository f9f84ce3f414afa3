"""Describes the object behind a component, for a proposal, a re-check or a look at recovery."""

from sentinel_contracts.base import WORKLOAD_KINDS, component_of
from sentinel_contracts.changes import ObjectChange
from sentinel_contracts.entity import Entity
from sentinel_contracts.tools import repo
from sentinel_runtime.targets import Targets

from ... import namespaces
from ...backend import Failure, ToolError
from . import gitops, standing, undoing
from .api import Api, Gaps, Raw
from .locating import fetch, find, outline
from .past import Past
from .surroundings import Surveyor

_EDITS = 5


class Entities:
    def __init__(self, api: Api, past: Past, targets: Targets) -> None:
        self._api, self._past, self._targets = api, past, targets
        self._surveyor = Surveyor(api, past, targets)

    async def describe(self, query: repo.CurrentDeploymentQuery) -> Entity | None:
        live, change = await self._find(query)
        raw = live or (outline(change) if change else None)
        config = self._targets.kubernetes
        placeless = config and config.namespaces and not (namespaces.current() or config.home)
        if placeless and (raw is None or raw["metadata"].get("namespace")):
            reason = "the alert names no namespace, and `kubernetes.namespace` gives none for it"
            raise ToolError(Failure.INVALID, reason)
        if raw is None:
            return None

        meta, settling, edits = raw["metadata"], None, []
        if live and live["kind"] == "StatefulSet":
            settling = standing.settling(live, await self._api.selected("Pod", live, Gaps()))
        if query.edited_since:
            known = await self._past.entries(
                meta.get("namespace"), kind=raw["kind"], name=meta["name"]
            )
            edits = [entry for entry in known if entry.at >= query.edited_since][-_EDITS:]
        untried, suspected = await self._inputs(live) if live else ([], [])
        return Entity(
            **dict(self._surveyor.handle(raw, change)),
            form=self._form(live, change),
            written_by=standing.last_edit(live)[1] if live else None,
            flags=gitops.flags(live) if live else {},
            trouble=standing.trouble(live) if live else None,
            settling=settling,
            untried=untried,
            suspected=suspected,
            edits=edits,
            surroundings=await self._surveyor.around(raw, change) if query.surroundings else None,
        )

    def _form(self, live: Raw | None, change: ObjectChange | None) -> str:
        if live is None or (form := undoing.form_of(live, change)) is None:
            return undoing.ABSENT
        version = live["metadata"].get("resourceVersion")
        return self._past.pins.exact(live["kind"], form, version=version)

    async def _find(
        self, query: repo.CurrentDeploymentQuery
    ) -> tuple[Raw | None, ObjectChange | None]:
        if query.change is None:
            return await find(self._api, query.component, self._api.namespace), None
        if (change := await self._past.entry(query.change)) is None:
            raise ToolError(Failure.INVALID, f"the change history does not hold {query.change}")
        return await fetch(self._api, outline(change)), change

    async def _inputs(self, raw: Raw) -> tuple[list[str], list[str]]:
        """Of a workload, the ConfigMaps that it reads. Of a ConfigMap, itself."""
        api, namespace, gaps = self._api, raw["metadata"].get("namespace"), Gaps()
        if raw["kind"] == "ConfigMap":
            readers, config_maps = await api.workloads(namespace, gaps), [raw]
        elif raw["kind"] in WORKLOAD_KINDS and standing.config_maps_of(raw):
            readers, config_maps = [raw], await api.items_if_allowed("ConfigMap", namespace, gaps)
        else:
            return [], []
        outcomes: dict[str, list[tuple[bool, bool]]] = {}
        for reader in readers:
            names = standing.config_maps_of(reader)
            read = [one for one in config_maps if one["metadata"]["name"] in names]
            pods = await api.selected("Pod", reader, gaps) if read else []
            for config_map in read if pods else ():
                name = component_of("ConfigMap", namespace, config_map["metadata"]["name"])
                outcomes.setdefault(name, []).append(standing.tried(config_map, pods))
        untried = sorted(name for name, seen in outcomes.items() if not any(ok for ok, _ in seen))
        return untried, [name for name in untried if any(failed for _, failed in outcomes[name])]
