"""One whole evaluation: from judgments to every table."""

from dataclasses import dataclass, replace
from math import floor, log10

import numpy as np

from features import columns
from features.extractor import Extractor, Recipe
from features.jit import Array
from features.statistics.bundle import Statistics
from stream.console.progress import Progress
from stream.errors import SwingError
from stream.evaluate.cms_paper import examine_cms
from stream.evaluate.featurize import featurize
from stream.evaluate.folds import fold_count
from stream.evaluate.ranking import Rankings
from stream.evaluate.results import Evaluation, Level
from stream.evaluate.selection import SELECTED, best_of_each_family, correlations, select
from stream.evaluate.sets import JudgedSets, at_least, judged_sets
from stream.evaluate.swing_paper import PAPER, Contest, by_coverage, compare
from stream.judgments import Judgments

MIN_OF_EACH_KIND = 5
"""Queries to swing on, and queries not to: enough for the SVM's inner folds to have both."""


@dataclass(frozen=True, slots=True)
class Plan:
    """Grades are on the file's scale."""

    swing_at: tuple[float, ...] = ()
    relevant_at: float | None = None
    classifiers: tuple[str, ...] = ()
    full: bool = False
    min_ads: int | None = None


class Study:
    def __init__(self, judgments: Judgments, plan: Plan, recipe: Recipe, statistics: Statistics) -> None:
        """Check the plan against the grades, and compute the features."""
        extractor = Extractor(replace(recipe, only=()))
        sets = judged_sets(judgments, extractor.tokenizer, plan.min_ads)
        self.sets, self.plan, self._used = sets, plan, columns.select(recipe.only)
        self.swing_at = list(dict.fromkeys(plan.swing_at)) or [sets.sign * even_split(sets.mean_grades)]
        self.labels = [_labels(sets, bar) for bar in self.swing_at]
        self.relevant_at = self.swing_at[0] if plan.relevant_at is None else plan.relevant_at
        self.relevant = at_least(sets.grades, sets.sign * self.relevant_at)
        if not self.relevant.any():
            raise SwingError(f"no ad has a grade of {self.relevant_at:g} or better: choose another --relevant-at")
        self.features = featurize(sets, extractor, statistics)

    def run(self, progress: Progress) -> Evaluation:
        sets, plan, rows = self.sets, self.plan, self.features.rows
        rankings = Rankings(sets, self.relevant)
        contest = Contest(rows, sets.top_scores, self._used, plan.classifiers, plan.full)

        progress.stage("Cross-validating", sum(map(fold_count, self.labels)))
        levels = []
        for bar, labels in zip(self.swing_at, self.labels, strict=True):
            predictions = contest.run(labels, lambda: progress.advance(1))
            methods = compare(predictions, labels, rankings)
            levels.append(Level(bar, float(labels.mean()), methods, by_coverage(predictions, rankings)))

        progress.stage("Examining CMS")
        return Evaluation(
            queries=len(sets),
            pairs=len(sets.grades),
            min_ads=sets.min_ads,
            queries_left_out=sets.queries_left_out,
            unsure_left_out=sets.unsure_left_out,
            ranked_by="bm25" if sets.by_bm25 else "score",
            lower_is_better=sets.sign < 0,
            relevant_at=self.relevant_at,
            swing_at=self.swing_at[0],
            methods=levels[0].methods,
            levels=levels,
            always=rankings.whole_sets(np.ones(len(sets), bool)).quality,
            paper_correlations=correlations(rows[:, PAPER], columns.PAPER_NAMES, sets.mean_grades)[:SELECTED],
            family_correlations=best_of_each_family(correlations(rows, columns.NAMES, sets.mean_grades)),
            selected=[columns.NAMES[column] for column in self._used[select(rows[:, self._used], self.labels[0])]],
            cms=examine_cms(sets, self.features.pairs, self.relevant, progress.reach if plan.full else None),
        )


def even_split(mean_grades: Array) -> float:
    """The round mean grade that splits the queries most evenly.

    >>> even_split(np.array([1.0, 2.0, 7 / 3, 3.0]))
    2.33
    """
    scale = 10.0 ** (2 - floor(log10(max(np.ptp(mean_grades), 1e-9))))
    bars = np.unique(np.floor(mean_grades * scale + 1e-6) / scale)
    return float(min(bars, key=lambda bar: abs(at_least(mean_grades, bar).mean() - 0.5)))


def _labels(sets: JudgedSets, swing_at: float) -> Array:
    labels, grades = at_least(sets.mean_grades, sets.sign * swing_at), sets.sign * sets.mean_grades
    if min(labels.sum(), (~labels).sum()) < MIN_OF_EACH_KIND:
        raise SwingError(
            f"{labels.sum():,} of {len(sets):,} queries have a mean grade of {swing_at:g} or better, and at least "
            f"{MIN_OF_EACH_KIND} are needed on each side. Mean grades run from {grades.min():.3g} to "
            f"{grades.max():.3g}: choose another --swing-at, or judge more queries"
        )
    return labels
