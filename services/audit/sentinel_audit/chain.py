"""Links Audit Events into a keyed chain, and finds where a chain was tampered with."""

import hmac
import json
from collections.abc import Iterable, Sequence

from pydantic_core import to_json

from sentinel_contracts.audit import AuditEntry, AuditEvent, ChainHead
from sentinel_runtime.errors import UserError
from sentinel_runtime.redaction import scrub_json
from sentinel_runtime.secret import Secret

DAMAGED = "chain_damaged"
"""The kind of event that the sink chains when it must extend a head that it cannot trust."""

_SHORTEST_KEY = 32
_SIGNED_FORM = json.JSONEncoder(sort_keys=True, separators=(",", ":"))


class Keys:
    """The first key signs. Every key verifies, so that a retired one keeps old chains readable."""

    def __init__(self, keys: Sequence[str]) -> None:
        if not keys or min(map(len, keys)) < _SHORTEST_KEY:
            raise UserError(f"Set audit_keys to secrets of at least {_SHORTEST_KEY} characters.")
        self._keys = {_mac(key.encode(), "id")[:12]: key.encode() for key in keys}
        self.signing = next(iter(self._keys))

    @classmethod
    def configured(cls, secrets: Sequence[Secret]) -> "Keys":
        """One secret may hold several keys, so that a rotation changes no configuration."""
        return cls([key.strip() for secret in secrets for key in secret.read().split(",")])

    def sign(self, *parts: object) -> str:
        return _mac(self._keys[self.signing], *parts)

    def problem(self, key_id: str, signature: str, *parts: object) -> str | None:
        if key_id not in self._keys:
            return f"was signed with key {key_id}, which is not in audit_keys"
        expected = _mac(self._keys[key_id], *parts)
        return None if hmac.compare_digest(expected.encode(), signature.encode()) else "was altered"


def link(keys: Keys, event: AuditEvent, seq: int, previous: str) -> AuditEntry:
    # A plain hash of a short secret is guessed in a second, so these are keyed.
    hashed = {name: f"hmac:{keys.sign('value', value)}" for name, value in event.sensitive.items()}
    told = scrub_json(to_json(event, exclude={"sensitive"}))
    text = (told[:-1] + b',"sensitive":' + to_json(hashed) + b"}").decode()
    chain = event.investigation_id
    mac = keys.sign("entry", chain, seq, previous, text)
    return AuditEntry(
        chain=chain, seq=seq, event=text, previous=previous, key_id=keys.signing, mac=mac
    )


def head_of(keys: Keys, last: AuditEntry) -> ChainHead:
    signature = keys.sign("head", last.chain, last.seq, last.mac)
    return ChainHead(
        chain=last.chain, length=last.seq, mac=last.mac, key_id=keys.signing, signature=signature
    )


def pruned_head(keys: Keys, head: ChainHead) -> ChainHead:
    """Only a holder of the key can say that a chain's entries are rightly gone."""
    signature = keys.sign("pruned", head.chain, head.length, head.mac)
    return head.model_copy(update={"key_id": keys.signing, "signature": signature})


def is_pruned(keys: Keys, head: ChainHead) -> bool:
    return not keys.problem(
        head.key_id, head.signature, "pruned", head.chain, head.length, head.mac
    )


def head_problem(keys: Keys, head: ChainHead) -> str | None:
    problem = keys.problem(head.key_id, head.signature, "head", head.chain, head.length, head.mac)
    return f"its head {problem}" if problem else None


def verify(keys: Keys, entries: Iterable[AuditEntry], head: ChainHead | None) -> str | None:
    """The first problem of a chain, given its entries in order."""
    length, previous = 0, ""
    for entry in entries:
        length += 1
        if entry.seq != length or entry.previous != previous:
            return f"entry {length} is missing or out of order"
        parts = ("entry", entry.chain, entry.seq, entry.previous, entry.event)
        if problem := keys.problem(entry.key_id, entry.mac, *parts):
            return f"entry {length} {problem}"
        if DAMAGED in entry.event and json.loads(entry.event)["kind"] == DAMAGED:
            return f"it was found damaged before entry {length}"
        previous = entry.mac
    if head is None:
        return "its signed head is missing"
    if not length and is_pruned(keys, head):
        return None
    if problem := head_problem(keys, head):
        return problem
    if (head.length, head.mac) != (length, previous):
        return f"it has {length} entries, and its signed head says {head.length}"
    return None


def _mac(key: bytes, *parts: object) -> str:
    return hmac.digest(key, _SIGNED_FORM.encode(parts).encode(), "sha256").hex()
