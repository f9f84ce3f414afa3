import hashlib
import io
import subprocess
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from sentinel_cli import nats_server
from sentinel_cli.nats_server import find_nats_server
from sentinel_runtime.errors import UserError
from tests.support.fake_http import Answer, serving

PROGRAM = b"#!/bin/sh\necho released\n"


@pytest.fixture
def bare_machine(monkeypatch, tmp_path):
    monkeypatch.setattr(nats_server.shutil, "which", lambda *_, **__: None)
    monkeypatch.setattr(nats_server, "user_cache_path", lambda _: tmp_path)


def release(checksum=None):
    name, packed = nats_server.release_name(), io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        member = tarfile.TarInfo(f"{name}/nats-server")
        member.size = len(PROGRAM)
        archive.addfile(member, io.BytesIO(PROGRAM))
    sums = f"{checksum or hashlib.sha256(packed.getvalue()).hexdigest()}  {name}.tar.gz\n".encode()
    return lambda request: Answer(body=sums if "SHA256SUMS" in request.path else packed.getvalue())


def test_this_machine_gets_a_server_that_runs():
    program = find_nats_server(None, print)
    assert "nats-server: v2" in subprocess.check_output([program, "--version"], text=True)


def test_a_setting_that_names_no_program_is_an_error_and_no_reason_to_fetch(tmp_path):
    with pytest.raises(UserError, match="is not a program"):
        find_nats_server(tmp_path / "missing", pytest.fail)


def test_callers_at_once_fetch_the_release_once_and_say_so(bare_machine, monkeypatch):
    said, together = [], threading.Barrier(4)

    def find(_):
        together.wait()
        return find_nats_server(None, said.append).read_bytes()

    with serving(release()) as server, ThreadPoolExecutor(4) as pool:
        monkeypatch.setattr(nats_server, "RELEASES", server.url)
        assert list(pool.map(find, range(4))) == [PROGRAM] * 4
    assert len(server.requests) == 2
    assert len(said) == 1 and server.url in said[0]


def test_a_release_that_fails_its_checksum_is_not_kept(bare_machine, monkeypatch):
    with serving(release(checksum="0" * 64)) as server:
        monkeypatch.setattr(nats_server, "RELEASES", server.url)
        with pytest.raises(UserError, match="published checksum"):
            find_nats_server(None, print)
    with serving(release()) as server:
        monkeypatch.setattr(nats_server, "RELEASES", server.url)
        assert subprocess.check_output([find_nats_server(None, print)]) == b"released\n"
