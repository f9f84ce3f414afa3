"""Packs Audit Events into messages that the bus can carry."""

import secrets
from collections.abc import Iterable, Iterator

from pydantic_core import to_json

from sentinel_contracts.audit import AuditEvent

_BYTES = 256 * 2**10


def batches(events: Iterable[AuditEvent]) -> Iterator[tuple[str, bytes]]:
    """The id and JSON of each `AuditBatch`. An event that is longer than a batch goes alone."""
    packed: list[list[bytes]] = []
    room = 0
    for encoded in map(to_json, events):
        size = len(encoded)
        if size > room:
            packed.append([])
            room = _BYTES
        packed[-1].append(encoded)
        room -= size
    for some in packed:
        name = f"ab-{secrets.token_hex(12)}"
        yield name, b'{"id":"%b","events":[%b]}' % (name.encode(), b",".join(some))
