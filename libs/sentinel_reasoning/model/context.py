"""One job's conversation, kept within the context size. It ends with the job."""

import json
from dataclasses import dataclass, field

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    SystemPromptPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.tools import ToolDefinition

from . import tools
from .tools import Contract, size

BYTES_A_TOKEN = 2.5
"""Below what tokenizers reach on JSON with ids and times, so that sizes are overestimated."""

_FRAMING = 40
_LARGEST_RESULTS = 24_000
_FORGOTTEN = "(No longer shown, for want of room. What you quote from it still counts.)"


def definition(name: str, description: str, schema: tools.Schema) -> ToolDefinition:
    return ToolDefinition(
        name=name, description=description, parameters_json_schema=schema, strict=False
    )


@dataclass
class Context:
    room: int
    """Bytes, for everything but the reply."""
    exchanges: list[tuple[ModelResponse, list[ModelRequestPart]]] = field(default_factory=list)

    @property
    def opening_bytes(self) -> int:
        return self.room // 5

    @property
    def result_bytes(self) -> int:
        """For all the results of one reply."""
        return min(self.room // 5, _LARGEST_RESULTS)

    def offered(self, contracts: list[Contract]) -> list[ToolDefinition]:
        """As many as fit in a third of the room."""
        kept, left = [], self.room // 3
        for contract in tools.by_usefulness(contracts):
            one = definition(
                tools.wire_name(contract), contract.summary, tools.input_schema(contract)
            )
            if (left := left - _definition_size(one)) < 0:
                break
            kept.append(one)
        return kept

    def messages(
        self, instructions: str, opening: str, offered: list[ToolDefinition]
    ) -> tuple[list[ModelMessage], int]:
        """With their size in tokens. The oldest results go first, and then whole exchanges."""
        fixed = size(instructions) + size(opening) + sum(map(_definition_size, offered))

        def total() -> int:
            parts = (part for reply, told in self.exchanges for part in (*reply.parts, *told))
            return fixed + sum(map(_part_size, parts))

        for _, told in self.exchanges[:-1]:
            if total() > self.room:
                told[:] = map(_forgotten, told)
        while len(self.exchanges) > 1 and total() > self.room:
            del self.exchanges[0]
        if self.exchanges and total() > self.room:
            self.exchanges[0][1][:] = map(_forgotten, self.exchanges[0][1])
            if total() > self.room:
                self.exchanges.clear()
        messages: list[ModelMessage] = [
            ModelRequest([SystemPromptPart(instructions), UserPromptPart(opening)])
        ]
        for reply, told in self.exchanges:
            messages += [reply, ModelRequest(told)] if reply.parts else [ModelRequest(told)]
        return messages, tokens_in(total())


def tokens_in(length: int) -> int:
    return int(length / BYTES_A_TOKEN) + 1


def reply_size(reply: ModelResponse) -> int:
    return sum(map(_part_size, reply.parts))


def _forgotten(part: ModelRequestPart) -> ModelRequestPart:
    if isinstance(part, ToolReturnPart) and "\n" in (text := str(part.content)):
        return ToolReturnPart(
            part.tool_name, f"{text.splitlines()[0]} {_FORGOTTEN}", part.tool_call_id
        )
    return part


def _part_size(part: object) -> int:
    if isinstance(part, ToolCallPart):
        return _FRAMING + size(part.tool_name + json.dumps(part.args))
    return _FRAMING + size(str(getattr(part, "content", "")))


def _definition_size(tool: ToolDefinition) -> int:
    return _FRAMING + size(
        f"{tool.name}{tool.description}{json.dumps(tool.parameters_json_schema)}"
    )
