"""PostgreSQL as a source. Its driver is loaded only where it is configured."""

from sentinel_contracts.tools import observe
from sentinel_runtime.sources import Sources

from ..adapter import Adapter
from ..integration import Integration, Site
from .settings import Postgres


def _connect(databases: list[Postgres], _: Site) -> list[Adapter]:
    from .adapter import PostgresAdapter

    return [PostgresAdapter(databases)]


def _distinct(databases: list[Postgres], _: Sources) -> None:
    services = [service for database in databases for service in database.services]
    if twice := sorted({service for service in services if services.count(service) > 1}):
        raise ValueError(f"postgres names {', '.join(twice)} more than once")


INTEGRATIONS = [
    Integration(
        "postgres",
        list[Postgres],
        _connect,
        {"postgres": [observe.GET_SLOW_QUERIES, observe.GET_QUERY_PLAN]},
        verify=_distinct,
    )
]
