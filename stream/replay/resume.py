"""Saving a backtest so that tomorrow's log goes on from it.

A log's last impressions may yet get clicks from the next log. So the state is saved from just before them, at the
*seam*, with the log's *tail*: the events after the seam, and enough before it to find duplicates. The next run joins
the tail and its own log as one, skips what is already learned, and takes the same steps that a single run would.
"""

from collections import deque
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, cast

import msgspec
import numpy as np

from features.jit import Array
from features.ragged import picked, stacked
from features.statistics.bundle import Statistics
from stream import codec
from stream.counts import Counts
from stream.errors import SwingError
from stream.events.blocks import CLICK, OUTCOME, Batch, Impressions
from stream.events.catalogue import Catalogue
from stream.events.schema import Ad
from stream.files import whole_file
from stream.inputs.log import Log
from stream.join import END_OF_TIME_US, SKEW_US, Join, Joined
from stream.join.steps import STEP, joined_steps
from stream.pipeline.learner import Learner, LearnerState, blank_version
from stream.replay.backtest import Backtest
from stream.replay.variants import SECTIONS, flattened
from stream.report.details import Details
from stream.report.period import Period
from stream.settings import Settings
from stream.version import BEFORE_ALL_US, Model, Version, Versions

MAX_TAIL_REQUESTS = 2_000_000


@dataclass(frozen=True, slots=True, eq=False)
class _Seam:
    state: LearnerState
    period: Period
    details: Details
    models: list[Model]
    """Of the versions that later requests may need. The last is the learner's latest."""
    statistics: dict[int, Statistics]


@dataclass(frozen=True, slots=True, eq=False)
class SavedBacktest:
    terms: dict[str, Any]
    """The settings that must stay the same."""
    seam: bytes
    learned_us: int
    learned_steps: int
    """How many of `steps` are from before the seam."""
    counts: Counts
    """Of all records so far, less what the tail gives when it is joined alone."""
    steps: list[Impressions]
    shared_ads: dict[int, bytes]
    clicks: Array
    outcomes: Array
    ads: list[dict[str, Any]]

    def save(self, path: Path) -> None:
        with whole_file(path) as file:
            file.write(codec.dumps(self))

    @classmethod
    def load(cls, path: Path, terms: dict[str, Any]) -> Self:
        saved = codec.loads(path.read_bytes(), cls, str(path))
        for name, value in terms.items():
            if saved.terms.get(name) != value:
                raise SwingError(
                    f"{path}: it was saved with {name} = {saved.terms.get(name)}, not {value}. Use the same settings, "
                    "or carry over only the model, with --save-model and --start-from"
                )
        return saved

    def tail(self) -> Batch:
        impressions = replace(Impressions.concatenate(self.steps), shared_ads=self.shared_ads)
        return Batch(impressions, self.clicks, self.outcomes, cast(list[Ad], self.ads))


def terms_of(settings: Settings, sample: float) -> dict[str, Any]:
    terms = flattened(settings, ("join", *SECTIONS)) | {"--sample": sample}
    del terms["learning.start_from"]
    return terms | {f"policy.{settings.policy.objective[0]}": settings.policy.objective[1]}


class LogEnd:
    """When a log ends. It goes by the last but `STEP` impression, so that wild timestamps do not move it."""

    def __init__(self) -> None:
        self._latest_us = np.full(STEP + 1, BEFORE_ALL_US)

    def see(self, impressions: Impressions) -> None:
        self._latest_us = np.sort(np.concatenate([self._latest_us, impressions.requests["ts_us"]]))[-STEP - 1 :]

    @property
    def us(self) -> int:
        return int(self._latest_us[0])


