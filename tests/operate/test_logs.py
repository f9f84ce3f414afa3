import json

import pytest

from tests.deploy.native import SERVICES

pytestmark = pytest.mark.xdist_group("history")


def test_every_line_that_a_service_logs_is_json(history):
    for name in SERVICES:
        lines = list(map(json.loads, history.logs[name].splitlines()))
        assert {line["service"] for line in lines} == {name}
        assert all({"event", "level", "timestamp"} <= line.keys() for line in lines)
