"""Removes secrets from text before it reaches the bus, the store, a log or a message."""

import hashlib
import re
import secrets
from array import array
from datetime import datetime
from functools import lru_cache
from operator import is_
from typing import Any, TypeVar, cast

import re2
from pydantic import BaseModel
from pydantic_core import from_json, to_json

from .secret_shapes import OBJECT_NAME, Hide, hide_generated

REDACTED = "[REDACTED]"
_HIDDEN = re.compile(r"\[REDACTED(?:-[0-9a-f]{8})?\]")
# It never leaves this process, so nobody can test a guess against a mark.
_MARK_KEY = secrets.token_bytes(32)

# A key is a secret unless it is one of these, which look things up or are public.
_OPENS_NOTHING = "".join(
    rf"(?<!{word})"
    for word in (
        *("cache", "partition", "sort", "primary", "foreign", "unique", "shard", "row", "hash"),
        *("topology", "label", "annotation", "taint", "group", "dedup", "idempotency", "lock"),
        *("public", "object", "message", "incident", "project", "metric", "context"),
    )
)
_SOME_KEY = rf"(?<=[a-z0-9]){_OPENS_NOTHING}(?:[_.-]key|(?-i:Key))"
_NAME = (
    r"(?:pass(?:word|wd|phrase)|(?<!proxy)[_-]pass|pwd|secret|token|credentials?|client-key-data"
    rf"|(?<!ba)salt|pepper|(?=(?-i:_KEY)){_SOME_KEY}"
    r"|(?:api|app|auth|access|secret|private|routing|signing|account|encryption|licen[sc]e|master)"
    r"[_.-]?key(?:_base)?)"
)
_NAME_HINTS = "pass|pwd|secret|token|credential|key|salt|pepper"
_SECRET_NAME = re.compile(rf"(?i)(?:{_NAME}|authorization|cookie)$")
_SECRET_OPTION = re.compile(rf"(?i)--?[\w.-]{{0,64}}{_NAME}")
_KEY_NAME = re.compile(rf"(?i){_SOME_KEY}$")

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
    r"|/(?:etc|var|run|opt|mnt|tmp|usr|home|app|certs?|tls|secrets?|vault)/"
    r"|\$[{(]|%\(|\{[{\s\"\\]|<[a-z]{1,12}[ >]|(?<== )[a-z_][\w.]{0,64}+[(\[])"
)
# So is the cause in "invalid token: signature has expired".
_NO_PROSE = (
    r"(?!(?<=[a-z] )(?:token|secret|credentials?|authorization): "
    r"(?-i:[A-Z]?[a-z]{1,15}|EOF)(?![^\s.,:\"]))"
)
# And a host's port, an image's version, part of an ARN, and the name of a Secret.
_NO_ADDRESS = (
    r"(?!(?:token|secret|salt|credentials?):(?:\d{2,5}|v?\d{1,4}(?:\.\d{1,4}){1,2})(?![\w.])"
    r"|(?<=\d:)secret:"
    r"|(?-i:(?<![\w-])secret|(?:(?<=existing)|(?<=tls)|(?<=[pP]ull))Secret): "
    rf"(?-i:(?=[a-z0-9]{{1,22}}-){OBJECT_NAME})(?![^\s,;]))"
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
    (hint, re.compile(pattern))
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
        (
            _NAME_HINTS,
            _then_value(
                rf"(?={_NAME}){_NO_PROSE}{_NO_ADDRESS}{_NAME}{_IS}"
                rf"(?:[|>][+-]?{_NEXT_LINE})?+{_LIST}"
            ),
        ),
        # Outside a variable's name, "key" is a common word, so the value must not be one.
        (
            "key",
            rf"(?i)((?=[_.-]?key){_SOME_KEY}{_IS}(?:{_QUOTE})?+){_NO_SECRET}"
            r"(?=[a-z_+/-]{0,64}\d)(?=[\d_+/-]{0,64}[a-z])[\w+/=-]{10,}+",
        ),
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
# Most text holds no hint, and one scan finds those of every rule.
_HINTS = re2.Set.SearchSet()
for _hint, _ in _RULES:
    _HINTS.Add(_hint)
_HINTS.Compile()
# JSON that has none of these holds nothing that `scrub` would change. The last two letters
# are an "i" to Python's patterns that ignore case, and not to RE2's.
_WORTH_A_SCRUB = re2.compile(
    "(?i)"
    + "|".join(hint for hint, _ in _RULES)
    + r'|"(?:value|patch|metadata)":|\\u0000|[\x{130}\x{131}]'
)
# PostgreSQL cannot store a NUL, and a lone surrogate has no UTF-8 form.
_UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")

# The same "key" among settings, where it is nearly always a secret.
_KEY_SETTING = re.compile(
    _then_value(
        rf"(?:(?=[_.-]?key){_SOME_KEY}{_IS}|--(?<![\w-]--)[\w.-]{{0,40}}?{_SOME_KEY} (?!-))"
    )
)
_STANDS_FOR_ONE = re.compile(rf"(?i)(?!{_NO_SECRET})(?:\S+|\{{\{{.*\}}\}})")
_OBJECT_NAME = re.compile(OBJECT_NAME)
_KEY_IN_A_MAP = re.compile(r"[A-Za-z]{1,20}\d?(?:[-_./][A-Za-z]{1,20}\d?){0,8}")
_REFERS_TO_A_SECRET = re.compile(
    r"(?i)(?:(?<![a-z])|existing\w*|tls|pull|cert|certificate|ca|auth|credentials?|config|admin"
    r"|user|password|token|db|database|ssh)(?<!client.)(?<!jwt.)(?<!app.)(?<!api.)(?<!shared.)"
    r"(?<!webhook.)(?<!signing.)(?<!session.)(?<!cookie.)(?<!hmac.)secret$"
)
_NAMES_ITS_SOURCE = ("name", "secretName", "existingSecret", "remoteRef")
_NEVER_SECRET = frozenset(
    {"apiVersion", "kind", "uid", "resourceVersion", "podIP", "hostIP", "ip"}
    | {"creationTimestamp", "lastTransitionTime", "lastUpdateTime", "startedAt", "startTime"}
    | {"firstTimestamp", "lastTimestamp", "eventTime", "finishedAt", "containerID", "imageID"}
)
_IDENTIFIERS = frozenset({"name", "generateName", "namespace", "image", "nodeName"})
_OPAQUE = {"Secret": ("data", "stringData"), "ConfigMap": ("binaryData",)}

T = TypeVar("T")


class Scrubbed(dict[str, Any]):
    """An API object that holds no secret, and so is passed over by `scrub`."""

    __slots__ = ()


_HOLD_NO_TEXT = frozenset({float, int, bool, type(None), datetime, array, Scrubbed})


def redact(text: str) -> str:
    return _redact_short(text) if len(text) <= 256 else _redact(text)


def _unmarked(secret: str) -> str:
    return secret if _HIDDEN.fullmatch(secret) else REDACTED


def _marked(secret: str) -> str:
    """Equal secrets get equal marks, within one process."""
    if _HIDDEN.fullmatch(secret):
        return secret
    mark = hashlib.blake2s(secret.encode(errors="replace"), key=_MARK_KEY, digest_size=4)
    return f"[REDACTED-{mark.hexdigest()}]"


def _marked_in_place(secret: str) -> str:
    """The lines after it keep their numbers."""
    return _marked(secret) + "\n" * secret.count("\n")


def _redact(text: str, hide: Hide = _unmarked) -> str:
    text = _UNSTORABLE.sub("\ufffd", text)
    for rule in sorted(_HINTS.Match(text.lower()) or ()):
        text = _hide_matches(_RULES[rule][1], text, hide)
    return text


def _hide_matches(pattern: re.Pattern[str], text: str, hide: Hide) -> str:
    return pattern.sub(lambda match: match[1] + hide(match[0][len(match[1]) :]), text)


_redact_short = lru_cache(maxsize=16_384)(_redact)


def _redact_settings(name: str, text: str, hide: Hide) -> str:
    """For variables and configuration, where a secret is also known by its look."""
    text = _redact(text, hide)
    if "key" in text.lower():
        text = _hide_matches(_KEY_SETTING, text, hide)
    return hide_generated(name, text, hide)


@lru_cache(maxsize=4096)
def _names_a_secret(name: str) -> bool:
    return _SECRET_NAME.search(name) is not None


def _setting(name: str, value: str, hide: Hide = _marked_in_place) -> str:
    named = _names_a_secret(name) or _KEY_NAME.search(name)
    if named and value and not _STANDS_FOR_ONE.fullmatch(value):
        return _marked(value) if hide is _marked_in_place else hide(value)
    return _redact_settings(name, value, hide)


def _field(name: str, value: str, prose: bool) -> str:
    """Unlike a setting, a field that is called a secret or a key often only names one."""
    if name in _IDENTIFIERS:
        return _redact(value, _marked)
    if _names_a_secret(name):
        refers = _REFERS_TO_A_SECRET.search(name) or (
            name in ("token", "credentials") and "-" in value
        )
        return value if refers and _OBJECT_NAME.fullmatch(value) else _setting(name, value)
    if prose:
        return hide_generated(name, _redact(value, _marked), _marked, prose=True)
    if _KEY_IN_A_MAP.fullmatch(value):
        return _redact_settings(name, value, _marked)
    return _setting(name, value)


# Objects of one cluster repeat a few thousand strings over and over.
_short_setting = lru_cache(maxsize=16_384)(_setting)
_short_field = lru_cache(maxsize=32_768)(_field)


def scrub_object(raw: dict[str, Any]) -> Scrubbed:
    """A copy of a Kubernetes object without nulls, in which each secret has become a mark."""
    kind, scrubbed = str(raw.get("kind")), Scrubbed()
    for key, value in raw.items():
        if value is None:
            continue
        if type(value) is dict and key in _OPAQUE.get(kind, ()):
            scrubbed[key] = {name: item and _marked(str(item)) for name, item in value.items()}
        elif type(value) is dict and key == "data" and kind == "ConfigMap":
            scrubbed[key] = {k: _variable(k, v) for k, v in value.items() if v is not None}
        else:
            prose = key == "status" or kind == "Event"
            scrubbed.update(_fields({key: value}, prose))
    return scrubbed


def _variable(name: str, value: Any) -> Any:
    if type(value) is not str:
        return _fields({name: value}, False)[name]
    return _short_setting(name, value) if len(value) <= 512 else _setting(name, value)


def _fields(mapping: dict[str, Any], prose: bool) -> dict[str, Any]:
    """The hot loop: it visits every value of every object in a cluster."""
    scrubbed = {}
    for key, value in mapping.items():
        kind = type(value)
        if kind is str:
            if key in _NEVER_SECRET:
                pass
            elif key == "value" and type(mapping.get("name")) is str:
                value = _variable(mapping["name"], value)
            elif key == "secretKey" and any(other in mapping for other in _NAMES_ITS_SOURCE):
                value = _field("key", value, prose)
            else:
                value = (_short_field if len(value) <= 512 else _field)(key, value, prose)
        elif kind is dict:
            if key == "fieldsV1":
                pass
            elif key == "env":
                value = {k: _variable(k, v) for k, v in value.items() if v is not None}
            else:
                value = _fields(value, prose)
        elif kind is list:
            value = _items(key, value, prose)
        elif value is None:
            continue
        elif kind is int and value > 999 and _is_a_pin(key):
            value = _marked(str(value))
        scrubbed[key] = value
    return scrubbed


@lru_cache(maxsize=4096)
def _is_a_pin(name: str) -> bool:
    return "pass" in name.lower() and _names_a_secret(name)


def _items(name: str, items: list[Any], prose: bool) -> list[Any]:
    scrubbed: list[Any] = []
    option = None
    for item in items:
        kind = type(item)
        if kind is dict:
            scrubbed.append(_fields(item, prose))
        elif kind is list:
            scrubbed.append(_items(name, item, prose))
        elif kind is str:
            if option and not item.startswith("-"):
                scrubbed.append(_variable(option, item))
            else:
                one = name.removesuffix("s")
                scrubbed.append((_short_field if len(item) <= 512 else _field)(one, item, prose))
            option = item if item.startswith("-") and "=" not in item else None
        elif item is not None:
            scrubbed.append(item)
    return scrubbed


def scrub(value: T) -> T:
    """Redacts every string in a model or JSON value. What holds no secret is not copied."""
    return cast(T, _scrub(value))


def scrub_json(encoded: bytes) -> bytes:
    """For JSON as `to_json` writes it."""
    return to_json(scrub(from_json(encoded))) if _WORTH_A_SCRUB.search(encoded) else encoded


def _scrub(value: Any) -> Any:
    """Answers the value itself if nothing in it changes."""
    kind = type(value)
    if kind is str:
        return value if (clean := redact(value)) == value else clean
    if kind in _HOLD_NO_TEXT:
        return value
    if isinstance(value, dict):
        if type(value.get("kind")) is str and type(value.get("metadata")) is dict:
            return scrub_object(value)
        return _scrub_mapping(value, keys_are_data=True)
    if isinstance(value, list | tuple):
        if _HOLD_NO_TEXT.issuperset(map(type, value)):
            return value
        items = [
            REDACTED if _is_option_value(before, item) else _scrub(item)
            for before, item in zip((None, *value), value, strict=False)
        ]
        return value if all(map(is_, items, value)) else kind(items)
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
    changed = {}
    for key, value in mapping.items():
        if not value or (kind := type(value)) in _HOLD_NO_TEXT:
            continue
        if kind is not str:
            if (clean := _scrub(value)) is not value:
                changed[key] = clean
            continue
        if key == "value" and type(name) is str:
            clean = _setting(name, value, _unmarked)
        elif key == "patch":
            clean = _redact_settings("", value, _unmarked)
        elif keys_are_data and _names_a_secret(key):
            clean = _unmarked(value)
        else:
            clean = redact(value)
        if clean != value:
            changed[key] = clean
    if changed:
        mapping = mapping | changed
    if keys_are_data and any(type(key) is str and redact(key) != key for key in mapping):
        return {_scrub(key): value for key, value in mapping.items()}
    return mapping