class Resumable(Backtest):
    """A backtest that starts from a saved one, if there is one, and that can be saved once `expect_end` was called."""

    def __init__(
        self, settings: Settings, catalogue: Catalogue, saved: SavedBacktest | None, pinned: Version | None
    ) -> None:
        seam = codec.loads(saved.seam, _Seam, "the saved backtest") if saved else None
        super().__init__(settings, catalogue, seam.state if seam else None, pinned)
        self.period, self.details = (seam.period, seam.details) if seam else (Period(), Details())
        if saved and seam:
            seam.state.ledger.counts = saved.counts
            versions = [Version(model, seam.statistics[model.statistics_number]) for model in seam.models]
            self.learner = Learner(settings, seam.state, versions[-1])
            self.versions = Versions(blank_version(settings, seam.state))
            for version in versions:
                self.versions.add(version)
        self._settings, self._retention_us = settings.join, Join(settings.join).retention_us
        self._to_skip = saved.learned_steps if saved else 0
        self._seam_us: int | None = None
        self._seam = b""
        self._learned: deque[Impressions] = deque()
        self._open: list[Impressions] = []

    def expect_end(self, end_us: int) -> None:
        self._seam_us = end_us - self._settings.window_us - self._settings.grace_us

    def add(self, joined: Joined) -> None:
        if self._seam_us is not None:
            self._remember(joined.impressions, self._seam_us)
        if self._to_skip:
            self._to_skip -= 1
        else:
            super().add(joined)
            self.period.add(joined.impressions.requests["ts_us"])

    def _remember(self, step: Impressions, seam_us: int) -> None:
        if not self._seam:
            while len(self._learned) > 1 and _last_us(self._learned[0]) < _first_us(step) - self._retention_us:
                self._learned.popleft()
            if not self._to_skip and _last_us(step) >= seam_us:
                self.catch_up(END_OF_TIME_US)
                versions = self.versions.kept
                statistics = {each.model.statistics_number: each.statistics for each in versions}
                models = [each.model for each in versions]
                self._seam = codec.dumps(_Seam(self.learner.state, self.period, self.details, models, statistics))
        (self._open if self._seam else self._learned).append(step)
        if (len(self._learned) + len(self._open)) * STEP > MAX_TAIL_REQUESTS:
            raise SwingError(
                f"--save keeps the log's last three windows, and here those hold over {MAX_TAIL_REQUESTS:,} requests: "
                "use --sample, or a shorter --window"
            )

    def saved(self, log: Log, terms: dict[str, Any]) -> SavedBacktest:
        """Call this once the whole of `log` has been run."""
        steps, learned_us = [*self._learned, *self._open], BEFORE_ALL_US
        clicks_from_us = BEFORE_ALL_US
        if self._learned:
            learned_us, clicks_from_us = _last_us(self._learned[-1]), _first_us(steps[0]) - SKEW_US
        clicks = [picked(rows, rows["ts_us"] >= clicks_from_us) for rows in log.clicks()]
        outcomes = [picked(rows, rows["ts_us"] > learned_us) for rows in log.outcomes()]
        ads = list({msgspec.msgpack.encode(ad): dict(ad) for ad in log.ads}.values())

        join = Join(self._settings)
        deque(joined_steps(join, steps, filter(len, clicks)), maxlen=0)
        alone = join.take_counts()
        alone.use("ad", len(ads))
        alone.use("outcome", sum(map(len, outcomes)))
        counts = _negated(alone)
        counts.add(self.learner.ledger.counts)
        return SavedBacktest(
            terms=terms,
            seam=self._seam,
            learned_us=learned_us,
            learned_steps=len(self._learned),
            counts=counts,
            steps=[replace(step, shared_ads=None) for step in steps],
            shared_ads={key: ad for step in steps for key, ad in step.shared_ads_used().items()},
            clicks=stacked([np.zeros(0, CLICK), *clicks]),
            outcomes=stacked([np.zeros(0, OUTCOME), *outcomes]),
            ads=ads,
        )


def _first_us(step: Impressions) -> int:
    return int(step.requests["ts_us"][0])


def _last_us(step: Impressions) -> int:
    return int(step.requests["ts_us"][-1])


def _negated(counts: Counts) -> Counts:
    return Counts(
        used={kind: -records for kind, records in counts.used.items()},
        rejected={reason: -records for reason, records in counts.rejected.items()},
        revenue=-counts.revenue,
        rejected_revenue={reason: -amount for reason, amount in counts.rejected_revenue.items()},
        missing_prices=-counts.missing_prices,
        click_delays=-counts.click_delays,
    )
