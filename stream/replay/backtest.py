"""One pass over a log: join, score, measure, learn."""

from collections.abc import Callable, Sequence

from stream.counts import Counts
from stream.events.catalogue import Catalogue
from stream.examples import Examples
from stream.inputs.log import Log
from stream.join import END_OF_TIME_US, Join, Joined
from stream.join.steps import Cursor, joined_steps
from stream.pipeline.learner import Learner, LearnerState, blank_version, first_state
from stream.pipeline.scorer import Scorer, by_version
from stream.settings import Settings
from stream.version import Version, Versions

Observer = Callable[[Joined, Examples], None]
"""Sees each run of impressions beside its examples, once the learner has."""


class Backtest:
    """A scorer and a learner in one process. With `pinned`, that version scores every request."""

    def __init__(
        self, settings: Settings, catalogue: Catalogue, state: LearnerState | None = None, pinned: Version | None = None
    ) -> None:
        state = state or first_state(settings, pinned.model.recipe if pinned else None)
        self.scorer = Scorer(catalogue)
        self.learner = Learner(settings, state)
        self.versions = Versions(blank_version(settings, state))
        self.versions.add(self.learner.latest)
        self.versions.pinned = pinned
        self.observers: list[Observer] = []

    def add(self, joined: Joined) -> None:
        for run, version in by_version(joined, self.versions):
            examples = self.scorer.examples(run, version)
            if published := self.learner.add(examples):
                self.versions.add(published)
            for observe in self.observers:
                observe(run, examples)
        self.versions.forget(int(joined.impressions.requests["ts_us"][-1]))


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
                backtest.learner.add_outcomes(rows)

    for joined in joined_steps(join, log.impressions(), log.clicks()):
        for backtest in backtests:
            backtest.add(joined)
        add_outcomes(int(joined.impressions.requests["ts_us"][-1]))
        on_progress(len(joined.impressions))
    add_outcomes(END_OF_TIME_US)
    counts.add(join.take_counts())
    for backtest in backtests:
        backtest.learner.ledger.counts.add(counts)
