"""The chain from the running release to its pull request, and on to the diff."""

import asyncio
import re
from typing import Any

from sentinel_contracts.base import name_of
from sentinel_contracts.changes import Difference, blocks
from sentinel_contracts.evidence import EvidenceKind
from sentinel_contracts.signs import Reader, Trait
from sentinel_contracts.tools import repo
from sentinel_contracts.tools.contract import ToolResult

from ...scene import Scene
from ...vocabulary import terms
from ...wording import cut, listed
from .signing import MOST_DIFFERENCES

_NOT_RUN = re.compile(r"(?i)(?:^|/)(?:docs?|tests?|\.github)/|\.(?:md|rst|png|svg)$|_test\.")
_MOST_TERMS = 2000
_SHOWN = 300


async def read(scene: Scene, component: str) -> None:
    current, earlier = await asyncio.gather(
        scene.read(repo.GET_CURRENT_DEPLOYMENT, repo.CurrentDeploymentQuery(component=component)),
        scene.read(repo.LIST_ROLLBACK_TARGETS, repo.RollbackQuery(component=component, limit=1)),
    )
    release = current.output and current.output.deployment
    if not (release and earlier.output and earlier.output.targets):
        return
    previous = earlier.output.targets[0]
    base, head, title = previous.commit, release.commit, f"Release {release.version}"
    sources: list[ToolResult[Any]] = [current, earlier]
    if release.pull_request:
        query = repo.PullRequestQuery(component=component, number=release.pull_request)
        found = await scene.read(repo.GET_PULL_REQUEST, query)
        if found.output and (pull := found.output.pull_request):
            base, head, sources = pull.base, pull.head, [*sources, found]
            title = f"Pull request #{pull.number} ('{pull.title}')"
    if not base or not head or base == head:
        return
    asked = repo.DiffQuery(component=component, base=base, head=head)
    diff = await scene.read(repo.GET_DIFF, asked)
    if not (diff.output and diff.output.files):
        return
    files = diff.output.files
    run = [file for file in files if not _NOT_RUN.search(file.path)]
    shown = listed(file.path for file in files) if len(files) <= 3 else f"{len(files)} files"
    excerpt = "\n".join(f"--- {file.path}\n{file.patch or ''}" for file in (run or files)[:3])
    claim = f"{title} changes {shown}."
    touched = {term for file in run for term in terms(" ".join([file.path, *_lines(file)]))}
    scene.sign(
        component,
        Reader.CHANGE,
        f"{name_of(component)} {release.version} was released, replacing {previous.version}",
        [scene.observe(component, EvidenceKind.CHANGE, claim, *sources, diff, excerpt=excerpt)],
        start=release.deployed_at,
        traits=[Trait.RELEASE] + [Trait.INERT] * (not run and not diff.output.detail),
        terms=sorted(touched - terms(name_of(component)))[:_MOST_TERMS],
        diff=[_edit(file) for file in run[:MOST_DIFFERENCES]],
        facts={"release": release.version, "source_known": "true"},
    )


def _lines(file: repo.FileDiff) -> tuple[str, str]:
    """What was removed, and what was added."""
    lines = (file.patch or "").splitlines()
    return blocks(*([line[1:] for line in lines if line.startswith(mark)] for mark in "-+"))


def _edit(file: repo.FileDiff) -> Difference:
    before, after = (cut(text, _SHOWN) or None for text in _lines(file))
    return Difference(path=file.path, before=before, after=after)
