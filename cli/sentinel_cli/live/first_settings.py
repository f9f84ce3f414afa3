"""Writes a first configuration from what answers at the addresses that a person gives."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from sentinel_contracts.base import Environment, name_of
from sentinel_contracts.tools import observe
from sentinel_runtime.errors import UserError, describe
from sentinel_runtime.redaction import redact
from sentinel_tools.backend import ToolError
from sentinel_tools.live.backend import UNEXPECTED_SHAPE
from sentinel_tools.live.catalog import Sources
from sentinel_tools.live.prometheus import PrometheusAdapter
from sentinel_tools.live.prometheus.settings import Prometheus

from .environments import connected
from .examination import checks_of

_SERVICES_SHOWN = 20
_DSN = "POSTGRES_DSN"


@dataclass
class Given:
    addresses: dict[str, str]
    """By the backend's key in the configuration."""
    namespaces: list[str] = field(default_factory=list)
    kubeconfig: Path | None = None
    context: str | None = None
    repository: str | None = None
    database_services: list[str] = field(default_factory=list)

    @property
    def namespace(self) -> str | None:
        """The only one, if there is only one."""
        alone = len(self.namespaces) == 1 and "*" not in self.namespaces[0]
        return self.namespaces[0] if alone else None


async def first_settings(environment: str, given: Given, say: Callable[[bool, str], None]) -> str:
    """A backend that does not answer is still written down, with what went wrong."""
    try:
        TypeAdapter(Environment).validate_python(environment)
    except ValidationError:
        raise UserError(
            "--environment takes letters, digits, dots, dashes and underscores."
        ) from None
    entries = _entries(given)
    services: list[observe.ServiceHealth] = []
    if prometheus := dict(_validated(entries))["prometheus"]:
        found, services = await _survey(prometheus, given.namespace)
        entries["prometheus"] |= found
    notes: dict[str, list[str]] = {}
    async with connected(environment, _validated(entries), writes=False) as backend:
        for adapter in backend.adapters(environment):
            key = adapter.name if adapter.name in entries else "repositories"
            for check in await checks_of(adapter):
                note = redact(": ".join(filter(None, [check.subject, check.detail])))
                say(check.ok, f"{adapter.name}: {note}")
                if not check.ok or key == "prometheus":
                    notes.setdefault(key, []).append(("Found " if check.ok else "FAILED: ") + note)
    if services:
        listed = ", ".join(name_of(service.component) for service in services)
        say(True, f"prometheus: requests of {listed}")
    return _document(environment, entries, notes, services)


def _entries(given: Given) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for name, url in given.addresses.items():
        entries[name] = {"url": url if "://" in url else f"http://{url}"}
        if os.environ.get(variable := f"{name.upper()}_TOKEN"):
            entries[name]["token"] = {"env": variable}
    if given.namespaces or given.kubeconfig or given.context:
        kubeconfig = given.kubeconfig and str(given.kubeconfig.expanduser().absolute())
        cluster = {
            "namespace": given.namespace,
            "namespaces": None if given.namespace else given.namespaces,
            "kubeconfig": kubeconfig,
            "context": given.context,
        }
        entries["kubernetes"] = {key: value for key, value in cluster.items() if value}
    if given.repository and (clone := Path(given.repository).expanduser()).is_dir():
        entries["repositories"] = [{"path": str(clone.absolute())}]
    elif given.repository:
        name = given.repository.removeprefix("https://github.com/").rstrip("/").removesuffix(".git")
        if name.count("/") != 1 or name.startswith((".", "/", "~")):
            raise UserError(f"{given.repository} is neither a folder nor GitHub's OWNER/NAME.")
        entries["repositories"] = [{"github": name}]
        entries["github"] = {"token": {"env": "GITHUB_TOKEN"}}
    if given.database_services:
        entries["postgres"] = [{"dsn": {"env": _DSN}, "services": given.database_services}]
    return entries


def _validated(entries: dict[str, Any]) -> Sources:
    try:
        return Sources.model_validate(entries)
    except ValidationError as error:
        raise UserError(f"{describe(error).replace('Value error, ', '')}.") from None


async def _survey(
    settings: Prometheus, namespace: str | None
) -> tuple[dict[str, Any], list[observe.ServiceHealth]]:
    """The settings that fit this server, and the services that it measures."""
    found: dict[str, Any] = {}

    async def ask(question: Callable[[PrometheusAdapter], Any]) -> Any:
        adapter = PrometheusAdapter(settings.model_copy(update=found))
        try:
            return await question(adapter)
        except (ToolError, UserError, *UNEXPECTED_SHAPE):
            # The adapter's check reports what is wrong.
            return None
        finally:
            await adapter.close()

    async def services(adapter: PrometheusAdapter) -> list[observe.ServiceHealth]:
        query = observe.HealthQuery(limit=_SERVICES_SHOWN)
        return (await adapter.get_service_health(query)).services

    if interval := await ask(PrometheusAdapter.scrape_seconds):
        found["scrape_seconds"] = interval
    if namespace:
        found["labels"] = {"namespace": namespace}
        if inside := await ask(services):
            return found, inside
        del found["labels"]
    return found, await ask(services) or []


def _document(
    environment: str,
    entries: dict[str, Any],
    notes: dict[str, list[str]],
    services: list[observe.ServiceHealth],
) -> str:
    lines: list[str] = []
    for key, entry in entries.items():
        lines += [*(f"# {note}" for note in notes.get(key, [])), *_block(key, entry)]
    objectives = [
        {"service": name_of(service.component), "metric": metric, "at_most": bound}
        for service in services
        for metric, value, least in (
            ("error_ratio", service.error_ratio, 0.01),
            ("latency_p95", service.latency_p95, 0.1),
        )
        if value is not None and (bound := float(f"{max(least, value * 3):.1g}"))
    ]
    if objectives:
        lines += [
            "# A breach raises an Alert, and recovery is measured against these. Choose your",
            "# bounds: those below only leave room above what was measured just now.",
            *(f"# {line}" for line in _block("slos", objectives)),
        ]
    lines += [
        "# What an approved Remediation may change. Empty is nothing. A bare name is a service,",
        "# and any other kind is spelt out: [checkout, shop-*, configmap/*].",
        "writes: []",
    ]
    return "\n".join(
        [
            "# Test this with `sentinel doctor`, which also says what each further source adds.",
            f"default_environment: {json.dumps(environment)}",
            "environments:",
            f"  {json.dumps(environment)}:",
            *(f"    {_one_line(line)}".rstrip() for line in lines),
            "# An approval waits until someone commands: the on-call, or else this person.",
            "# policy: {default_commander: NAME}",
            "",
        ]
    )


def _block(key: str, value: dict[str, Any] | list[Any]) -> list[str]:
    """JSON is YAML, and its quoting keeps every name text."""
    if isinstance(value, list):
        return [f"{key}:", *(f"  - {_flow(item)}" for item in value)]
    return [f"{key}:", *(f"  {name}: {_flow(item)}" for name, item in value.items())]


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(f'{name}: {_flow(item)}' for name, item in value.items())}}}"
    return json.dumps(value, ensure_ascii=False)


def _one_line(text: str) -> str:
    """What a server said must not end the comment that quotes it."""
    return "".join(character if character.isprintable() else " " for character in text)
