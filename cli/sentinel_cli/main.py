"""The `sentinel` command. Only the module of the command that was named is imported."""

import os
import signal
import sys
from importlib import import_module
from importlib.metadata import version
from typing import Annotated

import typer

from .helping import plainly

# By help panel: each command's name, and its function or its group.
_COMMANDS = {
    "Start here": {
        "diagnose": "commands.diagnose:diagnose",
        "demo": "commands.demo:demo",
        "init": "commands.init:init",
        "up": "commands.up:up",
        "approve": "commands.approvals:approve",
    },
    "Follow an incident": {
        "list": "commands.reading:list_investigations",
        "show": "commands.reading:show",
        "changes": "commands.changes:changes",
        "ask": "commands.ask:ask",
        "observe": "commands.steering:observe",
        "reinvestigate": "commands.steering:reinvestigate",
    },
    "Decide and steer": {
        "reject": "commands.approvals:reject",
        "promote": "commands.steering:promote",
        "propose": "commands.proposing:propose",
        "resume": "commands.proposing:resume",
        "verify": "commands.steering:verify",
        "settle": "commands.steering:settle",
        "cancel": "commands.steering:cancel",
        "merge": "commands.steering:merge",
        "split": "commands.steering:split",
        "silence": "commands.command:silence",
    },
    "Lead and communicate": {
        "assign": "commands.command:assign",
        "decline": "commands.command:decline",
        "handoff": "commands.command:handoff",
        "acknowledge": "commands.command:acknowledge",
        "declare": "commands.command:declare",
        "update": "commands.command:update",
    },
    "Learn from it": {
        "postmortem": "commands.review:postmortem",
        "review": "commands.review:review",
        "revise": "commands.review:revise",
        "teach": "commands.teach:teach",
        "publish": "commands.review:publish",
        "items": "commands.review:items",
        "report": "commands.review:report",
    },
    "Replay and measure": {
        "record": "commands.record:record",
        "investigate": "commands.investigate:investigate",
        "eval": "commands.evaluate:evaluate",
    },
    "Connect and configure": {
        "doctor": "commands.doctor:doctor",
        "alerts": "commands.alerts:alerts",
        "token": "commands.tokens:token",
        "standing": "commands.approvals:standing",
        "runbook": "commands.reference:runbook",
        "tools": "commands.reference:tools",
        "mcp": "commands.mcp:mcp",
    },
    "Operate": {
        "serve": "commands.serve:serve",
        "migrate": "commands.serve:migrate",
        "audit": "commands.audit:audit",
        "quarantine": "commands.quarantine:quarantine",
        "pack": "commands.upkeep:pack",
        "prune": "commands.upkeep:prune",
        "restored": "commands.upkeep:restored",
    },
}


def build(named: str | None = None) -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode="markdown",
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    every = [(panel, *entry) for panel, table in _COMMANDS.items() for entry in table.items()]
    for panel, name, place in [entry for entry in every if entry[1] == named] or every:
        module, _, attribute = place.partition(":")
        found = getattr(import_module(f"sentinel_cli.{module}"), attribute)
        if isinstance(found, typer.Typer):
            app.add_typer(found, name=name, rich_help_panel=panel, no_args_is_help=True)
        else:
            app.command(name, rich_help_panel=panel)(found)
    return plainly(app)


def main() -> None:
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    try:
        _run()
    except KeyboardInterrupt:
        sys.exit(130)


def kubectl_plugin() -> None:
    """`kubectl sentinel ...` is `sentinel diagnose ...`."""
    if sys.argv[1:2] not in (["diagnose"], ["--version"]):
        sys.argv.insert(1, "diagnose")
    main()


def _run() -> None:
    from sentinel_runtime.errors import UserError

    try:
        build(_named())(prog_name="sentinel")
    except UserError as error:
        from .terminal import complain

        complain(str(error))
        sys.exit(1)


def _named() -> str | None:
    """A shell that asks for completions passes the words so far in a variable."""
    if "_SENTINEL_COMPLETE" not in os.environ:
        return next(iter(sys.argv[1:]), None)
    words = (os.environ.get("COMP_WORDS") or os.environ.get("_TYPER_COMPLETE_ARGS", "")).split()
    return words[1] if len(words) > 2 else None


def _print_version(wanted: bool) -> None:
    if wanted:
        print(version("sentinel-ir"))
        raise typer.Exit


def _root(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Find the cause of an alert with cited Evidence, and act only on a person's approval.

    Start with `sentinel diagnose` on your own cluster, or with `sentinel demo`.
    """
