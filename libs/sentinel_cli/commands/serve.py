"""`sentinel serve` and `sentinel migrate`."""

import gc
from enum import StrEnum
from importlib import import_module
from typing import Annotated

import typer

from sentinel_runtime.settings import DEFAULT_PORT

from .options import DATA_DIR, Config, DataDir, settings_from, store_in


class ServiceName(StrEnum):
    """In the order of their default ports."""

    CONTROLLER = "controller"
    INVESTIGATOR = "investigator"
    EXECUTOR = "executor"
    AUDIT = "audit"
    REPLAY = "replay-env"


def serve(
    name: Annotated[ServiceName, typer.Argument(metavar="NAME", help=", ".join(ServiceName))],
    config: Config = None,
) -> None:
    """Run one service until it is stopped. It answers /healthz, /readyz and /metrics."""
    # Start-up makes many objects that live for ever, and scanning them slows every request.
    gc.disable()
    settings = settings_from(config)
    service = import_module(f"sentinel_{name.name.lower()}.service").build(settings)
    gc.freeze()
    gc.set_threshold(20_000, 20, 20)
    gc.enable()
    service.serve(name.value, settings.listen, DEFAULT_PORT + list(ServiceName).index(name))


def migrate(config: Config = None, data_dir: DataDir = DATA_DIR) -> None:
    """Bring the store to this release's schema. Run it as the database's owner."""
    store_in(data_dir, settings_from(config))
    print("The store is up to date.")
