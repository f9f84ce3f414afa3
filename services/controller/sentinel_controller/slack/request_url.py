"""`POST /slack/interactions`: clicks that Slack signs and sends to a public address."""

import hmac
import json
import re
from collections.abc import Mapping
from datetime import datetime
from urllib.parse import parse_qs

from fastapi import APIRouter, HTTPException, Request, Response

from sentinel_runtime import clock
from sentinel_runtime.errors import TransientError
from sentinel_runtime.secret import Secret

from ..api.access import read_body
from .clicks import MAX_AGE_SECONDS, MAX_BYTES, Clicks


def routes(signing_secret: Secret, clicks: Clicks) -> APIRouter:
    router = APIRouter()

    @router.post("/slack/interactions")
    async def receive_interaction(request: Request) -> Response:
        body = await read_body(request, MAX_BYTES)
        if not is_signed(body, request.headers, signing_secret.read(), clock.now()):
            raise HTTPException(401, "Slack's signature is missing, wrong or too old.")
        try:
            payload = json.loads(parse_qs(body.decode())["payload"][0])
        except (KeyError, ValueError, RecursionError):
            raise HTTPException(400, "payload: must be a form field that holds JSON") from None
        if not clicks.take(payload):
            raise TransientError("too many clicks are waiting")
        return Response()

    return router


def is_signed(body: bytes, headers: Mapping[str, str], secret: str, now: datetime) -> bool:
    stamp = headers.get("x-slack-request-timestamp", "")
    if not (secret and re.fullmatch("[0-9]{1,12}", stamp)):
        return False
    expected = "v0=" + hmac.digest(secret.encode(), f"v0:{stamp}:".encode() + body, "sha256").hex()
    matches = hmac.compare_digest(expected.encode(), headers.get("x-slack-signature", "").encode())
    return matches and abs(now.timestamp() - int(stamp)) <= MAX_AGE_SECONDS
