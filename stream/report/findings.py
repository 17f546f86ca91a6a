"""What one backtest's ledger says, in the shapes that the JSON has."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from features.jit import Array
from stream.lift.figures import (
    AFTER_WARM_UP,
    WHOLE_LOG,
    WITH_A_MODEL,
    ModelFigures,
    PolicyFigures,
    compare,
    model_figures,
    placement_sums,
    policy_figures,
    prediction_sums,
    ratio,
)
from stream.lift.planning import DaysNeeded, days_needed
from stream.lift.shadow import PolicyIntervals, policy_intervals
from stream.lift.support import Support, support_of
from stream.lift.sweeps import by_cms_cutoff, by_coverage, by_tcs_cutoff
from stream.lift.tally import CLICKED, PREDICTED, UNCLICKED, Tally
from stream.pipeline.learner import Learner
from stream.policy.curves import REQUESTS
from stream.policy.decider import ALWAYS, GATE, MODELS
from stream.version import Model

TWENTIETHS = [step / 20 for step in range(21)]
CALIBRATION_GROUPS = 10


class Finished(NamedTuple):
    """A backtest's learner, and the last model that was in use."""

    learner: Learner
    model: Model


@dataclass(frozen=True, slots=True)
class Part:
    """Each policy over some of the requests."""

    requests: int
    """Those that had a slate."""
    policies: dict[str, PolicyFigures]
    intervals: dict[str, PolicyIntervals]
    support: Support


@dataclass(frozen=True, slots=True)
class Setup:
    objective: str
    target: float
    model: str
    cms_cutoff: float
    """The one that the gate ended on."""
    holdout: float
    window_s: float


@dataclass(frozen=True, slots=True)
class Training:
    """Where the learner stood at the end."""

    clicked_requests: int
    clicked_share: float | None
    """Of its recent examples."""
    sound: bool
    """Whether any model passed the checks for publication."""


@dataclass(frozen=True, slots=True)
class Findings:
    setup: Setup
    training: Training
    models: dict[str, ModelFigures]
    whole_log: Part
    after_warm_up: Part
    days_needed: DaysNeeded


@dataclass(frozen=True, slots=True)
class CalibrationPoint:
    requests: float
    predicted: float
    observed: float


@dataclass(frozen=True, slots=True)
class Placement:
    requests: float
    always: PolicyFigures
    gate: PolicyFigures


@dataclass(frozen=True, slots=True)
class Curves:
    covers: str
    """`after_warm_up`, or `with_a_model` where warm-up left too few clicks. The cut-offs cover the whole log."""
    by_coverage: dict[str, list[PolicyFigures]]
    by_cms_cutoff: dict[str, PolicyFigures]
    by_tcs_cutoff: dict[str, PolicyFigures]
    calibration: dict[str, list[CalibrationPoint]]
    """Requests with a model, in groups of about equal size by predicted chance."""


def findings_of(finished: Finished, span_us: int) -> Findings:
    """`span_us` is the time in which the whole site has this much traffic."""
    learner, model = finished
    tally, terms, chosen = learner.ledger.tally, model.terms, MODELS[model.decider["model"][0]]
    models, window_s = learner.knowledge.models, learner.settings.join.window
    return Findings(
        setup=Setup(terms.objective, terms.target, chosen, model.cms_cutoff, terms.holdout, window_s),
        training=Training(models.clicks, ratio(models.record.clicks, models.record.weight), model.clicks > 0),
        models=model_figures(prediction_sums(tally)),
        whole_log=_part(tally, WHOLE_LOG),
        after_warm_up=_part(tally, AFTER_WARM_UP),
        days_needed=days_needed(tally, span_us, terms.holdout, acting=(1 - terms.explore) * terms.rollout),
    )


def curves_of(tally: Tally, model: Model, findings: Findings) -> Curves:
    enough = findings.after_warm_up.intervals["gate"].clicks_kept is not None
    gate_curve = int(model.decider["curves"][0, GATE])
    found = by_coverage(tally, TWENTIETHS[:0:-1], AFTER_WARM_UP if enough else WITH_A_MODEL, gate_curve)
    cms, tcs = by_cms_cutoff(tally, WHOLE_LOG), by_tcs_cutoff(tally, WHOLE_LOG)
    bins = prediction_sums(tally)
    return Curves(
        covers="after_warm_up" if enough else "with_a_model",
        by_coverage={name: [point for point in points if point] for name, points in found.items()},
        by_cms_cutoff={f"{cutoff:g}": cms[cutoff] for cutoff in TWENTIETHS},
        by_tcs_cutoff={f"{cutoff:g}": tcs[cutoff] for cutoff in TWENTIETHS},
        calibration={name: _calibration(bins[index]) for index, name in enumerate(MODELS)},
    )


def placements_of(learner: Learner, phases: slice) -> dict[str, Placement]:
    """The busiest first."""
    sums, names = placement_sums(learner.ledger.tally, phases), learner.knowledge.positions.names
    found = {
        name: Placement(
            float(own[ALWAYS, REQUESTS]), compare(own[ALWAYS], own[ALWAYS]), compare(own[GATE], own[ALWAYS])
        )
        for name, own in zip(names, sums, strict=False)
        if own[ALWAYS, REQUESTS]
    }
    return dict(sorted(found.items(), key=lambda each: -each[1].requests))


def _part(tally: Tally, phases: slice) -> Part:
    support = support_of(tally, phases)
    return Part(support.slates, policy_figures(tally, phases), policy_intervals(tally, phases), support)


def _calibration(bins: Array) -> list[CalibrationPoint]:
    requests = bins[:, UNCLICKED] + bins[:, CLICKED]
    groups = ((np.cumsum(requests) - requests / 2) * CALIBRATION_GROUPS / (requests.sum() + 1e-6)).astype(int)
    sums = [np.bincount(groups, each).tolist() for each in (requests, bins[:, PREDICTED], bins[:, CLICKED])]
    return [
        CalibrationPoint(size, predicted / size, clicked / size)
        for size, predicted, clicked in zip(*sums, strict=True)
        if size
    ]
