"""Grafana's own MCP server, before a real Prometheus. Grafana and Loki are stand-ins."""

import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import pytest

from sentinel_contracts.tools import observe
from tests.support.fake_http import Answer, serving
from tests.support.live import live
from tests.support.monitoring import prometheus
from tests.support.servers import answers, free_port, running

END = datetime.fromtimestamp(int(time.time()) - 60, UTC)
WINDOW = {"start": END - timedelta(minutes=10), "end": END}
TYPES = {"metrics": "prometheus", "logs": "loki"}
LINES = [(int(END.timestamp() - 300 + n) * 10**9 + 123_000, f"ERROR line {n}") for n in range(150)]


def history():
    lines = ["# TYPE http_requests_total counter"]
    for status, rate in (("200", 9), ("500", 1)):
        for n in range(80):
            labels = f'{{service="cart",status="{status}"}}'
            lines.append(
                f"http_requests_total{labels} {n * 15 * rate} {END.timestamp() - (76 - n) * 15:.0f}"
            )
    return "\n".join(lines) + "\n"


def loki(path, asked):
    if path.endswith("/labels"):
        return {"status": "success", "data": ["service_name"]}
    within = [
        [str(at), text] for at, text in LINES if int(asked["start"]) <= at < int(asked["end"])
    ]
    values = within[:: -1 if asked["direction"] == "backward" else 1][: int(asked["limit"])]
    result = [{"stream": {"service_name": "cart"}, "values": values}]
    return {"status": "success", "data": {"resultType": "streams", "result": result}}


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    """The addresses of the MCP server and of Prometheus."""

    def grafana(request):
        uid, _, rest = request.path.partition("/uid/")[2].partition("/")
        if uid not in TYPES:
            return Answer(404, {"message": "Not found"}, {"Content-Type": "application/json"})
        if not rest:
            about = {"id": 1, "uid": uid, "name": uid, "type": TYPES[uid]}
            return Answer(200, about, {"Content-Type": "application/json"})
        if uid == "logs":
            return loki(rest, request.params)
        form = {"Content-Type": "application/x-www-form-urlencoded"}
        address = f"{direct}/{rest.removeprefix('resources/')}"
        answer = http.request(
            request.method, address, params=request.params, content=request.body, headers=form
        )
        return Answer(answer.status_code, answer.content)

    address = f"127.0.0.1:{free_port()}"
    command = [Path(sys.executable).with_name("mcp-grafana"), "--transport=streamable-http"]
    command += [f"--address={address}", "--disable-write", "--enabled-tools=prometheus,loki"]
    with (
        httpx.Client(trust_env=False) as http,
        prometheus(tmp_path_factory.mktemp("prometheus"), history=history()) as direct,
        serving(grafana) as front,
        running(
            [*command, "--usage-stats=disabled"],
            lambda: answers(f"http://{address}/healthz"),
            env={"GRAFANA_URL": front.url},
        ),
    ):
        yield f"http://{address}/mcp", direct


async def test_metrics_and_objectives_are_those_that_prometheus_gives_directly(servers):
    slos = [{"service": "cart", "metric": "error_ratio", "at_most": 0.01}]
    found = []
    for source in ({"url": servers[0], "grafana_mcp": "metrics"}, {"url": servers[1]}):
        async with live({"prometheus": source, "slos": slos}, writes=False) as tools:
            found.append((await tools(observe.QUERY_METRICS, **WINDOW)).series)
            [objective] = (await tools(observe.GET_SLO_STATUS)).objectives
            assert objective.baseline == pytest.approx(0.1)
    assert found[0] == found[1]
    assert {series.metric for series in found[0]} >= {"request_rate", "error_ratio"}


async def test_logs_come_through_and_the_servers_own_cap_makes_them_partial(servers):
    async with live({"loki": {"url": servers[0], "grafana_mcp": "logs"}}, writes=False) as tools:
        few = await tools(observe.SEARCH_LOGS, start=END - timedelta(seconds=153), end=END)
        many = await tools(observe.SEARCH_LOGS, **WINDOW)
    assert [line.message for line in few.lines] == [f"ERROR line {n}" for n in (147, 148, 149)]
    assert (few.availability, few.lines[0].component) == ("COMPLETE_FOR_QUERY", "service/cart")
    assert (many.availability, len(many.lines)) == ("PARTIAL", 100)
    assert "--max-loki-log-limit" in many.detail


async def test_an_unknown_data_source_is_named(servers):
    async with live({"loki": {"url": servers[0], "grafana_mcp": "typo"}}, writes=False) as tools:
        assert "typo" in (await tools.fails(observe.SEARCH_LOGS, **WINDOW)).reason
