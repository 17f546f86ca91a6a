"""Structured logs: one JSON object a line on stderr, or plain text on a terminal."""

import json
import logging
import sys
import time
from collections.abc import Callable
from datetime import UTC, datetime

_logger = logging.getLogger("swing")


def configure() -> None:
    """Send swing's log to stderr. Libraries stay out of it: theirs is noisy, and can hold credentials."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Text() if sys.stderr.isatty() else _Json())
    _logger.handlers, _logger.propagate = [handler], False
    _logger.setLevel(logging.INFO)


def info(event: str, message: str, **fields: object) -> None:
    """`event` is a fixed name to search by, and `message` a sentence for people."""
    _logger.info(message, extra={"fields": {"event": event} | fields})


def warning(event: str, message: str, **fields: object) -> None:
    _logger.warning(message, extra={"fields": {"event": event} | fields})


def error(event: str, message: str, cause: BaseException | None = None, **fields: object) -> None:
    _logger.error(message, exc_info=cause, extra={"fields": {"event": event} | fields})


class Throttle:
    """Lets each of a fixed set of things be said once in a while, so that a lasting fault does not flood the log."""

    def __init__(self, interval_s: float = 60, clock: Callable[[], float] = time.monotonic) -> None:
        self._interval_s, self._clock = interval_s, clock
        self._said_at: dict[str, float] = {}

    def allows(self, subject: str) -> bool:
        now = self._clock()
        if now - self._said_at.get(subject, -self._interval_s - 1) < self._interval_s:
            return False
        self._said_at[subject] = now
        return True


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "ts": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


class _Text(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        printable = "".join(letter if letter.isprintable() else " " for letter in record.getMessage())
        return f"{self.formatTime(record, '%H:%M:%S')} {record.levelname.lower():<7} {printable}"
