"""`sentinel propose` and `resume`: a person asks for an action, which then needs approval."""

from typing import Annotated

import typer

from sentinel_contracts.api import Propose
from sentinel_contracts.investigation import Activity, Investigation
from sentinel_runtime import clock
from sentinel_runtime.errors import UserError

from ..terminal import out, tell
from ..views import investigation as view
from .options import URL, InvestigationId, Reason, Token, Url, checked, connect


def propose(
    name: InvestigationId,
    runbook: Annotated[str, typer.Argument(help="From `sentinel runbook list`.")],
    values: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME=VALUE]...", help="Such as replicas=8 or to_version=1.4.0."),
    ] = None,
    on: Annotated[
        str | None, typer.Option(metavar="COMPONENT", help="A service, or KIND/NAME.")
    ] = None,
    step: Annotated[str | None, typer.Option(help="One step of the runbook.")] = None,
    reason: Reason = "",
    url: Url = URL,
    token: Token = None,
) -> None:
    """Ask for a runbook's action when you know better than the Diagnosis."""
    if bare := [one for one in values or [] if "=" not in one]:
        advice = "Write NAME=VALUE, such as replicas=8, or name what to act on with --on."
        raise UserError(f"{bare[0]} has no name. {advice}")
    names = [one.partition("=")[0] for one in values or []]
    if twice := [one for one in names if names.count(one) > 1]:
        raise UserError(f"{twice[0]} is given twice. Give it once.")
    asked = checked(
        Propose,
        runbook=runbook,
        step=step,
        component=on if on is None or "/" in on else f"service/{on}",
        values=dict(one.partition("=")[::2] for one in values or []),
        reason=reason,
    )
    client = connect(url, token)
    known = {request.id for request in client.investigation(name).approval_requests}
    working = (Activity.QUEUED, Activity.INVESTIGATING)
    found = client.command(name, "propose", asked)
    _show(client.wait(found.id, lambda found: found.activity not in working), known)


def resume(name: InvestigationId, reason: Reason = "", url: Url = URL, token: Token = None) -> None:
    """Request approval to resume the GitOps sync that a plan paused."""
    _show(connect(url, token).command(name, "resume", {"reason": reason}), set())


def _show(found: Investigation, known: set[str]) -> None:
    made = [request for request in found.pending if request.proposed_by and request.id not in known]
    if not made:
        raise UserError(found.next_step)
    out.print(view.approval(made[-1], clock.now()))
    tell(f"Next: sentinel approve {made[-1].id}", "dim")
