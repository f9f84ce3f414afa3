import pytest

from tests.support.kubernetes import control_plane
from tests.support.live import live


@pytest.fixture(scope="package")
def plane():
    with control_plane() as plane:
        yield plane


@pytest.fixture
def namespace(plane):
    return plane.namespace()


@pytest.fixture
async def tools(plane, namespace):
    async with live({"kubernetes": plane.config(namespace), "writes": ["*", "node/*"]}) as tools:
        yield tools
