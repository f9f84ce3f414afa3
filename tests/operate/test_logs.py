import json

import pytest

from tests.deploy.native import SERVICES

pytestmark = pytest.mark.xdist_group("history")


def test_every_line_that_a_service_logs_is_json(history, one_suite):
    for name in SERVICES:
        lines = list(map(json.loads, one_suite.children.by_name[name].log.read_text().splitlines()))
        assert {line["service"] for line in lines} == {name}
        assert all({"event", "level", "timestamp"} <= line.keys() for line in lines)
