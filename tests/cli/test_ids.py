"""The commands take every id that SENTINEL prints."""

from unittest.mock import Mock

import pytest

from sentinel_cli.commands import approvals


@pytest.mark.parametrize("era", ["", "d9704"])
async def test_a_request_is_known_by_its_id_after_a_restart_too(one_rig, monkeypatch, era):
    request = await one_rig.begin()
    state = one_rig.state()
    state.era = era or state.born_in
    name, client = state.name("a", 1), Mock()
    client.get.return_value = client.answer.return_value = request
    monkeypatch.setattr(approvals, "connect", lambda *_: client)

    approvals.reject(name, json=True)

    assert client.get.call_args.args[1] == f"approvals/{name}"
