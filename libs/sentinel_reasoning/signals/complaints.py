"""What a slow service's callers log about it: a witness that does not rest on its metrics."""

import re

from sentinel_contracts.base import name_of
from sentinel_contracts.evidence import Evidence, EvidenceKind
from sentinel_contracts.tools import observe

from ..scene import ServiceScene
from .traces import windows

_TIMED_OUT = re.compile(r"timed? ?out|deadline ?exceeded", re.IGNORECASE)
_MOST_CALLERS = 50


async def complaints(scene: ServiceScene) -> list[Evidence]:
    """A timeout that names the service, from a caller that logged none before the trouble."""
    callers = sorted(caller for caller, callee in scene.calls if callee == scene.component)
    if not callers:
        return []
    name, when = name_of(scene.component), await scene.view(windows)
    query = observe.LogQuery(
        components=callers[:_MOST_CALLERS],
        contains=name[:500],
        errors_only=True,
        start=when.baseline_start,
        end=scene.now,
        order="oldest",
    )
    source = await scene.read(observe.SEARCH_LOGS, query)
    named = re.compile(rf"(?<![\w-]){re.escape(name)}(?![\w-])", re.IGNORECASE)
    for line in source.output.lines if source.output else []:
        if line.time and _TIMED_OUT.search(line.message) and named.search(line.message):
            if line.time < when.baseline_end:
                break
            claim = f"{name_of(line.component)} began to log timeouts of its calls to {name}."
            kind, start = EvidenceKind.LOG, line.time
            return [
                scene.observe(
                    scene.component, kind, claim, source, start=start, excerpt=line.message
                )
            ]
    return []
