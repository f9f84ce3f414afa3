"""Bearer tokens. Only a hash is stored, which is safe because a token is 256 random bits."""

import hashlib
import secrets
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, insert, or_, select, update

from sentinel_contracts.command import Principal, Role

from .tables import credentials


def create(
    connection: Connection, principal: Principal, now: datetime, expires_at: datetime | None = None
) -> str:
    token = "sntl_" + secrets.token_urlsafe(32)
    row = {"name": principal.name, "role": principal.role, "expires_at": expires_at}
    connection.execute(insert(credentials).values(hash=_hash(token), created_at=now, **row))
    return token


def authenticate(
    connection: Connection, token: str, now: datetime, *, lock: bool = False
) -> Principal | None:
    found = select(credentials).where(credentials.c.hash == _hash(token), _valid(now))
    row = connection.execute(found.with_for_update() if lock else found).first()
    return Principal(name=row.name, role=row.role) if row else None


def expiry(connection: Connection, token: str) -> datetime | None:
    found = select(credentials.c.expires_at).where(credentials.c.hash == _hash(token))
    ends: datetime | None = connection.scalar(found)
    return ends


def retire(connection: Connection, token: str, until: datetime) -> None:
    """The token stops working now. Its holder keeps the role until then, for approvals given."""
    ends = min(until, expiry(connection, token) or until)
    this = update(credentials).where(credentials.c.hash == _hash(token))
    connection.execute(this.values(hash=f"retired:{_hash(token)}", expires_at=ends))


def holds(connection: Connection, name: str, role: Role, now: datetime) -> bool:
    held = select(credentials.c.role).where(credentials.c.name == name, _valid(now))
    return any(Role(found).includes(role) for found in connection.scalars(held))


def everyone(connection: Connection, now: datetime) -> list[Principal]:
    found = select(credentials.c.name, credentials.c.role).where(_valid(now)).distinct()
    rows = connection.execute(found.order_by(credentials.c.name))
    return [Principal(name=row.name, role=row.role) for row in rows]


def revoke(connection: Connection, name: str, now: datetime) -> int:
    """Revokes every token of that name, and answers how many there were."""
    # A sign-in locks its token. Waiting for it first lets the update see the session it makes.
    connection.execute(select(credentials).where(credentials.c.name == name).with_for_update())
    theirs = update(credentials).where(credentials.c.name == name, _valid(now))
    return connection.execute(theirs.values(revoked_at=now)).rowcount


def _valid(now: datetime) -> ColumnElement[bool]:
    unexpired = or_(credentials.c.expires_at.is_(None), credentials.c.expires_at > now)
    return credentials.c.revoked_at.is_(None) & unexpired


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
