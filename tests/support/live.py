"""Calls tools through the live backend, as a service would, from a plain configuration."""

from contextlib import asynccontextmanager

import pytest

from sentinel_runtime.sources import Sources
from sentinel_tools.backend import ToolError
from sentinel_tools.live.backend import LiveBackend


class Live:
    def __init__(self, config, writes):
        self.backend = LiveBackend({"production": Sources.model_validate(config)}, writes=writes)

    async def __call__(self, contract, **arguments):
        return await self.backend.call("production", contract, contract.input(**arguments))

    async def fails(self, contract, **arguments):
        with pytest.raises(ToolError) as caught:
            await self(contract, **arguments)
        return caught.value

    async def checks(self):
        adapters = self.backend.adapters("production")
        return [check for adapter in adapters for check in await adapter.check()]


@asynccontextmanager
async def live(config, *, writes=True):
    tools = Live(config, writes)
    try:
        yield tools
    finally:
        await tools.backend.close()
