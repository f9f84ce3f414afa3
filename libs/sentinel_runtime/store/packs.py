"""An Investigation that has long been over is kept in one compressed row.

Its records and audit entries repeat each other's words, so they shrink far more together than row
by row. Packing changes no byte of what is read back. What is added later lies in rows again, until
the next packing.
"""

import json
import lzma
from dataclasses import dataclass, field

from pydantic_core import to_json
from sqlalchemy import Connection, delete, insert, select, update

from sentinel_contracts.audit import AuditEntry

from . import tables
from .tables import audit_entries, investigations, packs


@dataclass(frozen=True)
class Pack:
    records: dict[int, str] = field(default_factory=dict)
    """Each one's JSON, by its number."""
    entries: list[AuditEntry] = field(default_factory=list)


def read(connection: Connection, name: str) -> Pack:
    """Read it after the rows, so that a packing in between hides nothing. Raises `ValueError`."""
    body = connection.scalar(select(packs.c.body).where(packs.c.investigation_id == name))
    if body is None:
        return Pack()
    try:
        records, entries = json.loads(lzma.decompress(body))
        return Pack(dict(records), [AuditEntry.model_validate(entry) for entry in entries])
    except (lzma.LZMAError, TypeError) as error:
        raise ValueError(f"the pack of {name} cannot be read") from error


def is_packed(connection: Connection, name: str) -> bool:
    found = select(packs.c.version).where(packs.c.investigation_id == name)
    return connection.scalar(found) is not None


def records(connection: Connection, name: str) -> dict[int, str]:
    """Every record's JSON, in order, wherever it lies."""
    rows = tables.records
    ours = select(rows.c.seq, rows.c.body).where(rows.c.investigation_id == name)
    loose = {row.seq: row.body for row in connection.execute(ours)}
    return dict(sorted((read(connection, name).records | loose).items()))


def with_packed(connection: Connection, name: str, loose: list[AuditEntry]) -> list[AuditEntry]:
    every = {entry.seq: entry for entry in (*read(connection, name).entries, *loose)}
    return [every[seq] for seq in sorted(every)]


def pack(connection: Connection, name: str, chain: list[AuditEntry]) -> None:
    """Hold the locks of the Investigation and of its chain's head.

    The last entry stays a row, since the next one is linked to it.
    """
    this = investigations.c.id == name
    row = connection.execute(select(investigations).where(this)).one()
    # An entry repeats a record that lies much further back than zlib's 32 KiB window.
    body = lzma.compress(to_json([list(records(connection, name).items()), chain[:-1]]), preset=4)
    connection.execute(delete(packs).where(packs.c.investigation_id == name))
    connection.execute(insert(packs).values(investigation_id=name, version=row.version, body=body))
    connection.execute(delete(tables.records).where(tables.records.c.investigation_id == name))
    earlier = (audit_entries.c.chain == name) & (audit_entries.c.seq < chain[-1].seq)
    connection.execute(delete(audit_entries).where(earlier))
    state = tables.PackableText.packed(row.body)
    connection.execute(update(investigations).where(this).values(body=state))
