"""What git and GitHub share: which repository holds a service, and who owns a folder of it."""

import re
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from sentinel_contracts.base import kind_of, name_of
from sentinel_runtime.targets import Repository

from ..backend import Failure, ToolError
from .adapter import NotHereError

CODEOWNERS = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS", ".gitlab/CODEOWNERS")
MAX_PATCH_LENGTH = 50_000

_REF = re.compile(r"\w[\w./+@-]{0,254}", re.ASCII)
_PULL_REQUEST = re.compile(
    r"\AMerge pull request #(\d{1,9})\b|\A.*\(#(\d{1,9})\)$|^See merge request \S*!(\d{1,9})$",
    re.MULTILINE,
)


def locate(repositories: list[Repository], component: str) -> tuple[Repository, str]:
    """The repository of a service, and its folder there. Empty is the whole repository."""
    name = name_of(component)
    if kind_of(component) == "service":
        for repository in repositories:
            if any(fnmatchcase(name, pattern) for pattern in repository.services):
                return repository, repository.directory.replace("{service}", name).strip("/")
    raise NotHereError(f"no entry of `repositories` names {component}")


def checked_ref(ref: str) -> str:
    """A ref may come from a label that anyone can set, and must not read as an option or path."""
    if not _REF.fullmatch(ref) or ".." in ref:
        raise ToolError(Failure.INVALID, f"{ref[:80]!r} is not a commit, tag or branch")
    return ref


def pull_request_in(message: str) -> int | None:
    """The number that a merge or squash commit's message gives."""
    found = _PULL_REQUEST.search(message)
    return int(next(filter(None, found.groups()))) if found else None


def owner_in(codeowners: str, directory: str) -> str | None:
    """The owners of a folder as a whole. As on GitHub, the last rule that matches wins."""
    folder = PurePosixPath(directory)
    covering = [str(path) for path in (folder, *folder.parents) if path.name]
    owners: list[str] = []
    for line in codeowners.removeprefix("\ufeff").splitlines():
        rule, *named = line.partition("#")[0].split() or [""]
        rule = re.sub(r"/\*{0,2}$", "", rule) or ("*" if rule else "")
        anchored = "/" in rule.removeprefix("**/")
        if rule in ("*", "**") or any(
            fnmatchcase(path, rule.lstrip("/"))
            if anchored
            else fnmatchcase(path.rpartition("/")[2], rule.removeprefix("**/"))
            for path in covering
        ):
            owners = named
    return " ".join(owners) or None
