"""Reads a click on Approve or Reject out of an interaction. Nothing else in Slack decides."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, StringConstraints, ValidationError

from sentinel_contracts.base import Model
from sentinel_contracts.digest import derive_id

_SlackId = Annotated[str, StringConstraints(pattern=r"^[A-Z0-9]{2,64}$")]


class _User(Model):
    id: _SlackId
    team_id: _SlackId | None = None


class _Team(Model):
    id: _SlackId


class _Button(Model):
    type: Literal["button"]
    action_id: Literal["approve", "reject"]
    value: str = Field(pattern=r"^[!-~]{1,200} [!-~]{1,200}$")
    action_ts: str = Field(pattern=r"^[0-9]{1,12}(\.[0-9]{1,9})?$")


class _BlockActions(Model):
    type: Literal["block_actions"]
    user: _User
    team: _Team | None = None
    actions: tuple[_Button]
    response_url: str | None = None


@dataclass(frozen=True)
class Click:
    id: str
    """The same in every delivery of one click, by either transport."""
    team: str
    user: str
    request_id: str
    digest: str
    approves: bool
    at: float
    """Seconds since the epoch, by Slack's clock."""
    response_url: str | None


def read_click(payload: object) -> Click | None:
    try:
        given = _BlockActions.model_validate(payload)
    except ValidationError:
        return None
    # In a channel shared between workspaces, `team` may be the app's and not the member's.
    team = given.user.team_id or (given.team.id if given.team else None)
    if team is None:
        return None
    (button,) = given.actions
    request_id, digest = button.value.split(" ")
    return Click(
        id=derive_id("click", team, given.user.id, button),
        team=team,
        user=given.user.id,
        request_id=request_id,
        digest=digest,
        approves=button.action_id == "approve",
        at=float(button.action_ts),
        response_url=given.response_url,
    )
