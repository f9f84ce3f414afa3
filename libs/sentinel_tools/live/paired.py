"""What the adapters that both read and write over HTTP have in common."""

from sentinel_runtime.targets import Api

from .http import Http


class Paired:
    """One connection for reads and one for writes, each with its own credential."""

    def __init__(self, title: str, config: Api, *, writes: bool) -> None:
        self.reader = Http(title, config)
        self.writer = Http(title, config.for_writes) if writes else self.reader

    async def close(self) -> None:
        await self.reader.close()
        await self.writer.close()
