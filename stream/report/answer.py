"""The result in plain words. It claims a gain only where the interval leaves out zero."""

from dataclasses import dataclass
from typing import Literal

from stream.console.words import between, change, counted, days, listed, percent
from stream.counts import Counts
from stream.lift.live import Contrast, LiveFigures
from stream.lift.sequences import MIN_EVENTS, Interval
from stream.policy.budget import CLICKS_TO_DECIDE
from stream.report.findings import Findings, Part
from stream.report.reasons import faults_of

MAX_UNKNOWN = 0.01
"""With a larger share of slates for which the log cannot tell, there is no answer."""
_NOTHING, _NEARLY_ALL = 5e-4, 0.98


@dataclass(frozen=True, slots=True)
class Answer:
    verdict: Literal["gain", "no_gain", "too_little_data", "no_clicks", "cannot_tell"]
    headline: str
    sentences: list[str]
    live_test: str | None = None
    """How long it would take, where there is a gain to test."""
    measured: str | None = None
    """What a gate that was live in the log really did. The rest is a shadow estimate."""


def answer_of(findings: Findings, counts: Counts, sample: float) -> Answer:
    """`sample` is the share of the log's users that were replayed."""
    warm, unknown = findings.after_warm_up, findings.whole_log.support.cannot_tell or 0
    gate, interval = warm.policies["gate"], warm.intervals["gate"].adjusted_ctr_lift
    if not counts.clicks:
        return Answer("no_clicks", "No click joined an impression, so nothing was learned.", _why_no_clicks(counts))
    if unknown > MAX_UNKNOWN:
        return Answer(
            "cannot_tell",
            "This log cannot tell what showing every ad would have earned.",
            [
                f"A gate removed ads from {percent(unknown)} of ad sets and logged no usable chance of showing them.",
                "Replay a time without a gate, or log the whole `decision` and keep policy.explore above 0.",
            ],
        )
    if warm.policies["always"].ads_shown and not gate.ads_shown:
        return Answer("no_gain", "No gain: the gate withholds every ad.", [_as_asked(findings)])
    if interval is None:
        return Answer("too_little_data", "There is too little data to say.", _why_too_little(findings, counts, sample))
    if gate.ads_shown >= warm.policies["always"].ads_shown * (1 - _NOTHING):
        return Answer("no_gain", "No gain: the gate withholds next to nothing.", [_why_nothing(findings)])
    if interval.sign <= 0:
        doubt = "That is no better than withholding ads at random" + (
            "." if interval.sign else ", as far as this log shows."
        )
        return Answer("no_gain", "No gain is proven.", [*_effects(findings), doubt])
    kept = ("clicks", gate.clicks_kept) if gate.revenue_kept is None else ("revenue", gate.revenue_kept)
    withheld, fewer = _withheld(warm)
    action = f"Withhold {percent(withheld, 0)} of ad sets" if withheld >= 0.01 else f"Show {percent(fewer)} fewer ads"
    headline = (
        f"{action}, keep {percent(kept[1])} of {kept[0]}, and lift adjusted CTR by {percent(gate.adjusted_ctr_lift)}."
    )
    return Answer("gain", headline, _effects(findings), _test_length(findings))


def _withheld(part: Part) -> tuple[float, float]:
    """The gate's shares of ad sets and of ads."""
    gate = part.policies["gate"]
    return 1 - (gate.coverage or 0), 1 - gate.ads_shown / part.policies["always"].ads_shown


def _effects(findings: Findings) -> list[str]:
    warm = findings.after_warm_up
    gate, intervals = warm.policies["gate"], warm.intervals["gate"]
    withheld, fewer = _withheld(warm)
    kept = f"{percent(gate.clicks_kept)} of clicks{_reach(intervals.clicks_kept)}"
    if gate.revenue_kept is not None:
        kept = f"{percent(gate.revenue_kept)} of revenue{_reach(intervals.revenue_kept)} and {kept}"
    return [
        f"After warm-up, the gate would have withheld {percent(withheld)} of "
        f"{counted(warm.requests, 'ad set')} and shown {percent(fewer)} fewer ads.",
        f"It would have kept {kept}.",
        f"CTR, adjusted for placement and position, changes by {change(gate.adjusted_ctr_lift)} "
        f"(95% interval {between(intervals.adjusted_ctr_lift, change)}).",
    ]


def _reach(interval: Interval | None) -> str:
    return f" ({between(interval, percent)})" if interval else ""


def _test_length(findings: Findings) -> str | None:
    lift, revenue = findings.days_needed
    if lift is None:
        return None
    cost = "" if revenue is None else f", and {days(revenue)} to detect the change in revenue"
    return (
        f"At this log's traffic, a live test with a {findings.setup.holdout * 100:g}% holdout needs {days(lift)} "
        f"to confirm the lift{cost}. Take these as minimums, and run it for whole weeks."
    )


