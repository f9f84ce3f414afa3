"""Logs from Loki."""

import asyncio
import re
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sentinel_contracts.tools import observe
from sentinel_runtime import clock
from sentinel_runtime.sources import Loki

from ..log_patterns import mine_patterns, reads_as_error
from .adapter import Check, NotHereError, Offer, offer
from .answers import coverage, names, together
from .epoch import from_nanoseconds, nanoseconds
from .http import Http
from .quoting import any_of, quoted

_SERVICE_LABELS = ("service_name", "service", "app", "app_kubernetes_io_name", "container", "job")
# Loki drops what this does not match. It must match every line that `reads_as_error`.
_MAYBE_AN_ERROR = (
    r"(?i)err|warn|severe|crit|fatal|panic|fail|alert|emerg|exception|traceback|refused|denied"
    r"|timed out|unavailable|unreachable|unable to|can(no|')t |could not |deadline exceeded"
    r'|out of memory|" 5\d\d |[WEF]\d{4} '
)
_PAGE = 1000
_MOST_PAGES = 10
_LINES_FOR_PATTERNS = 3000
_LINE_LENGTH = 4000


@dataclass
class _Lines:
    lines: list[observe.LogLine]
    """From the end that was asked for."""
    cut: bool
    warnings: list[str]


class LokiAdapter:
    name = "loki"

    def __init__(self, settings: Loki) -> None:
        self._settings = settings
        self._http = Http(self.name, settings)
        self._label = settings.service_label

    def offers(self) -> list[Offer]:
        return [
            offer(observe.SEARCH_LOGS, self.search_logs),
            offer(observe.GET_LOG_PATTERNS, self.get_log_patterns),
        ]

    async def search_logs(self, query: observe.LogQuery) -> observe.LogLines:
        if query.previous:
            raise NotHereError(
                "loki does not mark lines from before a restart: configure kubernetes"
            )
        found = await self._search(query)
        cut = f"only the {query.order} {len(found.lines)} lines" if found.cut else None
        return observe.LogLines(
            lines=found.lines if query.order == "oldest" else found.lines[::-1],
            **coverage(cut, *found.warnings),
        )

    async def get_log_patterns(self, query: observe.PatternQuery) -> observe.LogPatterns:
        """Reads errors apart, and each side of the split apart, so that none crowds out another."""
        split = min(max(query.split, query.start), query.end)
        searches = [
            observe.LogQuery(
                components=query.components,
                start=start,
                end=end,
                errors_only=errors_only,
                limit=_LINES_FOR_PATTERNS,
            )
            for start, end in ((query.start, split - timedelta(microseconds=1)), (split, query.end))
            for errors_only in {True, query.errors_only}
        ]
        found = await together(map(self._search, searches))
        lines = [
            line
            for search, part in zip(searches, found, strict=True)
            for line in part.lines
            if search.errors_only or not reads_as_error(line.message)
        ]
        mined = await asyncio.to_thread(mine_patterns, lines, query)
        cut = "counts cover only the newest lines on each side of the split"
        return observe.LogPatterns(
            patterns=mined.patterns,
            **coverage(
                mined.detail,
                cut if any(part.cut for part in found) else None,
                *(warning for part in found for warning in part.warnings),
            ),
        )

    async def service_label(self) -> str:
        if self._label is None:
            held = (await self._http.get("/loki/api/v1/labels")).get("data") or []
            self._label = next((label for label in _SERVICE_LABELS if label in held), None)
        if self._label is None:
            raise NotHereError("no label in loki names the service: set loki.service_label")
        return self._label

    async def check(self) -> list[Check]:
        now = clock.now()
        found = await self._search(
            observe.LogQuery(start=now - timedelta(hours=1), end=now, limit=1)
        )
        label = await self.service_label()
        if found.lines:
            return [Check(self._settings.url, True, f"services are named by {label}")]
        detail = f"no line in the past hour has a {label} label; check labels and service_label"
        return [Check(self._settings.url, False, detail)]

    async def close(self) -> None:
        await self._http.close()

    async def _search(self, query: observe.LogQuery) -> _Lines:
        label = await self.service_label()
        services = names(query.components)
        if query.components and not services:
            return _Lines([], False, [])
        streams = [f"{label}=~{quoted(any_of(services) or '.+')}"]
        streams += [f"{name}={quoted(value)}" for name, value in self._settings.labels.items()]
        logql = f"{{{','.join(streams)}}}"
        if query.contains:
            logql += f" |~ {quoted('(?i)' + re.escape(query.contains))}"
        if query.errors_only:
            logql += f" |~ {quoted(_MAYBE_AN_ERROR)}"
        if not query.trace_id:
            return await self._pages(logql, label, query)
        # OpenTelemetry keeps the id beside the line; other shippers leave it in the text.
        found = await self._pages(f"{logql} | trace_id={quoted(query.trace_id)}", label, query)
        if found.lines:
            return found
        return await self._pages(f"{logql} |= {quoted(query.trace_id)}", label, query)

    async def _pages(self, logql: str, label: str, query: observe.LogQuery) -> _Lines:
        """Loki has no cursor. Each page starts at the instant where the last one ended, since a
        page may end among lines of one instant, and what was already seen is dropped.
        """
        newest = query.order == "newest"
        start, end = nanoseconds(query.start), nanoseconds(query.end) + 1000
        size = _PAGE if query.errors_only else min(_PAGE, query.limit + 1)
        seen: set[tuple[int, str, str]] = set()
        found = _Lines([], False, [])
        for _ in range(_MOST_PAGES):
            if start >= end:
                return found
            span = {"start": start, "end": end, "direction": "backward" if newest else "forward"}
            answer = await self._http.get(
                "/loki/api/v1/query_range", {"query": logql, "limit": size, **span}
            )
            found.warnings += [f"loki warns: {text[:200]}" for text in answer.get("warnings") or []]
            entries = _entries(answer, newest)
            for at, text, labels in entries:
                key = (at, text, str(sorted(labels.items())))
                if key not in seen and (not query.errors_only or reads_as_error(text)):
                    found.lines.append(_line(at, text, labels, label, query.trace_id))
                seen.add(key)
            if len(found.lines) > query.limit:
                break
            if len(entries) < size:
                return found
            edge = entries[-1][0]
            if entries[0][0] == edge:
                found.cut = True
                edge += -1 if newest else 1
            start, end = (start, edge + 1) if newest else (edge, end)
        return _Lines(found.lines[: query.limit], True, found.warnings)


def _entries(answer: Any, newest: bool) -> list[tuple[int, str, dict[str, str]]]:
    """Loki orders lines only within a stream."""
    entries = [
        (int(entry[0]), entry[1], stream["stream"])
        for stream in answer["data"]["result"]
        for entry in stream["values"]
    ]
    return sorted(entries, key=lambda entry: entry[0], reverse=newest)


def _line(
    at: int, text: str, labels: dict[str, str], label: str, trace_id: str | None
) -> observe.LogLine:
    return observe.LogLine(
        component=f"service/{labels[label]}",
        message=text[:_LINE_LENGTH].rstrip("\r\n"),
        time=from_nanoseconds(at),
        pod=labels.get("pod") or labels.get("k8s_pod_name"),
        trace_id=labels.get("trace_id", trace_id),
        span_id=labels.get("span_id"),
    )
