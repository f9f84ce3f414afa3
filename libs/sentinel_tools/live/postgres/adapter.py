"""Statement statistics and plans from PostgreSQL. No statement of the application is ever run."""

import re
import secrets
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

import psycopg
from psycopg import errors

from sentinel_contracts.tools import observe

from ...backend import Failure, ToolError
from ..adapter import Check, NotHereError, Offer, offer
from ..answers import beyond, coverage
from .settings import Postgres

_Connection = psycopg.AsyncConnection[tuple[Any, ...]]

_QUERY_LENGTH = 4000
_PLAN_NODES = 500

# Set for the transaction only, since a pooler refuses start-up options and shares sessions.
_BOUNDS = """
    SELECT pg_catalog.set_config('statement_timeout', '5s', true),
           pg_catalog.set_config('lock_timeout', '1s', true),
           pg_catalog.set_config('plan_cache_mode', 'force_generic_plan', true)
"""
# Every statement of ours names pg_catalog, which keeps them out of the answer.
_ROWS = """
    FROM pg_stat_statements
    WHERE dbid = (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database())
      AND (%(role)s::text IS NULL OR pg_get_userbyid(userid) = %(role)s)
"""
_PLANNABLE = r"""
    AND query ~* '^(\s|\(|/\*([^*]|\*+[^*/])*\*+/|--[^\n]*\n)*(select|with|insert|update|delete)\M'
    AND query !~ 'pg_catalog|pg_stat_statements'
"""
_SLOWEST = f"""
    SELECT queryid::text, left(min(query), {_QUERY_LENGTH}), sum(calls)::bigint,
           sum(total_exec_time) / 1000, sum(rows)::bigint
    {_ROWS} {_PLANNABLE} AND calls > 0
    GROUP BY queryid ORDER BY 4 DESC LIMIT %(limit)s
"""
_HIDDEN = f"SELECT count(*) {_ROWS} AND queryid IS NULL"
_TEXT = f"SELECT query {_ROWS} {_PLANNABLE} AND queryid::text = %(id)s LIMIT 1"
_PARAMETERS = """
    SELECT cardinality(parameter_types) FROM pg_catalog.pg_prepared_statements WHERE name = %s
"""
_SIZES = """
    SELECT DISTINCT ON (relname) relname, greatest(reltuples, pg_stat_get_live_tuples(oid))
    FROM pg_catalog.pg_class WHERE relname = ANY(%s)
    ORDER BY relname, pg_table_is_visible(oid) DESC
"""
# Normalising turns `interval '1 day'` into `interval $1`, which is not SQL.
_TYPED_CONSTANT = re.compile(r"(?i)\b(interval|date|time|timestamp|timestamptz) (\$\d+)")


class PostgresAdapter:
    name = "postgres"

    def __init__(self, databases: Sequence[Postgres]) -> None:
        self._databases = databases

    def offers(self) -> list[Offer]:
        return [
            offer(observe.GET_SLOW_QUERIES, self.get_slow_queries),
            offer(observe.GET_QUERY_PLAN, self.get_query_plan),
        ]

    async def get_slow_queries(self, query: observe.SlowQueriesQuery) -> observe.SlowQueries:
        if (database := self._database_of(query.component)) is None:
            return observe.SlowQueries()
        given = {"role": database.role, "limit": query.limit}
        async with _reading(database) as connection:
            rows = await _all(connection, _SLOWEST, given)
            [(hidden,)] = await _all(connection, _HIDDEN, given)
        unseen = f"postgres hides {hidden} statements of other roles: grant pg_read_all_stats"
        if hidden and not rows:
            raise ToolError(Failure.DENIED, unseen)
        statistics = [
            observe.QueryStatistics(
                query_id=query_id,
                query=text,
                calls=calls,
                mean_seconds=seconds / calls,
                total_seconds=seconds,
                rows=returned,
            )
            for query_id, text, calls, seconds, returned in rows
        ]
        return observe.SlowQueries(queries=statistics, **coverage(unseen if hidden else None))

    async def get_query_plan(self, query: observe.PlanQuery) -> observe.QueryPlan:
        if (database := self._database_of(query.component)) is None:
            raise NotHereError(f"no entry of postgres lists {query.component} among its services")
        async with _reading(database) as connection:
            found = await _all(connection, _TEXT, {"role": database.role, "id": query.query_id})
            if not found:
                raise ToolError(Failure.UNAVAILABLE, "pg_stat_statements holds no such statement")
            nodes = list(_depth_first(await _generic_plan(connection, found[0][0])))
            relations = [node["Relation Name"] for node in nodes if "Relation Name" in node]
            sizes: dict[str, float] = dict(await _all(connection, _SIZES, [relations]))
        plan = [
            observe.PlanNode(
                node_type=node["Node Type"],
                relation=node.get("Relation Name"),
                index=node.get("Index Name"),
                filter=node.get("Filter"),
                estimated_rows=node["Plan Rows"],
                total_cost=node["Total Cost"],
                relation_rows=sizes.get(node.get("Relation Name")),
            )
            for node in nodes[:_PLAN_NODES]
        ]
        cut = beyond(nodes, _PLAN_NODES, "nodes")
        return observe.QueryPlan(nodes=plan, **coverage(cut))

    async def check(self) -> list[Check]:
        return [check for database in self._databases for check in await self._check(database)]

    async def close(self) -> None:
        """No connection outlives a call: a database in trouble has none to spare."""

    async def _check(self, database: Postgres) -> list[Check]:
        component, services = f"service/{database.services[0]}", ", ".join(database.services)
        statistics, plans = f"statistics for {services}", f"plans for {services}"
        try:
            slow = await self.get_slow_queries(observe.SlowQueriesQuery(component=component))
        except ToolError as error:
            return [Check(statistics, False, error.reason)]
        checks = [
            Check(statistics, not slow.detail, slow.detail or "pg_stat_statements is readable")
        ]
        reads = [query for query in slow.queries if query.query.lower().startswith("select")]
        for query in reads[:1]:
            try:
                await self.get_query_plan(
                    observe.PlanQuery(component=component, query_id=query.query_id)
                )
                checks.append(Check(plans, True, "the costliest SELECT can be explained"))
            except ToolError as error:
                checks.append(Check(plans, False, error.reason, [observe.GET_QUERY_PLAN]))
        return checks

    def _database_of(self, component: str) -> Postgres | None:
        for database in self._databases:
            if component in (f"service/{service}" for service in database.services):
                return database
        return None


