"""Loads a Recording. It opens the files of the format by name, and the oracle is not among them."""

import math
import re
from collections import defaultdict
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BeforeValidator, ValidationError

from sentinel_contracts.base import Model, Time, is_kind
from sentinel_contracts.changes import ChangeHistory
from sentinel_contracts.tools.observe import LogLine, Span
from sentinel_runtime.errors import describe
from sentinel_tools import dumps

from . import files
from .context import Context
from .files import BrokenRecordingError
from .material import Material, Webhook
from .telemetry import Logs, Metrics, Spans

T = TypeVar("T")

_OBJECT_FILES = ("kubernetes.json", "kubernetes.yaml", "kubernetes")
_METRIC_COLUMNS = ("time", "component", "metric", "value")
_SPAN_COLUMNS = (
    *("trace_id", "span_id", "parent_id", "component"),
    *("operation", "start", "duration_seconds", "error"),
)
_NOTHING = frozenset({"", "null", "none", "na", "n/a", "#n/a", "nan", "-"})
_TRUTH = {
    **dict.fromkeys(("1", "1.0", "true", "yes"), True),
    **dict.fromkeys(("0", "0.0", "false", "no"), False),
}
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


@lru_cache(maxsize=4096)
def _component(text: str) -> str:
    kind, _, name = text.strip().partition("/")
    if not is_kind(kind) or not 0 < len(name) <= 400:
        cause = "is not a component; write service/NAME, node/NAME or another KIND/NAME"
        raise ValueError(f"{text[:60]!r} {cause}")
    if "\0" in name:
        raise ValueError("a component's name holds a NUL character")
    return f"{kind.lower()}/{name}"


_Component = Annotated[str, BeforeValidator(lambda value: _component(str(value)))]


class _Manifest(Model):
    format: Literal[1, "1"]
    now: Annotated[Time, BeforeValidator(lambda value: files.parse_time(str(value)))]
    namespace: str | None = None


class _Topology(Model):
    calls: list[tuple[_Component, _Component]]


def load_recording(folder: Path) -> Material:
    def optional(name: str, read: Callable[[Path], T]) -> T | None:
        return read(folder / name) if (folder / name).exists() else None

    manifest = _document(_Manifest, folder / "recording.json")
    alert = files.read_json(folder / "alert.json")
    files.validated(Webhook, alert, folder / "alert.json")
    return Material(
        now=manifest.now,
        namespace=(manifest.namespace or "").strip() or None,
        alert=alert,
        objects=_objects(folder),
        history=optional("changes.json", lambda path: _document(ChangeHistory, path)),
        metrics=optional("metrics.csv", _metrics),
        logs=optional("logs.jsonl", _logs),
        spans=optional("spans.csv", _spans),
        calls=optional("topology.json", lambda path: sorted({*_document(_Topology, path).calls})),
        context=optional("context.json", lambda path: _document(Context, path)) or Context(),
    )


def _document(model: type[files.M], path: Path) -> files.M:
    return files.validated(model, files.read_json(path), path)


def _objects(folder: Path) -> list[dict[str, Any]] | None:
    paths = [folder / name for name in _OBJECT_FILES if (folder / name).exists()]
    return dumps.read(paths, may_be_empty=True).objects if paths else None


def _metrics(path: Path) -> Metrics:
    series: dict[tuple[str, str, str, str], dict[float, float]] = defaultdict(dict)
    seconds = cache(lambda text: files.parse_time(text).timestamp())
    rows = files.read_table(path, _METRIC_COLUMNS, optional=("pod", "version"))
    for line, (time, component, metric, text, *part) in rows:
        pod, version = ("" if cell.lower() in _NOTHING else cell for cell in part)
        try:
            at, key = seconds(time), (_component(component), metric, pod, version)
            if not metric:
                raise ValueError("the metric has no name")
            if (value := _number(text)) is not None:
                # Two exports may overlap. Keeping the larger makes the order of rows irrelevant.
                series[key][at] = max(value, series[key].get(at, value))
        except ValueError as error:
            raise BrokenRecordingError(path, line, str(error)) from None
    metrics = Metrics()
    for (component, metric, pod, version), points in series.items():
        metrics.extend(component, metric, sorted(points.items()), pod=pod, version=version)
    metrics.add_up_parts()
    return metrics


def _number(text: str) -> float | None:
    """None is a hole, as a monitoring system exports a ratio of nothing."""
    try:
        value = float(text)
    except ValueError:
        if text.lower() in _NOTHING:
            return None
        if _MAYBE_THOUSANDS.fullmatch(text):
            cause = "may be a decimal or thousands; use a decimal point and no grouping"
            raise ValueError(f"{text!r} {cause}") from None
        try:
            value = float(text.replace(",", "."))
        except ValueError:
            cause = "is not a number; write it without units or grouping, as 1234.5"
            raise ValueError(f"{text[:40]!r} {cause}") from None
    return value if math.isfinite(value) else None


def _logs(path: Path) -> Logs:
    lines = []
    for number, entry in files.read_json_lines(path):
        try:
            if not isinstance(entry, dict):
                raise ValueError("each line must be one JSON object")
            fields = {key.lower(): value for key, value in entry.items() if value is not None}
            if "component" in fields:
                fields["component"] = _component(str(fields["component"]))
            if time := fields.pop("time", None):
                fields["time"] = files.parse_time(str(time))
            if isinstance(message := fields.get("message"), str) and not message.isascii():
                # A logger that cuts a line short can leave half of a surrogate pair.
                fields["message"] = message.encode(errors="replace").decode()
            lines.append(LogLine.model_validate(fields))
        except ValidationError as error:
            raise BrokenRecordingError(path, number, describe(error)) from None
        except ValueError as error:
            raise BrokenRecordingError(path, number, str(error)) from None
    logs = Logs()
    logs.extend(lines)
    return logs


def _spans(path: Path) -> Spans:
    found = []
    for line, cells in files.read_table(path, _SPAN_COLUMNS):
        trace_id, span_id, parent_id, component, operation, start, duration, failed = cells
        try:
            if not trace_id or not span_id:
                raise ValueError("a span needs a trace_id and a span_id")
            if (seconds := _number(duration)) is None or seconds < 0:
                raise ValueError("duration_seconds must be a number, zero or more")
            if failed.lower() not in _TRUTH and failed.lower() not in _NOTHING:
                raise ValueError(f"error is {failed[:40]!r}; write 1, 0 or nothing")
            found.append(
                Span(
                    trace_id=trace_id,
                    span_id=span_id,
                    parent_id=None if parent_id.lower() in _NOTHING else parent_id,
                    component=_component(component),
                    operation=operation,
                    start=files.parse_time(start),
                    duration_seconds=seconds,
                    error=_TRUTH.get(failed.lower()),
                )
            )
        except ValueError as error:
            raise BrokenRecordingError(path, line, str(error)) from None
    spans = Spans()
    spans.extend(found)
    return spans
