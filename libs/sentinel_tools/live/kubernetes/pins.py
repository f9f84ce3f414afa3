"""Names for content. They are stored and shown, so none may confirm a guess at a secret in it."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from sentinel_contracts.changes import MARK
from sentinel_runtime import sealing
from sentinel_runtime.errors import UserError
from sentinel_runtime.redaction import REDACTED
from sentinel_runtime.secret import Secret

from ...objects import presentable
from .api import Raw


def visible(kind: str, content: Raw) -> str:
    """Of what people are shown. It is equal in every service, and blind to hidden values."""
    return _plain(_shown(kind, content))


def hides(kind: str, content: Raw) -> bool:
    return kind == "Secret" or REDACTED in _shown(kind, content)


@dataclass(frozen=True)
class Pins:
    """Only the executor has the key, so only its own pins may be compared."""

    key: Secret | None = None

    def keyed(self, content: Any) -> str | None:
        # Without a usable key the executor has said at its start that it can undo nothing.
        with suppress(UserError):
            if self.key:
                return sealing.keyed_digest(json.dumps(content, sort_keys=True).encode(), self.key)
        return None

    def exact(self, kind: str, content: Raw, *, version: Any) -> str:
        """Changes with hidden values too. With no key, `version` stands for them."""
        if not hides(kind, content):
            return visible(kind, content)
        return self.keyed(content) or _plain(json.dumps([_shown(kind, content), version]))


def _shown(kind: str, content: Raw) -> str:
    shown = presentable(content | {"kind": kind})
    del shown["kind"]
    return MARK.sub(REDACTED, json.dumps(shown, sort_keys=True))


def _plain(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:10]
