"""What is known of a system beyond its telemetry: releases, source, databases and people.

A field left null is a source that the world lacks. An empty one is a source with nothing in it.
"""

from typing import Literal

from sentinel_contracts.base import Strict, Time
from sentinel_contracts.remediation import Indicator
from sentinel_contracts.tools import comms, observe, repo


class Release(Strict):
    deployed_at: Time | None = None
    revision: str | None = None
    commit: str | None = None
    pull_request: int | None = None
    healthy: bool | None = None
    changes: list[str] = []


class Commit(Strict):
    message: str
    author: str
    time: Time
    pull_request: int | None = None
    files: dict[str, str | None] = {}
    checks: dict[str, Literal["passed", "failed", "running", "skipped"]] = {}


class Flag(Strict):
    enabled: bool
    changed_at: Time | None = None


class Query(Strict):
    query: str
    calls: int
    mean_seconds: float
    rows: int
    plan: list[observe.PlanNode] | None = None


class Service(Strict):
    owner: str | None = None
    on_call: list[str] | None = None
    replicas: int | None = None
    paused: bool = False
    region: str | None = None
    standby_region: str | None = None
    warnings: list[str] = []
    objectives: list[Indicator] | None = None
    releases: dict[str, Release] | None = None
    """By version."""
    commits: dict[str, Commit] | None = None
    """By hash."""
    flags: dict[str, Flag] | None = None
    queries: dict[str, Query] | None = None


class Context(Strict):
    services: dict[str, Service] = {}
    on_call: list[str] | None = None
    chat: dict[str, list[comms.ChatMessage]] | None = None
    """By channel."""
    incidents: list[comms.Incident] | None = None
    runbooks: list[repo.RunbookPage] | None = None
