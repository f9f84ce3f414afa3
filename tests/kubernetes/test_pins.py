"""What names content is no help in guessing a secret in it, and still tells each edit."""

from types import SimpleNamespace

import pytest

from sentinel_contracts.changes import ObjectChange
from sentinel_runtime import clock
from sentinel_runtime.secret import Secret
from sentinel_runtime.targets import Targets
from sentinel_tools.live.kubernetes.history import OPERATIONS, history_of
from sentinel_tools.live.kubernetes.past import Past
from sentinel_tools.live.kubernetes.pins import Pins
from sentinel_tools.live.kubernetes.surroundings import Surveyor
from tests.support.kubernetes import deployment

pytestmark = pytest.mark.xdist_group("kubernetes")

WEAK = ("winter24", "summer25")


def containers(password, version="v1"):
    variable = {"name": "DB_PASSWORD", "value": password}
    return [{"name": "cart", "image": f"shop/cart:{version}", "env": [variable]}]


def stored(manifest, **metadata):
    placed = {"name": "cart", "namespace": "shop", "uid": "1", **metadata}
    return manifest | {"apiVersion": "v1", "metadata": placed}


def workload(password, **metadata):
    return stored(deployment("cart", "", containers=containers(password)), **metadata)


@pytest.mark.parametrize(
    "holding",
    [
        workload,
        lambda word: stored({"kind": "ConfigMap", "data": {"dsn": f"postgres://app:{word}@db"}}),
        lambda word: stored({"kind": "Secret", "data": {"a": word}}),
        lambda word: stored({"kind": "Widget", "spec": {"password": word}}),
    ],
)
def test_an_objects_revision_is_the_same_whatever_its_secret(holding):
    api = SimpleNamespace(server="https://a", home="shop")
    about = {"api_version": "v1", "kind": holding("")["kind"], "name": "cart"}
    change = ObjectChange(id="c", **about, verb="edited", at=clock.now())
    one, other = (Surveyor(api, Past(), Targets()).handle(holding(word), change) for word in WEAK)
    assert one.revision == other.revision


def test_a_releases_revision_is_the_same_whatever_its_secret():
    one, other = (history_of(workload(word), []).current.release for word in WEAK)
    assert one.revision == other.revision


def test_a_release_that_the_first_release_rolled_back_is_still_known_to_be_bad():
    undid = '[{"id": "op", "attempt": 1, "undid": "cart-1@0123456789"}]'
    owned = {"name": "cart-1", "uid": "2", "ownerReferences": [{"uid": "1", "kind": "Deployment"}]}
    earlier = workload(WEAK[0], **owned) | {"kind": "ReplicaSet"}
    history = history_of(workload(WEAK[1], annotations={OPERATIONS: undid}), [earlier])
    assert [release.healthy for release in history.releases()] == [None, False]


async def test_a_secret_is_rolled_back_though_scaled_meanwhile_and_is_known_when_put_back(
    remembering,
):
    acting = remembering
    await acting.remember(writes=["*"])
    for word in WEAK:
        acting.ship("v1", containers=containers(word))
    await acting.alert()
    request = await acting.diagnose()
    assert request.action.parameters["pin"]
    acting.plane.patch("Deployment", "cart", {"spec": {"replicas": 2}}, acting.namespace)
    acting.plane.rolled_out("cart", acting.namespace)

    assert (await acting.carry_out(request)).result == "executed"
    assert (await acting.settle()).verifications[-1].state == "measuring"
    acting.ship("v1", containers=containers(WEAK[1]))
    assert (await acting.measured()).put_back_by == "test"


def test_a_pin_cannot_be_worked_out_without_the_key(tmp_path):
    def pin(word, key=None):
        (tmp_path / "key").write_text(key or "")
        secret = key and Secret(file=tmp_path / "key")
        return Pins(secret).exact("Deployment", workload(word), version=1)

    assert pin(WEAK[0]) == pin(WEAK[1])
    assert pin(WEAK[0], "a" * 32) == pin(WEAK[0], "a" * 32)
    assert len({pin(word, key * 32) for word in WEAK for key in "ab"}) == 4
