"""Output. Results go to standard output, progress to standard error, and text stays text."""

import json
import os
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from pydantic_core import to_jsonable_python
from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from .helping import unpadded

# Escape sequences in a log line could repaint the screen, and bidi marks could reorder an action.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_PIPE_WIDTH = 140


class _Console(Console):
    def print(self, *objects: Any, **options: Any) -> None:
        if self.is_terminal:
            super().print(*objects, **options)
            return
        with self.capture() as held:
            super().print(*objects, **options)
        self.file.write(unpadded(held.get()))
        self.file.flush()


def _console(*, stderr: bool) -> Console:
    piped = not (sys.stderr if stderr else sys.stdout).isatty()
    width = _PIPE_WIDTH if piped and "COLUMNS" not in os.environ else None
    return _Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


out, progress = _console(stderr=False), _console(stderr=True)


def plain(value: object) -> str:
    return _CONTROLS.sub("\ufffd", str(value))


def text(value: object, style: str = "") -> Text:
    return Text(plain(value), style=style)


def tell(message: str, style: str = "") -> None:
    """Unwrapped, so that a command or an address in it can be copied."""
    out.print(text(message, style), soft_wrap=True)


def say(message: str) -> None:
    progress.print(text(message, "dim"), soft_wrap=True)


def complain(message: str) -> None:
    progress.print(Text.assemble(("Error: ", "bold red"), text(message)), soft_wrap=True)


def verdict(ok: bool, message: str) -> None:
    mark = text("  ok    ", "green") if ok else text("  FAIL  ", "bold red")
    out.print(mark + text(" ".join(message.split())), soft_wrap=True)


def heading(title: str, body: str = "") -> None:
    tell(title, "bold")
    if body:
        out.print(Padding.indent(text(body), 2))


def emit(value: object) -> None:
    print(json.dumps(to_jsonable_python(value)), flush=True)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    """The first column is never wrapped: it holds what the next command takes."""
    made = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, heading in enumerate(headings):
        made.add_column(heading, no_wrap=place == 0, overflow="fold")
    for row in rows:
        made.add_row(*(c if isinstance(c, Text) else text("" if c is None else c) for c in row))
    return made


def is_interactive() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def confirm(question: str) -> bool:
    try:
        answer = progress.input(text(f"{question} [y/N] ", "bold"))
    except EOFError:
        return False
    return answer.strip().lower() in ("y", "yes")
