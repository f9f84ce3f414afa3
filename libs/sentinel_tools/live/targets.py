"""The adapters for the systems that SENTINEL may act on."""

from typing import Any

from sentinel_contracts.tools.contract import ToolContract
from sentinel_runtime.targets import Targets

from .adapter import Adapter


def target_adapters(targets: Targets, *, writes: bool) -> list[Adapter]:
    return []


def target_settings(contract: ToolContract[Any, Any]) -> str:
    return "a backend for it"
