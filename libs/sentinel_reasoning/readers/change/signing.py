"""From a Change to its Sign: what it touched, and where it newly leads."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from sentinel_contracts.changes import Difference
from sentinel_contracts.evidence import EvidenceKind
from sentinel_contracts.signs import Reader
from sentinel_contracts.tools.contract import ToolResult

from ...estate.gather import Surroundings
from ...scene import Scene
from ...vocabulary import terms

LOOK_BACK = timedelta(hours=24)
MOST_DIFFERENCES = 12


def changed(
    scene: Scene,
    component: str,
    words: str,
    at: datetime | None,
    sources: Sequence[ToolResult[Any]],
    diff: Sequence[Difference] = (),
    **more: Any,
) -> None:
    shown = list(diff[:MOST_DIFFERENCES])
    excerpt = "\n".join(map(str, shown)) or more.get("text") or None
    kind = EvidenceKind.CHANGE
    seen = scene.observe(component, kind, f"{words}.", *sources, start=at, excerpt=excerpt)
    scene.sign(component, Reader.CHANGE, words, [seen], start=at, diff=shown, **more)


def touched(differing: Sequence[Difference]) -> set[str]:
    """The fields on the way to each setting, its own name, and what is in its two values."""
    found = set()
    for each in differing:
        fields = re.findall(r"[A-Za-z]+", re.sub(r"\[.*?\]", "", each.path))
        found |= {f"field:{field}" for field in fields}
        if not each.path.endswith(".image"):
            inner = re.sub(r".*[cC]ontainers\[.*?\]", "", each.path)
            found |= terms(f"{inner} {each.before or ''} {each.after or ''}")
        elif _repository(each.before) != _repository(each.after):
            found.add("field:repository")
    return found


def led_to(around: Surroundings, namespace: str | None, diff: Sequence[Difference]) -> set[str]:
    """The services and hosts whose addresses it put in."""

    def addressed(path: str, value: str | None) -> set[str]:
        setting = f"{path.removesuffix('].value')}={value or ''}"
        return {*around.mentions.addressed(setting, namespace), *around.mentions.outside(setting)}

    shown = diff[:MOST_DIFFERENCES]
    before = {one for each in shown for one in addressed(each.path, each.before)}
    settings = (each for each in shown if not each.path.endswith(".image"))
    return {one for each in settings for one in addressed(each.path, each.after)} - before


def led_from(
    around: Surroundings, namespace: str | None, diff: Sequence[Difference]
) -> dict[str, str]:
    """The fact that names those whose addresses it replaced with others."""
    moved = [each for each in diff[:MOST_DIFFERENCES] if led_to(around, namespace, [each])]
    back = [Difference(path=each.path, before=each.after, after=each.before) for each in moved]
    left = led_to(around, namespace, back)
    return {"left": " ".join(sorted(left))} if left else {}


def _repository(image: str | None) -> str:
    return re.sub(r"(?::[^/:@]+)?(?:@.*)?$", "", image or "")
