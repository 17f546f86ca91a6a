"""Examples in; measurements and new versions out. There is one learner, so there is one model."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from features.extractor import Recipe
from features.jit import Array
from features.ragged import stacked
from features.statistics.history import add_requests
from stream.errors import SwingError
from stream.examples import Examples
from stream.learning.leaps import doubted
from stream.learning.positions import base_logits, column_of
from stream.learning.state import ModelState
from stream.lift.ledger import Ledger
from stream.pipeline import publisher
from stream.pipeline.knowledge import LABEL, Knowledge, ModelFile, recipe_of
from stream.pipeline.placed import Placed
from stream.pipeline.summary import SAMPLED_PER_TRAINED, Brief, Summary
from stream.policy.budget import Budget
from stream.policy.decider import COLD, MODEL_CURVES, MODELS
from stream.settings import Settings
from stream.version import BEFORE_ALL_US, Version

if TYPE_CHECKING:
    from stream.learning.models import Models

MAX_SUSPECT_REQUESTS = 50_000
WATCHED_CLICKS = 20
"""A placement with fewer is too new for anyone to know how many clicks it should get."""


@dataclass(slots=True, eq=False)
class LearnerState:
    """With the latest `Version`, all that a learner needs to go on exactly where another stopped."""

    knowledge: Knowledge
    ledger: Ledger


def first_state(settings: Settings, recipe: Recipe | None = None) -> LearnerState:
    """A learner that has measured nothing. It knows nothing, or what the `start_from` file does."""
    recipe, path = recipe or recipe_of(settings.features), settings.learning.start_from
    if path is None:
        return LearnerState(Knowledge.new(recipe), Ledger())
    knowledge = ModelFile.load(path).knowledge
    if knowledge is None:
        raise SwingError(f"{path}: this file can decide, but holds nothing to go on learning from")
    if knowledge.recipe != recipe:
        raise SwingError(f"{path}: it was made with other [features] settings. Use the same ones, or start afresh")
    return LearnerState(knowledge, Ledger())


def blank_version(settings: Settings, state: LearnerState) -> Version:
    """The version for requests from before anything was learned. It shows every ad."""
    blank = Knowledge.new(state.knowledge.recipe)
    return Version(publisher.model_of(blank, settings, 0.0), blank.statistics)


class Learner:
    def __init__(self, settings: Settings, state: LearnerState, latest: Version | None = None) -> None:
        """`latest` is the last version made from `state`. Without it, one is made now."""
        self.settings, self.state = settings, state
        self.knowledge, self.ledger = state.knowledge, state.ledger
        self.terms = publisher.terms_of(settings)
        self._models: Models | None = None
        policy = settings.policy
        basis = f"{settings.learning.model} {policy.rank_by} {policy.cms_cutoff} {policy.tcs_cutoff}"
        if self.knowledge.budget.basis != basis:
            self.knowledge.budget = Budget(basis)
        self.latest = latest or Version(
            publisher.model_of(self.knowledge, settings, 0.0), self.knowledge.statistics.snapshot()
        )

    def add(self, examples: Examples) -> Version | None:
        """Measure a block and learn from it. Return a new version if one is due."""
        return self._add(examples, len(examples), measured=False)

    def add_summary(self, summary: Summary) -> Version | None:
        """The same for a block that was measured where it was scored."""
        self.ledger.tally.add_part(summary.tally, np.append(0, self.knowledge.positions.rows(summary.placements)))
        self.ledger.comparisons.merge(summary.comparisons)
        return self._add(summary.sample, summary.requests, measured=True)

    def brief(self) -> Brief | None:
        """What to make summaries by, once traffic is so heavy that they save half of the work."""
        known = self.knowledge
        share = SAMPLED_PER_TRAINED * self.settings.learning.max_rate / max(known.progress.requests_per_s, 1e-9)
        if (share := max(share, self.latest.model.train_clicked)) > 0.5:
            return None
        return Brief(share, known.positions, [each.outline for each in self.ledger.comparisons.kept], self.terms)

    def add_outcomes(self, outcomes: Array) -> None:
        self.ledger.add_outcomes(outcomes, self.terms)

    def publish(self, with_statistics: bool = False) -> Version:
        """Make a version now. If the model fails its checks, the last one that passed stays in it."""
        known, progress, statistics = self.knowledge, self.knowledge.progress, self.latest.statistics
        if known.models.steps:
            if known.models.record.sound(MODELS.index(self.settings.learning.model)):
                known.sound, known.sound_us = known.models.linear(), progress.latest_us
            else:
                progress.refused += 1
        if with_statistics or publisher.statistics_are_due(progress, self.settings.join.window_us):
            statistics = known.statistics.snapshot()
            progress.statistics += 1
            progress.statistics_requests, progress.statistics_us = progress.requests, progress.latest_us
        progress.requests_per_s = publisher.rate_since_version(progress)
        progress.unsampled = 0
        progress.version += 1
        progress.version_requests, progress.version_us = progress.requests, progress.latest_us
        self.latest = Version(publisher.model_of(known, self.settings, progress.requests_per_s), statistics)
        return self.latest

    def _add(self, examples: Examples, requests: int, *, measured: bool) -> Version | None:
        """`examples` are all of a block's `requests`, or a sample."""
        known, progress, window_us = self.knowledge, self.knowledge.progress, self.settings.join.window_us
        progress.unsampled += requests - len(examples)
        block = Placed.of(examples, known.positions)

        def placed(some: Examples) -> Placed:
            return block if some is examples else Placed.of(some, known.positions)

        timely = self._advance_clock(examples)
        lessons = list(map(placed, self._admit(placed(timely)))) if len(timely) else []
        for lesson in lessons:
            self._learn_positions(lesson)

        ctr = known.positions.ctr()
        expected, curves = block.measure(ctr)
        if not measured:
            self.ledger.add(examples, block.places, expected, curves, self.terms)
        for lesson in lessons:
            self._learn(lesson, ctr, curves if lesson is block else lesson.measure(ctr)[1])
        return self.publish() if lessons and publisher.model_is_due(progress, window_us) else None

    def _advance_clock(self, examples: Examples) -> Examples:
        """Returns the requests that may be learned from: all, but for a few that are dated far ahead of the rest."""
        progress, window_us, times_us = (
            self.knowledge.progress,
            self.settings.join.window_us,
            examples.requests["ts_us"],
        )
        clock_us = None if progress.latest_us == BEFORE_ALL_US else progress.latest_us - window_us
        wild = doubted(times_us, clock_us, progress.doubted)
        progress.doubted = wild + progress.doubted * (wild == len(examples))
        if timely := len(examples) - wild:
            progress.latest_us = max(progress.latest_us, int(times_us[timely - 1]) + window_us)
        return examples.only(np.arange(len(examples)) < timely) if wild else examples

    def _admit(self, block: Placed) -> list[Examples]:
        """The blocks to learn from now. While clicks may have stopped, blocks wait; if they have, all are dropped."""
        known, requests = self.knowledge, block.examples.requests
        watched = (known.positions.clicks.sum(axis=1)[block.places] >= WATCHED_CLICKS) & (requests["shown"] > 0)
        was_paused = known.watch.paused
        if block.examples.phase != COLD:  # the model's own predictions allow for whatever the gate let through
            expected = float(block.examples.scores["p_shown"][watched, 0].sum())
            known.watch.add(int(np.count_nonzero(requests["clicks"][watched])), expected, known.progress.latest_us)
        waiting, known.suspects = [*known.suspects, block.examples], []
        if known.watch.paused or was_paused:
            return []
        if known.watch.suspicious and sum(map(len, waiting)) < MAX_SUSPECT_REQUESTS:
            known.suspects = waiting
            return []
        return waiting

    def _fade(self, examples: Examples) -> float:
        clicks = float(examples.requests["weight"] @ (examples.requests["clicks"] > 0))
        return 1 - min(clicks / self.settings.learning.memory, 0.5)

    def _learn_positions(self, lesson: Placed) -> None:
        examples = lesson.examples
        weights = examples.requests["weight"][lesson.owners]
        self.knowledge.positions.add(
            lesson.places[lesson.owners], lesson.positions, examples.ads["clicked"], weights, self._fade(examples)
        )

    def _learn(self, lesson: Placed, ctr: Array, curves: Array) -> None:
        known, examples = self.knowledge, lesson.examples
        known.progress.requests += len(examples)
        known.statistics.add(examples.observations)
        if known.recipe.history:
            expected = ctr[lesson.places[lesson.owners], column_of(examples.ads["shown"])]
            add_requests(known.statistics.history, examples.requests, examples.ads, expected)
        if examples.phase != COLD:
            first_ads = lesson.positions == 1
            levels = examples.verdicts["levels"][first_ads, MODEL_CURVES + MODELS.index(self.settings.learning.model)]
            known.budget.add(curves, lesson.places[lesson.owners[first_ads]], levels, self._fade(examples))
            known.budget.count(examples.verdicts["levels"], np.flatnonzero(first_ads))
        if examples.settled:
            known.budget.remember(examples.scores["ranked_by"][examples.requests["planned"] > 0])

        labels, sampled = np.empty(len(examples.sampled), LABEL), examples.sampled
        labels["place"], labels["shown"] = lesson.places[sampled], examples.requests["shown"][sampled]
        labels["clicked"], labels["weight"] = examples.requests["clicks"][sampled] > 0, examples.row_weights
        labels["whole"] = examples.requests["weight"][sampled] > 0
        labels["top_score"] = examples.scores["ranked_by"][sampled, -1]
        known.rows, known.labels = np.concatenate([known.rows, examples.rows]), stacked([known.labels, labels])
        size = self.settings.learning.batch
        while len(known.rows) >= size:
            self._train(known.rows[:size], known.labels[:size], ctr)
            known.rows, known.labels = known.rows[size:], known.labels[size:]

    def _train(self, rows: Array, labels: Array, ctr: Array) -> None:
        known = self.knowledge
        if self._models is None:
            from stream.learning.models import Models  # river takes longer to import than a small replay takes to run

            self._models = Models(known.models, self.settings.learning.memory)
        logits = base_logits(ctr)[labels["place"], column_of(labels["shown"])]
        try:
            self._models.learn(rows, logits, labels["clicked"].copy(), labels["weight"].copy())
            if not all(np.isfinite(part).all() for part in known.models.linear()):
                raise FloatingPointError("a weight is not finite")
        except FloatingPointError:  # such a model never recovers: start again, while the last sound one serves
            known.models, self._models = ModelState.new(known.models.names), None
            known.progress.refused += 1
            return
        known.batch_edges = publisher.batch_edges(known, self.settings, rows, labels)
