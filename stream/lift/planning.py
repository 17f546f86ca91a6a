"""How long a live test would take to show what a backtest predicts."""

from math import log1p
from typing import NamedTuple

from stream.lift.figures import AFTER_WARM_UP, policy_figures
from stream.lift.sequences import MIN_EVENTS, is_enough, relative_variance, standard_errors
from stream.lift.tally import Tally
from stream.policy.curves import CLICKS, EXPECTED, REQUESTS, REVENUE
from stream.policy.decider import ALWAYS

DAY_US = 86_400 * 10**6
POWER_ERRORS = 0.84
"""An estimate falls short of the truth by less than this many standard errors four times in five."""


class DaysNeeded(NamedTuple):
    """None where there is no such effect, or too little data to say."""

    adjusted_ctr_lift: float | None
    """Until the interval of the adjusted CTR lift leaves out zero."""
    revenue_change: float | None
    """Until that of revenue per request does."""


def days_needed(
    tally: Tally, span_us: int, holdout: float, phases: slice = AFTER_WARM_UP, acting: float = 1.0, policy: str = "gate"
) -> DaysNeeded:
    """`span_us` is the time that the whole tally covers; for a sample of users, times their share.

    The effects are the policy's in `phases`, on the share `acting` of treated requests that do not bypass it. Further
    days are taken to bring further users, so where the same ones keep returning, it takes longer.
    """
    always, figures = tally.by_user[:, :, ALWAYS].sum(axis=0), policy_figures(tally, phases)[policy]
    lift, kept = figures.adjusted_ctr_lift, figures.clicks_kept
    if lift is None or not kept or not (span_us > 0 and 0 < holdout < 1 and is_enough(always[:, CLICKS])):
        return DaysNeeded(None, None)

    def diluted(share: float) -> float:
        return 1 - acting * (1 - share)

    def days(effect: float, measure: int, per: int) -> float | None:
        if abs(effect) < 1e-9 or effect <= -1:
            return None
        spread = relative_variance(always[:, measure], always[:, per]) / (holdout * (1 - holdout))
        clicks = float(always[:, CLICKS].sum()) * min(holdout, (1 - holdout) * diluted(kept))
        spans = _spans(log1p(effect), spread / diluted(kept), clicks)
        return spans * span_us / DAY_US if spread < float("inf") else None

    return DaysNeeded(
        days(diluted(kept) / diluted(kept / (1 + lift)) - 1, CLICKS, EXPECTED),
        None if figures.revenue_kept is None else days(diluted(figures.revenue_kept) - 1, REVENUE, REQUESTS),
    )


def _spans(log_effect: float, spread: float, clicks: float) -> float:
    """How many times a log's traffic it takes, if that gives this variance, and these clicks in the smaller arm."""
    spans = least = MIN_EVENTS / clicks
    for _ in range(10):  # the boundary moves so slowly that this settles at once
        spans = max(spread * ((standard_errors(spans * clicks) + POWER_ERRORS) / log_effect) ** 2, least)
    return spans
