"""Canonical digests: equal facts give equal digests in every process and every release."""

import hashlib

import rfc8785
from pydantic_core import to_jsonable_python


def canonical(value: object) -> bytes:
    """The RFC 8785 form of a model or JSON value."""
    return rfc8785.dumps(to_jsonable_python(value))


def digest(value: object) -> str:
    return "sha256:" + hashlib.sha256(canonical(value)).hexdigest()


def derive_id(prefix: str, *parts: object) -> str:
    """An Idempotency Key: the same parts always give the same id."""
    return f"{prefix}-{hashlib.sha256(canonical(parts)).hexdigest()[:16]}"
