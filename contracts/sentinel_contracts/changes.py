"""A Change: how one object differs from its earlier form. Values here are already redacted."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import timedelta
from difflib import SequenceMatcher
from textwrap import dedent
from typing import Any, Literal

from pydantic import Field

from .base import Model, Time

_LONGEST_VALUE = 300
_MOST_LINES_COMPARED = 2000
_ONE_REPLACEMENT = timedelta(minutes=2)
_HIDDEN = "[REDACTED]"
# A mark tells two hidden values apart, and means nothing outside the process that made it.
MARK = re.compile(r"\[REDACTED-[0-9a-f]{8}\]")


OWN_MANAGER = "sentinel"
"""The field manager of its own writes."""


class Difference(Model):
    path: str = Field(description="Such as `spec.containers[web].image` or `data.app.conf:12`.")
    before: str | None = Field(None, description="Null if it was added.")
    after: str | None = Field(None, description="Null if it was removed.")

    @property
    def cuts_replicas(self) -> bool:
        old, new = self.before or "", self.after or ""
        counted = self.path == "spec.replicas" and old.isdecimal() and new.isdecimal()
        return counted and int(new) < int(old)

    def __str__(self) -> str:
        """On one line, for a sentence."""
        return " ".join(map(str.strip, self._told().splitlines()))

    def lines(self) -> list[str]:
        """For a page of its own: several lines of text stay lines, marked as in a patch."""
        sides = {"-": self.before, "+": self.after}
        if self.before == self.after or not any("\n" in (side or "") for side in sides.values()):
            return [str(self)]
        marked = (f"{m} {line}" for m, side in sides.items() for line in (side or "").splitlines())
        return [f"{self.path}:", *map(str.rstrip, marked)]

    def _told(self) -> str:
        if self.before is None:
            return f"{self.path}: added {self.after}"
        if self.after is None:
            return f"{self.path}: removed {self.before}"
        if self.before == self.after and _HIDDEN in self.after:
            within = "" if self.after == _HIDDEN else f" in {self.after}"
            return f"{self.path}: a hidden value changed{within}"
        return f"{self.path}: {self.before} → {self.after}"


class ObjectChange(Model):
    """One entry of the change history."""

    id: str = Field(description="Names the form that the object had before; an undo restores it.")
    api_version: str
    kind: str
    namespace: str | None = None
    name: str
    uid: str | None = None
    verb: Literal["created", "edited", "deleted"]
    at: Time
    manager: str | None = Field(None, description="The field manager that wrote it.")
    differences: list[Difference] = []
    restorable: bool = Field(False, description="The executor can open the exact earlier form.")


class ChangeHistory(Model):
    changes: list[ObjectChange] = Field(description="Oldest first.")
    left_out: int = Field(0, description="Older Changes that are beyond the limit.")
    history_since: Time | None = Field(
        description="No Change after this was missed. Null if no investigator is watching."
    )


def replaced_by(made: ObjectChange, changes: Iterable[ObjectChange]) -> ObjectChange | None:
    """The deletion that made way for this creation."""
    return next(
        (
            gone
            for gone in changes
            if (made.verb, gone.verb) == ("created", "deleted") and gone.uid != made.uid
            if (gone.kind, gone.namespace, gone.name) == (made.kind, made.namespace, made.name)
            if abs(made.at - gone.at) <= _ONE_REPLACEMENT
        ),
        None,
    )


def differences(before: Any, after: Any, path: str = "") -> Iterator[Difference]:
    """Compares JSON values. Named list items pair by name, and long text by line."""
    if before == after:
        return
    old, new = _keyed(before), _keyed(after)
    if (old is not None or before is None) and (new is not None or after is None):
        old, new = old or {}, new or {}
        for key in dict.fromkeys([*old, *new]):
            inner = f"{path}{key}" if key.startswith("[") or not path else f"{path}.{key}"
            yield from differences(old.get(key), new.get(key), inner)
    elif isinstance(before, str) and isinstance(after, str) and "\n" in before + after:
        yield from _lines(before.splitlines(), after.splitlines(), path)
    else:
        yield Difference(path=path, before=_text(before), after=_text(after))


def _keyed(value: Any) -> Mapping[str, Any] | None:
    if isinstance(value, dict):
        return value or None
    if not isinstance(value, list) or not value or not all(isinstance(i, dict) for i in value):
        return None
    named = {f"[{item.get('name')}]": item for item in value if item.get("name")}
    if len(named) == len(value):
        return {key: _without_name(item) for key, item in named.items()}
    return {f"[{index}]": item for index, item in enumerate(value)}


def _without_name(item: Mapping[str, Any]) -> Mapping[str, Any]:
    return {key: value for key, value in item.items() if key != "name"} or item


def blocks(removed: list[str], added: list[str]) -> tuple[str, str]:
    """Each as one text, less the indentation that all their lines share."""
    lines = dedent("\n".join([*removed, *added])).split("\n")
    old, new = ("\n".join(part) for part in (lines[: len(removed)], lines[len(removed) :]))
    return old.lstrip("\n").rstrip(), new.lstrip("\n").rstrip()


def _lines(before: list[str], after: list[str], path: str) -> Iterator[Difference]:
    if max(len(before), len(after)) > _MOST_LINES_COMPARED:
        yield Difference(path=path, before=f"{len(before)} lines", after=f"{len(after)} lines")
        return
    for verb, a, b, c, d in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        if verb != "equal":
            old, new = blocks(before[a:b], after[c:d])
            yield Difference(
                path=f"{path}:{c + 1}", before=_text(old or None), after=_text(new or None)
            )


def _text(value: Any) -> str | None:
    if value is None:
        return None
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    text = MARK.sub(_HIDDEN, text)
    return text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 1] + "…"
