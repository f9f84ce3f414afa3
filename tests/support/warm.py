"""Starts `python -m sentinel_cli ...` as a fork of a parent that has done the imports already.

Importing is most of what a start costs, and the tests make hundreds. Each fork is a process of its
own, with its own arguments, variables, folder, output and exit status. Each service has a parent
that holds no other service's code. Run as a script, this is such a parent.
"""

import atexit
import gc
import json
import os
import runpy
import select
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from importlib import import_module, reload
from pathlib import Path

_PROGRAM = [sys.executable, "-P", "-m", "sentinel_cli"]
_SERVING = ["sentinel_cli.commands.serve", "uvloop", "uvicorn.protocols.http.auto"]
_STORE = ["sqlalchemy.dialects.postgresql.psycopg", "sqlalchemy.dialects.sqlite", "psycopg"]
_ADAPTERS = ["sentinel_tools.live.backend", "sentinel_tools.replay", "httpcore"]
_IMPORTS = {
    "controller": [*_SERVING, "sentinel_controller.service", *_STORE],
    "investigator": [*_SERVING, "sentinel_investigator.service", *_ADAPTERS],
    "executor": [*_SERVING, "sentinel_executor.service", *_STORE, *_ADAPTERS],
    "audit": [*_SERVING, "sentinel_audit.service", *_STORE],
    "replay-env": [*_SERVING, "sentinel_replay.service"],
    "command": ["sentinel_cli.commands.diagnose", "alembic.command", *_STORE, *_ADAPTERS],
}
# Python and its libraries read these as they load, which is too early for a fork.
_READ_EARLY = ("PYTHON", "SSL_CERT_", "LANG", "LC_", "TZ")


def _read_early(variables):
    return {name: value for name, value in variables.items() if name.startswith(_READ_EARLY)}


class Fork:
    """As much of `subprocess.Popen` as a supervisor needs."""

    def __init__(self, link):
        self._link, self.returncode = link, None
        self.pid = int.from_bytes(link.recv(4, socket.MSG_WAITALL))
        if not self.pid:
            raise ChildProcessError("the parent ended before it could fork")

    def poll(self):
        if self.returncode is None and (ended := self._peek()):
            self.returncode = int.from_bytes(ended, signed=True)
        return self.returncode

    def _peek(self):
        """The status stays unread, so any number of threads can wait for it."""
        with suppress(BlockingIOError):
            return self._link.recv(4, socket.MSG_PEEK | socket.MSG_DONTWAIT)

    def wait(self, timeout=None):
        waiting = select.poll()
        waiting.register(self._link, select.POLLIN)
        waiting.poll(None if timeout is None else timeout * 1000)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(str(self.pid), timeout)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def __del__(self):
        self._link.close()


class Parents:
    """They start on first use, and each imports only once it is asked for a fork."""

    def __init__(self, folder=None):
        self._folder, self._stack = folder, ExitStack()
        self._variables = dict(os.environ)
        atexit.register(self._stack.close)

    def popen(self, command, *, env, stdin, stdout, stderr, cwd=None, process_group=None):
        """Any other program, and one that needs a fresh interpreter, starts the usual way."""
        command = list(map(str, command))
        if command[:4] != _PROGRAM or _read_early(env) != _read_early(self._variables):
            streams = {"stdin": stdin, "stdout": stdout, "stderr": stderr}
            return subprocess.Popen(
                command, env=env, cwd=cwd, process_group=process_group, **streams
            )
        assert stdin == subprocess.DEVNULL
        arguments = command[4:]
        parent = arguments[1] if arguments[:1] == ["serve"] else "command"
        self._folder = self._folder or self._start()
        link = socket.socket(socket.AF_UNIX)
        link.connect(f"{self._folder}/{parent}")
        socket.send_fds(link, [b"\n"], [stdout.fileno(), stderr.fileno()])
        order = [arguments, env, str(Path(cwd or ".").absolute()), process_group]
        link.sendall(json.dumps(order, default=str).encode() + b"\n")
        return Fork(link)

    def _start(self):
        folder = self._stack.enter_context(tempfile.TemporaryDirectory(prefix="sentinel-warm-"))
        for name in _IMPORTS:
            with socket.socket(socket.AF_UNIX) as listener:
                listener.bind(f"{folder}/{name}")
                listener.listen()
                parent = subprocess.Popen(
                    [sys.executable, "-P", __file__, name, folder, str(listener.fileno())],
                    env=self._variables,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    pass_fds=[listener.fileno()],
                )
            self._stack.enter_context(parent)
        return folder

    def run(self, *arguments, env, cwd=None, timeout=900):
        """As `subprocess.run`, with no terminal and with the output as text."""
        command = [*_PROGRAM, *arguments]
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
            streams = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err}
            process = self.popen(command, env=env, cwd=cwd, **streams)
            try:
                status = process.wait(timeout)
            finally:
                process.kill()
            out.seek(0)
            err.seek(0)
            return subprocess.CompletedProcess(command, status, out.read(), err.read())


PARENTS = Parents()


def _load(name, folder):
    gc.disable()
    for module in _IMPORTS[name]:
        import_module(module)
    if name == "command":
        import_module("sentinel_cli.main").build()
        # Each command still has to import what it needs of its own package.
        for module in [module for module in sys.modules if module.startswith("sentinel_cli")]:
            del sys.modules[module]
        import_module("sentinel_cli.local.processes").popen = Parents(folder).popen
    gc.freeze()
    gc.enable()


def _forked(name, folder, listener):
    """Returns in each new process. The parent ends when its standard input does."""
    loaded = False
    while sys.stdin not in (ready := select.select([listener, sys.stdin], [], [], 1)[0]):
        _reap()
        if ready:
            if not loaded:
                _load(name, folder)
                loaded = True
            with listener.accept()[0] as link:
                if not os.fork():
                    listener.close()
                    return _attended(link)
    _reap()
    os._exit(0)


def _reap():
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _attended(link):
    """Forks once more, and stays behind to report the new process's id and its exit status."""
    streams = socket.recv_fds(link, 1, 2)[1]
    with link.makefile("rb") as lines:
        arguments, variables, folder, group = json.loads(lines.readline())
    if pid := os.fork():
        with suppress(OSError):
            link.sendall(pid.to_bytes(4))
            status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            link.sendall(status.to_bytes(4, signed=True))
        os._exit(0)
    if group:
        os.setpgid(0, group)
    for number, stream in enumerate([os.open(os.devnull, os.O_RDONLY), *streams]):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    sys.argv[1:] = arguments


if __name__ == "__main__":
    _forked(sys.argv[1], sys.argv[2], socket.socket(fileno=int(sys.argv[3])))
    # It reads its variable as it loads.
    reload(import_module("sentinel_runtime.crash_points"))
    runpy.run_module("sentinel_cli", run_name="__main__", alter_sys=True)
