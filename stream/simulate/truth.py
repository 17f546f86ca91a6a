"""What really happened, and what would have happened on average."""

from collections import Counter
from dataclasses import dataclass, field
from decimal import Decimal

import numpy as np

from features.jit import Array
from stream.simulate.records import encode_lines


@dataclass(frozen=True, slots=True)
class Chances:
    """A block's hidden truth. The matrices have a row per request and a column per position in the planned slate."""

    request_ids: list[str]
    ts_ms: Array
    groups: Array
    planned: list[list[str]]
    shown: Array
    """Whether each planned ad was shown."""
    p_click: Array
    """Each ad's click chance where it was shown, or 0."""
    p_always: Array
    """The same, had the whole slate been shown."""
    prices: Array

    def lines(self) -> bytes:
        """One JSON line per request, with lists in the order of `planned`."""
        columns = {
            "shown": self.shown,
            "p_click": self.p_click,
            "revenue": self.p_click * self.prices,
            "p_always": self.p_always,
            "revenue_always": self.p_always * self.prices,
        }
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        return encode_lines(
            [
                {"request_id": request_id, "group": group, "planned": planned}
                | {name: values[: len(planned)] for name, values in zip(columns, row, strict=True)}
                for request_id, group, planned, row in zip(
                    self.request_ids, self.groups, self.planned, rows, strict=True
                )
            ]
        )


@dataclass(slots=True)
class Truth:
    """Totals so far. `requests`, `clicks` and `revenue` are what an exact join of the whole log finds."""

    requests: int = 0
    clicks: int = 0
    revenue: Decimal = Decimal(0)
    outcomes: int = 0
    records: int = 0
    """Everything delivered, with the catalogue and the faults."""
    covered: int = 0
    """Requests with an ad shown."""
    ads_shown: int = 0
    ads_planned: int = 0
    expected_clicks: float = 0
    expected_revenue: float = 0
    always_clicks: float = 0
    """Expected, had every slate been shown whole."""
    always_revenue: float = 0
    faults: Counter[str] = field(default_factory=Counter)
    """How many records each fault added, delayed or lost."""

    def add(self, chances: Chances) -> None:
        self.requests += len(chances.request_ids)
        self.covered += int(chances.shown.any(axis=1).sum())
        self.ads_shown += int(chances.shown.sum())
        self.ads_planned += sum(map(len, chances.planned))
        self.expected_clicks += float(chances.p_click.sum())
        self.expected_revenue += float(np.sum(chances.p_click * chances.prices))
        self.always_clicks += float(chances.p_always.sum())
        self.always_revenue += float(np.sum(chances.p_always * chances.prices))
