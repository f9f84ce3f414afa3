"""The Tool Registry."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from . import comms, infra, observe, repo
from .contract import ToolContract

REGISTRY: Mapping[str, ToolContract[Any, Any]] = MappingProxyType(
    {
        contract.name: contract
        for namespace in (observe, repo, infra, comms)
        for contract in vars(namespace).values()
        if isinstance(contract, ToolContract)
    }
)
