"""`sentinel tools` and `sentinel runbook`."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from sentinel_contracts.rule import Rule
from sentinel_contracts.runbook import Runbook
from sentinel_contracts.tools.registry import REGISTRY
from sentinel_controller import runbooks
from sentinel_reasoning.labels.loading import load_rules
from sentinel_runtime import yaml_file
from sentinel_runtime.errors import UserError

from ..terminal import complain, emit, out, table, tell
from .options import Config, Json, settings_from

T = TypeVar("T")

runbook = typer.Typer(help="Check and list typed runbooks.")


def tools(json: Json = False) -> None:
    """List the Tool Contracts. `--json` has their schemas."""
    if json:
        emit(
            [
                {
                    "name": contract.name,
                    "permission": contract.permission,
                    "summary": contract.summary,
                    "input_schema": contract.input.model_json_schema(),
                    "output_schema": contract.output.model_json_schema(),
                }
                for contract in REGISTRY.values()
            ]
        )
    else:
        rows = ((c.name, c.permission, c.summary) for c in REGISTRY.values())
        out.print(table(["Tool", "Permission", "Summary"], rows))


@runbook.command()
def check(
    paths: Annotated[
        list[Path] | None, typer.Argument(help="Files or folders. Default: all that are in use.")
    ] = None,
    config: Config = None,
) -> None:
    """Validate runbooks and rules. A mistake gets its file and line, and exit status 1."""
    settings = settings_from(config)
    given = list(runbooks.files(paths or [*settings.runbooks, runbooks.SHIPPED, *settings.rules]))
    if not given:
        raise UserError("There is no .yaml file to check.")
    of_rules = [file for file in given if _holds_rules(file)]
    # What is checked may name, and may replace, what is configured.
    rules = [*_sound(_rules_in, [*of_rules, *runbooks.files(settings.rules)]), *load_rules([])]
    beside = [*given, *runbooks.files([*settings.runbooks, runbooks.SHIPPED])]
    names = set(_sound(lambda file: [yaml_file.load(file, Runbook).name], beside))
    failed = False
    for file in given:
        try:
            if file in of_rules:
                for rule in _rules_in(file, names):
                    tell(f"ok  the rule {rule.name}")
            else:
                found = runbooks.load_runbook(file, rules)
                tell(f"ok  {found.name} {found.exact_revision}")
        except UserError as error:
            failed = True
            complain(str(error))
    if failed:
        raise typer.Exit(1)
    # Each is sound alone. Two may still have one name.
    if paths:
        load_rules(of_rules)
        runbooks.load_runbooks([file for file in given if file not in of_rules], rules)
    else:
        runbooks.load_with_rules(settings.runbooks, settings.rules)


def _holds_rules(file: Path) -> bool:
    return "rules" in set(_sound(yaml_file.keys, [file]))


def _rules_in(file: Path, known: set[str] | None = None) -> list[Rule]:
    return load_rules([file], shipped=False, runbooks=known)


def _sound(load: Callable[[Path], Iterable[T]], files: Iterable[Path]) -> Iterator[T]:
    """What the files without a mistake hold. A mistake is told when its own file is checked."""
    for file in files:
        with suppress(UserError):
            yield from load(file)


@runbook.command("list")
def list_runbooks(config: Config = None, json: Json = False) -> None:
    """List the runbooks in use, in the order in which they are tried."""
    settings = settings_from(config)
    found, rules = runbooks.load_with_rules(settings.runbooks, settings.rules)
    if json:
        return emit(found)
    rows = ((r.name, r.exact_revision, r.summary, _applies_to(r, rules)) for r in found)
    return out.print(table(["Name", "Revision", "Summary", "Applies to"], rows))


def _applies_to(found: Runbook, rules: list[Rule]) -> str:
    facts = (f"fact {fact}" for fact in found.applies_to.facts)
    naming = (f"rule {rule.name}" for rule in rules if rule.runbook == found.name)
    return ", ".join([*found.applies_to.causes, *facts, *naming])
