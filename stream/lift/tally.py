"""Weighted sums of what each policy would have shown. Their size is constant, and parts add up to the whole."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import partial
from math import log, sqrt
from typing import NamedTuple

import numpy as np

from features.jit import Array, kernel
from stream.examples import Examples
from stream.lift.distinct import bucket_of
from stream.lift.sequences import USER_BUCKETS
from stream.policy import curves
from stream.policy.curves import ADS, CLICKS, EXPECTED, MEASURES, REQUESTS, REVENUE
from stream.policy.decider import ALWAYS, MAX_PLACEMENTS, MAX_POSITIONS, MODELS, PHASES, POLICIES

LOGIT_BINS, MAX_LOGIT = 2000, 10.0
UNCLICKED, CLICKED, PREDICTED, LOSS = range(4)

_POLICIES, _MODELS = len(POLICIES), len(MODELS)
_PLACES = MAX_PLACEMENTS + 1
_BY_PLACEMENT = ("by_placement", "by_position", "position_clicks")


class TallyPart(NamedTuple):
    """One phase of a `Tally`, without the rows that no placement has."""

    phase: int
    sums: dict[str, Array]


def _zeros(*shape: int) -> Callable[[], Array]:
    return partial(np.zeros, (PHASES, *shape))


@dataclass(slots=True, eq=False)
class Tally:
    """Every array is first indexed by phase. Placements are the rows of `Positions`."""

    by_user: Array = field(default_factory=_zeros(USER_BUCKETS, _POLICIES, len(MEASURES)))
    by_placement: Array = field(default_factory=_zeros(_PLACES, _POLICIES, len(MEASURES)))
    by_position: Array = field(default_factory=_zeros(_PLACES, MAX_POSITIONS, _POLICIES))
    """Ads kept."""
    position_clicks: Array = field(default_factory=_zeros(_PLACES, MAX_POSITIONS))
    curves: Array = field(default_factory=_zeros(*curves.SHAPE))
    predictions: Array = field(default_factory=_zeros(_MODELS, LOGIT_BINS, 4))
    """By the predicted log-odds: unclicked and clicked requests, and their sums of probability and log loss."""
    slates: Array = field(default_factory=_zeros(2))
    """Unweighted: requests that had a slate, and those of them that had no logged chance of being shown whole."""
    chances: Array = field(default_factory=_zeros(3))
    """Of the slates whose fate was left to chance: those shown whole, the others, and the sum of their `p_show`."""
    squared_weights: Array = field(default_factory=_zeros(_POLICIES))
    """Ads kept, by the square of their weight."""
    at_stake: Array = field(default_factory=_zeros(USER_BUCKETS, _POLICIES))
    """Ads kept, shown or not, by the standard deviation of the weight that their `p_show` gives them."""

    def add(self, examples: Examples, places: Array, expected: Array, new_curves: Array) -> None:
        """`places` has each request's placement row, and `expected` the average CTR of each slate ad's position."""
        phase, requests = examples.phase, examples.requests
        sums = (self.by_user[phase], self.by_placement[phase], self.by_position[phase], self.position_clicks[phase])
        spreads = (self.squared_weights[phase], self.at_stake[phase])
        _add_policies(requests, places, examples.ads, examples.verdicts, expected, *sums, *spreads)
        _add_predictions(requests, examples.scores, self.predictions[phase])
        self.curves[phase] += new_curves
        _add_slates(requests, self.slates[phase], self.chances[phase])

    def part(self, phase: int, places: int) -> TallyPart:
        sums = {each.name: getattr(self, each.name)[phase] for each in fields(self)}
        return TallyPart(phase, sums | {name: sums[name][:places] for name in _BY_PLACEMENT})

    def add_part(self, part: TallyPart, places: Array) -> None:
        """`places` has the row here of each of the part's placements."""
        for each in fields(self):
            whole, sums = getattr(self, each.name)[part.phase], part.sums[each.name]
            if each.name in _BY_PLACEMENT:
                for place, own in zip(places.tolist(), sums, strict=True):
                    whole[place] += own
            else:
                whole += sums

    def merge(self, other: "Tally") -> None:
        for part in fields(self):
            getattr(self, part.name)[:] += getattr(other, part.name)


def _add_slates(requests: Array, slates: Array, chances: Array) -> None:
    p_show, withheld = requests["p_show"], requests["shown"] < requests["planned"]
    drawn = (p_show > 0) & (p_show < 1) & (requests["planned"] > 0)
    slates += np.count_nonzero(requests["planned"]), np.count_nonzero(withheld & ~drawn)
    if drawn.any():
        chances += (
            np.count_nonzero(drawn & ~withheld),
            np.count_nonzero(drawn & withheld),
            p_show[drawn].sum(dtype=float),
        )


@kernel
def _add_policies(
    requests: Array,
    places: Array,
    ads: Array,
    verdicts: Array,
    expected: Array,
    by_user: Array,
    by_placement: Array,
    by_position: Array,
    position_clicks: Array,
    squared_weights: Array,
    at_stake: Array,
) -> None:
    end = 0
    for index in range(len(requests)):
        weight, place = np.float64(requests[index].weight), places[index]
        bucket = bucket_of(requests[index].user)
        start, end = end, end + requests[index].planned
        p_show = np.float64(requests[index].p_show)
        stake = sqrt(1 / p_show - 1) if 0 < p_show < 1 else 0.0
        for policy in range(_POLICIES if weight + stake > 0 else 0):
            kept = clicks = expected_clicks = revenue = 0.0
            for at in range(start, end):
                if verdicts[at].kept >> policy & 1:
                    position = min(at - start, MAX_POSITIONS - 1)
                    by_position[place, position, policy] += weight
                    kept += 1
                    expected_clicks += expected[at]
                    if ads[at].clicked:
                        clicks += 1
                        revenue += ads[at].price if ads[at].price > 0 else 0.0
                        position_clicks[place, position] += weight * (policy == ALWAYS)
            squared_weights[policy] += weight * weight * kept
            at_stake[bucket, policy] += stake * kept
            for sums in (by_user[bucket, policy], by_placement[place, policy]):
                sums[REQUESTS] += weight * (kept > 0)
                sums[ADS] += weight * kept
                sums[CLICKS] += weight * clicks
                sums[EXPECTED] += weight * expected_clicks
                sums[REVENUE] += weight * revenue


@kernel
def _add_predictions(requests: Array, scores: Array, predictions: Array) -> None:
    for index in range(len(requests)):
        weight, clicked = np.float64(requests[index].label_weight), requests[index].clicks > 0
        for model in range(_MODELS if weight > 0 else 0):
            p_click = np.float64(scores[index].p_shown[model])
            log_yes, log_no = log(p_click), log(1 - p_click)
            share = (log_yes - log_no + MAX_LOGIT) / (2 * MAX_LOGIT)
            sums = predictions[model, min(max(int(share * LOGIT_BINS), 0), LOGIT_BINS - 1)]
            sums[CLICKED if clicked else UNCLICKED] += weight
            sums[PREDICTED] += weight * p_click
            sums[LOSS] -= weight * (log_yes if clicked else log_no)
