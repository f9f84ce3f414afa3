"""`sentinel demo`."""

import os
import shlex
import signal
import sys
import threading
import webbrowser
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from sentinel_contracts.command import Role
from sentinel_contracts.investigation import Investigation, Kind
from sentinel_contracts.policy import Policy
from sentinel_replay.catalog import SCENARIO_FILE, scenario_folder, scenario_names
from sentinel_runtime.errors import UserError
from sentinel_runtime.settings import load_settings

from ..client import Client, patiently
from ..local.demo_suite import demo_suite
from ..local.suite import Suite, scratch_suite
from ..terminal import emit, out, progress, say, tell, text
from ..views.live import Follower
from ..views.scripts import diagnosis_of, proposal_of, proposed, steps_for_a_person
from .options import Json, OwnConfig

APPROVER = "demo-approver"
ENVIRONMENT = "production"


def demo(
    scenario: Annotated[
        str | None,
        typer.Argument(help="golden-path (the default), another by name, or the path of your own."),
    ] = None,
    approve: Annotated[
        bool, typer.Option("--approve", help="Answer Approval Requests as the demo's approver.")
    ] = False,
    ui: Annotated[
        bool, typer.Option("--ui", help="Open the control room, and start scenarios from there.")
    ] = False,
    json: Json = False,
    config: OwnConfig = None,
) -> None:
    """Watch the real services handle a replayed incident, from alert to Post-Mortem."""
    if ui and (approve or json):
        raise UserError("--ui takes neither --approve nor --json: you decide in the browser.")
    folder = _folder(scenario or "golden-path")
    # A scenario may bring runbooks and rules of its own.
    settings = load_settings(config)
    own = {key: [*folder.glob(key), *getattr(settings, key)] for key in ("runbooks", "rules")}
    if ui:
        return _in_the_browser(folder if scenario else None, config, own)
    scenario = scenario or "golden-path"
    console = progress if json else out
    say("Starting the five services and their bus ...")
    with scratch_suite(config=config, overrides=own, say=say) as suite:
        client = suite.client(APPROVER)
        opened = _start(suite, client, folder)
        # Alerts with one origin merge once they are diagnosed.
        if len(opened) > 1:
            opened = [found.id for found in client.wait_for_all(opened)]
        outcomes = [Follower(client, name, console).to_the_end(approve=approve) for name in opened]
        outcomes = list({found.id: found for found in outcomes}.values())
        problems = [problem for found in outcomes if (problem := client.audit_problem(found.id))]
        for found in outcomes:
            if not found.active and not json:
                Follower(client, found.id, out).print_postmortem()
            for step in steps_for_a_person(found):
                console.print(text(f"For a person to do: {step}"))
            console.print(text(_ending(found, scenario), "bold"), soft_wrap=True)
        console.print(text(f"The audit chain {problems[0] if problems else 'verifies'}."))
        console.print(text("To see it in the control room, run: sentinel demo --ui"))
    if json:
        emit({**_outcome(outcomes[0]), "audit_verified": not problems})
    raise typer.Exit(bool(problems))


def _folder(scenario: str) -> Path:
    """A shipped scenario's name, or the path of a scenario or a Recording."""
    path = Path(scenario).absolute()
    if scenario in scenario_names() or not (path.exists() or os.sep in scenario):
        return scenario_folder(scenario)
    folder = path.parent if path.name == SCENARIO_FILE else path
    if not any((folder / name).is_file() for name in (SCENARIO_FILE, "recording.json")):
        raise UserError(f"{scenario} is not a folder that holds {SCENARIO_FILE} or a Recording.")
    return folder


def _start(suite: Suite, client: Client, folder: Path) -> list[str]:
    alert = patiently(lambda: suite.worlds.load(ENVIRONMENT, folder), "the scenario")
    opened = patiently(lambda: client.alert(alert, ENVIRONMENT), "the alert").investigations
    if not opened:
        raise UserError(f"No alert in {folder} is firing.")
    return list(opened)


def _in_the_browser(folder: Path | None, config: Path | None, own: Mapping[str, object]) -> None:
    say("Starting the five services and their bus ...")
    with suppress(KeyboardInterrupt), demo_suite(config=config, overrides=own, say=say) as suite:
        # An admin can try what is otherwise the commander's: giving roles and handing over.
        client = suite.client(APPROVER, Role.ADMIN)
        if folder:
            _start(suite, client, folder)
        address = f"{suite.url}/#token={client.token}"
        tell("The control room is open, and this address signs you in. Ctrl-C stops it.")
        print(address, flush=True)
        # With no screen, the only browser found would be one that takes over this terminal.
        if sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & set(os.environ):
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        while True:
            signal.pause()
    say("Stopped.")


def _ending(found: Investigation, scenario: str) -> str:
    named = shlex.quote(scenario)
    if found.pending:
        return (
            "Nothing runs until a person approves, and there is no terminal to ask on.\n"
            f"To approve, run this in a terminal, or run: sentinel demo {named} --approve"
        )
    if not found.active:
        return f"{found.closed_because or 'Resolved: recovery was verified'}."
    if found.kind is Kind.WATCH:
        return (
            "This is a Watch: nothing is changed or published until a person promotes it.\n"
            f"To try that, run `sentinel demo {named} --ui`, and promote it there."
        )
    return f"{found.next_step.partition('. ')[0]}."


def _outcome(found: Investigation) -> dict[str, object]:
    return {
        "status": found.status,
        "kind": found.kind,
        "diagnosis": diagnosis_of(found.diagnosis, found.evidence, found.results),
        "proposal": proposal_of(proposed(found, Policy().minimum_confidence)),
        "steps_for_a_person": steps_for_a_person(found),
        "evidence_gaps": found.evidence_gaps,
        "remediations": [
            {"tool": op.action.tool, "parameters": op.action.parameters, "result": op.result}
            for op in found.operations
            if op.action.component
        ],
        "pending_approvals": [{"id": r.id, "summary": r.summary} for r in found.pending],
    }
