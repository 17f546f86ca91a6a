"""Who pays for the gate's decisions: the advertisers that lose most, and the queries that most often get no ads."""

from collections import Counter
from dataclasses import dataclass, field
from heapq import nlargest
from typing import NamedTuple

KEPT = 10_000
"""Names that are tracked. Beyond twice as many, the smallest are forgotten, so a figure may fall short of the truth."""
LISTED = 15
MAX_TEXT = 120


class Payer(NamedTuple):
    """An advertiser, or an ad that names none."""

    kind: str
    id: str
    title: str


@dataclass(slots=True)
class Loss:
    kind: str
    id: str
    title: str
    clicks: float = 0.0
    revenue: float = 0.0
    clicks_lost: float = 0.0
    revenue_lost: float = 0.0


@dataclass(frozen=True, slots=True)
class WithheldQuery:
    query: str
    withheld: int


@dataclass(slots=True, eq=False)
class Losses:
    payers: dict[str, Loss] = field(default_factory=dict)
    queries: dict[str, int] = field(default_factory=dict)

    def add_click(self, payer: Payer, weight: float, price: float, lost: bool) -> None:
        name = f"{payer.kind} {payer.id}"
        loss = self.payers.get(name) or self.payers.setdefault(name, Loss(payer.kind, payer.id, payer.title[:MAX_TEXT]))
        loss.clicks += weight
        loss.revenue += weight * price
        loss.clicks_lost += weight * lost
        loss.revenue_lost += weight * price * lost
        if len(self.payers) > 2 * KEPT:
            self.payers = dict(nlargest(KEPT, self.payers.items(), key=lambda each: _severity(each[1])))

    def add_withheld(self, queries: list[str]) -> None:
        for query, count in Counter([query[:MAX_TEXT] for query in queries]).items():
            self.queries[query] = self.queries.get(query, 0) + count
        if len(self.queries) > 2 * KEPT:
            self.queries = dict(Counter(self.queries).most_common(KEPT))

    def largest(self) -> list[Loss]:
        return [loss for loss in nlargest(LISTED, self.payers.values(), key=_severity) if loss.clicks_lost]

    def most_withheld(self) -> list[WithheldQuery]:
        return [WithheldQuery(*each) for each in Counter(self.queries).most_common(LISTED)]


def _severity(loss: Loss) -> tuple[float, float, float]:
    return loss.revenue_lost, loss.clicks_lost, loss.clicks
