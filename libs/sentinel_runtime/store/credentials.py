"""Bearer tokens. Only a hash is stored, which is safe because a token is 256 random bits."""

import hashlib
import secrets
from datetime import datetime

from sqlalchemy import (
    BindParameter,
    ColumnElement,
    Connection,
    Subquery,
    Table,
    bindparam,
    insert,
    or_,
    select,
    union,
    update,
)

from sentinel_contracts.command import Principal, Role

from .tables import credentials, sessions


def valid(rows: Table, now: datetime | BindParameter[datetime]) -> ColumnElement[bool]:
    return rows.c.revoked_at.is_(None) & or_(rows.c.expires_at.is_(None), rows.c.expires_at > now)


_KINDS = (credentials, sessions)
_BY_HASH = select(credentials).where(
    credentials.c.hash == bindparam("hash"), valid(credentials, bindparam("now"))
)


def create(
    connection: Connection, principal: Principal, now: datetime, expires_at: datetime | None = None
) -> str:
    token = "sntl_" + secrets.token_urlsafe(32)
    row = {"name": principal.name, "role": principal.role, "expires_at": expires_at}
    connection.execute(insert(credentials).values(hash=hash_of(token), created_at=now, **row))
    return token


def authenticate(connection: Connection, token: str, now: datetime) -> Principal | None:
    row = connection.execute(_BY_HASH, {"hash": hash_of(token), "now": now}).first()
    return Principal(name=row.name, role=row.role) if row else None


def holds(connection: Connection, name: str, role: Role, now: datetime) -> bool:
    holders = _holders(now)
    held = select(holders.c.role).where(holders.c.name == name)
    return any(Role(found).includes(role) for found in connection.scalars(held))


def everyone(connection: Connection, now: datetime) -> list[Principal]:
    rows = connection.execute(select(_holders(now)).order_by("name"))
    return [Principal(name=row.name, role=row.role) for row in rows]


def revoke(connection: Connection, name: str, now: datetime) -> int:
    """Revokes every token and session of that name, and answers how many there were."""
    theirs = (update(rows).where(rows.c.name == name, valid(rows, now)) for rows in _KINDS)
    return sum(connection.execute(some.values(revoked_at=now)).rowcount for some in theirs)


def hash_of(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def _holders(now: datetime) -> Subquery:
    each = (
        select(rows.c.name, rows.c.role).where(valid(rows, now), rows.c.role.is_not(None))
        for rows in _KINDS
    )
    return union(*each).subquery()
