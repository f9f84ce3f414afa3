"""JSON logs on standard error, redacted as the last step."""

import logging
import sys

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from .redaction import scrub


def configure(service: str) -> None:
    def finish(_: WrappedLogger, __: str, event: EventDict) -> EventDict:
        plain = {k: v if isinstance(v, int | float | None) else str(v) for k, v in event.items()}
        return scrub({"service": service, **plain})

    steps: list[Processor] = [
        structlog.stdlib.ProcessorFormatter.remove_processors_meta,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", utc=True),
        structlog.processors.format_exc_info,
        finish,
        structlog.processors.JSONRenderer(),
    ]
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processors=steps))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("sentinel").setLevel(logging.INFO)
    structlog.configure(
        processors=[structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=lambda *_: logging.getLogger("sentinel"),
        wrapper_class=structlog.stdlib.BoundLogger,
    )
