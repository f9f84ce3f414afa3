"""Patterns that ignore case. They run on RE2, whose time is linear in the text."""

from functools import cache
from typing import Any

import re2


@cache
def compiled(pattern: str) -> Any:
    """Raises `ValueError`. Only source and rule files hold patterns, so the cache is bounded."""
    options = re2.Options()
    options.case_sensitive, options.log_errors = False, False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        raise ValueError(f"not an RE2 pattern: {cause}") from None
