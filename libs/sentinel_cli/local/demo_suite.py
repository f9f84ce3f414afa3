"""The suite of `sentinel demo --ui`."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .home import Home
from .processes import Child, free_port
from .suite import Suite


class _DemoSuite(Suite):
    def _start_service(self, service: str) -> None:
        if service != "controller":
            return super()._start_service(service)
        port, log = free_port(), self.home.path("logs", "controller.log")
        command = [sys.executable, "-P", "-m", "sentinel_cli.local.demo_controller"]
        child = Child(service, command, self._variables(service, port), log, port)
        return self.children.start(child)


@contextmanager
def demo_suite(**options: Any) -> Iterator[Suite]:
    """A scratch suite whose controller can also start scenarios."""
    with (
        tempfile.TemporaryDirectory(prefix="sentinel-") as folder,
        _DemoSuite(Home(Path(folder)), replay=True, scratch=True, **options) as suite,
    ):
        yield suite
