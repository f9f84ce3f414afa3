"""The two kinds of error that are expected: a person's mistake, and an outage."""

from pydantic import ValidationError


class UserError(Exception):
    """Its message names the cause and says what to do. It is printed without a traceback."""


class TransientError(Exception):
    """Something that SENTINEL stands on is down. The work waits, and is never given up."""


def describe(error: ValidationError) -> str:
    """Names the fields at fault. It never repeats the input, which may hold a secret."""
    problems = error.errors(include_input=False, include_url=False)
    return "; ".join(
        f"{path}: {problem['msg']}"
        if (path := ".".join(map(str, problem["loc"])))
        else problem["msg"]
        for problem in problems[:5]
    )
