"""Runs of numbers. They are most of what a source answers, so they are held as arrays.

JSON spells each number out. The packed form does not: it is one line of JSON that says where each
run is, and then the runs as they are in memory.
"""

import math
from array import array
from collections.abc import Sequence
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    GetPydanticSchema,
    PlainSerializer,
    SerializationInfo,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    WrapValidator,
)

M = TypeVar("M", bound=BaseModel)


def _read(value: Any, as_list: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
    if type(value) is array and math.isfinite(sum(value)):
        return value
    if type(info.context) is bytes:
        start, end = value
        return array("d", info.context[start:end])
    return array("d", as_list(value))


def _write(value: Sequence[float], info: SerializationInfo) -> Any:
    if type(runs := info.context) is not bytearray:
        return list(value)
    start = len(runs)
    runs += array("d", value)
    return start, len(runs)


Samples = Annotated[
    Sequence[float],
    GetPydanticSchema(lambda _, schema_of: schema_of(list[float])),
    WrapValidator(_read),
    PlainSerializer(_write),
    WithJsonSchema({"type": "array", "items": {"type": "number"}}),
]


def packed(model: BaseModel) -> bytes:
    runs = bytearray()
    return model.model_dump_json(exclude_defaults=True, context=runs).encode() + b"\n" + runs


def unpacked(model: type[M], data: bytes) -> M:
    line, _, runs = data.partition(b"\n")
    return model.model_validate_json(line, context=runs)
