"""Pod logs, from the running container and from the one before a restart."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from sentinel_contracts.tools import infra, observe
from sentinel_contracts.tools import kubernetes as k8s
from sentinel_contracts.tools.contract import Window

from ...backend import Failure, ToolError
from ...log_patterns import mine_patterns, reads_as_error
from ..answers import beyond
from .api import Api, Gaps, path_of, together
from .state import State

MAX_STREAMS = 48
TAIL_LINES = 5000
_LINES_IN_ALL = 50_000
_STREAM_BYTES = 4 * 2**20
_LINE_LENGTH = 4000


@dataclass(frozen=True)
class _Stream:
    component: str
    pod: k8s.Pod
    container: str
    previous: bool


class Logs:
    def __init__(self, api: Api, state: State) -> None:
        self._api = api
        self._state = state

    async def search(self, query: observe.LogQuery) -> observe.LogLines:
        gaps = Gaps()
        needles = [text.lower() for text in (query.contains, query.trace_id) if text]
        lines = [
            line
            for line in await self._lines(query, query.previous, gaps)
            if all(needle in line.message.lower() for needle in needles)
            and (not query.errors_only or reads_as_error(line.message))
        ]
        lines.sort(key=lambda line: line.time or query.end)
        kept = lines[-query.limit :] if query.order == "newest" else lines[: query.limit]
        cut = beyond(lines, query.limit, "lines")
        return observe.LogLines(lines=kept, **gaps.fields(cut))

    async def patterns(self, query: observe.PatternQuery) -> observe.LogPatterns:
        gaps = Gaps()
        mined = await asyncio.to_thread(mine_patterns, await self._lines(query, None, gaps), query)
        return mined.model_copy(update=gaps.fields(mined.detail))

    async def _lines(
        self, window: Window, previous: bool | None, gaps: Gaps
    ) -> list[observe.LogLine]:
        found = await self._state.workloads(infra.WorkloadQuery(components=window.components))
        if found.detail:
            gaps.notes.append(found.detail)
        streams = [s for s in _streams(found.workloads) if previous in (None, s.previous)]
        if len(streams) > MAX_STREAMS:
            gaps.notes.append(f"only {MAX_STREAMS} of {len(streams)} containers were read")
            del streams[MAX_STREAMS:]
        tail = min(TAIL_LINES, _LINES_IN_ALL // (len(streams) or 1))
        failures: list[ToolError] = []

        async def read(stream: _Stream) -> list[observe.LogLine]:
            try:
                return await self._read(stream, window, tail, gaps)
            except ToolError as error:
                failures.append(error)
                return []

        parts = await together(map(read, streams))
        if failures and (len(failures) == len(streams) or failures[0].failure is Failure.DENIED):
            raise failures[0]
        if failures:
            gaps.notes.append(f"{len(failures)} logs could not be read: {failures[0].reason}")
        return [line for part in parts for line in part]

    async def _read(
        self, stream: _Stream, window: Window, tail: int, gaps: Gaps
    ) -> list[observe.LogLine]:
        pod = stream.pod.metadata
        reply = await self._api.send(
            "GET",
            path_of("Pod", pod.namespace, pod.name) + "/log",
            params={
                "container": stream.container,
                "previous": stream.previous,
                "timestamps": True,
                "sinceTime": f"{window.start:%Y-%m-%dT%H:%M:%SZ}",
                # A crash is at the end of a log, and start-up noise at its beginning.
                "tailLines": tail,
                "limitBytes": _STREAM_BYTES,
            },
        )
        rows = reply.text.removesuffix("\n").split("\n")
        if len(reply.content) >= _STREAM_BYTES:
            gaps.notes.append(f"a log of {stream.component} lost its newest lines to a size limit")
        elif len(rows) >= tail:
            gaps.notes.append(f"only the last {tail} lines of each container were read")
        return [
            observe.LogLine(
                component=stream.component,
                message=message[:_LINE_LENGTH],
                time=time,
                pod=pod.name,
                previous=stream.previous,
            )
            for time, message in map(_stamped, rows)
            if message and (time is None or window.start <= time <= window.end)
        ]


def _streams(workloads: list[infra.WorkloadStatus]) -> list[_Stream]:
    """Each service's most troubled pod first, so that a limit drops replicas and not services."""
    ranked = [
        (rank, stream)
        for status in workloads
        for rank, pod in enumerate(sorted(status.pods, key=_trouble, reverse=True))
        for stream in _streams_of(status.component, pod)
    ]
    return [stream for _, stream in sorted(ranked, key=lambda pair: pair[0])]


def _trouble(pod: k8s.Pod) -> tuple[bool, int]:
    statuses = pod.status.container_statuses
    return not all(s.ready for s in statuses), sum(s.restart_count for s in statuses)


def _streams_of(component: str, pod: k8s.Pod) -> Iterator[_Stream]:
    for status in (*pod.status.init_container_statuses, *pod.status.container_statuses):
        if status.last_state.terminated:
            yield _Stream(component, pod, status.name, previous=True)
        if status.state.running or status.state.terminated:
            yield _Stream(component, pod, status.name, previous=False)


def _stamped(row: str) -> tuple[datetime | None, str]:
    stamp, _, message = row.rstrip("\r").partition(" ")
    try:
        time = datetime.fromisoformat(stamp)
    except ValueError:
        return None, row
    return (time, message) if time.tzinfo else (None, row)
