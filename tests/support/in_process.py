"""The `sentinel` command in this process, which spares a test the seconds of its start."""

from typer.testing import CliRunner

from sentinel_cli import main
from tests.support.incidents import signed_in


def invoke(*arguments, client=None, env=None):
    """A mistake is raised as its `UserError`, where the program would print it."""
    variables = {**(env or {}), **signed_in(client)}
    command, words = main.build(arguments[0]), list(map(str, arguments))
    return CliRunner().invoke(command, words, env=variables, catch_exceptions=False)
