import pytest

from tests.support.live import Live


@pytest.fixture
async def live():
    """`live(SETTINGS)` gives `ask(contract, ARGUMENTS)`, answered by that configuration."""
    made = []

    def connect(**settings):
        made.append(Live(settings, writes=False))
        return made[-1]

    yield connect
    for tools in made:
        await tools.backend.close()
