"""The room's files, at an address that changes with their content, so that browsers keep them."""

from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from pathlib import Path

from fastapi import HTTPException, Request, Response

ROUTE = "/room/static/{version}/{name:path}"

_FOLDER = Path(__file__).parent / "static"
_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


@dataclass(frozen=True)
class _Files:
    version: str
    by_name: dict[str, bytes]
    shell: str


@cache
def _read() -> _Files:
    paths = sorted(path for path in _FOLDER.rglob("*") if path.suffix in _TYPES)
    by_name = {path.relative_to(_FOLDER).as_posix(): path.read_bytes() for path in paths}
    version = sha256(repr(by_name).encode()).hexdigest()[:12]
    # A browser otherwise learns of each module only from the one that imports it.
    modules = (f'<link rel="modulepreload" href="$FILES/{n}">' for n in by_name if n[-3:] == ".js")
    shell = (_FOLDER / "index.html").read_text("utf-8").replace("$MODULES", "".join(modules))
    return _Files(version, by_name, shell.replace("$FILES", f"/room/static/{version}"))


def shell(status: int = 200) -> Response:
    return Response(_read().shell, status, media_type="text/html")


async def file(request: Request) -> Response:
    files, name = _read(), request.path_params["name"]
    if name not in files.by_name:
        raise HTTPException(404)
    # During an upgrade another controller's page may ask. It must not keep this one's file.
    ours = request.path_params["version"] == files.version
    kept = {"Cache-Control": "max-age=31536000, immutable"} if ours else {}
    return Response(files.by_name[name], headers=kept, media_type=_TYPES[Path(name).suffix])
