"""Pod logs, from the running container and from the one before a restart."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from sentinel_contracts.tools import infra, observe
from sentinel_contracts.tools import kubernetes as k8s
from sentinel_contracts.tools.contract import Window

from ...backend import Failure, ToolError
from ...dumps import NO_LOG
from ...log_patterns import mine_patterns, reads_as_error
from ..answers import beyond
from ..http import Reply
from .api import Api, Gaps, path_of, together
from .state import State

MAX_STREAMS = 48
TAIL_LINES = 5000
_LINES_IN_ALL = 50_000
_STREAM_BYTES = 4 * 2**20
_LINE_LENGTH = 4000
_SINCE_ASKED = timedelta(minutes=1)
_FIRST_WORDS = timedelta(minutes=5)
"""Nearly every program has logged something by then."""


@dataclass(frozen=True)
class _Stream:
    component: str
    pod: k8s.Pod
    container: str
    previous: bool
    started_at: datetime | None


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
        reply = await self._ask(
            stream,
            sinceTime=f"{window.start:%Y-%m-%dT%H:%M:%SZ}",
            # A crash is at the end of a log, and start-up noise at its beginning.
            tailLines=tail,
            limitBytes=_STREAM_BYTES,
        )
        if NO_LOG.fullmatch(reply.text):
            reason = f"the node no longer has a log of {stream.component}"
            raise ToolError(Failure.UNAVAILABLE, reason)
        rows = reply.text.removesuffix("\n").split("\n")
        if len(reply.content) >= _STREAM_BYTES:
            gaps.notes.append(f"a log of {stream.component} lost its newest lines to a size limit")
        elif len(rows) >= tail:
            gaps.notes.append(f"only the last {tail} lines of each container were read")
        elif began := await self._rotated(stream, window, rows[0]):
            gaps.notes.append(
                f"the node keeps a log of {stream.component} only from {began:%H:%M}Z"
            )
        # A node keeps only the last run that ended, which may be later than the question.
        end = window.end + _SINCE_ASKED * stream.previous
        return [
            observe.LogLine(
                component=stream.component,
                message=message[:_LINE_LENGTH],
                time=time,
                pod=stream.pod.metadata.name,
                previous=stream.previous,
            )
            for time, message in map(_stamped, rows)
            if message and (time is None or window.start <= time <= end)
        ]

    async def _rotated(self, stream: _Stream, window: Window, first_row: str) -> datetime | None:
        """When the log begins, if that is late: the kubelet serves only its newest file."""
        if stream.started_at is None:
            return None
        expected = max(window.start, stream.started_at + _FIRST_WORDS)
        if (_stamped(first_row)[0] or expected) <= expected:
            return None
        # A program that was only quiet has earlier lines than those of the window.
        began = _stamped((await self._ask(stream, limitBytes=64)).text)[0]
        return began if began and began > expected else None

    async def _ask(self, stream: _Stream, **bounds: str | int) -> Reply:
        pod = stream.pod.metadata
        which = {"container": stream.container, "previous": stream.previous, "timestamps": True}
        path = path_of("Pod", pod.namespace, pod.name) + "/log"
        return await self._api.send("GET", path, params=which | bounds)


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
    """The application comes before its sidecars, which a limit then drops first."""
    statuses = [*pod.status.init_container_statuses, *pod.status.container_statuses]
    main = pod.metadata.annotations.get(k8s.DEFAULT_CONTAINER)
    for status in sorted(statuses, key=lambda status: status.name != main):
        if earlier := status.last_state.terminated:
            yield _Stream(component, pod, status.name, True, earlier.started_at)
        if present := status.state.running or status.state.terminated:
            yield _Stream(component, pod, status.name, False, present.started_at)


def _stamped(row: str) -> tuple[datetime | None, str]:
    stamp, _, message = row.rstrip("\r").partition(" ")
    try:
        time = datetime.fromisoformat(stamp)
    except ValueError:
        return None, row
    return (time, message) if time.tzinfo else (None, row)
