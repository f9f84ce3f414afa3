"""`POST /api/v1/alerts/{source}`."""

import asyncio
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Path, Request

from sentinel_contracts.api import Accepted, Rejection
from sentinel_contracts.base import Environment
from sentinel_contracts.command import Role
from sentinel_runtime import clock
from sentinel_runtime.errors import TransientError
from sentinel_runtime.secret import Secret

from .. import deliveries, formats
from ..intake import Tally
from .access import Control, authenticate, read_body

_IN_FLIGHT = 256
_LISTED_REJECTIONS = 100
_BODY: dict[str, Any] = {
    "requestBody": {"required": True, "content": {"application/json": {"schema": {}}}}
}

router = APIRouter(tags=["alerts"])

_slots = asyncio.Semaphore(_IN_FLIGHT)


@router.post("/alerts/{source}", status_code=202, openapi_extra=_BODY)
async def receive_alerts(
    request: Request,
    control: Control,
    source: Annotated[str, Path(json_schema_extra={"enum": list(formats.SOURCES)})],
    environment: Environment | None = None,
) -> Accepted:
    """Takes a webhook as its sender writes it, and answers once the alerts are stored."""
    secrets: dict[Any, Secret] = control.settings.alert_secrets
    if source not in secrets:
        await authenticate(request, Role.ALERT_SOURCE)
    if source not in formats.SOURCES:
        raise HTTPException(404, f"source: must be one of {', '.join(formats.SOURCES)}")
    body, headers = await read_body(request, formats.MAX_BYTES), dict(request.headers)
    if source in secrets and not formats.verify_signature(
        source, body, headers, secrets[source].read(), clock.now()
    ):
        raise HTTPException(401, "The webhook's signature is missing, wrong or too old.")

    if _slots.locked():
        raise TransientError("too many alert deliveries are waiting")
    async with _slots:
        read = partial(deliveries.read, control.settings, source, body, headers, environment)
        received = await asyncio.to_thread(read)
        tally = await deliveries.store(control, [received])
    if received.delivery.rejected and not received.delivery.alerts:
        raise unreadable(received.delivery)
    return accepted(received.delivery, tally)


def unreadable(delivery: formats.Delivery) -> HTTPException:
    return HTTPException(422, "; ".join(f"{r.field}: {r.reason}" for r in delivery.rejected[:5]))


def accepted(delivery: formats.Delivery, tally: Tally) -> Accepted:
    listed = delivery.rejected[:_LISTED_REJECTIONS]
    return Accepted(
        investigations=list(tally.investigations),
        new=tally.new,
        duplicates=tally.duplicates,
        resolved=tally.resolved,
        ignored=delivery.ignored,
        truncated=delivery.truncated,
        rejected=[Rejection(field=item.field, reason=item.reason) for item in listed],
    )
