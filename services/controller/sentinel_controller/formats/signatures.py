"""Checks that a delivery came from whoever holds the shared secret."""

import hmac
from collections.abc import Mapping
from datetime import datetime

GRAFANA_SIGNATURE = "x-grafana-alerting-signature"
GRAFANA_TIMESTAMP = "x-grafana-alerting-timestamp"
PAGERDUTY_SIGNATURE = "x-pagerduty-signature"
MAX_SKEW_SECONDS = 300


def verify_signature(
    source: str, body: bytes, headers: Mapping[str, str], secret: str, now: datetime
) -> bool:
    """False for a format that has no signature: its sender needs a bearer token."""
    if source == "pagerduty":
        # While a secret is being rotated there is one signature for each.
        offered = [part.strip() for part in headers.get(PAGERDUTY_SIGNATURE, "").split(",")]
        return _signed(body, secret, [part[3:] for part in offered if part.startswith("v1=")])
    if source == "grafana":
        if (stamp := headers.get(GRAFANA_TIMESTAMP)) is not None:
            if not _is_fresh(stamp, now):
                return False
            body = stamp.encode() + b":" + body
        return _signed(body, secret, [headers.get(GRAFANA_SIGNATURE, "").strip()])
    return False


def _is_fresh(stamp: str, now: datetime) -> bool:
    is_number = stamp.isascii() and stamp.isdigit() and len(stamp) <= 12
    return is_number and abs(now.timestamp() - int(stamp)) <= MAX_SKEW_SECONDS


def _signed(content: bytes, secret: str, offered: list[str]) -> bool:
    expected = hmac.digest(secret.encode(), content, "sha256").hex()
    return bool(secret) and any(
        signature.isascii() and hmac.compare_digest(signature.lower(), expected)
        for signature in offered
    )
