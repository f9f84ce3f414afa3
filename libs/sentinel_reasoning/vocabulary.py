"""The few sorts of thing that any system's error says, and the words that set one apart."""

import re
from functools import lru_cache

from sentinel_contracts.signs import Trait

from .patterns import compiled

FAILURE = compiled(
    r"fail|error|\berr\b|invalid|degraded|unhealthy|denied|refus|reject|abort|conflict|exceed|lost"
    r"|not[ _-]?found|missing|unable|cannot|could ?n.?t|timed? ?out|unreachable|unavailable|expired"
    r"|forbidden|unauthori|back-?off|crash|stalled|stuck|corrupt|non-?compliant|violat|broken"
    r"|insufficient|mismatch|not permitted|not allowed|unsupported|too (?:large|long|old|big)"
    r"|dropp(?:ing|ed)|blocked|alarm|killed|killing|\boom\b|giving up|does not exist|no such"
    r"|overflow"
)
LOOKUP_FAILED = re.compile(
    r"UnknownHostException:? ?([\w.-]*)|lookup ([\w.-]+)(?: on \S+)?: "
    r"|(?:ENOTFOUND|EAI_AGAIN) ([\w.-]+)"
    r"|(?:[Cc]ould not (?:resolve|translate) host(?: name)?:?|DNS resolution failed for"
    r"|host not found in upstream|Unknown (?:MySQL )?server host) [\"']?([\w.-]+)"
    r"|failure in name resolution|Name or service not known|Name does not resolve"
)
UNREACHED = compiled(
    r"timed? ?out|deadline ?exceeded|conn(?:ect(?:ion)?)? ?(?:was )?(?:refused|reset|closed|error"
    r"|exception|fail)|(?:not|to|can'?t|cannot) connect|unavailable|unreachable|no route to host"
    r"|no (?:healthy|live) |no (?:endpoints|instances|servers?) available|upstream|bad gateway"
    r"|broken pipe|link failure|socket hang up|circuit.?breaker|\bEOF\b|\bis down\b|waiting for"
    r"|(?:status|code|http|answered|returned|responded)\D{0,12}5\d\d\b|\" 5\d\d "
)
NO_CONNECTION = compiled(
    r"\bdial\b|conn(?:ect(?:ion)?)? ?(?:was )?(?:refused|timed? ?out)|(?:not|to|can'?t) connect"
    r"|no route to host|no such host|no (?:healthy|live) |no endpoints"
)
CREDENTIALS = compiled(
    r"authenticat\w+ (?:fail|error|required)|fail\w* to (?:authenticate|log ?in)|unauthori[sz]ed"
    r"|access denied for|login (?:failed|was refused)|\b401\b|WRONGPASS|NOAUTH|unauthenticated"
    r"|(?:invalid|bad|expired|incorrect|revoked|wrong)[ _-]?(?:[\pL\w]+[ _-])?(?:credential"
    r"|password|token|key|signature|client|grant)|(?:token|key|credentials?)\b.{0,40}(?:expired"
    r"|invalid|revoked)|x509|certificate|signature|ACCESS_REFUSED"
)
EXHAUSTED = compiled(
    r"no space|(?:disk|queue|table|buffer|pool)\b.{0,20}\bfull|too many|exhaust|\b429\b|throttl"
    r"|rate.?limit|quota|limit (?:reached|exceeded)|max\w* .{0,30}(?:reached|exceeded)|watermark"
    r"|out of (?:memory|space)|slots are reserved|maxmemory|not allowed when|overload"
    r"|\bmaximum\b|\blimit\b|\b402\b|payment required|billing|credit balance|subscription"
    r"|account\b.{0,20}\b(?:suspended|deactivated|frozen|closed|on hold)"
)
_BARRED = compiled(
    r"forbidden|\b403\b|denied|not (?:permitted|allowed|authorized)|read.?only|\block|deadlock"
    r"|clock|skew|not yet valid|expired|leader|quorum|recovery|handshake|\btls\b|\bssl\b"
)
_THROWN = re.compile(
    r"\w(?:Exception|Error)\b|\b(?i:exception|panic(?:ked)?|traceback|uncaught|unhandled)\b"
    r"|SIGSEGV|[Ss]egmentation fault|nil pointer|^\s*at [\w.$<>]+ ?\(",
    re.MULTILINE,
)
PROVOKED = compiled(
    r"deadlock|precondition|syntax error|constraint|duplicate (?:key|entry)|incompatible|malformed"
    r"|(?:unknown|no such|undefined) ?(?:column|field|table|command|argument)|bad request"
    r"|(?:column|relation|table)\b.{0,80}(?:does not|doesn't) exist|unsupported|too large"
)
"""A server says this of a request, and would say it of that request at any time."""
_STATUS = re.compile(r"(?i)(?:status|error|http|response)[ _]?(?:code)?\W{1,3}(4\d\d)\b")
_STATUS_LINE = re.compile(r"\b([45]\d\d) [A-Z][a-z]+\b")
FILE_DENIED = re.compile(
    r"(?=.*(?<![\w/:.])/\w).*(?:permission denied|\bEACCES\b)", re.I | re.DOTALL
)
"""Use `match`. It names an absolute path that it may not use."""
DISTRUSTS = compiled(
    r"unknown authority|system roots|trust ?(?:store|anchor)|\bCA (?:bundle|cert)|local issuer"
    r"|PKIX path building"
)
"""The speaker lacks the authority that signed a certificate."""
_TOKEN = re.compile(r"[A-Za-z0-9][\w./-]{0,255}")
_COMMON = frozenset(
    """about after again also api apps been before being call cannot class code config const
    container containers could data default does during else enabled error errors exception exit
    failed failure false fatal file found from function have host http https import info internal
    into invalid kubernetes level line local main message metadata method must name namespace none
    null object only over pods port read reason request requests resource response return returns
    running self server service should spec start state status string svc cluster template that
    their then there this time true type unable until user using value version warn warning were
    when which while will with would write client connection context labels annotations app
    public private static void func self await async result event events check""".split()  # noqa: SIM905
)


