"""Treatment against holdout: the figures that are measured, not estimated."""

from dataclasses import dataclass
from math import exp, lgamma, log, sqrt
from typing import NamedTuple

import numpy as np

from features.jit import Array
from stream.lift import distinct
from stream.lift.comparisons import ALL_REQUESTS, COUNT, IDENTIFIED, OFF_HASH, SLATES, UNDECIDED, VALUE, Comparison
from stream.lift.figures import ratio
from stream.lift.sequences import USER_BUCKETS, Interval, is_enough, relative_variance, standard_errors
from stream.policy.curves import ADS, CLICKS, EXPECTED, REQUESTS, REVENUE

MISMATCH_ALPHA = 0.001
MAX_OFF_HASH = 0.1
"""With more requests than this logged in the other arm, as a share of the smaller arm, the split is not swing's."""
_PRIOR_USERS = 10
_MAX_LOG_REACH = 10.0


class Contrast(NamedTuple):
    treatment: float | None
    holdout: float | None
    lift: float | None
    """Treatment over holdout, minus 1."""
    interval: Interval | None
    """Of the lift."""


class ArmTotals(NamedTuple):
    users: int
    """Distinct, to within about 0.4%. A request without a `user_id` is a user of its own."""
    requests: int
    undecided: int
    """Requests without a logged decision, such as timeouts."""
    ads_shown: int
    clicks: int
    revenue: float


class SampleRatio(NamedTuple):
    """The holdout's share of users."""

    configured: float
    observed: float | None
    p_value: float
    """It stays valid however often it is looked at."""

    @property
    def mismatch(self) -> bool:
        """The arms are not the split that was configured, so nothing has an interval."""
        return self.p_value < MISMATCH_ALPHA


class OutcomeContrasts(NamedTuple):
    count_per_user: Contrast
    value_per_user: Contrast


@dataclass(frozen=True, slots=True)
class LiveFigures:
    name: str
    first_us: int
    last_us: int
    acted: bool
    """False while the gate has withheld nothing, as during its warm-up."""
    treatment: ArmTotals
    holdout: ArmTotals
    sample_ratio: SampleRatio
    contrasts: dict[str, Contrast]
    """`coverage`, `ctr`, `adjusted_ctr`, `revenue_per_impression`, `requests_per_user`, and `ads`, `clicks` and
    `revenue` both `_per_request` and `_per_user`."""
    follows_hash: bool
    """Whether the logged arms are those of swing's user hash. If not, outcomes have no known arm and are left out."""
    outcomes: dict[str, OutcomeContrasts]


def live_figures(comparison: Comparison) -> LiveFigures:
    sums = np.moveaxis(comparison.sums, -1, 0)
    counted = np.array([distinct.users_by_bucket(sketch) for sketch in comparison.users])
    check = sample_ratio(counted[0].sum(), counted[1].sum(), comparison.holdout)
    users = counted if check.mismatch else _best_users(counted, comparison.holdout)
    clicks, requests = sums[CLICKS], sums[ALL_REQUESTS]

    def between(part: Array, whole: Array, events: Array) -> Contrast:
        found = contrast(part, whole, events, users.sum(axis=1))
        return found._replace(interval=None) if check.mismatch else found

    contrasts = {
        "coverage": between(sums[REQUESTS], sums[SLATES], counted),
        "ctr": between(clicks, sums[ADS], clicks),
        "adjusted_ctr": between(clicks, sums[EXPECTED], clicks),
        "revenue_per_impression": between(sums[REVENUE], sums[ADS], clicks),
        "requests_per_user": between(requests, users * sums[IDENTIFIED].any(), counted),
    }
    for name, column, events in (("ads", ADS, counted), ("clicks", CLICKS, clicks), ("revenue", REVENUE, clicks)):
        contrasts[f"{name}_per_request"] = between(sums[column], requests, events)
        contrasts[f"{name}_per_user"] = between(sums[column], users, events)
    follows_hash = bool(sums[OFF_HASH].sum() <= MAX_OFF_HASH * requests.sum(axis=1).min())
    outcomes = {
        name: OutcomeContrasts(*(between(each[..., column], users, each[..., COUNT]) for column in (COUNT, VALUE)))
        for name, each in sorted(comparison.outcomes.items() if follows_hash else [])
    }
    treatment, holdout = map(_totals, comparison.sums.sum(axis=1), counted.sum(axis=1))
    heading = comparison.name, comparison.first_us, comparison.last_us, comparison.acted
    return LiveFigures(*heading, treatment, holdout, check, contrasts, follows_hash, outcomes)


def contrast(part: Array, whole: Array, events: Array, sizes: Array) -> Contrast:
    """`part` over `whole` in each arm. These and the `events` behind them are `[arm, bucket]`; `sizes` are users."""
    treatment, holdout = (ratio(part[arm].sum(), whole[arm].sum()) for arm in range(2))
    if treatment is None or holdout is None or treatment < 0 or holdout <= 0:
        return Contrast(treatment, holdout, None, None)
    times, interval = treatment / holdout, None
    if times > 0 and all(map(is_enough, events)):
        small, large = np.argsort(sizes)
        spreads = [relative_variance(part[arm], whole[arm]) for arm in range(2)]
        # The small arm has seldom had its rare large prices yet, which makes it look both low and steady.
        spreads[small] = max(spreads[small], spreads[large] * sizes[large] / sizes[small])
        reach = standard_errors(events.sum(axis=1).min()) * sqrt(sum(spreads))
        if reach < _MAX_LOG_REACH:
            interval = Interval(times * exp(-reach) - 1, times * exp(reach) - 1)
    return Contrast(treatment, holdout, times - 1, interval)


def sample_ratio(treated: float, held_out: float, share: float) -> SampleRatio:
    """Test counts of distinct users with a beta-binomial likelihood ratio, whose inverse is an anytime p-value."""
    users = treated + held_out
    observed = ratio(held_out, users)
    if observed is None or share in (0, 1):
        return SampleRatio(share, observed, float(observed in (None, share)))
    exact = 1 / (1 + 2 * distinct.RELATIVE_VARIANCE * users * share * (1 - share))  # what the sketch's error leaves
    inside, outside = held_out * exact, treated * exact
    prior = np.array([share, 1 - share]) * _PRIOR_USERS / min(share, 1 - share)
    any_share = _log_beta(prior[0] + inside, prior[1] + outside) - _log_beta(*prior)
    return SampleRatio(share, observed, exp(min(inside * log(share) + outside * log(1 - share) - any_share, 0.0)))


def _log_beta(first: float, second: float) -> float:
    return lgamma(first) + lgamma(second) - lgamma(first + second)


def _best_users(counted: Array, share: float) -> Array:
    """With many users, the configured split says more exactly than the sketches how many each arm has."""
    if counted.sum() * distinct.RELATIVE_VARIANCE < 1:
        return counted
    return np.outer([1 - share, share], np.full(USER_BUCKETS, counted.sum() / USER_BUCKETS))


def _totals(sums: Array, users: float) -> ArmTotals:
    counts = (users, *sums[[ALL_REQUESTS, UNDECIDED, ADS, CLICKS]])
    users, requests, undecided, ads, clicks = (round(float(count)) for count in counts)
    return ArmTotals(users, requests, undecided, ads, clicks, float(sums[REVENUE]))
