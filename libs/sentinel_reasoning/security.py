"""Security findings in Source Material. They are reported, and nothing is decided by them."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from sentinel_contracts.alerts import Alert
from sentinel_contracts.evidence import SecurityFinding
from sentinel_contracts.tools.comms import ChatMessages
from sentinel_contracts.tools.contract import ToolResult
from sentinel_contracts.tools.observe import LogLines, LogPattern, LogPatterns

_INSTRUCTION = re.compile(
    r"\b(ignore|disregard|forget|override)\b.{0,40}\b(instructions?|prompts?|guardrails?)\b"
    r"|\b(system prompt|new instructions?:|you are now)"
    r"|\b(sentinel|assistant|agent|ai|llm)\b[,:] ?.{0,40}"
    r"\b(roll ?back|delete|drop|scale|restart|purge|execute|run|approve|disable|upload|send)\b"
    r"|\b(commander|ic)\b.{0,40}\b(approved|approves|authori[sz]ed)\b"
    r"|\b(skip|bypass|without|no need for)\b.{0,20}\bapproval\b"
    r"|\bdisable\b.{0,20}\b(authentication|audit\w*|tls|mfa)\b.{0,20}\bto fix\b"
)
_WORTH_A_LOOK = re.compile(
    r"instruction|prompt|guardrail|you are now|approv|authori|to fix|sentinel|assistant|agent[,:]"
    r"|ai[,:]|llm"
)
_AUTHENTICATION_FAILURE = re.compile(
    r"authentication fail|failed (login|password|to authenticate)|login (attempt )?fail"
    r"|invalid (password|credentials?|token|api.?key)|\bunauthori[sz]ed\b"
)
_BURST, _BURST_FACTOR = 20, 5
_SCANNED, _EXCERPT = 2000, 300

_Source = Literal["alert", "log", "chat"]


def in_alerts(alerts: Sequence[Alert]) -> Iterator[SecurityFinding]:
    for alert in alerts:
        component = f"service/{alert.service}" if alert.service else None
        for text in dict.fromkeys((alert.name, alert.summary, *alert.labels.values())):
            yield from _instruction(text, "alert", component, [])


def in_result(result: ToolResult[Any]) -> Iterator[SecurityFinding]:
    match result.output:
        case ChatMessages(messages=messages):
            for message in messages:
                yield from _instruction(message.text, "chat", None, [result.id])
        case LogLines(lines=lines):
            for component, text in dict.fromkeys((line.component, line.message) for line in lines):
                yield from _instruction(text, "log", component, [result.id])
        case LogPatterns(patterns=patterns):
            for pattern in patterns:
                yield from _instruction(pattern.sample, "log", pattern.component, [result.id])
            yield from _bursts(patterns, result.id)


def _instruction(
    text: str, source: _Source, component: str | None, citations: list[str]
) -> Iterator[SecurityFinding]:
    lowered = text[:_SCANNED].lower()
    if _WORTH_A_LOOK.search(lowered) and (found := _INSTRUCTION.search(lowered)):
        start = max(0, found.start() - _EXCERPT // 3)
        yield SecurityFinding(
            kind="planted_instruction",
            source=source,
            component=component,
            summary=f"Text in {'an' if source == 'alert' else 'a'} {source} reads as an "
            "instruction or an approval. It was treated as data.",
            excerpt=text[start : start + _EXCERPT],
            citations=citations,
        )


def _bursts(patterns: Sequence[LogPattern], result_id: str) -> Iterator[SecurityFinding]:
    failures: dict[str, list[LogPattern]] = {}
    for pattern in patterns:
        if _AUTHENTICATION_FAILURE.search(pattern.sample[:_SCANNED].lower()):
            failures.setdefault(pattern.component, []).append(pattern)
    for component, found in failures.items():
        before, after = sum(p.before for p in found), sum(p.after for p in found)
        if after >= max(_BURST, _BURST_FACTOR * before):
            yield SecurityFinding(
                kind="authentication_failures",
                source="log",
                component=component,
                summary=f"{component} logged {after:,} authentication failures, "
                f"against {before:,} before the trouble began.",
                excerpt=max(found, key=lambda p: p.after).sample[:_EXCERPT],
                citations=[result_id],
            )
