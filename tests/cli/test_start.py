"""A command loads no library that it has no use for, since loading is most of its time."""

import subprocess
import sys

import pytest

HEAVY = {"aiohttp", "alembic", "fastapi", "faststream", "kubernetes", "nats", "psycopg"}
HEAVY |= {"mcp", "pydantic_ai", "redis", "slack_sdk", "sqlalchemy"}


@pytest.mark.parametrize("command", ["diagnose", "demo", "show"])
def test_a_command_starts_without_the_libraries_of_the_services(command):
    code = f"import sys, sentinel_cli.main as m; m.build({command!r}); print(*sys.modules)"

    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()

    assert "typer" in loaded and HEAVY.intersection(loaded) == set()
