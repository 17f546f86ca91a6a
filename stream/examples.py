"""Scored and labelled requests: what a joiner hands to the learner."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from features.extractor import CONTEXT_ENTRIES
from features.jit import Array
from features.ragged import bounds_of, picked, stacked
from features.statistics.bundle import Observations

EXAMPLE = np.dtype(
    [
        ("ts_us", "i8"),
        ("user", "u8"),
        ("query", "u8"),  # 0 for none
        ("context", "u8", CONTEXT_ENTRIES),
        ("revenue", "f8"),
        ("weight", "f4"),  # in a backtest: 1 / p_show if the planned slate was shown whole, else 0
        ("label_weight", "f4"),  # the same, but 1 for a trimmed slate, which its features describe as it was
        ("p_show", "f4"),
        ("draw", "f4"),  # it is in every sample of a larger share than this
        ("planned", "u2"),
        ("shown", "u2"),
        ("clicks", "u2"),
        ("placement", "u4"),  # in `Examples.placements`
        ("comparison", "u4"),  # in `Examples.comparisons`
        ("arm", "u1"),
        ("has_user", "?"),
    ]
)
SLATE_AD = np.dtype([("ad", "u8"), ("price", "f8"), ("clicked", "?"), ("shown", "u2")])
"""`price` is NaN without a click or a price. `shown` is the position as displayed, or 0."""


@dataclass(frozen=True, slots=True, eq=False)
class Examples:
    """Requests in time order, all scored by one version before anything learned from them."""

    version: int
    phase: int
    settled: bool
    """Whether that version had seen enough clicks for its scores to stand for those of later ones."""
    placements: list[str]
    comparisons: list[str]
    """From the logged `model_version`s. Empty text stands for none."""
    requests: Array
    """Of `EXAMPLE`."""
    scores: Array
    """Of `scoring.SCORES`, for each request."""
    ads: Array
    """Of `SLATE_AD`: each request's planned slate in its order, end to end."""
    verdicts: Array
    """Of `scoring.VERDICT`, for each of `ads`."""
    sampled: Array
    """The requests to train on."""
    rows: Array
    """Their features."""
    row_weights: Array
    observations: Observations

    def __len__(self) -> int:
        return len(self.requests)

    def owners(self) -> Array:
        """The request of each of `ads`."""
        return np.repeat(np.arange(len(self)), self.requests["planned"])

    def only(self, wanted: Array) -> "Examples":
        """The requests that are marked."""
        ads, trained = np.repeat(wanted, self.requests["planned"]), wanted[self.sampled]
        return replace(
            self,
            requests=picked(self.requests, wanted),
            scores=picked(self.scores, wanted),
            ads=picked(self.ads, ads),
            verdicts=picked(self.verdicts, ads),
            sampled=np.searchsorted(np.flatnonzero(wanted), self.sampled[trained]),
            rows=self.rows[trained],
            row_weights=self.row_weights[trained],
            observations=self.observations.only(wanted, ads[self.ads["clicked"]]),
        )

    def halves(self) -> list["Examples"]:
        first = np.arange(len(self)) < len(self) // 2
        parts = (self.only(first), self.only(~first))
        return [replace(part, observations=part.observations.half(which)) for which, part in enumerate(parts)]

    @classmethod
    def concatenate(cls, blocks: Sequence["Examples"]) -> "Examples":
        """Blocks that follow each other, and are alike in `phase` and `settled`. It has the last one's `version`."""
        requests, firsts = stacked([block.requests for block in blocks]), bounds_of(np.array(list(map(len, blocks))))
        placements, requests["placement"] = _relabelled([(b.placements, b.requests["placement"]) for b in blocks])
        comparisons, requests["comparison"] = _relabelled([(b.comparisons, b.requests["comparison"]) for b in blocks])
        return replace(
            blocks[-1],
            placements=placements,
            comparisons=comparisons,
            requests=requests,
            scores=stacked([block.scores for block in blocks]),
            ads=stacked([block.ads for block in blocks]),
            verdicts=stacked([block.verdicts for block in blocks]),
            sampled=stacked([block.sampled + first for block, first in zip(blocks, firsts, strict=False)]),
            rows=stacked([block.rows for block in blocks]),
            row_weights=stacked([block.row_weights for block in blocks]),
            observations=Observations.concatenate([block.observations for block in blocks]),
        )

    def ads_kept(self, policy: int) -> Array:
        """How many ads of each request a policy keeps."""
        return np.bincount(self.owners()[self.verdicts["kept"] >> policy & 1 > 0], minlength=len(self))


def distinct(values: Sequence) -> tuple[list, Array]:
    """The distinct values in the order of their first use, and each value's index among them."""
    index = {value: number for number, value in enumerate(dict.fromkeys(values))}
    return list(index), np.fromiter(map(index.__getitem__, values), np.int64, len(values))


def _relabelled(parts: Sequence[tuple[list[str], Array]]) -> tuple[list[str], Array]:
    """Several lists of labels, each with indices into it, as one list and the indices into that."""
    labels, numbers = distinct([label for own, _ in parts for label in own])
    firsts = bounds_of(np.array([len(own) for own, _ in parts]))
    return labels, stacked([numbers[first:][indices] for (_, indices), first in zip(parts, firsts, strict=False)])
