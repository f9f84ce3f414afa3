"""Splits text into its JSON or YAML documents, and finds the line of a value in one."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import yaml

Step = str | int

MAX_YAML_CHARACTERS = 32 * 2**20
_LONGEST_SEARCHED = 4 * 2**20
_MOST_REPEATED_VALUES = 200_000
_BLANK = re.compile(r"\s*")
# The C parser recurses, and would take the process down with it.
_DEEP = re.compile(r"[\[{-](?:[^\[{\]}\n]{0,40}+\s*+[\[{]| -){200}|\n {1000}")


class DocumentError(Exception):
    def __init__(self, line: int, cause: str) -> None:
        self.line, self.cause = line, cause


class _Loader(yaml.CSafeLoader):
    """To Kubernetes a time is text, and so is a lone `=`."""


for _tag in ("timestamp", "value", "binary"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


@dataclass(frozen=True)
class Document:
    value: Any
    text: str
    start: int
    end: int
    node: yaml.Node | None = None

    @property
    def yaml(self) -> bool:
        return self.node is not None

    def error(self, where: Sequence[Step], cause: str) -> DocumentError:
        """At the value's line, or that of the nearest thing that holds it."""
        first = 1 if self.node else self.text.count("\n", 0, self.start) + 1
        node, source = self.node, self.text[self.start : self.end]
        if node is None and len(source) <= _LONGEST_SEARCHED and not _DEEP.search(source):
            with suppress(yaml.YAMLError):
                node = yaml.compose(source.replace("\t", " "), _Loader)
        if node is None:
            return DocumentError(first, f"{'.'.join(map(str, where))}: {cause}".lstrip(": "))
        line = node.start_mark.line
        for step in where:
            marked = None
            if isinstance(node, yaml.MappingNode):
                marked, node = next((p for p in node.value if p[0].value == step), (None, None))
            elif isinstance(node, yaml.SequenceNode) and step in range(len(node.value)):
                marked = node = node.value[step]
            line = marked.start_mark.line if marked else line
        return DocumentError(first + line, cause)

    def error_at_end(self, cause: str) -> DocumentError:
        return DocumentError(self.text[: self.end].rstrip().count("\n") + 1, cause)


def documents(text: str) -> Iterator[Document]:
    first = text.lstrip()[:1]
    if not first:
        raise DocumentError(1, "the file is empty")
    return _json(text) if first in "{[/" else _yaml(text)


def _json(text: str) -> Iterator[Document]:
    decoder, end = json.JSONDecoder(parse_constant=str), 0
    while (start := _BLANK.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise DocumentError(error.lineno, _json_mistake(text, error)) from None
        except (RecursionError, ValueError):
            line = text.count("\n", 0, start) + 1
            raise DocumentError(line, "nested too deeply, or a number is too long") from None
        yield Document(value, text, start, end)


def _json_mistake(text: str, error: json.JSONDecodeError) -> str:
    before = text[max(0, error.pos - 200) : error.pos].rstrip()[-1:]
    after = text[error.pos :].strip()
    if after.startswith(("//", "/*", "#")):
        mistake = "remove the comment"
    elif "==== START logs" in after[:200].partition("\n")[0]:
        mistake = "the line that begins a log is not as kubectl printed it"
    elif "," in (before, after[:1]) and after.lstrip(", \n").startswith(("}", "]")):
        mistake = "remove the comma before the closing bracket"
    elif ("\n" not in after and not text.rstrip().endswith(("}", "]"))) or not after:
        return "the file is cut short"
    else:
        mistake = error.msg
    return f"not valid JSON: {mistake} (column {error.colno})"


def _yaml(text: str) -> Iterator[Document]:
    if len(text) > MAX_YAML_CHARACTERS:
        limit = MAX_YAML_CHARACTERS // 2**20
        raise DocumentError(1, f"over {limit} MiB of YAML is too slow to read; use `-o json`")
    if deep := _DEEP.search(text):
        raise DocumentError(text.count("\n", 0, deep.end()) + 1, "nested too deeply")
    loader = _Loader(text)
    try:
        while loader.check_node():
            node = loader.get_node()
            assert node is not None
            _refuse_lost_keys(node)
            value = loader.construct_document(node)
            if value is not None:
                budget = [node.end_mark.index - node.start_mark.index + _MOST_REPEATED_VALUES]
                plain = _plain(value, budget, node.start_mark.line + 1)
                yield Document(plain, text, node.start_mark.index, node.end_mark.index, node)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        # The parser closes a last line that has no end, and only then misses the rest of it.
        if line > (last := text.count("\n") + 1) or "end of stream" in str(error.problem):
            raise DocumentError(min(line, last), "the file is cut short") from None
        if "\xa0" in text:
            line = text.count("\n", 0, text.index("\xa0")) + 1
            raise DocumentError(line, "not valid YAML: it has a non-breaking space") from None
        advice = "give kubectl's output, from `-o json` or `-o yaml`, unchanged"
        raise DocumentError(line, f"not valid YAML: {error.problem}; {advice}") from None
    except (yaml.YAMLError, ValueError):
        raise DocumentError(1, "this is neither JSON nor YAML") from None


def _refuse_lost_keys(node: yaml.Node) -> None:
    """Two files joined without `---` parse, and the first would vanish."""
    seen = set()
    for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
        if (name := str(key.value)) in seen:
            cause = f"`{name[:40]}` is given twice; put `---` between two documents"
            raise DocumentError(key.start_mark.line + 1, cause)
        seen.add(name)


def _plain(value: Any, budget: list[int], line: int) -> Any:
    """As JSON would have it: keys are text, and an alias is a copy."""
    budget[0] -= 1
    if budget[0] < 0:
        raise DocumentError(line, "its aliases repeat too much")
    if isinstance(value, dict):
        return {str(key): _plain(item, budget, line) for key, item in value.items()}
    if isinstance(value, list | tuple | set):
        return [_plain(item, budget, line) for item in value]
    return value
