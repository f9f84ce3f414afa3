"""Finds promises of a time of recovery. SENTINEL holds no Evidence for one, so it removes them."""

import re

UNKNOWN = "The time to recovery is not yet known."

_SENTENCE_END = re.compile(r"(?<=[.!?])(?<![ap]\.m\.)(?<!approx\.)\s+|\n+", re.IGNORECASE)
_ETA = re.compile(r"\beta\b|estimated time|\bshortly\b|\bsoon\b|\bany minute\b", re.IGNORECASE)
_FUTURE = re.compile(
    r"\b(will|should|expect\w*|estimat\w*|anticipat\w*|hop(e|ing)\w*|aim\w*|likely|going to"
    r"|plan\w*|target\w*|due)\b|['\u2019]ll\b",
    re.IGNORECASE,
)
_RECOVERY = re.compile(
    r"\b(recover\w*|resol\w*|restor\w*|fix\w*|back|normal\w*|operational|online|available"
    r"|work\w*|done|over|up|resum\w*|complet\w*|clear\w*)\b",
    re.IGNORECASE,
)
_DEADLINE = re.compile(
    r"\b(within|in|by|before|around|at|about|take\w*)\b[^.]{0,40}?"
    r"(\d|\b(minute|min|hour|moment|noon|midnight|morning|afternoon|evening|day)s?\b)"
    r"|\b(today|tonight|tomorrow)\b",
    re.IGNORECASE,
)
_PAST = re.compile(r"\b(was|were|has|have|had|began|started|since|ago)\b", re.IGNORECASE)
_NEXT_UPDATE = re.compile(r"\b(next|another|further|an) update\b|\bupdate you\b", re.IGNORECASE)
_DISCLAIMS = re.compile(r"\b(no|not|unknown|cannot)\b|n['\u2019]t\b", re.IGNORECASE)


def without_estimates(text: str) -> tuple[str, list[str]]:
    """The text, and the sentences taken out of it. A promise of the next update stays."""
    removed = [sentence for sentence in _SENTENCE_END.split(text) if _promises(sentence)]
    for sentence in removed:
        text = text.replace(sentence, "" if UNKNOWN in text else UNKNOWN, 1)
    return re.sub(r" {2,}", " ", text).strip(), removed


def _promises(sentence: str) -> bool:
    timed, recovery = _DEADLINE.search(sentence), _RECOVERY.search(sentence)
    if _NEXT_UPDATE.search(sentence) and not recovery:
        return False
    if _ETA.search(sentence):
        return bool(re.search(r"\d", sentence)) or not _DISCLAIMS.search(sentence)
    return bool(timed and recovery and (_FUTURE.search(sentence) or not _PAST.search(sentence)))
