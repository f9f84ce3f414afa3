"""Ties a function to the Tool Contract that it answers."""

from collections.abc import Callable
from typing import Any, TypeVar

from sentinel_contracts.tools.contract import In, Out, ToolContract

from ..state import State

T = TypeVar("T")

HANDLERS: dict[str, Callable[[State, Any], Any]] = {}


class MissingSourceError(Exception):
    """The world lacks the source. A read then answers `SOURCE_UNAVAILABLE`."""


def answers(
    contract: ToolContract[In, Out],
) -> Callable[[Callable[[State, In], Out]], Callable[[State, In], Out]]:
    def register(handler: Callable[[State, In], Out]) -> Callable[[State, In], Out]:
        HANDLERS[contract.name] = handler
        return handler

    return register


def held(source: T | None, name: str) -> T:
    if source is None:
        raise MissingSourceError(f"this environment has no {name}")
    return source