async def _generic_plan(connection: _Connection, text: str) -> Any:
    """The plan for any values of the parameters, since the statistics keep none."""
    name = f"sentinel_{secrets.token_hex(8)}"
    statement = _TYPED_CONSTANT.sub(r"\2::\1", text)
    # Asking for binary results selects the protocol in which one message is one statement.
    await connection.execute(f"PREPARE {name} AS {statement}".encode(), binary=True)
    try:
        async with connection.transaction():
            [(count,)] = await _all(connection, _PARAMETERS, [name])
            values = f"({', '.join(['NULL'] * count)})" if count else ""
            [(plans,)] = await _all(connection, f"EXPLAIN (FORMAT JSON) EXECUTE {name}{values}")
    finally:
        await connection.execute(f"DEALLOCATE {name}".encode())
    return plans[0]["Plan"]


def _depth_first(root: Any) -> Iterator[Any]:
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        pending += reversed(node.get("Plans", []))


async def _all(connection: _Connection, sql: str, given: Any = None) -> list[tuple[Any, ...]]:
    return await (await connection.execute(sql.encode(), given)).fetchall()


@asynccontextmanager
async def _reading(database: Postgres) -> AsyncIterator[_Connection]:
    """A read-only transaction that is never committed."""
    try:
        connection = await psycopg.AsyncConnection.connect(
            database.dsn.read(),
            connect_timeout=5,
            application_name="sentinel",
            prepare_threshold=None,
        )
    except psycopg.ProgrammingError:
        # The library's message would repeat the string, password and all.
        raise ToolError(Failure.INVALID, "the dsn of postgres is no connection string") from None
    except psycopg.Error as error:
        raise _tool_error(error) from error
    try:
        await connection.set_read_only(True)
        await connection.execute(_BOUNDS)
        yield connection
    except psycopg.Error as error:
        raise _tool_error(error) from error
    finally:
        await connection.close()


def _tool_error(error: psycopg.Error) -> ToolError:
    said = error.diag.message_primary or " ".join(str(error).split())
    reason = f"postgres: {said[:300]}"
    # A failure to connect carries no SQLSTATE.
    if isinstance(error, errors.InsufficientPrivilege) or re.search("password|pg_hba", said):
        return ToolError(Failure.DENIED, reason)
    if "pg_stat_statements" in said:
        advice = "add it to shared_preload_libraries, then CREATE EXTENSION pg_stat_statements"
        return ToolError(Failure.UNAVAILABLE, f"{reason}; {advice}")
    if re.search("too many|connection slots", said):
        return ToolError(Failure.RATE_LIMITED, reason)
    if isinstance(error, errors.QueryCanceled | errors.LockNotAvailable | errors.ConnectionTimeout):
        return ToolError(Failure.TIMEOUT, reason)
    broken = isinstance(error, psycopg.OperationalError)
    return ToolError(Failure.BROKEN if broken else Failure.INVALID, reason)
