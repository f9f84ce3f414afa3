"""What `init`, `doctor` and `record` share: choosing environments, and printing results."""

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from sentinel_runtime.errors import UserError
from sentinel_runtime.settings import Settings
from sentinel_runtime.sources import Sources


def chosen(settings: Settings, name: str | None) -> dict[str, Sources]:
    """The environment named, or all of them."""
    if not settings.environments:
        raise UserError("No live system is configured. Run `sentinel init`, or give --config.")
    if name is None:
        return settings.environments
    if name not in settings.environments:
        raise UserError(
            f"There is no environment {name}. Choose {', '.join(settings.environments)}."
        )
    return {name: settings.environments[name]}


def verdict(ok: bool, text: str) -> None:
    mark = Text("  ok    ", "green") if ok else Text("  FAIL  ", "bold red")
    Console().print(mark + _plain(text), soft_wrap=True)


def heading(title: str, body: str = "") -> None:
    Console().print(Text(_plain(title), "bold"), soft_wrap=True)
    if body:
        Console().print(Padding.indent(Text(_plain(body)), 2))


def _plain(text: str) -> str:
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)
