"""The webhook adapter, on a receiver that verifies with the Standard Webhooks library."""

import json
from base64 import b64encode

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from sentinel_contracts.tools import comms, infra, repo
from sentinel_tools.backend import Failure
from tests.support.conformance import check_write
from tests.support.fake_http import Answer
from tests.support.live import live

from .calls import CART, MESSAGE, complete, conforms, partial

READS, WRITES = ("whsec_" + b64encode(key * 32).decode() for key in (b"r", b"w"))
CHANGE = {"operation_id": "op-1", "component": CART}
SAMPLES = {
    infra.SET_FEATURE_FLAG: CHANGE | {"flag": "coupons", "enabled": False},
    infra.PURGE_CACHE: CHANGE,
    infra.FAILOVER_REGION: CHANGE | {"from_region": "east", "to_region": "west"},
    comms.POST_INTERNAL_UPDATE: MESSAGE | {"text": "Größe 🚨"},
    comms.PUBLISH_EXTERNAL_UPDATE: MESSAGE | {"text": "Checkout works again."},
}
TOOLS = [repo.LIST_FEATURE_FLAGS.name, *(contract.name for contract in SAMPLES)]


class Receiver:
    """Does what docs/actions.md asks of an idempotent receiver."""

    def __init__(self):
        self.flags, self.done, self.attempts = [], [], {}
        self.reply = None

    def __call__(self, request):
        tool = json.loads(request.body)["tool"]
        secret = READS if tool in (TOOLS[0], infra.GET_OPERATION.name) else WRITES
        try:
            arguments = Webhook(secret).verify(request.body, dict(request.headers))["arguments"]
        except WebhookVerificationError:
            return Answer(401)
        if self.reply:
            return self.reply
        if tool == repo.LIST_FEATURE_FLAGS.name:
            return {"flags": self.flags}
        key = arguments["operation_id"]
        if tool == infra.GET_OPERATION.name:
            return {"state": "applied"} if key in self.attempts else Answer(404)
        assert request.headers["Idempotency-Key"] == key
        if arguments["attempt"] < self.attempts.get(key, 0):
            return Answer(409, b"a later attempt was seen")
        self.done += [] if key in self.attempts else [arguments]
        self.attempts[key] = arguments["attempt"]
        return {"reference": f"ref-{key}"}


@pytest.fixture
def receiver():
    return Receiver()


@pytest.fixture
def hook(serve, receiver, monkeypatch):
    monkeypatch.setenv("READS", READS)
    monkeypatch.setenv("WRITES", WRITES)
    secrets = {"secret": {"env": "READS"}, "write_secret": {"env": "WRITES"}}
    return {"url": serve(receiver).url, "tools": TOOLS, **secrets}


@pytest.fixture
async def tools(connect, hook):
    return await connect(webhooks=[hook], writes=["cart"])


@pytest.mark.parametrize("contract", SAMPLES, ids=lambda contract: contract.name)
async def test_each_write_conforms(tools, receiver, contract):
    async def observe():
        return list(receiver.done)

    arguments = contract.input(**SAMPLES[contract])
    await check_write(tools.backend, "production", contract, arguments, observe)

    assert [contract.input(**done) for done in receiver.done] == [
        arguments.model_copy(update={"attempt": 2})
    ]


async def test_flags_conform_even_if_the_receiver_ignores_the_query(tools, receiver):
    empty = await tools(repo.LIST_FEATURE_FLAGS)
    receiver.flags = [{"component": f"service/{s}", "name": "a", "enabled": True} for s in "xyz"]

    assert complete(empty) and not empty.flags
    assert len((await conforms(tools, repo.LIST_FEATURE_FLAGS)).flags) == 3
    receiver.reply = {"availability": "PARTIAL", "detail": "one project is down"}
    assert partial(await tools(repo.LIST_FEATURE_FLAGS))


async def test_a_resend_is_called_safe_only_if_configuration_says_so(connect, hook, tools):
    trusted = await connect(webhooks=[hook | {"idempotent": True}])
    asked = {"operation_id": "op-1", "tool": infra.PURGE_CACHE.name}

    assert not (await tools(infra.GET_OPERATION, **asked)).idempotent
    assert (await trusted(infra.GET_OPERATION, **asked)).idempotent
    assert [check.ok for check in await tools.checks()] == [True]


async def test_a_remediation_is_done_only_when_the_receiver_says_so(tools, receiver):
    for receiver.reply in (Answer(204), Answer(200, b"ok")):
        assert (await tools(infra.PURGE_CACHE, **CHANGE)).changed
    receiver.reply = {"changed": False}
    assert not (await tools(infra.PURGE_CACHE, **CHANGE)).changed
    for receiver.reply in (Answer(202), Answer(200, b"<html>Sign in</html>")):
        assert (await tools.fails(infra.PURGE_CACHE, **CHANGE)).failure.ambiguous
    receiver.reply = Answer(412, b"the region is west")
    assert (await tools.fails(infra.PURGE_CACHE, **CHANGE)).failure is Failure.PRECONDITION_FAILED


async def test_nothing_is_changed_without_the_switch_and_the_write_secret(hook, receiver):
    for settings, executor in (
        ({"webhooks": [hook], "writes": ["search"]}, True),
        ({"webhooks": [hook], "writes": ["cart"]}, False),
        ({"webhooks": [hook | {"write_secret": None}], "writes": ["cart"]}, True),
    ):
        async with live(settings, writes=executor) as tools:
            assert (await tools.fails(infra.PURGE_CACHE, **CHANGE)).failure is Failure.DENIED
    assert not receiver.done
