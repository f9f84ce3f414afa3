"""Full-text search, in each database's own engine."""

from functools import partial

from sqlalchemy import event

from sentinel_contracts.api import InvestigationFilter
from sentinel_controller import queries


def listed(rig, **wanted):
    page = rig.store.read_now(partial(queries.summaries, InvestigationFilter(**wanted)))
    return [one.id for one in page.items], page.total


async def test_a_search_is_ordered_paged_and_counted_as_a_list_is_and_uses_the_index(rig):
    await rig.fire("three-incidents")
    every, total = listed(rig)
    assert total == 3

    for offset in range(4):
        page = {"offset": offset, "limit": 2}
        assert listed(rig, q="SERVI", **page) == listed(rig, **page) == (every[offset:][:2], 3)
    assert listed(rig, q="service zebra") == ([], 0)
    assert listed(rig, q="service", active=False) == ([], 0)

    with rig.store.engine.connect() as connection:
        sent = []
        event.listen(connection, "before_cursor_execute", lambda *call: sent.append(call[2:4]))
        queries.summaries(InvestigationFilter(q="zebra"), connection)
        statement, values = sent[-1]
        explain = "EXPLAIN QUERY PLAN" if rig.store.is_sqlite else "EXPLAIN"
        plan = connection.exec_driver_sql(f"{explain} {statement}", values).all()
    assert "search_index" in str(plan)
