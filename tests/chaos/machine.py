"""A disk that can fill up and a clock that can be wrong. They need Linux, and not root."""

import os
import subprocess
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from sentinel_cli.programs import fetched_once, unpack_debian_package
from tests.support import servers, warm

_SIZE = 8 * 2**30
_SPARE = 64 * 2**20


class Disk:
    """A tmpfs in the mount namespace of a shell, so that it goes when the shell does."""

    def __init__(self, shell, point):
        self._shell, self._point = shell, point
        self._do(f"mount -t tmpfs -o size={_SIZE},mode=755 tmpfs {point}")
        self.folder = Path(f"/proc/{shell.pid}/root{point}")

    @contextmanager
    def full(self):
        """Gives what takes the last bytes, which is worth repeating as the server frees some."""
        space = os.statvfs(self.folder)
        self._resize((space.f_blocks - space.f_bfree) * space.f_frsize + _SPARE)
        try:
            yield partial(self._do, f"! cat /dev/zero 2>/dev/null >>{self._point}/filler")
        finally:
            self._resize(_SIZE)
            self._do(f"rm -f {self._point}/filler")

    def _resize(self, size):
        self._do(f"mount --options-mode ignore -o remount,size={size} {self._point}")

    def _do(self, command):
        print(f"{command}; echo $?", file=self._shell.stdin, flush=True)
        if self._shell.stdout.readline() != "0\n":
            raise ChildProcessError(f"`{command}` failed. A full disk needs user namespaces.")


@contextmanager
def disk(**owner):
    command = ["unshare", "--user", "--map-root-user", "--mount", "sh"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        tempfile.TemporaryDirectory(prefix="sentinel-disk-") as point,
        subprocess.Popen(command, cwd="/", **pipes, **owner) as shell,
    ):
        yield Disk(shell, point)


class Clock:
    """One process's time of day, through Debian's libfaketime. It reads the file every second."""

    def __init__(self, file):
        self._file = file
        self.skew(0)
        fetch = partial(unpack_debian_package, "libfaketime")
        folder = fetched_once(servers._CACHE / "debian" / "libfaketime", fetch)
        self.variables = {
            "LD_PRELOAD": str(next(folder.glob("**/libfaketimeMT.so.1"))),
            "FAKETIME_TIMESTAMP_FILE": str(file),
            "FAKETIME_CACHE_DURATION": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "FAKETIME_FORCE_MONOTONIC_FIX": "0",
        }
        self.parents = warm.Parents()
        self.parents._variables |= self.variables

    def skew(self, seconds):
        draft = self._file.with_suffix(".new")
        draft.write_text(f"{seconds:+}\n")
        draft.replace(self._file)
