"""Alertmanager: what is firing, and silences."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from sentinel_contracts.tools import comms, infra, observe
from sentinel_runtime import clock
from sentinel_runtime.alert_labels import is_heartbeat, service_of, severity_of
from sentinel_runtime.targets import Alertmanager as Config

from ..bounds import cut_short
from .adapter import Check, NotHereError, Offer, offer
from .paired import Paired


class Alertmanager(Paired):
    name = "alertmanager"

    def __init__(self, config: Config, *, writes: bool) -> None:
        super().__init__("Alertmanager", config, writes=writes)

    def offers(self) -> Sequence[Offer]:
        return [
            offer(observe.LIST_ALERTS, self._alerts),
            offer(comms.SILENCE_ALERT, self._silence),
            offer(infra.GET_OPERATION, self._operation),
        ]

    async def check(self) -> Sequence[Check]:
        status = await self.reader.get("/api/v2/status")
        return [Check("connection", True, f"version {status['versionInfo']['version']}")]

    async def _alerts(self, query: observe.AlertsQuery) -> observe.AlertList:
        found = []
        for alert in await self.reader.get("/api/v2/alerts"):
            labels, notes = alert["labels"], alert["annotations"]
            name, service = labels.get("alertname", ""), service_of(labels)
            component = f"service/{service[:256]}" if service else None
            if not is_heartbeat(name) and (not query.components or component in query.components):
                found.append(
                    observe.FiringAlert(
                        name=name,
                        component=component,
                        severity=severity_of(labels),
                        started_at=alert["startsAt"],
                        summary=notes.get("summary") or notes.get("description", ""),
                        silenced=bool(alert["status"]["silencedBy"]),
                    )
                )
        found.sort(key=lambda alert: (alert.severity.rank, alert.started_at, alert.name))
        return observe.AlertList(
            alerts=found[: query.limit], **cut_short(len(found), query.limit, "alerts")
        )

    async def _silence(self, silence: comms.Silence) -> comms.SilenceReceipt:
        receipt: dict[str, Any] = {"operation_id": silence.operation_id, "changed": True}
        if made := await self._made_by(silence.operation_id):
            return comms.SilenceReceipt(**receipt, reference=made["id"], ends_at=made["endsAt"])
        now = clock.now()
        ends_at = now + timedelta(seconds=silence.duration_seconds)
        request = {
            "matchers": [
                {"name": name, "value": value, "isRegex": False, "isEqual": True}
                for name, value in silence.matchers.items()
            ],
            "startsAt": now.isoformat(),
            "endsAt": ends_at.isoformat(),
            "createdBy": _author(silence.operation_id),
            "comment": silence.comment or silence.investigation_id,
        }
        reply = await self.writer.send("POST", "/api/v2/silences", json=request)
        return comms.SilenceReceipt(**receipt, reference=reply.json()["silenceID"], ends_at=ends_at)

    async def _operation(self, query: infra.OperationQuery) -> infra.OperationStatus:
        """Not idempotent: two attempts in flight could each find no silence, and make one."""
        if query.tool != comms.SILENCE_ALERT.name:
            raise NotHereError(f"nothing keeps a record of {query.tool}")
        if made := await self._made_by(query.operation_id):
            return infra.OperationStatus(state="applied", reference=made["id"])
        return infra.OperationStatus()

    async def _made_by(self, operation_id: str) -> dict[str, Any] | None:
        silences = await self.reader.get("/api/v2/silences")
        return next((s for s in silences if s["createdBy"] == _author(operation_id)), None)


def _author(operation_id: str) -> str:
    return f"SENTINEL ({operation_id})"
