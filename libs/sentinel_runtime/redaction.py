"""Removes secrets from text before it reaches the bus, the store, a log or a message."""

import re
from functools import lru_cache
from typing import Any, TypeVar, cast

from pydantic import BaseModel

REDACTED = "[REDACTED]"

_SECRET_WORD = (
    r"(?:pass(?:word|wd|phrase)|pwd|secret|token|credentials?"
    r"|(?:api|access|secret|private|routing|signing|account)[_-]?key)"
)
_SECRET_NAME = re.compile(rf"(?i)(?:{_SECRET_WORD}|authorization|cookie|[_-]pass)$")

# Every quantifier is bounded or cannot overlap its neighbour, so time stays linear in the text.
_RULES: tuple[tuple[re.Pattern[str], str], ...] = tuple(
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (
            r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]{0,41}-----|\Z)",
            REDACTED,
        ),
        (r"(://[^/\s:@]{0,256}:)[^\s/]{1,512}(?=@)", rf"\1{REDACTED}"),
        (r"(?i)(authorization\\?[\"']?\s{0,8}[:=]\s{0,8}\\?[\"']?(?:\w{1,12} )?)[^\s\"'\\]+",
         rf"\1{REDACTED}"),
        (r"(?i)\b(bearer )(?=[\w.~+/=-]{0,64}[\d._-])[\w.~+/=-]{8,}", rf"\1{REDACTED}"),
        (r"(?i)(\bcookie\\?[\"']?: {0,8}\\?[\"']?)[^\r\n\"'\\]+", rf"\1{REDACTED}"),
        (
            rf"(?i)({_SECRET_WORD}\\?[\"']?[ \t]{{0,8}}[:=][ \t]{{0,8}}\\?([\"']))"
            r"(?:(?!\\?\2)[^\n]){1,4096}",
            rf"\1{REDACTED}",
        ),
        (
            # MySQL's "using password: YES" says whether one was sent, and is Evidence.
            rf"(?i)({_SECRET_WORD}\\?[\"']?[ \t]{{0,8}}[:=][ \t]{{0,8}}|--{_SECRET_WORD} )"
            r"(?!(?:yes|no)\)|\[REDACTED)[^\s\"'\\&,;]+",
            rf"\1{REDACTED}",
        ),
        (
            r"\b(?:(?:AKIA|ASIA)[A-Z0-9]{16}|gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{16,}"
            r"|glsa_\w{16,}|x(?:ox[abprs]|app)-[\w-]{10,}|[sr]k_(?:live|test)_\w{10,}"
            r"|sk-[\w-]{20,}|AIza[\w-]{30,}|sntl_[\w-]{20,}"
            r"|eyJ[\w-]{8,2048}\.[\w-]{8,8192}\.[\w-]*)",
            REDACTED,
        ),
        (r"(hooks\.slack\.com/services/)[\w/]+", rf"\1{REDACTED}"),
    )
)  # fmt: skip

# Most text holds none of these, and one scan of it is far cheaper than every rule.
_WORTH_A_LOOK = re.compile(
    r"pass|pwd|secret|token|credential|key|authorization|bearer|cookie|@|a[ks]ia|gh[pousr]_|_pat_"
    r"|glpat|glsa_|xox|xapp-|k_live|k_test|sk-|aiza|sntl_|eyj|hooks\.slack"
)
# PostgreSQL cannot store a NUL, and a lone surrogate has no UTF-8 form.
_UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")

T = TypeVar("T")


def redact(text: str) -> str:
    return _redact_short(text) if len(text) <= 256 else _redact(text)


def _redact(text: str) -> str:
    text = _UNSTORABLE.sub("\ufffd", text)
    if _WORTH_A_LOOK.search(text.lower()):
        for pattern, replacement in _RULES:
            text = pattern.sub(replacement, text)
    return text


_redact_short = lru_cache(maxsize=16_384)(_redact)


@lru_cache(maxsize=4096)
def _names_a_secret(name: str) -> bool:
    return _SECRET_NAME.search(name) is not None


def scrub(value: T) -> T:
    """Redacts every string in a model or JSON value. What holds no secret is not copied."""
    return cast(T, _scrub(value))


def _scrub(value: Any) -> Any:
    if type(value) is str:
        return redact(value)
    if isinstance(value, list | tuple):
        if all(type(item) is float for item in value):
            return value
        items = [_scrub(item) for item in value]
        return value if items == list(value) else type(value)(items)
    if isinstance(value, dict):
        return _scrub_mapping(value, keys_are_data=True)
    if isinstance(value, BaseModel):
        fields = _scrub_mapping(value.__dict__, keys_are_data=False)
        return value if fields is value.__dict__ else value.model_copy(update=fields)
    return value


def _scrub_mapping(mapping: dict[str, Any], *, keys_are_data: bool) -> dict[str, Any]:
    # A Kubernetes variable is a `name` beside a `value`.
    name = mapping.get("name")
    secret_pair = type(name) is str and _names_a_secret(name)
    scrubbed = {}
    for key, value in mapping.items():
        named = (secret_pair and key == "value") or (keys_are_data and _names_a_secret(key))
        clean = REDACTED if named and value and type(value) is str else _scrub(value)
        scrubbed[redact(key) if keys_are_data else key] = clean
    return mapping if scrubbed == mapping else scrubbed
