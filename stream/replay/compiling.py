"""Explains the long pause of a first run."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from numba.core import event

NOTICE = "Compiling the inner loops: up to a minute, on the first run only."


class _Notice(event.Listener):
    def __init__(self, say: Callable[[str], None]) -> None:
        self._say, self._said = say, False

    def on_start(self, _: event.Event) -> None:
        if not self._said:
            self._said = True
            self._say(NOTICE)

    def on_end(self, _: event.Event) -> None:
        """Nothing: the next loop may follow at once."""


def noting_compilation(say: Callable[[str], None]) -> AbstractContextManager:
    """Says so once if numba compiles anything, as against loading it from its cache."""
    return event.install_listener("numba:compile", _Notice(say))
