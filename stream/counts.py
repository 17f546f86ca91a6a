"""Exact totals. Every record read ends in `used` or in `rejected`."""

from dataclasses import dataclass, field
from decimal import Decimal
from functools import partial

import numpy as np

from features.jit import Array
from stream.events.blocks import NO_PRICE

DELAY_BOUNDS_S = (0, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800, 3600)


@dataclass(slots=True)
class Counts:
    used: dict[str, int] = field(default_factory=dict)
    """By event type."""
    rejected: dict[str, int] = field(default_factory=dict)
    """By reason."""
    revenue: Decimal = Decimal(0)
    rejected_revenue: dict[str, Decimal] = field(default_factory=dict)
    missing_prices: int = 0
    """Joined clicks without a price."""
    click_delays: Array = field(default_factory=partial(np.zeros, len(DELAY_BOUNDS_S) + 1, np.int64))
    """Joined clicks by the first of `DELAY_BOUNDS_S` that their delay does not exceed."""

    @property
    def requests(self) -> int:
        return self.used.get("impression", 0)

    @property
    def clicks(self) -> int:
        return self.used.get("click", 0)

    @property
    def records(self) -> int:
        return sum(self.used.values()) + sum(self.rejected.values())

    def use(self, kind: str, records: int) -> None:
        if records:
            self.used[kind] = self.used.get(kind, 0) + int(records)

    def reject(self, reason: str, records: int = 1) -> None:
        if records:
            self.rejected[reason] = self.rejected.get(reason, 0) + int(records)

    def use_clicks(self, prices_nanos: Array, delays_us: Array) -> None:
        self.use("click", len(prices_nanos))
        self.revenue += _total(prices_nanos)
        self.missing_prices += int((prices_nanos == NO_PRICE).sum())
        buckets = np.searchsorted(DELAY_BOUNDS_S, delays_us / 1e6)
        self.click_delays += np.bincount(buckets, minlength=len(self.click_delays))

    def reject_clicks(self, reason: str, prices_nanos: Array) -> None:
        if len(prices_nanos):
            self.reject(reason, len(prices_nanos))
            self._reject_revenue(reason, _total(prices_nanos))

    def add(self, other: "Counts") -> None:
        for kind, records in other.used.items():
            self.use(kind, records)
        for reason, records in other.rejected.items():
            self.reject(reason, records)
        for reason, amount in other.rejected_revenue.items():
            self._reject_revenue(reason, amount)
        self.revenue += other.revenue
        self.missing_prices += other.missing_prices
        self.click_delays += other.click_delays

    def negated(self) -> "Counts":
        """What takes these counts back when it is added."""
        return Counts(
            {kind: -records for kind, records in self.used.items()},
            {reason: -records for reason, records in self.rejected.items()},
            -self.revenue,
            {reason: -amount for reason, amount in self.rejected_revenue.items()},
            -self.missing_prices,
            -self.click_delays,
        )

    def _reject_revenue(self, reason: str, amount: Decimal) -> None:
        self.rejected_revenue[reason] = self.rejected_revenue.get(reason, Decimal(0)) + amount


def _total(prices_nanos: Array) -> Decimal:
    return Decimal(sum(prices_nanos[prices_nanos > 0].tolist())).scaleb(-9)
