"""Canonical digests: equal facts give equal digests in every process and every release."""

import hashlib
from datetime import datetime

import rfc8785
from pydantic_core import to_json, to_jsonable_python


def canonical(value: object) -> bytes:
    """The RFC 8785 form of a model or JSON value."""
    # The forms differ only in numbers and in the order of keys, and this one is far quicker.
    if _only_text(value):
        return to_json(value)
    return rfc8785.dumps(to_jsonable_python(value))


def digest(value: object) -> str:
    return "sha256:" + hashlib.sha256(canonical(value)).hexdigest()


def derive_id(prefix: str, *parts: object) -> str:
    """An Idempotency Key: the same parts always give the same id."""
    return f"{prefix}-{hashlib.sha256(canonical(parts)).hexdigest()[:16]}"


def _only_text(value: object) -> bool:
    if isinstance(value, (list, tuple)):
        return all(map(_only_text, value))
    return value is None or isinstance(value, (str, datetime))
