"""Reads what people attach to bug reports: the output of `kubectl get` and `cluster-info dump`."""

import io
import json
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_json

from sentinel_contracts.base import is_kind
from sentinel_runtime.errors import UserError, describe
from sentinel_runtime.workloads import parse_object

from .documents import Document, DocumentError, Step, documents
from .objects import presentable

MAX_BYTES = 256 * 2**20
"""Of all files together."""
_SUFFIXES = (".json", ".yaml", ".yml")
_PACKED = (b"\x1f\x8b", b"PK\x03\x04", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"BZh")
_LOG_START = re.compile(
    r"^==== START logs for container (\S+) of pod ([^/\s]+)/(\S+) ====[ \t]*$", re.M
)
NO_LOG = re.compile(
    r"(?:(?:Create log request|Request log) error: |unable to retrieve container logs for "
    r"|failed to try resolving symlinks in path )[^\n]*\s*"
)
"""What kubectl or the kubelet prints in place of a log."""
# What a terminal or a chat adds around kubectl's output.
_CHATTER = re.compile(
    r"^(?:```\w*|(?:\$ )?(?:kubectl|oc) |Warning: |[WEI]\d{4} \d\d:|Error from server"
    r"|No resources found|Cluster info dumped to ).*$",
    re.M,
)
# Only times that tell of the past: an expiry or a deadline lies ahead.
_OBSERVED = re.compile(
    rb'"(?:(?:creation|first|last)Timestamp|(?:start|finish)edAt|time|(?:event|start|completion'
    rb'|last(?:Transition|Update|Heartbeat|Probe|Schedule|Scale))Time)":"(\d{4}-[^"]{6,40})"'
)


@dataclass(frozen=True)
class PodLog:
    namespace: str
    pod: str
    container: str
    text: str
    """Not yet redacted: the gateway does that for the lines that are read."""


@dataclass
class Dump:
    objects: list[dict[str, Any]] = field(default_factory=list)
    """As a Listing holds them."""
    logs: list[PodLog] = field(default_factory=list)
    kinds: list[str] = field(default_factory=list)
    """Those that were captured, even as an empty list."""
    latest: datetime | None = None


def read(paths: Sequence[Path | str], *, may_be_empty: bool = False) -> Dump:
    """Files, folders, or `-` for standard input. Raises `UserError` with the place and cause."""
    dump, kinds = Dump(), set[str]()
    found: dict[tuple[str, ...], dict[str, Any]] = {}
    for name, data in _contents(paths):
        try:
            text = _without_logs(_decoded(data), dump.logs)
            if Path(name).name == "logs.txt":
                continue
            for document in documents(_CHATTER.sub("", text)):
                for item in _objects(document, document.value, (), kinds):
                    _keep(item, found)
        except DocumentError as error:
            raise UserError(f"{name}:{error.line}: {error.cause}") from None
        except RecursionError:
            raise UserError(f"{name}: an object is nested too deeply") from None
    if not found and not may_be_empty:
        raise UserError(f"{', '.join(map(_name, paths))}: there is no Kubernetes object in it")
    dump.objects = [found[key] for key in sorted(found)]
    dump.kinds = sorted(kinds | {item["kind"] for item in dump.objects})
    dump.latest = max(_times(dump.objects), default=None)
    return dump


def _name(path: Path | str) -> str:
    return "standard input" if str(path) == "-" else str(path)


def _contents(paths: Sequence[Path | str]) -> Iterator[tuple[str, bytes]]:
    files = [file for path in dict.fromkeys(map(str, paths)) for file in _files(path)]
    room = MAX_BYTES
    try:
        for file in files:
            _fits(file, room := room - (0 if file == "-" else Path(file).stat().st_size))
        for file in files:
            if file == "-":
                data = sys.stdin.buffer.read(room + 1)
            else:
                # A pipe, as from `<(kubectl …)`, gives no size beforehand.
                room += Path(file).stat().st_size
                with Path(file).open("rb") as source:
                    data = source.read(room + 1)
            _fits(file, room := room - len(data))
            yield _name(file), data
    except OSError as error:
        raise UserError(f"{error.filename or _name('-')}: {error.strerror}") from None


def _fits(file: str, room: int) -> None:
    if room < 0:
        limit = f"{MAX_BYTES // 2**20} MiB"
        raise UserError(f"{_name(file)}: the input is over {limit}; capture fewer namespaces")


