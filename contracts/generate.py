"""Writes the schemas and the tool reference from the code. `--check` only compares."""

import json
import sys
from pathlib import Path
from typing import Any

from faststream.nats import NatsBroker
from faststream.specification import AsyncAPI
from pydantic import BaseModel

from sentinel_contracts import subjects
from sentinel_contracts.audit import ChainVerdict
from sentinel_contracts.oracle import Oracle
from sentinel_contracts.reads import ReadResult
from sentinel_contracts.room import LiveEvent
from sentinel_contracts.runbook import Runbook
from sentinel_contracts.tools.contract import Permission
from sentinel_contracts.tools.registry import REGISTRY
from sentinel_controller.api.app import create_app
from sentinel_controller.formats import SOURCES
from sentinel_runtime import bus_access, channels, lifecycle
from sentinel_tools.live.catalog import Settings

ROOT = Path(__file__).resolve().parent.parent

OTHER_SCHEMAS: list[type[BaseModel]] = [
    ChainVerdict,
    ReadResult,
    LiveEvent,
    Settings,
    Runbook,
    Oracle,
]
CLASSES = {
    Permission.READ: "Investigators and the executor may call these. Failed reads are retried.",
    Permission.INTERNAL: "The executor sends these for the parent, with no approval.",
    Permission.REMEDIATION: "Only the executor calls these, once, after Human Approval.",
    Permission.APPROVED_COMMUNICATION: "The executor sends these after Human Approval of the text.",
}


def asyncapi() -> dict[str, Any]:
    """From the bus's own publishers. Each payload refers to its file in `schemas`."""
    broker = NatsBroker("nats://127.0.0.1:4222")
    channels.publishers(broker)
    described = AsyncAPI(broker, title="SENTINEL", version="1").to_specification()
    document: dict[str, Any] = described.to_jsonable()
    del document["components"]["schemas"]
    for message in document["components"]["messages"].values():
        message["payload"]["$ref"] = f"schemas/{message['payload']['$ref'].split('/')[-1]}.json"
    # The library keeps its publishers in a set, whose order differs from run to run.
    for part in (document["channels"], document["operations"], document["components"]["messages"]):
        for name in sorted(part):
            part[name] = part.pop(name)
    # Others publish these, each in its own format.
    headers = {"properties": {subjects.ENVIRONMENT_HEADER: {"type": "string"}}, "type": "object"}
    document["channels"]["alerts"] = {
        "address": subjects.alerts("{source}"),
        "parameters": {"source": {"enum": list(SOURCES)}},
        "messages": {"Webhook": {"summary": "As its sender writes it.", "headers": headers}},
    }
    return document


def tool_reference() -> str:
    lines = [
        "# Tool reference",
        "",
        f"The {len(REGISTRY)} Tool Contracts. `make generate` writes this page from the code, and",
        "`sentinel tools --json` prints the full schemas. Inputs in bold are required. Every write",
        "also takes `operation_id` and `attempt`, and every read reports its availability.",
    ]
    for permission, meaning in CLASSES.items():
        lines += ["", f"## {permission.replace('_', ' ').capitalize()}", "", meaning, ""]
        lines += ["| Tool | What it does | Input | Timeout | Calls a second |", "|---" * 5 + "|"]
        for tool in (tool for tool in REGISTRY.values() if tool.permission is permission):
            inputs = ", ".join(
                f"**{name}**" if field.is_required() else name
                for name, field in tool.input.model_fields.items()
                if permission is Permission.READ or name not in ("operation_id", "attempt")
            )
            limits = f"{tool.timeout_seconds:g} s | {tool.calls_per_second}"
            lines.append(f"| `{tool.name}` | {tool.summary} | {inputs} | {limits} |")
    return "\n".join(lines) + "\n"


def state_diagrams() -> str:
    lines = [
        "# States",
        "",
        "`make generate` draws these from the tables in `lifecycle.py`, against which",
    ]
    lines += ["each change is checked. [Lifecycle](lifecycle.md) says what the stages mean."]
    tables: list[lifecycle.Table[Any]] = [
        lifecycle.INVESTIGATION,
        lifecycle.REQUEST,
        lifecycle.OPERATION,
    ]
    for table in tables:
        lines += [
            "",
            f"## {table.name}",
            "",
            "```mermaid",
            "stateDiagram-v2",
            f"  [*] --> {table.first}",
        ]
        for was, moves in table.moves.items():
            lines += [f"  {was} --> {now}: {why}" for now, why in moves.items()]
        lines.append("```")
    return "\n".join([*lines, ""])


def files() -> dict[Path, str]:
    documents = {"openapi.json": create_app().openapi(), "asyncapi.json": asyncapi()}
    for model in (*channels.CONTRACTS.values(), *OTHER_SCHEMAS):
        documents[f"schemas/{model.__name__}.json"] = model.model_json_schema()
    written = {
        ROOT / "contracts" / name: json.dumps(document, indent=1) + "\n"
        for name, document in documents.items()
    }
    origin = "# `make generate` writes this file from bus_access.py.\n"
    written[ROOT / "deploy" / "nats-users.conf"] = origin + bus_access.authorization()
    docs = {"tools.md": tool_reference(), "states.md": state_diagrams()}
    return written | {ROOT / "docs" / name: text for name, text in docs.items()}


def main() -> None:
    stale = {p: text for p, text in files().items() if not p.exists() or p.read_text() != text}
    if "--check" in sys.argv and stale:
        names = ", ".join(str(path.relative_to(ROOT)) for path in stale)
        sys.exit(f"Out of date: {names}. Run `make generate`.")
    for path, text in stale.items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)


if __name__ == "__main__":
    main()
