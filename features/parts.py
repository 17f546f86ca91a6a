"""Shares a batch among threads."""

from collections.abc import Callable
from concurrent.futures import Executor, wait

PART = 256
"""Requests that one thread takes at a time."""
Part = tuple[int, int]
"""The start and stop of a range of requests."""


class Workspaces:
    """Lends scratch space to each thread that runs a kernel. It keeps as many as were ever out at once."""

    def __init__(self, make: Callable[[], object]) -> None:
        self._make = make
        self._idle: list[object] = []

    def run(self, kernel: Callable[..., None], *arguments: object) -> None:
        """The workspace is the kernel's first argument."""
        try:
            workspace = self._idle.pop()
        except IndexError:
            workspace = self._make()
        kernel(workspace, *arguments)
        self._idle.append(workspace)


def in_parts(work: Callable[[Part], None], count: int, pool: Executor | None) -> None:
    """Call `work` on ranges that cover `count` items.

    The pool's threads take ranges from the front and the caller from the back, so a busy pool delays nothing.
    """
    if pool is None or count <= PART:
        work((0, count))
        return
    parts = [(start, min(start + PART, count)) for start in range(0, count, PART)]
    futures = [pool.submit(work, part) for part in parts[:-1]]
    try:
        work(parts.pop())
        while futures and futures[-1].cancel():
            futures.pop()
            work(parts.pop())
    finally:
        wait(started := [future for future in futures if not future.cancel()])
    for future in started:
        future.result()
