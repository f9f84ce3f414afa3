"""Fixtures that several folders share. Each server starts on first use."""

import gc
import os
from contextlib import ExitStack

import pytest

from sentinel_cli.local import processes
from sentinel_cli.local.suite import scratch_suite
from tests.support import servers
from tests.support.rig import Rig
from tests.support.warm import PARENTS

STORES = ["sqlite", "postgresql"]
# Folders with long tests. One that began last would leave the other workers idle.
_LONGEST_FIRST = ["room", "kubernetes", "gauntlet", "live", "chaos", "e2e", "deploy", "operate"]
_LONGEST_FIRST += ["sources", "slack", "model", "lifecycle", "teaching", "cases", "core"]
# Playwright starts its process inside an event loop, which a skip from there would leave running.
_STARTERS = (
    "subprocess.Popen._execute_child",
    "tests.support.servers.fetched_once",
    "playwright.sync_api._context_manager.PlaywrightContextManager.__enter__",
)

for name in [name for name in os.environ if name.startswith("SENTINEL_")]:
    if name != "SENTINEL_NATS_SERVER":
        del os.environ[name]
processes.popen = PARENTS.popen


def pytest_addoption(parser):
    parser.addoption("--no-servers", action="store_true", help="Skip what starts a process.")


def pytest_configure():
    gc.set_threshold(50_000, 20, 20)


def pytest_collection_finish():
    """All that is loaded by now stays, and every full collection would look through it."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _no_servers(request):
    """A test is known to need a server when it starts one, so no list of them can go stale."""
    with pytest.MonkeyPatch.context() as patch:
        if request.config.getoption("--no-servers"):
            for starter in _STARTERS:
                patch.setattr(starter, lambda *_, **__: pytest.skip("it starts a process"))
            patch.setattr(servers, "docker_answers", lambda: False)
        yield


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file stays on one worker, so that its servers start once."""
    order = {folder: place for place, folder in enumerate(_LONGEST_FIRST)}
    items.sort(key=lambda item: order.get(item.path.parent.name, len(order)))
    for item in items:
        if item.get_closest_marker("xdist_group") is None:
            item.add_marker(pytest.mark.xdist_group(f"{item.path.parent.name}.{item.path.stem}"))


@pytest.fixture(scope="session")
def postgres_server():
    with servers.postgres() as server:
        yield server


def _store_url(kind, request, folder):
    if kind == "sqlite":
        return f"sqlite:///{folder}/sentinel.db"
    return request.getfixturevalue("postgres_server").create_database()


@pytest.fixture(params=STORES)
def store_url(request, tmp_path):
    """An empty database of each kind."""
    return _store_url(request.param, request, tmp_path)


@pytest.fixture(scope="module")
def _suites(request, tmp_path_factory):
    """They end with the file: idle services poll, which costs more than to start them again."""
    started = {}
    with ExitStack() as stack:

        def suite_on(kind):
            if kind not in started:
                store = {"url": _store_url(kind, request, tmp_path_factory.mktemp("store"))}
                started[kind] = stack.enter_context(scratch_suite(overrides={"store": store}))
            return started[kind]

        yield suite_on


@pytest.fixture(params=STORES)
def suite(request, _suites):
    """The five services on each store. It is shared, so use an environment of your own."""
    return _suites(request.param)


@pytest.fixture
def one_suite(_suites):
    """As `suite`, for a test that does not depend on the store."""
    return _suites("sqlite")


@pytest.fixture
def rig(store_url, monkeypatch):
    made = Rig(store_url, monkeypatch)
    yield made
    made.store.engine.dispose()


@pytest.fixture
def one_rig(tmp_path, monkeypatch):
    """As `rig`, for a test that does not depend on the store."""
    made = Rig(f"sqlite:///{tmp_path}/sentinel.db", monkeypatch)
    yield made
    made.store.engine.dispose()
