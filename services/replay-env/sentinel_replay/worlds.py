"""The worlds of one replay-env, side by side, and the journals that let them outlive it."""

import asyncio
import gc
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Self, TypeVar
from weakref import WeakValueDictionary

from pydantic import model_validator

from sentinel_contracts.base import Strict
from sentinel_runtime import clock

from .catalog import scenario_folder
from .world import Entry, World

T = TypeVar("T")


class Source(Strict):
    scenario: str | None = None
    path: Path | None = None

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if (self.scenario is None) == (self.path is None):
            raise ValueError("give either scenario or path")
        return self

    @property
    def folder(self) -> Path:
        return self.path or scenario_folder(self.scenario or "")


class UnknownWorldError(Exception):
    pass


class OccupiedError(Exception):
    pass


@dataclass
class Worlds:
    """Work on one world is done in turn. Loading is slow, so it is done in a thread."""

    data_dir: Path | None
    _loaded: dict[str, tuple[Source, World]] = field(default_factory=dict)
    _turns: WeakValueDictionary[str, asyncio.Lock] = field(default_factory=WeakValueDictionary)

    async def use(self, name: str, work: Callable[[World], T]) -> T:
        def found() -> T:
            if (loaded := self._find(name)) is None:
                raise UnknownWorldError(f"no world is loaded as {name}")
            return work(loaded[1])

        if name in self._loaded and name not in self._turns:
            return found()
        return await self._in_turn(name, found)

    async def load(self, name: str, source: Source) -> World:
        return await self._in_turn(name, partial(self._load, name, source))

    async def remove(self, name: str) -> None:
        def forget() -> None:
            if path := self._journal(name):
                path.unlink(missing_ok=True)
            self._loaded.pop(name, None)
            # A world is full of cycles, and would otherwise wait for a rare full collection.
            gc.collect()

        await self._in_turn(name, forget)

    async def _in_turn(self, name: str, work: Callable[[], T]) -> T:
        async with self._turns.setdefault(name, asyncio.Lock()):
            return await asyncio.to_thread(work)

    def _load(self, name: str, source: Source) -> World:
        if source.path:
            source = Source(path=source.path.absolute())
        if loaded := self._find(name):
            if loaded[0] != source:
                raise OccupiedError(f"{name} holds another world; delete it first")
            return loaded[1]
        wall = clock.now().replace(microsecond=0)
        world = World.load(source.folder, wall=wall)
        if path := self._journal(name):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            _append(path, {"source": source.model_dump(mode="json"), "wall": wall.isoformat()})
            world.journal = partial(_append, path)
        self._loaded[name] = source, world
        return world

    def _find(self, name: str) -> tuple[Source, World] | None:
        if name not in self._loaded and (path := self._journal(name)) and (entries := _read(path)):
            source = Source.model_validate(entries[0]["source"])
            world = World.load(source.folder, wall=datetime.fromisoformat(entries[0]["wall"]))
            for entry in entries[1:]:
                world.restore(entry)
            world.journal = partial(_append, path)
            self._loaded[name] = source, world
        return self._loaded.get(name)

    def _journal(self, name: str) -> Path | None:
        return self.data_dir / "worlds" / f"{name}.jsonl" if self.data_dir else None


def _append(path: Path, entry: Entry) -> None:
    with path.open("a", encoding="ascii") as journal:
        journal.write(json.dumps(entry) + "\n")


def _read(path: Path) -> list[Entry]:
    """A last line that a crash cut short was never answered, so it is dropped."""
    if not path.exists():
        return []
    with path.open("r+b") as journal:
        data = journal.read()
        whole = data[: data.rfind(b"\n") + 1]
        journal.truncate(len(whole))
    return [json.loads(line) for line in whole.splitlines()]
