from contextlib import AsyncExitStack

import pytest

from tests.support.fake_http import serving
from tests.support.live import live


@pytest.fixture
def credentials(monkeypatch):
    monkeypatch.setenv("READ_TOKEN", "reads")
    monkeypatch.setenv("WRITE_TOKEN", "writes")
    return {"token": {"env": "READ_TOKEN"}, "write_token": {"env": "WRITE_TOKEN"}}


@pytest.fixture
async def stack():
    async with AsyncExitStack() as stack:
        yield stack


@pytest.fixture
def serve(stack):
    return lambda respond: stack.enter_context(serving(respond))


@pytest.fixture
def connect(stack):
    """`await connect(SETTINGS)` gives the tools of that configuration, as the executor has them."""
    return lambda **settings: stack.enter_async_context(live(settings))
