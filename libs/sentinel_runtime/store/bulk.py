"""Many rows as one value, where the driver would take a statement or a parameter for each."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

from pydantic_core import to_json
from sqlalchemy import (
    Connection,
    Result,
    Table,
    TextClause,
    bindparam,
    insert,
    select,
    text,
    update,
)

Rows = Sequence[Mapping[str, Any]]

_FEW = 2


def insert_all(connection: Connection, table: Table, rows: Rows) -> None:
    """Every row has the same columns."""
    if len(rows) > _FEW and connection.dialect.name == "postgresql":
        connection.execute(_inserting(table, tuple(rows[0])), {"rows": to_json(rows).decode()})
    elif rows:
        connection.execute(_plain_insert(table), rows)


def update_all(connection: Connection, table: Table, key: str, rows: Rows) -> None:
    """Each row names by `key` the stored one that it replaces, which the caller has locked."""
    if len(rows) > _FEW and connection.dialect.name == "postgresql":
        statement = _updating(table, key, tuple(rows[0]))
        connection.execute(statement, {"rows": to_json(rows).decode()})
    elif rows:
        connection.execute(_plain_update(table, key), [{**row, "_key": row[key]} for row in rows])


def select_all(
    connection: Connection, table: Table, key: str, values: Iterable[str]
) -> Result[*tuple[Any, ...]]:
    """The rows whose `key` is among the values."""
    statement = _selecting(table, key, connection.dialect.name)
    return connection.execute(statement, {"values": to_json(list(values)).decode()})


@cache
def _selecting(table: Table, key: str, dialect: str) -> Any:
    if dialect == "sqlite":
        among = "IN (SELECT value FROM json_each(:values))"
    else:
        among = "= ANY(ARRAY(SELECT json_array_elements_text(CAST(:values AS json))))"
    return select(table).where(text(f"{table.c[key].name} {among}"))


@cache
def _plain_insert(table: Table) -> Any:
    return insert(table)


@cache
def _plain_update(table: Table, key: str) -> Any:
    return update(table).where(table.c[key] == bindparam("_key"))


@cache
def _inserting(table: Table, columns: tuple[str, ...]) -> TextClause:
    names = ", ".join(f'"{table.c[name].name}"' for name in columns)
    return text(f"INSERT INTO {table.name} ({names}) SELECT {names} FROM {_given(table)}")


@cache
def _updating(table: Table, key: str, columns: tuple[str, ...]) -> TextClause:
    values = ", ".join(f'"{name}" = given."{table.c[name].name}"' for name in columns)
    same = f"{table.name}.{key} = given.{key}"
    return text(f"UPDATE {table.name} SET {values} FROM {_given(table)} WHERE {same}")


def _given(table: Table) -> str:
    return f"json_populate_recordset(NULL::{table.name}, CAST(:rows AS json)) AS given"
