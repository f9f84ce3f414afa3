"""Child processes that are started again when they die, and never outlive their parent."""

import json
import random
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

# The pipe closes however the parent ends, and this then kills its own process group.
_JANITOR = "trap '' HUP INT TERM; read _; kill -KILL 0"
_GRACE_SECONDS = 20
_LOG_BYTES = 32 * 2**20

popen = subprocess.Popen
"""What starts a child. The tests put a quicker way in its place."""


def free_port() -> int:
    """Below the ephemeral range, so that no outgoing connection takes it during a restart."""
    while True:
        port = random.SystemRandom().randrange(15_000, 32_000)
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port


@dataclass
class Child:
    name: str
    command: Sequence[str]
    variables: Mapping[str, str]
    log: Path
    port: int
    process: subprocess.Popen[bytes] | None = None
    held: bool = False
    """It is not started again while this is set."""
    started_at: float = 0

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def alive(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def signal(self, number: signal.Signals) -> None:
        if self.process:
            self.process.send_signal(number)

    def last_words(self) -> str:
        lines = self.log.read_bytes()[-4000:].decode(errors="replace").splitlines()[-5:]
        with suppress(ValueError, KeyError, IndexError):
            return str(json.loads(lines[-1])["exception"]).splitlines()[-1]
        return "\n".join(lines).removeprefix("Error: ")


@dataclass
class Children:
    say: Callable[[str], None]
    by_name: dict[str, Child] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._janitor = subprocess.Popen(
            ["/bin/sh", "-c", _JANITOR],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        self._stopping = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)

    def start(self, child: Child) -> None:
        self.by_name[child.name] = child
        with child.log.open("ab") as log:
            child.started_at = time.monotonic()
            child.process = popen(
                child.command,
                env=child.variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=self._janitor.pid,
            )

    def supervise(self) -> None:
        self._watcher.start()

    def stop(self) -> None:
        """The first child started is the last stopped: the others stand on it."""
        self._stopping.set()
        try:
            if self._watcher.is_alive():
                self._watcher.join()
            children, deadline = list(self.by_name.values()), time.monotonic() + _GRACE_SECONDS
            for group in (children[1:], children[:1]):
                for child in group:
                    child.signal(signal.SIGTERM)
                    child.signal(signal.SIGCONT)
                for process in filter(None, (child.process for child in group)):
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(max(deadline - time.monotonic(), 1))
        finally:
            self._janitor.communicate()
            for process in filter(None, (child.process for child in self.by_name.values())):
                process.kill()
                process.wait()

    def _watch(self) -> None:
        while not self._stopping.wait(0.2):
            for child in list(self.by_name.values()):
                rested = time.monotonic() - child.started_at > 2
                if not child.alive and not child.held and rested:
                    self.say(f"{child.name} ended; starting it again. Its log is {child.log}")
                    self.start(child)
                with suppress(OSError):
                    if child.log.stat().st_size > _LOG_BYTES:
                        child.log.with_suffix(".old.log").write_bytes(child.log.read_bytes())
                        child.log.write_bytes(b"")
