"""The `sentinel` command in this process, which spares a test the seconds of its start."""

from typer.testing import CliRunner

from sentinel_cli import main


def invoke(*arguments, client=None, env=None):
    """A mistake is raised as its `UserError`, where the program would print it."""
    variables = dict(env or {})
    if client:
        variables["SENTINEL_URL"] = client.url.removesuffix("/api/v1")
        variables["SENTINEL_TOKEN"] = client.token
    command, words = main.build(arguments[0]), list(map(str, arguments))
    return CliRunner().invoke(command, words, env=variables, catch_exceptions=False)
