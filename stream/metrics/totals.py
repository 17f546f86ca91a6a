"""Exact totals since the deployment began. Only the worker that is the learner has them."""

from math import inf

from stream.counts import DELAY_BOUNDS_S
from stream.metrics.metric import Metrics
from stream.metrics.reading import Reading

UNJOINED = ("click_without_impression", "click_on_unshown_ad", "click_after_window")
USUAL_REASONS = ("invalid_json", "missing_field", "invalid_field", "unknown_type", "over_limit", *UNJOINED)
"""Reported from zero: Prometheus sees no growth in the first value of a series."""

TOTALS = Metrics[Reading]()
TOTALS.gauge(
    "swing_learner_commit_timestamp_seconds",
    "When the learner last committed. If two workers report one, the later is the learner.",
    lambda reading: reading.taken_at_s,
)
TOTALS.counter("swing_requests_total", "Impressions used.", lambda reading: reading.ledger.counts.requests)
TOTALS.counter("swing_clicks_total", "Clicks joined to a shown ad.", lambda reading: reading.ledger.counts.clicks)
TOTALS.counter(
    "swing_revenue_total", "The prices of joined clicks, in their unit.", lambda reading: reading.ledger.counts.revenue
)
TOTALS.counter(
    "swing_missing_prices_total",
    "Joined clicks that had no price.",
    lambda reading: reading.ledger.counts.missing_prices,
)
TOTALS.counter(
    "swing_used_records_total",
    "Records used, by type of event.",
    lambda reading: reading.ledger.counts.used.items(),
    ["type"],
)
TOTALS.counter(
    "swing_rejected_records_total",
    "Records not used, by reason.",
    lambda reading: (dict.fromkeys(USUAL_REASONS, 0) | reading.ledger.counts.rejected).items(),
    ["reason"],
)
TOTALS.counter(
    "swing_rejected_revenue_total",
    "The prices of rejected clicks, by reason.",
    lambda reading: reading.ledger.counts.rejected_revenue.items(),
    ["reason"],
)
TOTALS.histogram(
    "swing_click_delay_seconds",
    "From an impression to its joined click.",
    lambda reading: zip((*DELAY_BOUNDS_S, inf), reading.ledger.counts.click_delays, strict=True),
)
