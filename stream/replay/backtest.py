"""One pass over a log: join, score, measure, learn."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

from features.jit import Array
from stream.counts import Counts
from stream.events.catalogue import Catalogue
from stream.examples import Examples
from stream.inputs.log import Log
from stream.join import END_OF_TIME_US, Join, Joined
from stream.join.steps import Cursor, joined_steps
from stream.learning.leaps import CONFIRMING
from stream.pipeline.learner import Learner, LearnerState, blank_version, first_state
from stream.pipeline.scorer import Scorer, by_version
from stream.replay.threads import NO_THREADS, Threads, threads_for
from stream.settings import Settings
from stream.version import Version, Versions

Observer = Callable[[Joined, Examples], None]
"""Sees each run of impressions beside its examples, once the learner has."""


MOST_LAG = 4
"""In runs of impressions."""


class _Lesson(NamedTuple):
    applies_us: int
    version: Future[Version | None]


class Backtest:
    """A scorer and a learner in one process. With `pinned`, that version scores every request.

    What is learned from a request first applies a window later. So the learner can lag on a thread of its own, and
    every request still gets the version that it would get without one.
    """

    def __init__(
        self, settings: Settings, catalogue: Catalogue, state: LearnerState | None = None, pinned: Version | None = None
    ) -> None:
        state = state or first_state(settings, pinned.model.recipe if pinned else None)
        self._catalogue, self.scorer = catalogue, Scorer(catalogue)
        self.learner = Learner(settings, state)
        self.versions = Versions(blank_version(settings, state))
        self.versions.add(self.learner.latest)
        self.versions.pinned = pinned
        self.observers: list[Observer] = []
        self._threads = NO_THREADS
        self._lessons: deque[_Lesson] = deque()

    def use(self, threads: Threads) -> None:
        self._threads, self.scorer = threads, Scorer(self._catalogue, threads.scoring)

    def add(self, joined: Joined) -> None:
        last_us = int(joined.impressions.requests["ts_us"][-1])
        self.catch_up(last_us)
        for run, version in by_version(joined, self.versions):
            trusted_us = int(run.impressions.requests["ts_us"][-CONFIRMING:][0])  # later ones may not move the clock
            applies_us = trusted_us + self.learner.settings.join.window_us
            self._teach(applies_us, partial(self._learn, run, self.scorer.examples(run, version)))
            self.catch_up(last_us)
        self.versions.forget(last_us)

    def add_outcomes(self, outcomes: Array) -> None:
        self._teach(END_OF_TIME_US, partial(self.learner.add_outcomes, outcomes))

    def catch_up(self, until_us: int) -> None:
        """Wait for the learner until it has made every version that applies by this time."""
        while len(self._lessons) > MOST_LAG or any(lesson.applies_us <= until_us for lesson in self._lessons):
            if published := self._lessons.popleft().version.result():
                self.versions.add(published)

    def _teach(self, applies_us: int, learn: Callable[[], Version | None]) -> None:
        if self._threads.learning:
            self._lessons.append(_Lesson(applies_us, self._threads.learning.submit(learn)))
        elif published := learn():
            self.versions.add(published)

    def _learn(self, run: Joined, examples: Examples) -> Version | None:
        published = self.learner.add(examples)
        for observe in self.observers:
            observe(run, examples)
        return published


def run(
    log: Log,
    settings: Settings,
    catalogue: Catalogue,
    backtests: Sequence[Backtest],
    on_progress: Callable[[int], None],
) -> None:
    """Feed the log to backtests that share `catalogue` and the join."""
    counts, ads = Counts(rejected=dict(log.rejected)), log.ads
    catalogue.add(ads)
    counts.use("ad", len(ads))
    join, outcomes = Join(settings.join), Cursor(log.outcomes())

    def add_outcomes(until_us: int) -> None:
        for rows in outcomes.until(until_us):
            for backtest in backtests:
                backtest.add_outcomes(rows)

    with threads_for(log.requests, settings.input) as threads:
        for backtest in backtests:
            backtest.use(threads)
        for joined in joined_steps(join, log.impressions(), log.clicks()):
            for backtest in backtests:
                backtest.add(joined)
            add_outcomes(int(joined.impressions.requests["ts_us"][-1]))
            on_progress(len(joined.impressions))
        add_outcomes(END_OF_TIME_US)
        for backtest in backtests:
            backtest.catch_up(END_OF_TIME_US)
            backtest.use(NO_THREADS)
    counts.add(join.take_counts())
    for backtest in backtests:
        backtest.learner.ledger.counts.add(counts)
