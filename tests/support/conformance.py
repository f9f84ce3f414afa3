"""What every adapter owes every Tool Contract, whatever stands behind it.

Give these a backend and sample arguments for which the answer is not empty.
"""

from datetime import timedelta

import pytest

from sentinel_contracts.evidence import Availability
from sentinel_contracts.tools import infra
from sentinel_contracts.tools.contract import Filter, Window
from sentinel_tools.backend import Failure, ToolError

_ABOUT_THE_ANSWER = {"availability", "detail", "link"}
_STRANGER = "service/no-such-service"
# A limit on these asks for the top few, so leaving out the rest completes the query.
_TOP_FEW = {
    "comms.read_channel",
    "observe.get_slow_queries",
    "observe.search_traces",
    "repo.list_rollback_targets",
    "repo.search_runbooks",
}
_NAMESPACE_WIDE = {"network_policies"}


def _lists(output):
    return {name: value for name, value in output if isinstance(value, list)}


def _items(output):
    lists = _lists(output)
    return [item for name in lists.keys() - _NAMESPACE_WIDE for item in lists[name]]


async def check_read(backend, environment, contract, arguments):
    """The answer is typed and bounded, and each of limit, components and window narrows it."""

    async def read(**changed):
        return await backend.call(environment, contract, arguments.model_copy(update=changed))

    output = await read()
    assert type(output) is contract.output
    assert output.availability is Availability.COMPLETE_FOR_QUERY, output.detail
    assert output.model_dump(exclude_defaults=True, exclude=_ABOUT_THE_ANSWER), "an empty answer"
    encoded = output.model_dump_json()
    assert contract.output.model_validate_json(encoded) == output
    assert len(encoded) <= contract.max_result_bytes

    if "limit" in contract.input.model_fields:
        limited = await read(limit=1)
        assert max(map(len, _lists(limited).values())) == 1
        if max(map(len, _lists(output).values())) > 1 and contract.name not in _TOP_FEW:
            assert limited.availability is Availability.PARTIAL
            assert limited.detail
    if isinstance(arguments, Filter):
        assert _items(await read(components=[_STRANGER])) == []
        named = {getattr(item, "component", None) for item in _items(output)} - {None}
        for component in sorted(named)[:1]:
            kept = {
                getattr(i, "component", None) for i in _items(await read(components=[component]))
            }
            assert kept - {None} == {component}
    if isinstance(arguments, Window):
        long_ago = arguments.start - timedelta(days=3000)
        assert _items(await read(start=long_ago, end=long_ago + timedelta(minutes=5))) == []


async def check_write(backend, environment, contract, arguments, observe):
    """The write shows in `await observe()`, acts once however often it is sent, and fences."""

    async def write(attempt):
        sent = arguments.model_copy(update={"attempt": attempt})
        return await backend.call(environment, contract, sent)

    async def operation():
        query = infra.OperationQuery(
            operation_id=arguments.operation_id,
            tool=contract.name,
            component=getattr(arguments, "component", None),
        )
        return await backend.call(environment, infra.GET_OPERATION, query)

    before = await observe()
    assert (await operation()).state == "not_found"
    receipt = await write(2)
    assert type(receipt) is contract.output
    assert (receipt.operation_id, receipt.changed) == (arguments.operation_id, True)
    after = await observe()
    assert after != before
    assert (await operation()).state == "applied"

    assert (await write(2)).reference == receipt.reference
    with pytest.raises(ToolError) as refused:
        await write(1)
    assert refused.value.failure is Failure.FENCED
    assert await observe() == after
