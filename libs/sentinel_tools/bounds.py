"""How an answer says that its limit left something out."""

from typing import Any

from sentinel_contracts.evidence import Availability


def cut_short(found: int, limit: int, things: str) -> dict[str, Any]:
    """The `availability` and `detail` fields of a read's output."""
    if found <= limit:
        return {}
    detail = f"{found} {things} match, and the limit is {limit}"
    return {"availability": Availability.PARTIAL, "detail": detail}
