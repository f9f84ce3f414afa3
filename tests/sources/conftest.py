import pytest

from sentinel_runtime.sources import Sources
from sentinel_tools.live.backend import LiveBackend


@pytest.fixture
async def live():
    """`live(SETTINGS)` gives `ask(contract, ARGUMENTS)`, answered by that configuration."""
    backends = []

    def connect(**settings):
        backend = LiveBackend({"production": Sources.model_validate(settings)}, writes=False)
        backends.append(backend)

        async def ask(contract, **arguments):
            return await backend.call("production", contract, contract.input(**arguments))

        ask.backend = backend
        return ask

    yield connect
    for backend in backends:
        await backend.close()
