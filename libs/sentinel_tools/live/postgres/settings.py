"""What stands under `postgres` in an environment."""

from pydantic import Field

from sentinel_contracts.base import Strict
from sentinel_runtime.secret import Secret
from sentinel_runtime.sources import Service


class Postgres(Strict):
    """One database, read through a role that needs `pg_read_all_stats` and `SELECT`."""

    dsn: Secret = Field(description="A connection string, such as postgresql://USER@HOST/NAME.")
    services: list[Service] = Field(min_length=1, description="The services that use it.")
    role: str | None = Field(None, description="Read only the statements of this database role.")
