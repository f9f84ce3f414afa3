"""Removes secrets from text before it reaches the bus, the store, a log or a message."""

import re
from functools import lru_cache
from typing import Any, TypeVar, cast

from pydantic import BaseModel

REDACTED = "[REDACTED]"

_NAME = (
    r"(?:pass(?:word|wd|phrase)|(?<!proxy)[_-]pass|pwd|secret|token|credentials?|client-key-data"
    r"|(?:api|app|auth|access|secret|private|routing|signing|account|encryption|licen[sc]e|master)"
    r"[_.-]?key(?:_base)?)"
)
_NAME_HINTS = "pass|pwd|secret|token|credential|key"
_SECRET_NAME = re.compile(rf"(?i)(?:{_NAME}|authorization|cookie)$")
_SECRET_OPTION = re.compile(rf"(?i)--?[\w.-]{{0,64}}{_NAME}")

_QUOTE = r"""\\{0,7}["']"""
_IS = rf"(?:{_QUOTE})?+\]?[ \t]{{0,40}}+(?::=|=>|%3d|:(?!:)|=(?!=))[ \t]{{0,40}}+"
_LIST = r"(?:\[(?!REDACTED))?+"
_NEXT_LINE = r"(?:\r?\n|(?:\\r)?\\n)[ \t+-]{1,80}+"
# A separator ends a bare value only if another field follows it. Else it is part of a password.
_BARE = r"""(?!\[REDACTED)(?:[^\s"'\\&,;]|[&,;](?![\s"'\\]|$|[\w .-]{1,40}=))++"""
# These stand where a secret would, and are Evidence: MySQL's "using password: YES", the
# placeholder in `WHERE token = $1`, a reference to a variable, and code that fetches the value.
_NO_SECRET = (
    r"(?!(?:yes|no|true|false|null|nil|none|\$\d{1,3}|%s|\?|\*{1,40}|[|>][+-]?)(?![^\s,;)\]}\"'\\])"
    r"|\$[{(]|%\(|\{[{\s\"\\]|<[a-z]{1,12}[ >]|(?<== )[a-z_][\w.]{0,64}+[(\[])"
)
# So is the cause in "invalid token: signature has expired".
_NO_PROSE = (
    r"(?!(?<=[a-z] )(?:token|secret|credentials?|authorization): "
    r"(?-i:[A-Z]?[a-z]{1,15}|EOF)(?![^\s.,:\"]))"
)


def _then_value(lead: str) -> str:
    """Keeps the lead, and takes the quoted or bare value after it."""
    return (
        rf"""(?i)({lead}(?:(\\{{1,7}}["'])|(["']))?+)"""
        r"(?(2)(?:(?!\2)(?:\\\\\\?+)?[^\n])++"
        rf"|(?(3)(?:\\.|(?!\3)[^\n])++|{_NO_SECRET}{_BARE}))"
    )