def _why_nothing(findings: Findings) -> str:
    setup = findings.setup
    if setup.objective == "keep_revenue" and setup.target < 1:
        return "It found no ads that clearly get fewer clicks than others in the same places, so it shows them all."
    return _as_asked(findings)


def _as_asked(findings: Findings) -> str:
    return f"That is what {findings.setup.objective} = {findings.setup.target:g} asks for on this log."


def _why_too_little(findings: Findings, counts: Counts, sample: float) -> list[str]:
    setup, warm = findings.setup, findings.after_warm_up
    more = "a longer log" if sample == 1 else "a larger `--sample` or a longer log"
    if warm.requests:
        clicks = counted(warm.policies["always"].clicks, "click")
        return [
            f"Warm-up left {counted(warm.requests, 'ad set')} with {clicks}. An interval needs at least "
            f"{MIN_EVENTS} clicks from many different users: replay {more}."
        ]
    needed, training = CLICKS_TO_DECIDE[setup.objective], findings.training
    if (training.clicked_share or 0) > _NEARLY_ALL:
        return [
            "Nearly every request in this log has a click, so a model cannot learn which ones get none.",
            "Include the requests that were not clicked.",
        ]
    if training.clicked_requests < needed:
        sooner = "" if setup.objective == "coverage" else ", or set `--coverage`, which needs far fewer"
        return [
            f"The gate shows every ad until a model has learned from about {needed:,} clicked requests, in whole "
            f"batches. This log ended before that, with {counted(counts.clicks, 'click')}.",
            f"Replay {more}{sooner}.",
        ]
    if not training.sound:
        return [
            "No model passed its checks for calibration and for beating the base rate, so the gate showed every ad."
        ]
    return [
        f"A click is known only one join window ({setup.window_s:g} s) after its request, and the gate needs a few "
        "such windows to learn a model and try it out. This log ended before that.",
        "Replay a longer time, or set a shorter `--window` if clicks come sooner.",
    ]


def _why_no_clicks(counts: Counts) -> list[str]:
    clicks = {reason: records for reason, records in counts.rejected.items() if "click" in reason and records}
    cause = f"The clicks were rejected: {listed(clicks)}." if clicks else "No click event was read."
    return [cause, "`swing check` on the same files looks for the cause."]


def as_measured(live: LiveFigures) -> str:
    if live.sample_ratio.mismatch:
        return (
            f"The live comparison cannot be trusted: the holdout has {percent(live.sample_ratio.observed)} of users, "
            f"not the {percent(live.sample_ratio.configured)} that was set."
        )
    if not live.acted:
        return "The gate that was live in this log has withheld nothing yet."
    ctr, revenue = live.contrasts["adjusted_ctr"], live.contrasts["revenue_per_request"]
    money = f" and revenue per request by {_contrast(revenue)}" if revenue.holdout else ""
    return f"Measured live against the holdout, the gate in this log changed adjusted CTR by {_contrast(ctr)}{money}."


def _contrast(contrast: Contrast) -> str:
    if contrast.interval is None:
        return f"{change(contrast.lift)} (too little data for an interval)"
    unproven = "" if contrast.interval.sign else ", so no change is proven"
    return f"{change(contrast.lift)} ({between(contrast.interval, change)}{unproven})"


def warnings_of(findings: Findings, counts: Counts) -> list[str]:
    """What should lower a reader's trust in the answer."""
    found, setup, support = [], findings.setup, findings.whole_log.support
    faults = faults_of(counts.rejected)
    lost_clicks = sum(records for reason, records in faults.items() if reason.startswith("click_"))
    if counts.clicks and lost_clicks > 0.1 * (counts.clicks + lost_clicks):
        found.append(
            f"{percent(lost_clicks / (counts.clicks + lost_clicks))} of clicks did not join: run `swing check`."
        )
    if (others := sum(faults.values()) - lost_clicks) > 0.05 * (sum(counts.used.values()) + others):
        found.append(f"{percent(others / counts.records)} of records are malformed or repeated: run `swing check`.")
    if counts.clicks and not counts.revenue:
        found.append(
            "No click has a price above 0, so there are no revenue figures, and a revenue budget counts clicks."
        )
    elif counts.missing_prices:
        found.append(f"Clicks without a price add nothing to revenue: there are {counts.missing_prices:,}.")
    if not support.chances_hold:
        found.append("The logged p_show does not match how often ads were shown, so the weights are wrong.")
    if 0 < (support.cannot_tell or 0) <= MAX_UNKNOWN:
        found.append(
            f"For {percent(support.cannot_tell)} of ad sets the log cannot tell what showing them whole earns. "
            "The estimates describe the others."
        )
    kept = findings.after_warm_up.intervals["gate"].revenue_kept
    if setup.objective == "keep_revenue" and kept and kept.high < setup.target:
        found.append(f"The gate kept less revenue than the {percent(setup.target)} that it aimed for.")
    return found
