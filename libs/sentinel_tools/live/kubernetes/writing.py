"""Sends one write to Kubernetes, or tries it as a dry run.

A patch carries the change, the operation id and the `resourceVersion` that its checks were made
against. So the id is on the object exactly when the change was made, and of two attempts in
flight only one can succeed.
"""

import json
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from sentinel_contracts.changes import OWN_MANAGER, Difference
from sentinel_contracts.tools import infra

from ...backend import Failure, ToolError
from ..http import Reply
from . import helm
from .api import Api, Raw
from .edits import differences_of
from .history import OPERATIONS, annotations_of, operations
from .locating import path_to

_OPERATIONS_KEPT = 20
_CONFLICTS_TOLERATED = 8
_REFUSALS = (400, 403, 422)
_JSON_PATCH = {"Content-Type": "application/json-patch+json"}


@dataclass(frozen=True)
class Patch:
    values: Mapping[str, Any]
    """By JSON Pointer. None removes what is there."""
    annotations: dict[str, str] | None = None
    """None keeps the object's own."""
    note: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Create:
    manifest: Raw


@dataclass(frozen=True)
class Delete:
    evict: bool = False
    """Through the Eviction API, which keeps to disruption budgets."""


Write = Patch | Create | Delete


@dataclass(frozen=True)
class Prepared:
    found: Raw | None
    """The object that the write goes to, as it is now."""
    decide: Callable[[], Write | None]
    """Raises if the change is refused, and gives None if the object is already as asked."""
    pin: str | None = None


Prepare = Callable[[], Awaitable[Prepared]]


def refusal(reason: str) -> ToolError:
    return ToolError(Failure.PRECONDITION_FAILED, reason)


def require_same_object(raw: Raw, uid: str | None) -> None:
    if uid not in (None, raw["metadata"]["uid"]):
        raise refusal(f"the {reference_to(raw)} there is not the object that was approved")


def reference_to(raw: Raw) -> str:
    return f"{raw['kind'].lower()}/{raw['metadata']['name']}"


def made(raw: Raw | None, operation_id: str) -> dict[str, Any] | None:
    return next((e for e in operations(raw) if e["id"] == operation_id), None) if raw else None