# Each rule is a hint in lower case, and a pattern whose first group is kept. A quantifier is
# bounded, or its match is consumed whatever follows, so time stays linear in the text.
_RULES = tuple(
    (re.compile(hint), re.compile(pattern))
    for hint, pattern in (
        (
            "key",
            r"()-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
            r"[\s\S]*?(?:-----END [A-Z ]{0,47}-----|\Z)",
        ),
        ("@", r"""(://[^/\s:@"]{0,256}+:)(?:[^\s/"]{1,512}|(?!\d{1,5}/)[^\s@"]{1,128}+)(?=@)"""),
        ("@", r"(://)[A-Za-z0-9]{24,256}+(?=@)"),
        ("@", r"(\w:)(?!//)[^\s:]{1,128}(?=@(?:tcp|unix)\()"),
        (
            "authorization",
            rf"(?i)({_NO_PROSE}authorization{_IS}{_LIST}(?:{_QUOTE})?+"
            rf"(?:(?:basic|bearer|token|apikey|digest|negotiate|splunk|geniekey) )?+)"
            rf"{_NO_SECRET}{_BARE}",
        ),
        ("bearer", r"(?i)\b(bearer )(?=[\w.~+/=-]{0,64}[\d._-])[\w.~+/=-]{8,}"),
        ("cookie", rf"(?i)(\bcookie{_IS}{_LIST}(?:{_QUOTE})?+)(?=[\w.-]{{1,80}}=)[^\r\n\"'\\]+"),
        (_NAME_HINTS, _then_value(rf"{_NO_PROSE}{_NAME}{_IS}(?:[|>][+-]?{_NEXT_LINE})?+{_LIST}")),
        (_NAME_HINTS, _then_value(rf"--(?<![\w-]--)[\w.-]{{0,40}}?{_NAME} (?!-)")),
        # A Kubernetes variable, in YAML or JSON.
        (
            _NAME_HINTS,
            _then_value(rf"{_NAME}(?:{_QUOTE})?+(?:, ?|{_NEXT_LINE})(?:{_QUOTE})?value{_IS}"),
        ),
        # In a diff, the old value stands between that name and the new one.
        (
            _NAME_HINTS,
            _then_value(
                rf"{_NAME}(?:{_QUOTE})?{_NEXT_LINE}value: \S{{1,16}}?{_NEXT_LINE}value{_IS}"
            ),
        ),
        (_NAME_HINTS, rf"(?i)(<[\w:.-]{{0,40}}?{_NAME}>)[^<\n]{{1,4096}}+(?=</)"),
        (
            "pass|identified",
            _then_value(r"(?:(?:\bpassword|identified (?:with \w{1,40} )?by) (?=')|requirepass )"),
        ),
        ("curl", r"(\bcurl [^\n]{0,200}?(?:-u|--user) ?[\"']?[^\s:]{1,128}+:)[^\s\"']+"),
        ("mysql", r"(\bmysql(?:dump|admin)? (?:[^\n]{0,200}? )?-p[\"']?)[^\s\"']+"),
        ("redis-cli", r"(\bredis-cli (?:[^\n]{0,200}? )?-a [\"']?)[^\s\"']+"),
        ("sig=|signature=", r"(?i)(\b(?:sig|signature)=)[\w%+/=-]{16,}"),
        (r'auth\\*"', rf"(\"auth{_IS}{_QUOTE})[A-Za-z0-9+/=]{{16,}}"),
        (
            r"a[ks]ia|gh[pousr]_|_pat_|glpat|glsa_|glc_|xox|xapp-|k_live|k_test|sk-|aiza|sntl_|eyj"
            r"|whsec_|npm_|hvs\.|ya29\.|sg\.",
            r"()\b(?:(?:AKIA|ASIA)[A-Z0-9]{16}|gh[pousr]_\w{20,}|(?:github|dckr)_pat_[\w-]{20,}"
            r"|glpat-[\w-]{16,}|gl(?:sa|c)_[\w+/=]{16,}|x(?:ox[abeprs]|app)-[\w-]{10,}"
            r"|[sr]k_(?:live|test)_\w{10,}|(?<!-)sk-(?=[\w-]{0,64}[A-Z])[\w-]{20,}|AIza[\w-]{30,}"
            r"|sntl_[\w-]{20,}|whsec_[\w+/=]{20,}|npm_[A-Za-z0-9]{36}|(?:hvs|ya29)\.[\w-]{20,}"
            r"|SG\.[\w-]{22}\.[\w-]{20,}|(?<!-)eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*)",
        ),
        (
            r"hooks|telegram",
            r"(hooks\.slack\.com/(?:services|workflows|triggers)/|discord(?:app)?\.com/api/webhooks/"
            r"|api\.telegram\.org/bot)[\w/:-]+",
        ),
    )
)
# Most text holds no hint, and one scan of it is far cheaper than one for each rule.
_ANY_HINT = re.compile("|".join(dict.fromkeys(hint.pattern for hint, _ in _RULES)))
# PostgreSQL cannot store a NUL, and a lone surrogate has no UTF-8 form.
_UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")

T = TypeVar("T")


def redact(text: str) -> str:
    return _redact_short(text) if len(text) <= 256 else _redact(text)


def _redact(text: str) -> str:
    text = _UNSTORABLE.sub("\ufffd", text)
    if _ANY_HINT.search(lowered := text.lower()):
        for hint, pattern in _RULES:
            if hint.search(lowered):
                text = pattern.sub(rf"\1{REDACTED}", text)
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
        items = [
            REDACTED if _is_option_value(before, item) else _scrub(item)
            for before, item in zip((None, *value), value, strict=False)
        ]
        return value if items == list(value) else type(value)(items)
    if isinstance(value, dict):
        return _scrub_mapping(value, keys_are_data=True)
    if isinstance(value, BaseModel):
        fields = _scrub_mapping(value.__dict__, keys_are_data=False)
        return value if fields is value.__dict__ else value.model_copy(update=fields)
    return value


def _is_option_value(before: Any, item: Any) -> bool:
    """A container's arguments may be `--password` and then the password."""
    if type(before) is not str or type(item) is not str or item.startswith("-"):
        return False
    return _SECRET_OPTION.fullmatch(before) is not None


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