def traits_of(text: str) -> list[Trait]:
    relayed = bool(UNREACHED.search(text) or LOOKUP_FAILED.search(text))
    credentials = bool(CREDENTIALS.search(text))
    outside = relayed or credentials or EXHAUSTED.search(text) or _BARRED.search(text)
    found = {
        Trait.RELAYED: relayed,
        Trait.CREDENTIALS: credentials,
        Trait.SURROUNDINGS: outside,
        Trait.THROWN: not outside and _THROWN.search(text) and not _STATUS.search(text),
    }
    return [trait for trait, holds in found.items() if holds]


def is_particular(text: str) -> bool:
    """It says why something was refused, and not only that it failed."""
    return any(pattern.search(text) for pattern in (CREDENTIALS, EXHAUSTED, _BARRED))


def is_barred(text: str) -> bool:
    return bool(CREDENTIALS.search(text) or _BARRED.search(text))


def terms(text: str) -> set[str]:
    """Names in a text, spelled one way: `user_id`, `userId` and `USER-ID` are one term."""
    return set().union(*map(_terms_in, _TOKEN.findall(text.lower())))


@lru_cache(maxsize=16_384)
def _terms_in(token: str) -> tuple[str, ...]:
    parts = token.split("/")
    pieces = (*parts, *(piece for each in parts for piece in each.split(".")))
    plain = (part.replace("_", "").replace(".", "").replace("-", "") for part in pieces)
    return tuple(term for term in plain if len(term) > 3 and term not in _COMMON)


def has_status(text: str) -> bool:
    """It quotes the status of an HTTP answer that is a failure."""
    return bool(_statuses(text))


def _statuses(text: str) -> list[str]:
    return _STATUS.findall(text) + _STATUS_LINE.findall(text)


def is_an_answer(text: str) -> bool:
    """It reads as what another system replied, and not as a fault in the speaker's own work."""
    answer = r"(?i)reject|refus|(?:status|code)\W{1,3}5\d\d|SQLSTATE|server|respon|replied"
    return bool(re.search(answer, text) or _STATUS.search(text))


def is_the_callers_fault(text: str) -> bool:
    """A host that refuses a login or a request, or whose name is wrong, is working."""
    own = re.search(r"(?i)\b4(?:0[0134]|22)\b|unauthori|forbidden|denied|authenticat|invalid", text)
    # A 408 is a timeout, which may be anyone's.
    bad_request = any(code < "500" and code != "408" for code in _statuses(text))
    mistaken = own or bad_request or DISTRUSTS.search(text)
    return bool(mistaken) and not EXHAUSTED.search(text)
