"""What is kept of a message that cannot be used."""

import hashlib

from sentinel_contracts.audit import QuarantinedMessage

from . import clock
from .redaction import redact

_KEPT_BYTES = 64 * 2**10


def quarantined(
    subject: str, payload: bytes, reason: str, environment: str | None = None
) -> QuarantinedMessage:
    # Redacting more than is kept leaves no secret cut in half and so unrecognised.
    text = redact(payload[: 2 * _KEPT_BYTES].decode(errors="replace"))
    return QuarantinedMessage(
        id="q-" + hashlib.sha256(f"{subject}\n{text}".encode()).hexdigest()[:16],
        subject=redact(subject),
        reason=redact(reason)[:1000],
        payload=text[:_KEPT_BYTES],
        truncated=max(len(payload), len(text)) > _KEPT_BYTES,
        environment=environment and redact(environment)[:200],
        at=clock.now(),
    )
