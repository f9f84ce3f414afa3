"""Of all that the history holds of one object, the Changes that are still in effect."""

from collections.abc import Sequence
from datetime import timedelta

from sentinel_contracts.changes import OWN_MANAGER, Difference, ObjectChange, replaced_by

_MOST_EDITS = 3
TAKEN_BACK = timedelta(minutes=20)
"""What is reversed within this time was a mistake, and its reversal is the fix."""


def in_effect(changes: Sequence[ObjectChange], uid: str | None) -> list[ObjectChange]:
    """`changes` are oldest first. A harmless edit that came later must not hide a harmful one."""
    own = [change for change in changes if uid in (None, change.uid)] or list(changes)
    now = {each.path: each.after for change in own for each in change.differences}
    found, claimed = [], set[str]()
    # What its own action does is judged by the verification that follows it.
    for change in (each for each in reversed(own) if each.manager != OWN_MANAGER):
        standing = [
            each
            for each in change.differences
            if now[each.path] == each.after and each.path not in claimed
        ]
        claimed.update(each.path for each in standing)
        if change.verb == "edited" and standing:
            found.append(change.model_copy(update={"differences": standing}))
        elif change is own[-1]:
            found.append(_against_its_forerunner(change, changes))
    return found[:_MOST_EDITS]


def restores(change: ObjectChange, changes: Sequence[ObjectChange]) -> bool:
    """It only takes back what someone had just done. To reverse SENTINEL's undo is no fix."""
    known = [each.id for each in changes]
    earlier = changes[: known.index(change.id)]
    recent = (c for c in earlier if change.at - c.at <= TAKEN_BACK and c.manager != OWN_MANAGER)
    edits = (c for c in recent if c.verb == "edited" and c.uid == change.uid)
    done = {(each.path, each.before, each.after) for c in edits for each in c.differences}
    return bool(change.differences) and all(
        each.before != each.after and (each.path, each.after, each.before) in done
        for each in change.differences
    )


def _against_its_forerunner(made: ObjectChange, changes: Sequence[ObjectChange]) -> ObjectChange:
    """To delete an object and make it anew is to edit it, even in what cannot be edited."""
    if (gone := replaced_by(made, changes)) is None:
        return made
    old = {each.path: each.before for each in gone.differences}
    new = {each.path: each.after for each in made.differences}
    diff = [
        Difference(path=path, before=old.get(path), after=new.get(path))
        for path in old | new
        if old.get(path) != new.get(path) or made.kind == "Secret"
    ]
    return made.model_copy(update={"verb": "edited", "differences": diff})
