import pytest

from sentinel_runtime.sources import Sources
from sentinel_tools.live.backend import LiveBackend
from tests.support.conformance import check_read


@pytest.fixture
async def live():
    """`live(SETTINGS)` gives `ask(contract, ARGUMENTS)`, answered by that configuration."""
    backends = []

    def connect(**settings):
        backend = LiveBackend({"production": Sources.model_validate(settings)}, writes=False)
        backends.append(backend)

        async def ask(contract, **arguments):
            return await backend.call("production", contract, contract.input(**arguments))

        async def conforms(contract, **known):
            taken = {name: known[name] for name in known.keys() & contract.input.model_fields}
            await check_read(backend, "production", contract, contract.input(**taken))

        ask.backend, ask.conforms = backend, conforms
        return ask

    yield connect
    for backend in backends:
        await backend.close()
