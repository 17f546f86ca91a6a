"""Progress with time left, on standard error: a bar on a terminal, and a line now and then anywhere else."""

import sys
from datetime import timedelta
from threading import Event, Lock, Thread
from time import monotonic
from typing import TYPE_CHECKING, Self

from stream.console.words import printable

if TYPE_CHECKING:
    from rich.progress import Progress as Bar

LINE_EVERY_S = 5.0
MAX_LINE_EVERY_S = 60.0
_START_UP_SHARE, _PAUSE_S = 0.1, 2.0


class Progress:
    """One stage at a time. It keeps moving while the work is stuck in one long call."""

    def __init__(self) -> None:
        self._bar = _new_bar() if sys.stderr.isatty() else None
        self._name, self._since_s = "Starting", monotonic()
        self._done, self._total = 0, 0
        self._first: tuple[float, int] | None = None
        """When the stage first moved, and how far. Time left is measured from there, past any start-up."""
        self._moved_s = self._since_s
        self._stopped, self._writing = Event(), Lock()
        self._ticker = Thread(target=self._tick, daemon=True)

    def __enter__(self) -> Self:
        if self._bar:
            self._bar.start()
        else:
            self._ticker.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        if self._bar:
            self._bar.stop()

    def stage(self, name: str, total: int | None = None) -> None:
        self._name, self._since_s, self._done, self._total, self._first = name, monotonic(), 0, total or 0, None
        if self._bar:
            for task in self._bar.task_ids:
                self._bar.remove_task(task)
            self._bar.add_task(name, total=total)
        else:
            self.say(f"{name}...")

    def reach(self, done: int, total: int | None) -> None:
        now_s = monotonic()
        if not self._first or self._is_starting_up(now_s):
            self._first = now_s, done
        self._done, self._total, self._moved_s = done, total or 0, now_s
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=done, total=total)

    def advance(self, more: int) -> None:
        self.reach(self._done + more, self._total)

    def say(self, message: str) -> None:
        """A line that stays. It may hold users' text."""
        if self._bar:
            self._bar.console.out(printable(message), highlight=False)
        else:
            with self._writing:
                print(printable(message), file=sys.stderr, flush=True)

    def line(self, now_s: float) -> str:
        if not (self._total and self._first and self._done > self._first[1]) or self._is_starting_up(now_s):
            return f"{self._name}: {_clock(now_s - self._since_s)} so far"
        left_s = (now_s - self._first[0]) * max(self._total - self._done, 0) / (self._done - self._first[1])
        return f"{self._name}: {min(self._done / self._total, 1):.0%}, {_clock(left_s)} left"

    def _is_starting_up(self, now_s: float) -> bool:
        """A pause early in a stage, such as for compiling, says nothing of its pace."""
        return self._done < _START_UP_SHARE * self._total and now_s - self._moved_s > _PAUSE_S

    def _tick(self) -> None:
        wait_s = LINE_EVERY_S
        while not self._stopped.wait(wait_s):
            self.say(self.line(monotonic()))
            wait_s = min(max((monotonic() - self._since_s) / 10, LINE_EVERY_S), MAX_LINE_EVERY_S)


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def _new_bar() -> "Bar":
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(bar_width=24),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("left"),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
    )
