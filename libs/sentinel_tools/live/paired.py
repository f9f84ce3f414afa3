"""What the adapters that both read and write over HTTP have in common."""

import re
from urllib.parse import quote

from sentinel_runtime.targets import Api

from ..backend import Failure, ToolError
from .http import Http


class Paired:
    """One connection for reads and one for writes, each with its own credential."""

    def __init__(self, title: str, config: Api, *, writes: bool) -> None:
        self.reader = Http(title, config)
        self.writer = Http(title, config.for_writes) if writes else self.reader

    async def close(self) -> None:
        await self.reader.close()
        await self.writer.close()


def segment(name: str) -> str:
    """A name as exactly one part of a path."""
    if not name.strip("."):
        raise ToolError(Failure.INVALID, f"{name!r} is no id")
    return quote(name, safe="")


def fenced(text: str) -> str:
    """Markdown that shows the text as it is: no mention, link or image in it takes effect."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"