class Writer:
    def __init__(self, api: Api) -> None:
        self._api = api

    async def apply(self, change: infra.Change, prepare: Prepare) -> dict[str, Any]:
        """A 409 proves that nothing was written, so every check is made again on a fresh read."""
        for _ in range(_CONFLICTS_TOLERATED):
            prepared = await prepare()
            raw = prepared.found
            receipt = {"operation_id": change.operation_id, "reference": raw and reference_to(raw)}
            if raw and (done := made(raw, change.operation_id)):
                if change.attempt < done["attempt"]:
                    raise ToolError(Failure.FENCED, f"attempt {done['attempt']} has been made")
                await self._hand_back(raw, change)
                return receipt | {"changed": True, "detail": "an earlier attempt made the change"}
            if (write := prepared.decide()) is None:
                return receipt | {"changed": False, "detail": "it was already as asked"}
            reply = await self._send(raw, write, change, dry=False)
            if reply.status != 409:
                if not isinstance(write, Delete):
                    await self._hand_back(reply.json(), change)
                return receipt | {"changed": True, "detail": ""}
        raise refusal("something else keeps changing it")

    async def rehearse(self, change: infra.Change, prepare: Prepare) -> infra.OperationStatus:
        """The server runs validation and admission as for the write itself, and stores nothing."""
        for _ in range(_CONFLICTS_TOLERATED):
            prepared = await prepare()
            raw, write = prepared.found, prepared.decide()
            diff: list[Difference] = []
            if write is not None:
                reply = await self._send(raw, write, change, dry=True)
                if reply.status == 409 and raw and isinstance(write, Create):
                    # The server says that the name is taken only once all else has passed.
                    diff = differences_of(raw, write.manifest)
                elif reply.status == 409:
                    continue
                elif raw and isinstance(write, Delete):
                    diff = [Difference(path=reference_to(raw), before="the whole object")]
                else:
                    diff = differences_of(raw, reply.json())
                if raw is None and not diff:
                    diff = [Difference(path=reference_to(reply.json()), after="the whole object")]
            return infra.OperationStatus(idempotent=True, diff=diff, pin=prepared.pin)
        raise refusal("something else keeps changing it")

    async def _send(self, raw: Raw | None, write: Write, change: infra.Change, dry: bool) -> Reply:
        reply = await self._request(raw, write, change, dry)
        if reply.status in _REFUSALS:
            error = reply.error()
            said = reply.json().get("message") if reply.content.startswith(b"{") else None
            raise ToolError(error.failure, f"Kubernetes says: {said}" if said else error.reason)
        return reply

    async def _request(
        self, raw: Raw | None, write: Write, change: infra.Change, dry: bool
    ) -> Reply:
        api = self._api
        sent: dict[str, Any] = {
            "params": {"fieldManager": OWN_MANAGER, "dryRun": "All" if dry else None},
            "allow": (409, *_REFUSALS),
        }
        if isinstance(write, Create):
            manifest = write.manifest
            heir = helm.heir_of_new(manifest)
            notes = annotations_of(manifest) | _recorded(manifest, change, heir)
            body = manifest | {"metadata": manifest["metadata"] | {"annotations": notes}}
            path = (await path_to(api, manifest)).rpartition("/")[0]
            return await api.send("POST", path, json=body, **sent)
        assert raw is not None
        path, meta = await path_to(api, raw), raw["metadata"]
        if isinstance(write, Patch):
            return await api.send(
                "PATCH", path, _JSON_PATCH, json=_patch(raw, change, write), **sent
            )
        # Where a delete has a body, the server reads `dryRun` from it and not from the address.
        options = {
            "preconditions": {"uid": meta["uid"], "resourceVersion": meta["resourceVersion"]},
            "dryRun": ["All"] if dry else [],
        }
        if not write.evict:
            body = {"apiVersion": "v1", "kind": "DeleteOptions", **options}
            return await api.send("DELETE", path, json=body, **sent)
        named = {"name": meta["name"], "namespace": meta["namespace"]}
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": named}
        sent["allow"] = (409, 429, *_REFUSALS)
        reply = await api.send(
            "POST", f"{path}/eviction", json=body | {"deleteOptions": options}, **sent
        )
        if reply.status == 429 and "budget" in reply.text:
            raise refusal(f"its disruption budget does not allow {meta['name']} to be deleted")
        if reply.status == 429:
            raise reply.error()
        return reply

    async def _hand_back(self, raw: Raw, change: infra.Change) -> None:
        """The change has been made, so no failure here may pass for a refusal."""
        try:
            for _ in range(_CONFLICTS_TOLERATED):
                owners = helm.handed_back(raw, made(raw, change.operation_id), OWN_MANAGER)
                if owners is None:
                    return
                path, version = await path_to(self._api, raw), raw["metadata"]["resourceVersion"]
                values = {"/metadata/resourceVersion": version, "/metadata/managedFields": owners}
                body = [{"op": "add", "path": key, "value": v} for key, v in values.items()]
                reply = await self._api.send("PATCH", path, _JSON_PATCH, json=body, allow=(409,))
                if reply.status != 409:
                    return
                raw = (await self._api.send("GET", path)).json()
            reason = "something else keeps changing it"
        except ToolError as error:
            reason = error.reason
        raise ToolError(Failure.BROKEN, f"its fields were not handed back to Helm: {reason}")


def _recorded(raw: Raw, change: infra.Change, note: Mapping[str, Any]) -> dict[str, str]:
    entry = {"id": change.operation_id, "attempt": change.attempt, **note}
    return {OPERATIONS: json.dumps([*operations(raw), entry][-_OPERATIONS_KEPT:])}


def _patch(raw: Raw, change: infra.Change, patch: Patch) -> list[dict[str, Any]]:
    annotations = annotations_of(raw) if patch.annotations is None else patch.annotations
    values = {
        "/metadata/resourceVersion": raw["metadata"]["resourceVersion"],
        "/metadata/annotations": annotations | _recorded(raw, change, patch.note),
        **patch.values,
    }
    return [
        {"op": "remove", "path": path} if v is None else {"op": "add", "path": path, "value": v}
        for path, v in values.items()
    ]
