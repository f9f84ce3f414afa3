"""Approval Requests and Standing Approvals."""

from functools import partial

from fastapi import APIRouter

from sentinel_contracts.api import Answer, Grant, Id, Page
from sentinel_contracts.command import Principal, Role
from sentinel_contracts.remediation import ApprovalRequest, StandingApproval
from sentinel_runtime import clock
from sentinel_runtime.redaction import scrub

from .. import queries, standing
from ..controller import Controller
from ..core.approvals import investigation_of
from ..core.inputs import Answered, RefusedError
from ..core.state import State
from .access import Caller, Control, ViewerRoute, require
from .investigations import Paged

router = APIRouter(tags=["approvals"], route_class=ViewerRoute)


@router.get("/approvals")
async def list_pending_approvals(control: Control, paging: Paged) -> Page[ApprovalRequest]:
    """The queue, soonest to expire first."""
    return await control.store.read(partial(queries.pending, paging))


@router.get("/approvals/{id}")
async def get_approval_request(control: Control, id: Id) -> ApprovalRequest:
    return _request(await control.store.read(partial(queries.state, investigation_of(id))), id)


@router.post("/approvals/{id}/approve")
async def approve(control: Control, caller: Caller, id: Id, answer: Answer) -> ApprovalRequest:
    """A repeat gets the stored decision. An expired or stale request gets 409."""
    return await decide(control, caller, id, answer, approved=True)


@router.post("/approvals/{id}/reject")
async def reject(control: Control, caller: Caller, id: Id, answer: Answer) -> ApprovalRequest:
    return await decide(control, caller, id, answer, approved=False)


@router.get("/standing-approvals")
async def list_standing_approvals(control: Control) -> Page[StandingApproval]:
    found = await control.store.read(standing.listed)
    return Page(items=found, total=len(found))


@router.post("/standing-approvals", status_code=201)
async def grant_standing_approval(
    control: Control, caller: Caller, grant: Grant
) -> StandingApproval:
    require(caller, Role.APPROVER)
    environment = grant.environment or control.settings.default_environment
    asked = scrub(grant).model_copy(update={"environment": environment})
    return await control.store.transact(
        lambda connection: standing.grant(connection, control.rules, caller, asked, clock.now())
    )


@router.delete("/standing-approvals/{id}")
async def revoke_standing_approval(control: Control, caller: Caller, id: Id) -> StandingApproval:
    require(caller, Role.APPROVER)
    return await control.store.transact(
        lambda connection: standing.revoke(connection, control.rules, caller, id, clock.now())
    )


async def decide(
    control: Controller, caller: Principal, request_id: str, answer: Answer, *, approved: bool
) -> ApprovalRequest:
    given = Answered(caller, request_id, approved, scrub(answer))
    return _request(await control.command(investigation_of(request_id), given), request_id)


def _request(state: State, request_id: str) -> ApprovalRequest:
    if found := state.request(request_id):
        return found
    raise RefusedError("not_found", f"There is no Approval Request {request_id}.")
