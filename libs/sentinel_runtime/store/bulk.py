"""Many rows as one value, where the driver would take a statement or a parameter for each.

A statement's text is then the same for any number of rows, so the server plans it once.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from operator import itemgetter
from typing import Any

from pydantic_core import to_json
from sqlalchemy import (
    JSON,
    BindParameter,
    Boolean,
    ColumnElement,
    Connection,
    Dialect,
    Result,
    Table,
    Text,
    TypeDecorator,
    bindparam,
    column,
    insert,
    select,
    update,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement
from sqlalchemy.sql.selectable import TableValuedAlias

from .database import insert_new

Rows = Sequence[Mapping[str, Any]]


def among(key: ColumnElement[Any], parameter: str) -> ColumnElement[bool]:
    """Whether the column is one of the values that are given as that parameter."""
    return _Among(key, _listed(parameter)).as_comparison(1, 2)


def each(parameter: str) -> TableValuedAlias:
    """A row for each item that is given as that parameter, with the item as JSON in `value`."""
    return _Each(_listed(parameter)).table_valued(column("value", JSON))


def select_all(
    connection: Connection, table: Table, key: str, values: Iterable[str]
) -> Result[*tuple[Any, ...]]:
    """The rows whose `key` is among the values."""
    return connection.execute(_selecting(table, key), {"values": values})


def insert_all(connection: Connection, table: Table, rows: Rows, *, only_new: bool = False) -> None:
    """Every row has the same columns. `only_new` leaves out those whose keys are already there."""
    if _as_one(connection, rows):
        statement = _inserting(connection.dialect, table, tuple(rows[0]), only_new)
        connection.exec_driver_sql(statement, _columns(rows))
    elif rows:
        connection.execute(insert_new(connection, table) if only_new else _insert(table), rows)


def update_all(connection: Connection, table: Table, key: str, rows: Rows) -> None:
    """Each row names by `key` the stored one that it replaces, which the caller has locked."""
    if _as_one(connection, rows):
        statement = _updating(connection.dialect, table, key, tuple(rows[0]))
        connection.exec_driver_sql(statement, _columns(rows))
    elif rows:
        connection.execute(_update(table, key), [{**row, "_key": row[key]} for row in rows])


def _as_one(connection: Connection, rows: Rows) -> bool:
    return len(rows) > 1 and connection.dialect.name == "postgresql"


def _columns(rows: Rows) -> tuple[list[Any], ...]:
    return tuple(list(map(itemgetter(name), rows)) for name in rows[0])


class _JsonList(TypeDecorator[Iterable[Any]]):
    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Iterable[Any] | None, dialect: Dialect) -> str:
        return to_json(list(value or ())).decode()


def _listed(parameter: str) -> BindParameter[Any]:
    return bindparam(parameter, type_=_JsonList())


class _Among(FunctionElement[bool]):
    type, inherit_cache = Boolean(), True


class _Each(FunctionElement[Any]):
    inherit_cache = True


@compiles(_Among)
def _among(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    key, values = (compiler.process(part, **options) for part in element.clauses)
    if compiler.dialect.name == "sqlite":
        return f"{key} IN (SELECT value FROM json_each({values}))"
    kind = next(iter(element.clauses)).type.compile(compiler.dialect)
    return f"{key} = ANY(ARRAY(SELECT json_array_elements_text({values}::json)::{kind}))"


@compiles(_Each)
def _each(element: _Each, compiler: SQLCompiler, **options: Any) -> str:
    values = compiler.process(element.clauses, **options)
    sqlite = compiler.dialect.name == "sqlite"
    return f"json_each({values})" if sqlite else f"json_array_elements({values}::json)"


@cache
def _selecting(table: Table, key: str) -> Any:
    return select(table).where(among(table.c[key], "values"))


@cache
def _insert(table: Table) -> Any:
    return insert(table).inline()


@cache
def _update(table: Table, key: str) -> Any:
    return update(table).where(table.c[key] == bindparam("_key"))


@cache
def _inserting(dialect: Dialect, table: Table, columns: tuple[str, ...], only_new: bool) -> str:
    given, conflict = _given(dialect, table, columns), " ON CONFLICT DO NOTHING" * only_new
    return f"INSERT INTO {table.name} ({_quoted(columns)}) SELECT * FROM {given}{conflict}"


@cache
def _updating(dialect: Dialect, table: Table, key: str, columns: tuple[str, ...]) -> str:
    values = ", ".join(f'"{name}" = given."{name}"' for name in columns)
    same = f"{table.name}.{key} = given.{key}"
    return f"UPDATE {table.name} SET {values} FROM {_given(dialect, table, columns)} WHERE {same}"


def _given(dialect: Dialect, table: Table, columns: tuple[str, ...]) -> str:
    """Each column comes as one binary array, in which the server has no text to parse."""
    arrays = (f"%b::{table.c[name].type.compile(dialect)}[]" for name in columns)
    return f"unnest({', '.join(arrays)}) AS given ({_quoted(columns)})"


def _quoted(columns: tuple[str, ...]) -> str:
    return ", ".join(f'"{name}"' for name in columns)
