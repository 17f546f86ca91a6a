"""What each policy would have done, estimated from logged clicks. These are the figures of `swing replay`."""

from collections.abc import Iterator
from functools import lru_cache, partial

from stream.lift.figures import AFTER_WARM_UP, WHOLE_LOG, PolicyFigures, compare, placement_sums, policy_figures
from stream.lift.sequences import Interval
from stream.lift.shadow import PolicyIntervals, policy_intervals
from stream.lift.support import support_of
from stream.lift.sweeps import by_cms_cutoff
from stream.metrics.metric import Metrics, Rows
from stream.metrics.reading import Reading
from stream.policy.curves import ADS, CLICKS, EXPECTED, REQUESTS, REVENUE
from stream.policy.decider import ALWAYS, CMS_CUTOFFS, GATE, POLICIES

PERIODS = {"whole_log": WHOLE_LOG, "after_warm_up": AFTER_WARM_UP}
FIGURES = {
    "coverage": "Requests with an ad, over requests that had a slate",
    "ctr_lift": "Clicks per shown ad over that of always showing, minus 1",
    "adjusted_ctr_lift": "The CTR lift after allowing for placement and position",
    "clicks_kept": "The share of always showing's clicks",
    "revenue_kept": "The share of always showing's revenue",
    "revenue_per_impression_lift": "Revenue per shown ad over that of always showing, minus 1",
}
SWEEP = (*CMS_CUTOFFS[1:], 0.7)


def bounded(estimate: float | None, interval: Interval | None) -> Iterator[tuple[str, float | None]]:
    """The values of the `bound` label, each with its number."""
    return zip(("estimate", "low", "high"), (estimate, *(interval or ())), strict=False)


@lru_cache(maxsize=len(PERIODS))
def _estimates(reading: Reading, period: str) -> tuple[dict[str, PolicyFigures], dict[str, PolicyIntervals]]:
    tally, phases = reading.ledger.tally, PERIODS[period]
    return policy_figures(tally, phases), policy_intervals(tally, phases)


def _by_policy(figure: str, reading: Reading) -> Rows:
    for period in PERIODS:
        figures, intervals = _estimates(reading, period)
        for policy in POLICIES:
            for bound, value in bounded(getattr(figures[policy], figure), getattr(intervals[policy], figure)):
                yield policy, period, bound, value


def _sums(measure: int, reading: Reading) -> Rows:
    return zip(POLICIES, reading.ledger.tally.by_placement[AFTER_WARM_UP, ..., measure].sum(axis=(0, 1)), strict=True)


def _by_placement(reading: Reading) -> Rows:
    sums = placement_sums(reading.ledger.tally, AFTER_WARM_UP)
    rows: dict[str, list[int]] = {}
    for row, name in enumerate(reading.placements):
        rows.setdefault(name or "(none)", []).append(row)  # to Prometheus, an empty label is no label
    for name, own in rows.items():
        figures = compare(sums[own, GATE].sum(axis=0), sums[own, ALWAYS].sum(axis=0))
        yield from ((name, figure, getattr(figures, figure)) for figure in FIGURES)


def _by_cms_cutoff(reading: Reading) -> Rows:
    figures = by_cms_cutoff(reading.ledger.tally)
    return ((f"{cutoff:.2f}", figure, getattr(figures[cutoff], figure)) for cutoff in SWEEP for figure in FIGURES)


SHADOW = Metrics[Reading]()
for _figure, _help in FIGURES.items():
    SHADOW.gauge(
        f"swing_shadow_{_figure}_ratio", f"{_help}.", partial(_by_policy, _figure), ["policy", "period", "bound"]
    )
for _name, _measure, _help in (
    ("covered_requests", REQUESTS, "Requests in which a policy keeps an ad"),
    ("ads", ADS, "Ads that it keeps"),
    ("clicks", CLICKS, "Their clicks"),
    ("expected_clicks", EXPECTED, "The clicks that average ads get in their positions"),
    ("revenue", REVENUE, "Their revenue"),
):
    SHADOW.counter(
        f"swing_shadow_{_name}_total", f"{_help}, weighted, after warm-up.", partial(_sums, _measure), ["policy"]
    )
SHADOW.gauge(
    "swing_shadow_placement_ratio",
    "The gate's figures in one placement, after warm-up.",
    _by_placement,
    ["placement", "figure"],
)
SHADOW.gauge(
    "swing_shadow_cms_sweep_ratio",
    "The figures of the CMS filter alone at one cut-off.",
    _by_cms_cutoff,
    ["cutoff", "figure"],
)
SHADOW.gauge(
    "swing_shadow_unknown_ratio",
    "The share of slates that were trimmed with no logged chance of being shown whole. Shadow figures leave them out.",
    lambda reading: support_of(reading.ledger.tally).cannot_tell,
)
