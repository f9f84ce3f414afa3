"""Help that names what to type, where Typer would name a Python type."""

import io
import re
import sys
from contextlib import redirect_stdout
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

_WORDS = {"bool": "", "int": "N", "float": "N", "path": "PATH", "filebinaryread": "PATH"}


def unpadded(lines: str) -> str:
    """Rich fills each line to the width, which in a file or a pipe is only noise."""
    return re.sub(r"(?<! ) +\n", "\n", lines)


def _wanted(shown: str, *, option: bool) -> str:
    """`<list[Path]>` is PATH, and `<high|low>` is high|low. An argument's name says enough."""
    if not shown.startswith("<"):
        return shown
    name = re.sub(r"^<(list\[)?|( range)?]?>$", "", shown)
    return name if "|" in name else _WORDS.get(name.lower(), "TEXT") * option


class _Plain:
    def format_help(self, ctx: Any, formatter: Any) -> None:
        typers: Any = super()
        for one in typers.get_params(ctx):
            if shown := hasattr(one, "display_type_rich") and one.display_type_rich(ctx):
                words = _wanted(shown, option=one.param_type_name == "option")
                one.display_type_rich = lambda ctx, words=words: words
        if sys.stdout.isatty():
            typers.format_help(ctx, formatter)
            return
        with redirect_stdout(io.StringIO()) as held:
            typers.format_help(ctx, formatter)
        sys.stdout.write(unpadded(held.getvalue()))


class Command(_Plain, TyperCommand):
    pass


class Group(_Plain, TyperGroup):
    pass


def plainly(app: typer.Typer) -> typer.Typer:
    app.info.cls = Group
    for command in app.registered_commands:
        command.cls = Command
    for group in app.registered_groups:
        assert group.typer_instance is not None
        plainly(group.typer_instance)
    return app
