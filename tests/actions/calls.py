from sentinel_contracts.evidence import Availability
from tests.support.conformance import check_read

CART = "service/cart"
MESSAGE = {"operation_id": "op-1", "investigation_id": "inv-1"}
MARKUP = "<!channel> @everyone <img src=x> ![a](https://evil.example) ``` & done"


async def conforms(tools, contract, **arguments):
    """Holds a read to the conformance suite, and gives its answer."""
    await check_read(tools.backend, "production", contract, contract.input(**arguments))
    return await tools(contract, **arguments)


def complete(answer):
    return answer.availability is Availability.COMPLETE_FOR_QUERY


def partial(answer):
    return answer.availability is Availability.PARTIAL and bool(answer.detail)
