"""Errors that are the user's to fix. The command line prints them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class SwingError(Exception):
    """Bad input or settings. The message names the place and the cause."""


class BadRecord(SwingError):
    """One record cannot be used. `reason` is a counter's name, from a fixed set; the message is for people."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence that suggests the nearest known name, or nothing.

    >>> did_you_mean("windw", ["window", "grace"])
    " Did you mean 'window'?"
    """
    nearest = get_close_matches(name, list(known), n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""
