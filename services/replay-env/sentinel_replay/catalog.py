"""The Incident Scenarios that come with SENTINEL."""

from pathlib import Path

from sentinel_runtime.errors import UserError

SCENARIO_FILE = "scenario.yaml"

_ROOT = Path(__file__).parent / "scenarios"


def scenario_names() -> list[str]:
    """A folder with no Scenario Oracle only sets the stage for others, and is not listed."""
    return sorted(oracle.parent.name for oracle in _ROOT.glob("*/oracle.json"))


def scenario_folder(name: str) -> Path:
    if name not in scenario_names():
        raise UserError(f"There is no scenario {name!r}. Choose {', '.join(scenario_names())}.")
    return _ROOT / name


def extendable_files() -> dict[str, Path]:
    return {path.parent.name: path for path in sorted(_ROOT.glob(f"*/{SCENARIO_FILE}"))}
