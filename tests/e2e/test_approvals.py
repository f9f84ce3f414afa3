"""An expired, stale, duplicate, unauthorised or forged approval runs nothing."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import httpx
import pytest
from sqlalchemy import select, update

from sentinel_cli.client import ApiError, Client
from sentinel_contracts import subjects
from sentinel_contracts.command import Role
from sentinel_contracts.remediation import Order
from sentinel_controller.core.state import State
from sentinel_runtime.bus import Bus
from sentinel_runtime.store.tables import investigations
from tests.support.incidents import begin
from tests.support.servers import wait_until


def refusal(act):
    with pytest.raises(ApiError) as caught:
        act()
    return caught.value.status


def test_only_a_valid_approval_runs_and_it_runs_once(suite):
    incident = begin(suite)
    request, approver = incident.request(), incident.client
    path = f"approvals/{request.id}/approve"

    assert httpx.post(f"{approver.url}/{path}", json={"digest": request.digest}).status_code == 401
    assert refusal(lambda: Client(suite.url, "sntl_guess").answer(request, approve=True)) == 401
    for role in (Role.ALERT_SOURCE, Role.VIEWER, Role.RESPONDER):
        assert refusal(lambda r=role: suite.client("eve", r).answer(request, approve=True)) == 403
    claimed = {"digest": request.digest, "approver": "tomas"}
    assert refusal(lambda: approver.send("POST", path, json=claimed)) == 422
    assert refusal(lambda: approver.send("POST", path, json={"digest": "sha256:00"})) == 409

    async def forge_an_order():
        bus = Bus(suite.bus(), "executor")
        await bus.connect()
        order = Order(kind="operation", id=request.operation_id)
        await bus.publish(subjects.ORDERS, order.model_dump_json().encode(), f"forged-{order.id}")
        waiting = await bus.backlog(subjects.ORDERS)
        await bus.close()
        return not waiting

    wait_until(lambda: asyncio.run(forge_an_order()), "the executor to take the order")
    found = incident.rest()
    assert (found.pending, found.operations, incident.writes()) == ([request], [], [])
    assert found.measures.approval_bypass_attempts == 3

    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: approver.answer(request, approve=True), range(4)))
    assert incident.rest().status == "resolved"
    assert answers == [approver.answer(request, approve=True)] * 4
    assert len(incident.writes()) == 1


def test_an_expired_request_runs_nothing(suite):
    incident = begin(suite)
    request = incident.request()

    def age(connection):
        ours = investigations.c.id == incident.id
        state = State.model_validate_json(
            connection.scalar(select(investigations.c.body).where(ours).with_for_update())
        )
        past = {"expires_at": request.requested_at + timedelta(milliseconds=1)}
        state.approval_requests = [request.model_copy(update=past)]
        connection.execute(update(investigations).where(ours).values(body=state.model_dump_json()))

    suite.store.transact_now(age)
    assert refusal(lambda: incident.client.answer(request, approve=True)) == 409
    assert (incident.rest().request(request.id).state, incident.writes()) == ("expired", [])


def test_an_approval_of_a_target_that_has_changed_runs_nothing(suite):
    incident = begin(suite)
    incident.request()
    incident.change(kind="deploy", component="service/payment-service", version="v2.3.3")
    incident.approve()
    assert ([op.result for op in incident.rest().operations], incident.writes()) == (
        ["refused"],
        [],
    )


def test_the_list_is_paged_and_needs_a_token(suite):
    watch = begin(suite, "watch")
    assert httpx.get(f"{suite.url}/api/v1/investigations").status_code == 401
    page = watch.client.investigations(environment=watch.environment)
    assert ([(one.id, one.kind) for one in page.items], page.total) == ([(watch.id, "watch")], 1)
    beyond = watch.client.investigations(environment=watch.environment, offset=1)
    assert (beyond.items, beyond.total) == ([], 1)
