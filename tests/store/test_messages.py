"""The messages of several Investigations share transactions, and nothing else."""

import asyncio

import pytest
from sqlalchemy import select, update

from sentinel_executor.messages import Courier
from sentinel_runtime.store.tables import messages

UPDATE, REQUEST = "comms.post_internal_update", "comms.request_approval"


@pytest.fixture
async def names(rig):
    """Three Investigations, each with a thread to open and a request to put in it."""
    rig.load()
    alerts = [rig.alerts[0].model_copy(update={"environment": name}) for name in "abc"]
    opened = list((await rig.controller.take_alerts(alerts)).investigations)
    await rig.investigate()
    return opened


def sent(rig, name):
    return [call for call in rig.writes("comms.") if call.arguments["investigation_id"] == name]


async def test_each_is_sent_once_in_its_order_and_its_own_thread(rig, names):
    couriers = Courier(rig.desk), Courier(rig.desk)
    await asyncio.gather(*(courier.advance(name) for courier in couriers for name in names))

    heads = select(messages.c.investigation_id, messages.c.reference).where(messages.c.seq == 1)
    threads = dict(rig.store.read_now(lambda c: c.execute(heads).all()))
    assert len(set(threads.values())) == 3
    for name in names:
        told = [(call.tool, call.arguments["thread"]) for call in sent(rig, name)]
        assert told == [(UPDATE, None), (REQUEST, threads[name])]


@pytest.mark.parametrize("broken", ["{}", "not JSON"])
async def test_one_that_cannot_be_built_holds_up_only_its_own(rig, names, broken):
    rig.sql(
        update(messages).where(messages.c.investigation_id == names[1]).values(arguments=broken)
    )

    await asyncio.gather(*map(Courier(rig.desk).advance, names), return_exceptions=True)

    assert [len(sent(rig, name)) for name in names] == [2, 0, 2]
