"""A backtest's figures. This is the shape of `swing replay --json`."""

from dataclasses import dataclass
from decimal import Decimal

import msgspec

from stream.lift.figures import AFTER_WARM_UP, WITH_A_MODEL, ModelFigures, PolicyFigures, model_figures, policy_figures
from stream.lift.ledger import Ledger

SHADOW = "shadow_estimate"


@dataclass(frozen=True, slots=True)
class AfterWarmUp:
    requests: int
    policies: dict[str, PolicyFigures]


@dataclass(frozen=True, slots=True)
class Summary:
    records: int
    requests: int
    clicks: int
    revenue: Decimal
    missing_prices: int
    used: dict[str, int]
    rejected: dict[str, int]
    rejected_revenue: dict[str, Decimal]
    kinds: dict[str, str]
    models: dict[str, ModelFigures]
    policies: dict[str, PolicyFigures]
    after_warm_up: AfterWarmUp

    def json(self) -> bytes:
        return msgspec.json.format(msgspec.json.Encoder(decimal_format="number").encode(self)) + b"\n"


def summarize(ledger: Ledger) -> Summary:
    counts, tally = ledger.counts, ledger.tally
    return Summary(
        records=counts.records,
        requests=counts.requests,
        clicks=counts.clicks,
        revenue=_plain(counts.revenue),
        missing_prices=counts.missing_prices,
        used=dict(sorted(counts.used.items())),
        rejected=dict(sorted(counts.rejected.items())),
        rejected_revenue={reason: _plain(amount) for reason, amount in sorted(counts.rejected_revenue.items())},
        kinds={"policies": SHADOW, "after_warm_up": SHADOW},
        models=model_figures(tally.predictions[WITH_A_MODEL].sum(axis=0)),
        policies=policy_figures(tally),
        after_warm_up=AfterWarmUp(int(tally.slates[AFTER_WARM_UP, 0].sum()), policy_figures(tally, AFTER_WARM_UP)),
    )


def _plain(amount: Decimal) -> Decimal:
    return amount.normalize() if amount % 1 else Decimal(int(amount))
