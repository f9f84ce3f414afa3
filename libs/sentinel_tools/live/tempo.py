"""Traces from Tempo."""

import math
from typing import Any

from sentinel_contracts.tools import observe
from sentinel_contracts.tools.contract import Window
from sentinel_runtime.sources import Tempo

from .answers import names, together
from .epoch import from_nanoseconds
from .http import Http
from .quoting import quoted
from .traces import SAMPLE, Sample, otlp_spans, padded


class TempoStore:
    def __init__(self, settings: Tempo) -> None:
        self.http = Http("tempo", settings)

    async def search(self, query: observe.TraceQuery) -> tuple[list[observe.TraceSummary], bool]:
        conditions = []
        if query.errors_only:
            conditions.append("status = error")
        if query.min_duration_seconds:
            conditions.append(f"traceDuration >= {math.ceil(query.min_duration_seconds * 1e6)}us")
        found, more = await self._find(query, conditions, max(SAMPLE, query.limit))
        summaries = [
            observe.TraceSummary(
                trace_id=padded(trace["traceID"]),
                root=f"service/{trace.get('rootServiceName') or 'unknown_service'}",
                operation=trace.get("rootTraceName", ""),
                start=from_nanoseconds(trace["startTimeUnixNano"]),
                duration_seconds=trace.get("durationMs", 0) / 1000,
                error=query.errors_only or None,
            )
            for trace in found
        ]
        return summaries, more

    async def sample(self, window: Window) -> Sample:
        found, more = await self._find(window, [], SAMPLE)
        traces = await together(self.spans(padded(trace["traceID"])) for trace in found)
        return Sample([span for trace in traces for span in trace], more or not all(traces))

    async def spans(self, trace_id: str) -> list[observe.Span]:
        reply = await self.http.send(
            "GET", f"/api/traces/{trace_id}", headers={"Accept": "application/json"}, allow=[404]
        )
        if reply.status == 404:
            return []
        trace = reply.json()
        return otlp_spans(trace.get("batches") or trace.get("resourceSpans", []))

    async def _find(
        self, window: Window, conditions: list[str], limit: int
    ) -> tuple[list[Any], bool]:
        """Tempo has no paging: it gives the first matches that it comes across."""
        services = (f"resource.service.name = {quoted(name)}" for name in names(window.components))
        # Each in its own braces, since different spans of a trace may meet them.
        traceql = " && ".join(
            f"{{ {part} }}" for part in [" || ".join(services), *conditions] if part
        )
        answer = await self.http.get(
            "/api/search",
            {
                "q": traceql or "{}",
                "start": math.floor(window.start.timestamp()),
                "end": math.floor(window.end.timestamp()) + 1,
                "limit": limit + 1,
                "spss": 1,
            },
        )
        found = answer.get("traces") or []
        return found[:limit], len(found) > limit
