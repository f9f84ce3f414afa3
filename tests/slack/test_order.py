"""What must come first, and what must happen once."""

import asyncio
from datetime import timedelta
from functools import partial

import pytest
from sqlalchemy import select

from sentinel_contracts.api import DraftUpdate
from sentinel_contracts.tools import comms
from sentinel_controller.slack.clicks import _spend
from sentinel_controller.slack.payload import Click
from sentinel_runtime.store.tables import messages, slack_clicks


@pytest.mark.parametrize("while_investigating", [False, True])
async def test_the_thread_is_opened_before_its_first_request(one_rig, while_investigating):
    await one_rig.fire()
    await (one_rig.ask(DraftUpdate()) if while_investigating else one_rig.investigate())

    in_order = select(messages.c.tool).order_by(messages.c.seq)
    assert one_rig.store.read_now(lambda c: c.scalars(in_order).all()) == [
        comms.POST_INTERNAL_UPDATE.name,
        comms.REQUEST_APPROVAL.name,
    ]


async def test_racing_deliveries_spend_a_click_once_and_it_is_forgotten_later(rig):
    def spend(name, after=timedelta()):
        click = Click(name, "T1", "U1", "request", "digest", True, 0, None)
        return rig.store.transact(partial(_spend, click, rig.now + after))

    assert sum(await asyncio.gather(*(spend("first") for _ in range(8)))) == 1
    assert await spend("second", timedelta(days=2))
    assert rig.store.read_now(lambda c: c.scalars(select(slack_clicks.c.id)).all()) == ["second"]
