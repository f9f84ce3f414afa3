"""`sentinel investigate`."""

from pathlib import Path
from typing import Annotated

import typer

from sentinel_contracts.evidence import Confidence
from sentinel_runtime.errors import UserError

from ..local.model import overrides
from ..local.recordings import READ_ONLY, Outcome, replayed
from ..local.suite import scratch_suite
from ..terminal import complain, emit, out, say, tell
from ..views import investigation as view
from ..views.scripts import diagnosis_of, proposal_of, proposed, steps_for_a_person
from .options import Json, ModelName, ModelUrl, OwnConfig


def investigate(
    recordings: Annotated[list[Path], typer.Argument(help="Folders of Recordings.")],
    json: Json = False,
    config: OwnConfig = None,
    model: ModelName = None,
    model_url: ModelUrl = None,
) -> None:
    """Diagnose recorded incidents through the real services. Nothing is requested or changed.

    A bad Recording does not stop the rest, and makes the exit status 1.
    """
    chosen = {**READ_ONLY, **overrides(model, model_url, config)}
    say("Starting the services ...")
    failed = False
    with scratch_suite(config=config, overrides=chosen, say=say) as suite:
        client = suite.client("investigate")
        for folder in recordings:
            name = folder.resolve().name if folder.name in ("", "..") else folder.name
            try:
                with replayed(suite.worlds, client, folder) as outcome:
                    if json:
                        _emit(name, outcome, suite.settings.policy.minimum_confidence)
                    else:
                        _print(name, outcome)
            except UserError as error:
                failed = True
                complain(f"{name}: {error}")
                if json:
                    nothing: dict[str, object] = {
                        "diagnosis": None,
                        "proposal": None,
                        "candidates": [],
                    }
                    emit({"recording": name, **nothing, "seconds": 0, "error": str(error)})
    raise typer.Exit(failed)


def _emit(name: str, outcome: Outcome, least: Confidence) -> None:
    found = outcome.investigation
    emit(
        {
            "recording": name,
            "diagnosis": diagnosis_of(found.diagnosis, found.evidence, found.results),
            "proposal": proposal_of(proposed(found, least)),
            "steps_for_a_person": steps_for_a_person(found),
            "candidates": found.candidates,
            "seconds": round(outcome.seconds, 3),
            "finding": found.finding,
            "evidence_gaps": found.evidence_gaps,
            "security_findings": found.security_findings,
            **({"model": found.model} if found.model else {}),
        }
    )


def _print(name: str, outcome: Outcome) -> None:
    tell(f"\n{name}: {outcome.investigation.title} ({outcome.seconds:.2f} s)", "bold")
    out.print(view.diagnosis(outcome.investigation))
    for step in steps_for_a_person(outcome.investigation):
        tell(f"For a person to do: {step}")
