"""`sentinel approve`, `reject` and `standing`."""

import re
from typing import Annotated

import typer

from sentinel_contracts.api import Grant, Page
from sentinel_contracts.remediation import ApprovalRequest, RequestState, StandingApproval
from sentinel_runtime import clock
from sentinel_runtime.errors import UserError

from ..client import Client, path_of
from ..terminal import confirm, emit, is_interactive, out, progress, table, tell
from ..views import investigation as view
from .options import URL, Json, Reason, Token, Url, Yes, checked, connect

RequestId = Annotated[
    str, typer.Argument(metavar="ID", help="An Approval Request, or an Investigation that has one.")
]

standing = typer.Typer(help="Standing Approvals: a Service Owner's approval in advance.")


def approve(
    name: RequestId,
    reason: Reason = "",
    yes: Yes = False,
    json: Json = False,
    url: Url = URL,
    token: Token = None,
) -> None:
    """Approve one exact action, in the name of your token. In a terminal it asks first."""
    client = connect(url, token)
    request = _request(client, name.strip())
    progress.print(view.approval(request, clock.now()))
    if request.state is RequestState.PENDING and not yes:
        if is_interactive() and not confirm("Approve?"):
            raise UserError("Not approved. The request is still pending.")
        # A request's id fixes its action. An Investigation's does not.
        if not is_interactive() and request.id != name.strip():
            raise UserError(f"Name the request, or give --yes: sentinel approve {request.id}")
    _report(client.answer(request, approve=True, reason=reason), request, json=json)


def reject(
    name: RequestId, reason: Reason = "", json: Json = False, url: Url = URL, token: Token = None
) -> None:
    """Reject an Approval Request. SENTINEL goes on watching, and does not ask again."""
    client = connect(url, token)
    request = _request(client, name.strip())
    _report(client.answer(request, approve=False, reason=reason), request, json=json)


def _request(client: Client, name: str) -> ApprovalRequest:
    if re.search(r"-a\d+(x\w+)?$", name) and name.count("-") > 1:
        return client.get(ApprovalRequest, path_of("approvals", name))
    found = client.investigation(name)
    if not found.pending:
        raise UserError(f"{name} has no pending Approval Request. {found.next_step}")
    if len(found.pending) > 1:
        listed = "".join(f"\n  {request.id}  {request.summary}" for request in found.pending)
        raise UserError(f"Name one of its requests:{listed}")
    return found.pending[0]


def _report(request: ApprovalRequest, before: ApprovalRequest, *, json: bool) -> None:
    if json:
        emit(request)
    elif request.state is RequestState.PENDING:
        more = request.approvals_needed - len(request.decisions)
        tell(f"Your approval is recorded. {more} more must approve before anything runs.")
    else:
        already = "" if before.state is RequestState.PENDING else "already "
        tell(f"{request.summary}: {already}{request.state_reason}.", "bold")
        tell(f"Next: sentinel show {request.investigation_id}", "dim")


@standing.command()
def grant(
    service: str,
    runbook: Annotated[str, typer.Argument(help="Its low-risk steps, at today's revision.")],
    bound: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=MOST", help="The largest value of a parameter: replicas=8."),
    ] = None,
    per_hour: Annotated[int, typer.Option(help="The most uses in an hour.")] = 1,
    days: Annotated[int, typer.Option(help="Until it expires.")] = 30,
    environment: str | None = None,
    url: Url = URL,
    token: Token = None,
) -> None:
    """Approve one low-risk runbook on one service that you own."""
    asked = checked(
        Grant,
        service=service,
        environment=environment,
        runbook=runbook,
        bounds=dict(one.partition("=")[::2] for one in bound or []),
        max_uses_per_hour=per_hour,
        days=days,
    )
    made = connect(url, token).post(StandingApproval, "standing-approvals", asked)
    tell(f"Granted {made.id} for revision {made.runbook_revision}, until {made.expires_at:%F}.")


@standing.command("list")
def list_standing(json: Json = False, url: Url = URL, token: Token = None) -> None:
    """List them."""
    page = connect(url, token).get(Page[StandingApproval], "standing-approvals")
    if json:
        return emit(page)
    rows = (
        (
            one.id,
            f"{one.component} in {one.environment}",
            f"{one.runbook} {one.runbook_revision}",
            one.granted_by,
            "revoked" if one.revoked else f"{one.expires_at:%F}",
        )
        for one in page.items
    )
    return out.print(table(["Id", "Service", "Runbook", "Granted by", "Until"], rows))


@standing.command()
def revoke(
    name: Annotated[str, typer.Argument(metavar="ID")], url: Url = URL, token: Token = None
) -> None:
    """End one. What it approved and has not yet been sent is then refused."""
    connect(url, token).send("DELETE", path_of("standing-approvals", name))
    tell(f"Revoked {name}.")
