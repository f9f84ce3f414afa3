"""One incident at a time: alert to request, approval to dispatch, and the weight of history."""

import time
from datetime import datetime
from statistics import median

from .bench import Figure, bench, percentile

RUNS = 100
# Each table that grows with history, and the column that names the Investigation.
HISTORY = {
    "investigations": "id",
    "records": "investigation_id",
    "episodes": "investigation_id",
    "operations": "investigation_id",
    "verifications": "investigation_id",
    "messages": "investigation_id",
    "audit_entries": "chain",
    "audit_heads": "chain",
}


def incident(on):
    """One golden path to its end: its id, and the seconds to the request and to the dispatch."""
    environment, alert = on.world()
    name, to_request = on.to_request(environment, alert)
    on.quiet()
    request = on.client.investigation(name).pending[0]
    approved_at = time.time()
    on.client.answer(request, approve=True)
    on.until(
        lambda: on.scalar("SELECT status FROM investigations WHERE id=%s", name) == "resolved", 0.05
    )
    (call,) = (c for c in on.suite.worlds.ledger(environment) if c["tool"].startswith("infra."))
    on.quiet()
    on.suite.worlds.remove(environment)
    return name, to_request, datetime.fromisoformat(call["at"]).timestamp() - approved_at


def golden_path(postgres):
    with bench(postgres) as on:
        _, requests, dispatches = zip(*(incident(on) for _ in range(RUNS)), strict=True)
    yield Figure("Alert to Approval Request, p50", median(requests) * 1000, "ms", at_most=500)
    yield Figure(
        "Alert to Approval Request, p99", percentile(requests, 0.99) * 1000, "ms", at_most=1500
    )
    yield Figure("Approval to dispatch, p50", median(dispatches) * 1000, "ms", at_most=100)


def history(postgres):
    with bench(postgres) as on:
        model, times = incident(on)[0], []
        for first, last in ((1, 1000), (1001, 10_000)):
            _copy(on, model, first, last)
            times.append(median(incident(on)[1] for _ in range(25)))
    change = (times[1] / times[0] - 1) * 100
    yield Figure(
        "Latency with 10,000 stored Investigations, against 1,000", change, "% more", at_most=20
    )


def _copy(on, model, first, last):
    for table, owner in HISTORY.items():
        columns = [
            c.name for c in on.database.execute(f"SELECT * FROM {table} LIMIT 0").description
        ]
        values = ", ".join(f"{c} || '-' || n" if c in ("id", owner) else c for c in columns)
        source = f"{table}, generate_series({first}, {last}) n WHERE {owner} = %s"
        on.database.execute(f"INSERT INTO {table} SELECT {values} FROM {source}", [model])
    on.database.execute("VACUUM ANALYZE")
    on.database.execute("CHECKPOINT")
