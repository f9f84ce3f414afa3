"""Turns a click into a decision, once, and tells the clicker what the channel will not show."""

import asyncio
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import partial

import structlog
from prometheus_client import Counter
from sqlalchemy import Connection, delete

from sentinel_contracts.api import Answer
from sentinel_contracts.command import Principal, Role
from sentinel_contracts.remediation import RequestState
from sentinel_runtime import clock
from sentinel_runtime.errors import TransientError
from sentinel_runtime.slack_settings import SlackApprover
from sentinel_runtime.store import credentials
from sentinel_runtime.store.database import insert_new
from sentinel_runtime.store.tables import slack_clicks

from ..api.approvals import decide
from ..controller import Controller
from ..core.inputs import RefusedError
from .payload import Click, read_click
from .web import Web

MAX_AGE_SECONDS = 300
MAX_BYTES = 2**20

# Far longer than a click is accepted, so that controllers' clocks need not agree.
_REMEMBERED = timedelta(days=1)
_IN_FLIGHT = 256
_FINISH_SECONDS = 5

_CLICKS = Counter("sentinel_slack_clicks", "Interactions from Slack, by outcome.", ["outcome"])

_log = structlog.get_logger()


class Clicks:
    def __init__(self, control: Controller, approvers: Sequence[SlackApprover], web: Web) -> None:
        self._control, self._web = control, web
        self._names = {(one.team, one.user): one.name for one in approvers}
        self._tasks: set[asyncio.Task[None]] = set()

    def take(self, payload: object) -> bool:
        """Returns at once, since Slack waits only three seconds. False if there is no room."""
        click = read_click(payload)
        if click is None:
            _CLICKS.labels("ignored").inc()
        elif len(self._tasks) >= _IN_FLIGHT:
            _CLICKS.labels("failed").inc()
            return False
        else:
            task = asyncio.create_task(self._handle(click))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        return True

    async def finish(self) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=_FINISH_SECONDS)

    async def _handle(self, click: Click) -> None:
        try:
            outcome, reply = await self._decide(click)
        except RefusedError as refusal:
            outcome, reply = "refused", f"Your click was refused. {refusal}"
        except Exception as error:
            _log.error("cannot take a click", exc_info=not isinstance(error, TransientError))
            outcome, reply = "failed", "SENTINEL could not confirm your click. Click again."
        _CLICKS.labels(outcome).inc()
        if reply and click.response_url:
            await self._web.tell(click.response_url, reply)

    async def _decide(self, click: Click) -> tuple[str, str | None]:
        now, member = clock.now(), f"{click.team}/{click.user}"
        if abs(now.timestamp() - click.at) > MAX_AGE_SECONDS:
            advice = "Click again, and if this repeats, check SENTINEL's clock."
            raise RefusedError("conflict", f"It was not made in the last five minutes. {advice}")
        # The click is spent even if it is refused, or a replay could succeed once the obstacle
        # has gone. A crash after this loses the click, and leaves the buttons for another.
        if not await self._control.store.transact(partial(_spend, click, now)):
            return "replayed", None

        name = self._names.get((click.team, click.user))
        obstacle = await self._obstacle(click, name, now)
        # One who may not approve still goes to the core, which records the attempt.
        role = Role.VIEWER if obstacle else Role.APPROVER
        caller = Principal(name=name or f"slack:{member}", role=role)
        answer = Answer(digest=click.digest, reason=f"in Slack, as {member}")
        try:
            request = await decide(
                self._control, caller, click.request_id, answer, approved=click.approves
            )
        except RefusedError:
            if obstacle:
                raise RefusedError("forbidden", obstacle) from None
            raise

        if request.state is RequestState.PENDING:
            count = f"{len(request.decisions)} of {request.approvals_needed}"
            return "taken", f"Your approval is recorded. The request has {count} that it needs."
        if all(decision.approver != name for decision in request.decisions):
            return "taken", f"The request was already {request.state_reason}."
        return "taken", None

    async def _obstacle(self, click: Click, name: str | None, now: datetime) -> str | None:
        if name is None:
            return (
                "This Slack account is not an Authorized Approver's. An admin can add team "
                f"{click.team}, user {click.user} to slack_approvals.approvers."
            )
        if await self._control.store.read(lambda c: credentials.holds(c, name, Role.APPROVER, now)):
            return None
        return (
            f"{name} holds no valid approver credential. Sign in to the control room, or have an "
            f"admin run: sentinel token create {name} --role approver"
        )


def _spend(click: Click, now: datetime, connection: Connection) -> bool:
    """False if any controller has seen this click."""
    connection.execute(delete(slack_clicks).where(slack_clicks.c.at < now - _REMEMBERED))
    new = insert_new(connection, slack_clicks).values(id=click.id, at=now)
    return connection.scalar(new.returning(slack_clicks.c.id)) is not None
