"""How many cores a batch job may use, and how it may start processes on them."""

import sys

from stream.settings.inputs import InputSettings

MOST = 4
"""Beyond this, the thread that hands out the work is the limit."""
_SWITCH_INTERVAL_S = 0.0002
_owned = False


def usable(settings: InputSettings) -> int:
    if settings.workers:
        return settings.workers
    import loky  # it knows about containers' quotas

    return min(loky.cpu_count(), MOST)


def own_process() -> None:
    """For a command, in whose process no other program has threads."""
    global _owned
    _owned = True
    sys.setswitchinterval(_SWITCH_INTERVAL_S)  # a thread that is back from compiled code waits this long at most


def may_fork() -> bool:
    """A fork is ready at once, where a new process first imports for a second."""
    return _owned and sys.platform == "linux"
