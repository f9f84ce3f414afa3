"""Brings a database to this release's schema."""

from pathlib import Path

from sqlalchemy import Connection, exc, inspect, text

from ..errors import TransientError, UserError
from ..settings import StoreSettings
from .database import Store

_FOLDER = Path(__file__).with_name("migrations")
_LOCK = 0x53454E54


def open_store(settings: StoreSettings) -> Store:
    """Migrates first if the database is behind."""
    store = Store(settings)
    revisions = sorted(path.name[:4] for path in _FOLDER.glob("versions/[0-9]*.py"))
    try:
        current = store.read_now(_revision)
        if current is not None and current not in revisions:
            raise UserError("A newer release of SENTINEL wrote this database. Upgrade SENTINEL.")
        if current != revisions[-1]:
            store.transact_now(_upgrade)
    except TransientError as error:
        raise UserError(f"Check store.url: {error}") from None
    except exc.DBAPIError as error:
        advice = "Run `sentinel migrate` as the database's owner."
        raise UserError(f"Cannot open the store: {error.orig}. {advice}") from None
    return store


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return revision


def _upgrade(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    if connection.dialect.name == "postgresql":
        connection.execute(text("SELECT pg_advisory_xact_lock(:lock)"), {"lock": _LOCK})
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
    command.upgrade(config, "head")
