"""Everything that a replay found. This is the shape of `swing replay --json`."""

from dataclasses import dataclass, fields, is_dataclass, replace
from datetime import datetime
from decimal import Decimal
from typing import Any

import msgspec

from stream.counts import DELAY_BOUNDS_S
from stream.events.schema import datetime_of
from stream.lift.figures import AFTER_WARM_UP, WHOLE_LOG, ModelFigures, PolicyFigures
from stream.lift.live import LiveFigures, live_figures
from stream.lift.planning import DaysNeeded
from stream.lift.shadow import PolicyIntervals
from stream.lift.support import Support
from stream.report.answer import Answer, answer_of, as_measured, warnings_of
from stream.report.details import DetailFigures
from stream.report.findings import (
    Curves,
    Findings,
    Finished,
    Part,
    Placement,
    Setup,
    Training,
    curves_of,
    findings_of,
    placements_of,
)
from stream.report.period import Period
from stream.report.reasons import faults_of

KINDS = {
    **dict.fromkeys(("policies", "after_warm_up", "placements", "curves", "compared"), "shadow_estimate"),
    "live": "live",
}


@dataclass(frozen=True, slots=True)
class Summary:
    answer: Answer
    warnings: list[str]
    records: int
    requests: int
    clicks: int
    revenue: Decimal
    missing_prices: int
    used: dict[str, int]
    rejected: dict[str, int]
    rejected_revenue: dict[str, Decimal]
    click_delays_s: dict[str, int]
    """Joined clicks by the first bound that their delay does not exceed."""
    first_request: datetime
    last_request: datetime
    sample: float
    setup: Setup
    training: Training
    kinds: dict[str, str]
    models: dict[str, ModelFigures]
    policies: dict[str, PolicyFigures]
    intervals: dict[str, PolicyIntervals]
    support: Support
    after_warm_up: Part
    days_needed: DaysNeeded
    live: list[LiveFigures]
    """One for each objective and holdout share that was live, oldest first."""
    compared: dict[str, Findings]
    placements: dict[str, Placement]
    """After warm-up, if the log got that far."""
    curves: Curves
    details: DetailFigures | None

    @property
    def faults(self) -> dict[str, int]:
        return faults_of(self.rejected)

    def json(self, indent: int = 2) -> bytes:
        encoded = msgspec.json.Encoder(decimal_format="number").encode(_plain(self))
        return msgspec.json.format(encoded, indent=indent) + b"\n"


def summarize(
    main: Finished,
    period: Period,
    sample: float,
    variants: dict[str, Finished],
    classifiers: dict[str, ModelFigures],
    details: DetailFigures | None,
) -> Summary:
    learner, span_us = main.learner, round(period.span_us * sample)
    counts, comparisons = learner.ledger.counts, learner.ledger.comparisons
    findings = findings_of(main, span_us)
    answer = answer_of(findings, counts, sample)
    if comparisons.current:
        answer = replace(answer, measured=as_measured(live_figures(comparisons.current)))
    rejected = {reason: records for reason, records in sorted(counts.rejected.items()) if records}
    return Summary(
        answer=answer,
        warnings=warnings_of(findings, counts),
        records=counts.records,
        requests=counts.requests,
        clicks=counts.clicks,
        revenue=_trimmed(counts.revenue),
        missing_prices=counts.missing_prices,
        used={kind: records for kind, records in sorted(counts.used.items()) if records},
        rejected=rejected,
        rejected_revenue={
            reason: _trimmed(amount) for reason in rejected if (amount := counts.rejected_revenue.get(reason))
        },
        click_delays_s=dict(zip([*map(str, DELAY_BOUNDS_S), "more"], counts.click_delays.tolist(), strict=True)),
        first_request=datetime_of(period.first_us),
        last_request=datetime_of(period.last_us),
        sample=sample,
        setup=findings.setup,
        training=findings.training,
        kinds=KINDS,
        models=findings.models | classifiers,
        policies=findings.whole_log.policies,
        intervals=findings.whole_log.intervals,
        support=findings.whole_log.support,
        after_warm_up=findings.after_warm_up,
        days_needed=findings.days_needed,
        live=list(map(live_figures, comparisons.kept)),
        compared={name: findings_of(each, span_us) for name, each in variants.items()},
        placements=placements_of(learner, AFTER_WARM_UP if findings.after_warm_up.requests else WHOLE_LOG),
        curves=curves_of(learner.ledger.tally, main.model, findings),
        details=details,
    )


def _trimmed(amount: Decimal) -> Decimal:
    """Without trailing zeros, however it was summed."""
    return amount.normalize() if amount % 1 else Decimal(int(amount))


def _plain(value: Any) -> Any:
    """Records as objects, named tuples included, and numpy's numbers as Python's."""
    if is_dataclass(value):
        value = {each.name: getattr(value, each.name) for each in fields(value)}
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {name: _plain(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    return value.item() if hasattr(value, "item") else value
