"""The official SDK's client against `sentinel mcp`."""

import json
import sys
from contextlib import asynccontextmanager

import pytest
from mcp import Client, StdioServerParameters

from sentinel_cli.client import ApiError, patiently
from sentinel_contracts.api import AuditTrail
from sentinel_contracts.command import Role
from sentinel_contracts.reads import ReadResult
from sentinel_contracts.tools.contract import Permission
from sentinel_contracts.tools.registry import REGISTRY
from tests.support.incidents import begin, sentinel

PAYMENTS = "service/payment-service"


@asynccontextmanager
async def assistant(suite, person, mode="auto"):
    signed_in = {"SENTINEL_URL": suite.url, "SENTINEL_TOKEN": person.token}
    command = {"command": sys.executable, "args": ["-m", "sentinel_cli", "mcp"], "env": signed_in}
    async with Client(StdioServerParameters(**command), mode=mode) as client:
        yield client


async def test_an_approvers_assistant_reads_under_her_name_and_cannot_act(one_suite):
    incident = begin(one_suite, person="ines")
    request = incident.request()
    here = {"investigation_id": incident.id, "component": PAYMENTS}

    async with assistant(one_suite, incident.client) as client:
        tools = (await client.list_tools()).tools
        listed = await client.call_tool(
            "list_investigations", {"environment": incident.environment}
        )
        found = await client.call_tool("get_investigation", {"id": incident.id})
        timeline = await client.call_tool("get_timeline", {"id": incident.id, "limit": 2})
        postmortem = await client.call_tool("get_postmortem", {"id": incident.id})
        slow = await client.call_tool("observe_get_slow_queries", here)
        wrong = await client.call_tool("observe_get_slow_queries", here | {"limit": "many"})
        acts = [
            await client.call_tool(name, here) for name in ("infra_restart_workload", "approve")
        ]

    reads = {c.name.replace(".", "_") for c in REGISTRY.values() if c.permission is Permission.READ}
    assert {tool.name for tool in tools} - reads == {
        "list_investigations",
        "get_investigation",
        "get_timeline",
        "get_postmortem",
    }
    assert len(tools) == len(reads) + 4 and all(tool.annotations.read_only_hint for tool in tools)
    assert [one["id"] for one in listed.structured_content["items"]] == [incident.id]
    assert found.structured_content["diagnosis"]["cause"] == "missing_index"
    assert request.digest not in found.content[0].text
    assert len(timeline.structured_content["items"]) == 2
    assert "payment-service" in postmortem.structured_content["markdown"]
    assert "FROM orders" in slow.structured_content["output"]["queries"][0]["query"]
    assert wrong.is_error and "limit" in wrong.content[0].text
    assert all(act.is_error for act in acts) and incident.writes() == []

    def her_events():
        trail = incident.client.get(AuditTrail, f"investigations/{incident.id}/audit", limit=1000)
        events = (json.loads(entry.event) for entry in trail.entries)
        return [event["id"] for event in events if event["actor"] == "ines"]

    assert patiently(her_events, "the audit of her read") == [slow.structured_content["id"]]


async def test_a_viewers_assistant_sees_investigations_and_no_source(one_suite):
    async with assistant(one_suite, one_suite.client("guest", Role.VIEWER), "legacy") as client:
        listed = await client.call_tool("list_investigations", {})
        read = await client.call_tool("observe_get_topology", {})
    assert not listed.is_error
    assert read.is_error and "needs the responder role" in read.content[0].text


def test_the_route_behind_it_refuses_every_write(one_suite):
    admin = one_suite.client("root", Role.ADMIN)
    for contract in REGISTRY.values():
        if contract.permission is not Permission.READ:
            with pytest.raises(ApiError, match="only the executor may write"):
                admin.post(ReadResult, "reads", {"tool": contract.name})
    nowhere = admin.post(
        ReadResult, "reads", {"tool": "observe.get_topology", "environment": "none"}
    )
    assert (nowhere.availability, nowhere.output) == ("SOURCE_UNAVAILABLE", None)

    def verified():
        done = sentinel(
            "audit", "verify", "reads", "--json", "--data-dir", one_suite.home.folder, env=store
        )
        return done.returncode == 0 and done.stdout

    store = {"SENTINEL_STORE__URL": one_suite.settings.store.url}
    assert '"problem": null' in patiently(verified, "the chain of reads", 60)