def _files(path: str) -> list[str]:
    if path == "-" or not (folder := Path(path)).is_dir():
        return [path]
    inside = [
        str(file)
        for file in sorted(folder.rglob("*"))
        if (file.suffix.lower() in _SUFFIXES or file.name == "logs.txt")
        and not any(part.startswith(".") for part in file.relative_to(folder).parts)
        and file.is_file()
    ]
    if not inside:
        raise UserError(f"{path}: this folder holds no .json or .yaml file")
    return inside


def _decoded(data: bytes) -> str:
    if data.startswith(_PACKED):
        raise DocumentError(1, "this is an archive; unpack it first")
    # A program may log any bytes, but an object that is misread could be blamed for it.
    errors = "replace" if b"==== START logs" in data else "strict"
    try:
        return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), errors).read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise DocumentError(line, "this is not UTF-8; save it as UTF-8") from None


def _without_logs(text: str, logs: list[PodLog]) -> str:
    """The lines that remain keep their numbers."""
    parts, place = [], 0
    while start := _LOG_START.search(text, place):
        container, namespace, pod = start.groups()
        closing = start[0].rstrip().replace("START", "END", 1)
        end = text.find(closing, start.end())
        if end < 0:
            line = text.count("\n", 0, start.start()) + 1
            raise DocumentError(line, f"the file is cut short, in the log of {pod}")
        if not NO_LOG.fullmatch(body := text[start.end() + 1 : end]):
            logs.append(PodLog(namespace, pod, container, body))
        parts += [text[place : start.start()], "\n" * (body.count("\n") + 1)]
        place = end + len(closing)
    return "".join([*parts, text[place:]])


def _objects(
    document: Document, value: Any, where: tuple[Step, ...], kinds: set[str]
) -> Iterator[dict[str, Any]]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _objects(document, item, (*where, index), kinds)
        return
    if not isinstance(value, dict):
        advice = "save the output of `kubectl get` with `-o json` or `-o yaml`"
        raise document.error(where, f"this is not a Kubernetes object; {advice}")
    kind = value.get("kind")
    if kind is None and "items" in value and "apiVersion" in value and document.yaml:
        raise document.error_at_end("the file is cut short: its list does not end")
    if "items" not in value or not (kind is None or str(kind).endswith(("List", "LIST", "list"))):
        yield _checked(document, value, where)
        return
    # The items of a `PodList` do not say what they are.
    implied = {}
    if one := (kind or "")[: -len("List")]:
        kinds.add(one)
        implied = {"apiVersion": value.get("apiVersion"), "kind": one}
    items = value["items"] or []
    if isinstance(items, list):
        items = [implied | item if isinstance(item, dict) else item for item in items]
    yield from _objects(document, items, (*where, "items"), kinds)


def _checked(document: Document, item: dict[str, Any], where: tuple[Step, ...]) -> dict[str, Any]:
    kind, metadata = item.get("kind"), item.get("metadata") or {}
    if not kind or not isinstance(kind, str):
        raise document.error(where, "this object has no kind")
    if not is_kind(kind):
        raise document.error(where, "this object's kind may hold only letters, digits and hyphens")
    try:
        parse_object(item)
    except ValidationError as error:
        raise document.error((*where, *error.errors()[0]["loc"]), describe(error)) from None
    name = metadata.get("name") if isinstance(metadata, dict) else None
    if not (name and isinstance(name, str)) and (kind != "Event" or not isinstance(metadata, dict)):
        raise document.error(where, "this object has no metadata.name")
    for key, form in (("namespace", str), ("labels", dict), ("annotations", dict)):
        if not isinstance(metadata.get(key) or form(), form):
            raise document.error((*where, "metadata", key), f"metadata.{key} has the wrong form")
    return presentable(item)


def _keep(item: dict[str, Any], found: dict[tuple[str, ...], dict[str, Any]]) -> None:
    """Of two captures of one object, the later one counts, in whichever order they are given."""

    def age(capture: dict[str, Any]) -> int:
        version = str(capture.get("metadata", {}).get("resourceVersion"))
        return int(version) if version.isdecimal() and len(version) < 30 else 0

    metadata = item.get("metadata", {})
    group = str(item.get("apiVersion")).rpartition("/")[0]
    name = metadata.get("name") or f"~{len(found):09}"
    key = (item["kind"], group, metadata.get("namespace", ""), name)
    if key not in found or age(item) >= age(found[key]):
        found[key] = item


def _times(objects: list[dict[str, Any]]) -> Iterator[datetime]:
    for text in set(_OBSERVED.findall(to_json(objects))):
        with suppress(ValueError, OverflowError):
            if (time := datetime.fromisoformat(text.decode())).tzinfo:
                yield time.astimezone(UTC)
