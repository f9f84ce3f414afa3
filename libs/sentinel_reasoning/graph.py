"""Walks over the call graph."""

from collections import defaultdict
from collections.abc import Iterable


def reachable(edges: Iterable[tuple[str, str]], starts: Iterable[str]) -> set[str]:
    """Everything one or more edges away from `starts`."""
    following: dict[str, list[str]] = defaultdict(list)
    for source, target in edges:
        following[source].append(target)
    found: set[str] = set()
    queue = list(starts)
    while queue:
        fresh = set(following[queue.pop()]) - found
        found |= fresh
        queue += fresh
    return found
