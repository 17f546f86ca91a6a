"""Treatment against holdout, measured. Lifts and sums begin when a live gate first withholds an ad."""

from functools import lru_cache, partial
from operator import attrgetter

from stream.lift.comparisons import ALL_REQUESTS, SLATES, UNDECIDED
from stream.lift.live import LiveFigures, live_figures
from stream.metrics.metric import Metrics, Rows
from stream.metrics.reading import Reading
from stream.metrics.shadow import bounded
from stream.policy.curves import ADS, CLICKS, EXPECTED, REQUESTS, REVENUE

ARMS = ("treatment", "holdout")


@lru_cache(maxsize=1)
def _current(reading: Reading) -> LiveFigures | None:
    comparison = reading.ledger.comparisons.current
    return live_figures(comparison) if comparison else None


def _value(path: str, reading: Reading) -> float | None:
    figures = _current(reading)
    return attrgetter(path)(figures) if figures else None


def _lifts(reading: Reading) -> Rows:
    if (figures := _current(reading)) and figures.acted:
        for name, contrast in figures.contrasts.items():
            yield from ((name, *each) for each in bounded(contrast.lift, contrast.interval))


def _outcome_lifts(reading: Reading) -> Rows:
    if (figures := _current(reading)) and figures.acted:
        for outcome, contrasts in figures.outcomes.items():
            for name, contrast in contrasts._asdict().items():
                yield from ((outcome, name, *each) for each in bounded(contrast.lift, contrast.interval))


def _sums(column: int, reading: Reading) -> Rows:
    if kept := [each for each in reading.ledger.comparisons.kept if each.acted]:
        yield from ((name, sum(each.sums[arm, :, column].sum() for each in kept)) for arm, name in enumerate(ARMS))


LIVE = Metrics[Reading]()
LIVE.gauge(
    "swing_live_lift_ratio",
    "Treatment over holdout, minus 1, since the objective or the holdout's share last changed.",
    _lifts,
    ["figure", "bound"],
)
LIVE.gauge("swing_live_outcome_lift_ratio", "The same for an outcome.", _outcome_lifts, ["outcome", "figure", "bound"])
for _name, _path, _help in (
    ("holdout_ratio", "observed", "The holdout's share of users."),
    ("configured_holdout_ratio", "configured", "The share that it should have."),
    ("sample_ratio_p_value", "p_value", "The chance of so large a difference. It holds however often it is looked at."),
):
    LIVE.gauge(f"swing_live_{_name}", _help, partial(_value, f"sample_ratio.{_path}"))
for _name, _column, _help in (
    ("requests", ALL_REQUESTS, "Requests since a live gate first withheld an ad."),
    ("undecided_requests", UNDECIDED, "Those without a logged decision, such as timeouts."),
    ("slates", SLATES, "Those that had a slate."),
    ("covered_requests", REQUESTS, "Those that showed an ad."),
    ("ads", ADS, "Ads shown."),
    ("clicks", CLICKS, "Their clicks."),
    ("expected_clicks", EXPECTED, "The clicks that average ads get in their positions."),
    ("revenue", REVENUE, "Their revenue."),
):
    LIVE.counter(f"swing_live_{_name}_total", _help, partial(_sums, _column), ["arm"])
