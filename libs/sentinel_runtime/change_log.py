"""The change history, on a stream that outlives the investigators who write it.

Losing the stream loses no truth: what was watched is recorded beside the Changes, so a loss shows
as a hole.
"""

import asyncio
import hashlib
import json
from base64 import b64decode
from collections import defaultdict
from collections.abc import AsyncIterator
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from sentinel_contracts import subjects
from sentinel_contracts.base import Model, Time
from sentinel_contracts.changes import ObjectChange

from . import clock
from .errors import TransientError
from .settings import Settings

if TYPE_CHECKING:
    from .bus import Bus

STREAM = subjects.stream_of(subjects.CHANGES)
KEPT_OF_ONE_OBJECT = 50
HEARTBEAT = timedelta(seconds=10)
_NO_STREAM, _NO_MESSAGE = 10059, 10037
_SEEN = subjects.CHANGES.removesuffix(">")


class Entry(Model):
    environment: str
    change: ObjectChange
    sealed: str | None = None
    """The object's exact forms, which only the executor can open."""


class Watched(Model):
    """One investigator missed no Change in this time."""

    environment: str
    since: Time
    until: Time


def change_id(environment: str, identity: str, version: str) -> str:
    """Every investigator gives one Change the same id. Its first half names the object."""
    return f"{_token(environment, identity)}-{_token(version)[:10]}"


def _token(*parts: str) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def _subject_of(change: str) -> str:
    return f"{_SEEN}object.{change.partition('-')[0]}"


class ChangeLog:
    """Every method that uses the bus raises `TransientError` when it cannot."""

    def __init__(self, bus: "Bus", settings: Settings) -> None:
        self._bus = bus
        self._settings = settings
        self.period = timedelta(hours=settings.change_history_hours)
        self.stream_made: str | None = None
        """Another value means that the stream was lost."""
        self._next, self._purges = 1, 0
        self._reading = asyncio.Lock()
        self._objects: dict[str, dict[str, dict[str, ObjectChange]]] = defaultdict(dict)
        self._watched: dict[str, Watched] = {}

    async def provision(self) -> None:
        """The period follows the configuration, and the other limits stay an operator's."""
        age = int(self.period.total_seconds() * 10**9)
        if (info := await self._api("INFO")) is None:
            config = {
                "name": STREAM,
                "subjects": [subjects.CHANGES, subjects.SEALING_KEY],
                "max_age": age,
                "max_msgs_per_subject": KEPT_OF_ONE_OBJECT,
                "max_bytes": self._settings.bus.stream_bytes,
                "discard": "new",
                "num_replicas": self._settings.bus.replicas,
            }
            await self._api("CREATE", config)
        elif info["config"]["max_age"] != age:
            await self._api("UPDATE", info["config"] | {"max_age": age})

    async def append(self, entry: Entry) -> None:
        change = entry.change.id
        await self._publish(_subject_of(change), entry.model_dump_json().encode(), change)

    async def note(self, watcher: str, watched: Watched) -> None:
        subject = f"{_SEEN}watched.{_token(watcher, watched.environment, str(watched.since))}"
        payload = watched.model_dump_json().encode()
        await self._publish(subject, payload, f"{subject}:{watched.until}")

    async def offer_key(self, public_key: str) -> None:
        await self._bus.publish(subjects.SEALING_KEY, public_key.encode(), f"key:{clock.now()}")

    async def key(self) -> str | None:
        """Only the executor may publish it."""
        found = await self._api("MSG.GET", {"last_by_subj": subjects.SEALING_KEY})
        return b64decode(found["message"]["data"]).decode() if found else None

    async def entry(self, environment: str, change: str) -> Entry | None:
        if change.replace("-", "").isalnum() and change.isascii():
            async for _, _, payload in self._messages(_subject_of(change), 1):
                found = Entry.model_validate_json(payload)
                if (found.environment, found.change.id) == (environment, change):
                    return found
        return None

    async def catch_up(self) -> None:
        """Brings `changes` and `whole_since` up to date."""
        async with self._reading:
            info = await self._api("INFO")
            made = f"{info['created']}:{self._purges}" if info else None
            if made != self.stream_made:
                self.stream_made, self._next = made, 1
                self._objects.clear()
                self._watched.clear()
            if info and self._next <= (last := info["state"]["last_seq"]):
                async for place, subject, payload in self._messages(subjects.CHANGES, self._next):
                    self._take(subject, payload)
                    self._next = place + 1
                self._next = max(self._next, last + 1)

    def changes(self, environment: str) -> list[ObjectChange]:
        """Oldest first."""
        oldest, objects = clock.now() - self.period, self._objects[environment]
        for name in [n for n, kept in objects.items() if max(c.at for c in kept.values()) < oldest]:
            del objects[name]
        found = (change for kept in objects.values() for change in kept.values())
        return sorted((change for change in found if change.at >= oldest), key=lambda c: c.at)

    def whole_since(self, environment: str, own: Watched | None = None) -> datetime | None:
        """No Change after this was missed. None if nobody is watching."""
        now = clock.now()
        spans = [span for span in self._watched.values() if span.environment == environment]
        since = None
        for span in sorted([*spans, *([own] if own else [])], key=lambda s: s.until, reverse=True):
            if span.until >= (since or now - 3 * HEARTBEAT):
                since = min(since or now, span.since)
        return since and max(since, now - self.period)

    async def _publish(self, subject: str, payload: bytes, name: str) -> None:
        try:
            await self._bus.publish(subject, payload, name)
        except TransientError as error:
            # The server goes on listing a stream whose folder was deleted, until it is purged.
            if "no such file or directory" in str(getattr(error.__cause__, "description", "")):
                self._purges += 1
                await self._api("PURGE")
            raise

    def _take(self, subject: str, payload: bytes) -> None:
        try:
            if subject.startswith(f"{_SEEN}watched."):
                self._watched[subject] = Watched.model_validate_json(payload)
                return
            entry = Entry.model_validate_json(payload)
        except ValidationError:
            return
        kept = self._objects[entry.environment].setdefault(subject, {})
        kept.setdefault(entry.change.id, entry.change)
        if len(kept) > KEPT_OF_ONE_OBJECT:
            del kept[next(iter(kept))]

    async def _messages(self, subject: str, place: int) -> AsyncIterator[tuple[int, str, bytes]]:
        """Asked for one by one, so that reading needs no right to make a consumer."""
        while found := await self._api("MSG.GET", {"seq": place, "next_by_subj": subject}):
            message = found["message"]
            yield message["seq"], message["subject"], b64decode(message.get("data", ""))
            place = message["seq"] + 1

    async def _api(self, verb: str, body: dict[str, Any] | None = None) -> dict[str, Any] | None:
        payload = json.dumps(body).encode() if body else b""
        answer: dict[str, Any] = json.loads(
            await self._bus.request(f"$JS.API.STREAM.{verb}.{STREAM}", payload)
        )
        if error := answer.get("error"):
            if error.get("err_code") in (_NO_STREAM, _NO_MESSAGE):
                return None
            raise TransientError(f"the change history: {error.get('description')}")
        return answer
