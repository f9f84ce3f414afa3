"""All that the overview shows, in one read."""

from fastapi import APIRouter
from sqlalchemy import Connection

from sentinel_contracts.api import InvestigationFilter, Page, Paging
from sentinel_contracts.base import Model
from sentinel_contracts.investigation import InvestigationSummary
from sentinel_contracts.remediation import ApprovalRequest
from sentinel_contracts.room import AgentStatus

from .. import queries
from ..api.access import Control, ViewerRoute
from .agents import statuses

_SHOWN, _REQUESTS, _ENDED = 25, 50, 3

router = APIRouter(route_class=ViewerRoute)


class Overview(Model):
    urgent: Page[InvestigationSummary]
    queue: Page[ApprovalRequest]
    incidents: Page[InvestigationSummary]
    watches: Page[InvestigationSummary]
    ended: Page[InvestigationSummary]
    stages: list[AgentStatus]


@router.get("/room/overview")
async def view_overview(control: Control) -> Overview:
    return await control.store.read(_overview)


def _overview(connection: Connection) -> Overview:
    def listed(limit: int = _SHOWN, **wanted: object) -> Page[InvestigationSummary]:
        chosen = InvestigationFilter.model_validate({**wanted, "limit": limit})
        return queries.summaries(chosen, connection)

    asked = queries.pending_requests(connection)
    return Overview(
        urgent=listed(urgent=True),
        queue=queries.soonest(asked, Paging(limit=_REQUESTS)),
        incidents=listed(active=True, kind="incident"),
        watches=listed(active=True, kind="watch"),
        ended=listed(_ENDED, active=False),
        stages=statuses(connection, asked),
    )
