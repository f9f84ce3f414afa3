"""Views across Investigations."""

from datetime import timedelta
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query

from sentinel_contracts.api import ItemFilter, ListedItem, MeasuresReport, Page
from sentinel_contracts.audit import QuarantinedMessage
from sentinel_contracts.command import Principal
from sentinel_contracts.room import AgentStatus
from sentinel_runtime import clock

from .. import queries
from ..room.agents import statuses
from .access import Caller, Control, ViewerRoute
from .investigations import Paged

router = APIRouter(tags=["oversight"], route_class=ViewerRoute)
agents = APIRouter(tags=["oversight"], route_class=ViewerRoute)


@agents.get("/api/agents/status")
async def get_agent_status(control: Control) -> list[AgentStatus]:
    """What each stage is working on, across concurrent Investigations."""
    return await control.store.read(lambda c: statuses(c, queries.pending_requests(c)))


@router.get("/me")
async def get_caller(caller: Caller) -> Principal:
    return caller


@router.get("/action-items")
async def list_open_action_items(
    control: Control, wanted: Annotated[ItemFilter, Query()]
) -> Page[ListedItem]:
    """By default those accepted and not yet closed, soonest due first."""
    return await control.store.read(partial(queries.open_items, wanted))


@router.get("/quarantine")
async def list_quarantined_messages(control: Control, paging: Paged) -> Page[QuarantinedMessage]:
    return await control.store.read(partial(queries.quarantined, paging))


@router.get("/report")
async def get_report(
    control: Control, days: Annotated[int, Query(ge=1, le=3650)] = 30
) -> MeasuresReport:
    """The measures of incident command, over the Investigations opened in the last days."""
    return await control.store.read(partial(queries.report, clock.now() - timedelta(days=days)))
