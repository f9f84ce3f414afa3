"""Statistics and plans from a real PostgreSQL, through the role that the manual describes."""

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from sentinel_contracts.evidence import Availability
from sentinel_contracts.tools import observe
from sentinel_tools.backend import Failure
from tests.support.live import failure_of
from tests.support.servers import free_port, postgres

pytestmark = pytest.mark.xdist_group("postgres-source")

SHOP = "service/shop"


@pytest.fixture(scope="module")
def server():
    with postgres() as server:
        with psycopg.connect(server.url(), autocommit=True) as admin:
            admin.execute("CREATE ROLE reader LOGIN PASSWORD 'r' IN ROLE pg_read_all_stats")
            admin.execute("CREATE ROLE stranger LOGIN PASSWORD 'r'")
            admin.execute("CREATE ROLE crowded LOGIN PASSWORD 'r' CONNECTION LIMIT 0")
        yield server


@pytest.fixture
def app(server):
    with psycopg.connect(url := server.create_database(), autocommit=True) as connection:
        connection.url = url
        connection.execute("""
            CREATE EXTENSION pg_stat_statements;
            CREATE TABLE orders AS
                SELECT n AS id, n AS buyer, now() AS placed FROM generate_series(1, 5000) n;
            ANALYZE orders;
            GRANT SELECT ON orders TO reader;
        """)
        yield connection


@pytest.fixture
def connect(live, app, monkeypatch):
    def connect(user="reader", role=None, **changes):
        login = {"user": user, "password": "r"} if user else {}
        monkeypatch.setenv("DSN", make_conninfo(app.url, **login | changes))
        return live(postgres=[{"dsn": {"env": "DSN"}, "services": ["shop"], "role": role}])

    return connect


async def plan_of(ask, text):
    slow = await ask(observe.GET_SLOW_QUERIES, component=SHOP)
    [statement] = [query for query in slow.queries if text in query.query]
    return (await ask(observe.GET_QUERY_PLAN, component=SHOP, query_id=statement.query_id)).nodes


async def test_statements_come_costliest_first_without_their_values_or_our_own(app, connect):
    ask = connect()
    assert (await ask(observe.GET_SLOW_QUERIES, component=SHOP)).queries == []
    for buyer in (4711, 4712):
        app.execute(f"SELECT id FROM orders WHERE buyer = {buyer}")
    app.execute("/* a comment */ SELECT pg_sleep(0.3)")
    first, second = (await ask(observe.GET_SLOW_QUERIES, component=SHOP)).queries
    assert "pg_sleep" in first.query and 0.3 <= first.mean_seconds < 30
    assert (second.query, second.calls, second.rows) == (
        "SELECT id FROM orders WHERE buyer = $1",
        2,
        2,
    )
    assert (await ask(observe.GET_SLOW_QUERIES, component=SHOP, limit=1)).queries == [first]
    assert not (await ask(observe.GET_SLOW_QUERIES, component="service/stateless")).queries
    assert not (await connect(role="stranger")(observe.GET_SLOW_QUERIES, component=SHOP)).queries


async def test_the_plan_shows_a_scan_until_there_is_an_index(app, connect):
    app.execute("SELECT id FROM orders WHERE buyer = 7")
    [scan] = await plan_of(connect(), "buyer")
    assert (scan.node_type, scan.relation, scan.filter) == ("Seq Scan", "orders", "(buyer = $1)")
    assert scan.relation_rows >= 5000
    app.execute("CREATE INDEX by_buyer ON orders (buyer)")
    [lookup] = await plan_of(connect(), "buyer")
    assert (lookup.node_type, lookup.index) == ("Index Scan", "by_buyer")


async def test_percent_signs_and_typed_constants_do_not_stop_a_plan(app, connect):
    app.execute("SELECT id % 2 FROM orders WHERE placed > now() - interval '1 day' LIMIT 3")
    assert [node.node_type for node in await plan_of(connect(), "placed")] == ["Limit", "Seq Scan"]


async def test_explaining_a_write_changes_nothing_even_for_a_superuser(app, connect):
    app.execute("CREATE SEQUENCE runs")
    app.execute("UPDATE orders SET buyer = -1 WHERE id = (SELECT nextval('runs'))")
    assert (await plan_of(connect(user=None), "UPDATE"))[0].node_type == "ModifyTable"
    assert app.execute("SELECT last_value FROM runs").fetchone() == (1,)


async def test_a_statements_id_stays_text(app, connect):
    app.execute("SELECT id FROM orders")
    asked = connect()(observe.GET_QUERY_PLAN, component=SHOP, query_id="' OR ''='")
    assert (await failure_of(asked)).failure is Failure.UNAVAILABLE


async def test_a_role_that_may_not_see_statements_is_told_which_grant_it_lacks(app, connect):
    app.execute("SELECT id FROM orders")
    ask = connect("stranger")
    denied = await failure_of(ask(observe.GET_SLOW_QUERIES, component=SHOP))
    assert denied.failure is Failure.DENIED and "pg_read_all_stats" in denied.reason
    app.execute("SET ROLE stranger; SELECT 1")
    assert (
        await ask(observe.GET_SLOW_QUERIES, component=SHOP)
    ).availability is Availability.PARTIAL


async def test_the_check_finds_a_table_that_may_not_be_read(app, connect):
    app.execute("SELECT id FROM orders; REVOKE SELECT ON orders FROM reader")
    [adapter] = connect().backend.adapters("production")
    statistics, plans = await adapter.check()
    assert statistics.ok and not plans.ok and "permission denied" in plans.detail


async def test_a_locked_table_is_a_timeout_and_not_a_queue(app, connect):
    app.execute("SELECT id FROM orders")
    with app.transaction():
        app.execute("LOCK orders")
        assert (await failure_of(plan_of(connect(), "orders"))).failure is Failure.TIMEOUT


async def test_a_missing_extension_says_how_to_add_it(app, connect):
    app.execute("DROP EXTENSION pg_stat_statements")
    missing = await failure_of(connect()(observe.GET_SLOW_QUERIES, component=SHOP))
    assert missing.failure is Failure.UNAVAILABLE and "CREATE EXTENSION" in missing.reason


async def test_each_failure_to_connect_has_its_kind_and_repeats_no_password(connect, monkeypatch):
    for changes, failure in (
        ({"password": "hunter2"}, Failure.DENIED),
        ({"user": "crowded"}, Failure.RATE_LIMITED),
        ({"port": free_port(), "password": "hunter2"}, Failure.BROKEN),
    ):
        error = await failure_of(connect(**changes)(observe.GET_SLOW_QUERIES, component=SHOP))
        assert error.failure is failure and "hunter2" not in error.reason
    ask = connect()
    monkeypatch.setenv("DSN", "hunter2")
    error = await failure_of(ask(observe.GET_SLOW_QUERIES, component=SHOP))
    assert error.failure is Failure.INVALID and "hunter2" not in error.reason


@pytest.mark.parametrize("contract", [observe.GET_SLOW_QUERIES, observe.GET_QUERY_PLAN])
async def test_conformance(app, connect, contract):
    app.execute("SELECT id FROM orders WHERE buyer = 7")
    app.execute("SELECT count(*) FROM orders")
    ask = connect()
    slowest = (await ask(observe.GET_SLOW_QUERIES, component=SHOP)).queries[0]
    await ask.conforms(contract, component=SHOP, query_id=slowest.query_id)
