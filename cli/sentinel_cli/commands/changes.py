"""`sentinel changes`."""

import re
from datetime import timedelta
from typing import Annotated

import typer

from sentinel_contracts.changes import ChangeHistory, ObjectChange
from sentinel_runtime import clock
from sentinel_runtime.errors import UserError

from ..terminal import emit, tell
from .options import URL, Json, Limit, Token, Url, connect

_PART = r"(\d{1,4})\s*([smhd])"
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
_DIFFERENCES_SHOWN = 10


def changes(
    since: Annotated[str, typer.Option(help="How far back, such as 30m, 1h or 2d.")] = "1h",
    namespace: Annotated[str | None, typer.Option("--namespace", "-n")] = None,
    environment: Annotated[str | None, typer.Option(help="Defaults to the default one.")] = None,
    limit: Limit = 200,
    json: Json = False,
    url: Url = URL,
    token: Token = None,
) -> None:
    """List what was edited, created and deleted in the cluster, oldest first."""
    start = clock.now() - _duration(since)
    asked = {"namespace": namespace, "environment": environment, "limit": limit}
    history = connect(url, token).get(ChangeHistory, "changes", since=start.isoformat(), **asked)
    if json:
        return emit(history)
    if history.left_out:
        tell(f"{history.left_out} earlier Changes are left out; see --limit.", "dim")
    for change in history.changes:
        _show(change)
    if history.history_since is None:
        tell("No investigator is watching the cluster now, so Changes may be missing.", "yellow")
    elif history.history_since > start:
        whole = f"{history.history_since:%m-%d %H:%M:%S} UTC"
        tell(f"The history is whole since {whole}. Earlier Changes may be missing.", "yellow")
    return None if history.changes else tell(f"No Change was seen in the last {since}.")


def _show(change: ObjectChange) -> None:
    name = "/".join(filter(None, [change.kind.lower(), change.namespace, change.name]))
    by = f" by {change.manager}" if change.manager else ""
    tell(f"{change.at:%m-%d %H:%M:%S} UTC  {name} {change.verb}{by}  ({change.id})", "bold")
    if change.verb == "edited":
        for difference in change.differences[:_DIFFERENCES_SHOWN]:
            tell("\n".join(f"    {line}" for line in difference.lines()))
        if (more := len(change.differences) - _DIFFERENCES_SHOWN) > 0:
            tell(f"    and {more} more; see --json", "dim")


def _duration(text: str) -> timedelta:
    if not re.fullmatch(rf"(?:{_PART}\s*){{1,4}}", text := text.strip().lower()):
        raise UserError("Give --since as a length of time, such as 30m, 1h or 2d.")
    return timedelta(seconds=sum(int(n) * _SECONDS[unit] for n, unit in re.findall(_PART, text)))
