"""Which adapters an environment has, and which setting stands behind each tool."""

from typing import Any

from sentinel_contracts.evidence import EvidenceKind
from sentinel_contracts.tools.contract import ToolContract
from sentinel_runtime.sources import Sources

from .adapter import Adapter
from .targets import target_adapters, target_settings

_SOURCE_SETTINGS = {
    EvidenceKind.METRIC: "prometheus",
    EvidenceKind.TOPOLOGY: "prometheus",
    EvidenceKind.PROBE: "prometheus",
    EvidenceKind.LOG: "loki or kubernetes",
    EvidenceKind.TRACE: "tempo or jaeger",
    EvidenceKind.DATABASE: "postgres",
}


def adapters_for(sources: Sources, *, writes: bool) -> list[Adapter]:
    """In the order in which they are asked."""
    return [*target_adapters(sources, writes=writes)]


def settings_for(contract: ToolContract[Any, Any]) -> str:
    if contract.name.startswith("observe.") and contract.evidence:
        return _SOURCE_SETTINGS[contract.evidence]
    return target_settings(contract)
