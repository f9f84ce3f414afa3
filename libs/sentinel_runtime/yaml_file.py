"""Reads a YAML file that a person wrote, and reports each mistake with its line."""

import difflib
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from .errors import UserError

MAX_BYTES = 4 * 2**20
_MAX_VALUES = 500_000
_MAX_DEPTH = 32
_INVISIBLE = {
    rb" *\t\s*[^\s#]": "indent with spaces; YAML allows no tab there",
    rb"[\w -]*:?\xc2\xa0": "replace the non-breaking space with a plain one",
    rb"```": "remove this line of backticks, which came with pasting",
}

M = TypeVar("M", bound=BaseModel)
_Lines = dict[tuple[str, ...], int]


def load(path: Path, model: type[M], build: Callable[[dict[str, Any]], M] | None = None) -> M:
    data, lines = _parse(path)
    try:
        return (build or model.model_validate)(data)
    except ValidationError as error:
        raise UserError(explain(error, model, str(path), lines)) from None


def keys(path: Path) -> set[str]:
    """Those at the top, which tell what kind of file it is."""
    return set(_parse(path)[0])


def explain(error: ValidationError, model: type[BaseModel], source: str, lines: _Lines) -> str:
    problems = error.errors(include_input=False, include_url=False)
    # A misspelt key also makes the right one missing, and the misspelling is the cause.
    problems.sort(key=lambda problem: problem["type"] != "extra_forbidden")
    return "\n".join(explain_one(problem, model, source, lines) for problem in problems[:5])


def explain_one(problem: ErrorDetails, model: type[BaseModel], source: str, lines: _Lines) -> str:
    where = tuple(map(str, problem["loc"]))
    line = next((lines[where[:n]] for n in range(len(where), -1, -1) if where[:n] in lines), None)
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "extra_forbidden":
        known = sorted(set(_keys_under(model, where[:-1])))
        close = difflib.get_close_matches(where[-1].lower(), known, n=1)
        hint = f"Did you mean {close[0]}?" if close else f"Known keys: {', '.join(known)}."
        message = f"unknown key. {hint}"
    elif problem["type"] == "string_type":
        message = "should be text; put it in quotes"
    place = f"{source}:{line}" if line else source
    return ": ".join(filter(None, (place, ".".join(where), message)))


def _keys_under(annotation: Any, where: tuple[str, ...]) -> Iterator[str]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = annotation.model_fields
        if not where:
            yield from fields
        elif where[0] in fields:
            yield from _keys_under(fields[where[0]].annotation, where[1:])
        elif where[0] == annotation.__name__:
            yield from _keys_under(annotation, where[1:])
        return
    indexed = getattr(annotation, "__origin__", None) in (list, dict)
    for inner in get_args(annotation):
        yield from _keys_under(inner, where[1:] if indexed else where)


def _parse(path: Path) -> tuple[dict[str, Any], _Lines]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"{path} is larger than {MAX_BYTES // 2**20} MiB.")
        loader = yaml.SafeLoader(path.read_bytes())
        root = loader.get_single_node()
        if root is None:
            return {}, {}
        lines: _Lines = {(): root.start_mark.line + 1}
        _index(path, root, (), lines)
        data = loader.construct_document(root)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        raise UserError(_syntax_error(path, error)) from None
    except yaml.YAMLError:
        raise UserError(f"{path} is not UTF-8 or UTF-16 text. Save it as UTF-8.") from None
    except RecursionError:
        raise UserError(f"{path} is nested more than {_MAX_DEPTH} deep.") from None
    except ValueError as error:
        raise UserError(f"{path} has a date or number that cannot be read: {error}.") from None
    if not isinstance(data, dict):
        raise UserError(f"{path}:1: expected `key: value` lines.")
    return {str(key): value for key, value in data.items()}, lines


def _syntax_error(path: Path, error: yaml.MarkedYAMLError) -> str:
    """The parser may stumble lines after a character that nobody can see."""
    last = error.problem_mark.line + 1 if error.problem_mark else 1
    for number, line in enumerate(path.read_bytes().splitlines()[:last], 1):
        for pattern, cause in _INVISIBLE.items():
            if re.match(pattern, line):
                return f"{path}:{number}: {cause}."
    return f"{path}:{last}: not valid YAML: {error.problem}."


def _index(path: Path, node: yaml.Node, where: tuple[str, ...], lines: _Lines) -> None:
    """Aliases are followed, so the limits hold for the expanded document."""
    if len(where) > _MAX_DEPTH or len(lines) > _MAX_VALUES:
        raise UserError(f"{path} has over {_MAX_VALUES:,} values or {_MAX_DEPTH} levels.")
    children: list[tuple[str, yaml.Node, yaml.Node]] = []
    if isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise UserError(f"{path}:{key.start_mark.line + 1}: a key must be plain text.")
            children.append((key.value, key, value))
    elif isinstance(node, yaml.SequenceNode):
        children = [(str(position), item, item) for position, item in enumerate(node.value)]
    for name, marker, child in children:
        here, line = (*where, name), marker.start_mark.line + 1
        if here in lines:
            raise UserError(f"{path}:{line}: {name} is already given on line {lines[here]}.")
        lines[here] = line
        _index(path, child, here, lines)
