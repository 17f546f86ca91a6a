"""Turns the objective into cut-offs, from what each level of each curve has lately earned."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from features.jit import Array, Row, kernel
from stream.policy import curves
from stream.policy.curves import CLICKS, EXPECTED, REQUESTS, REVENUE, kept_by_cut
from stream.policy.decider import (
    ALWAYS,
    CMS_CUTOFFS,
    CURVES,
    GATE,
    GATE_CURVES,
    LEVELS,
    MAX_PLACEMENTS,
    MODEL_CURVES,
    MODELS,
    POLICIES,
    STEPS,
    THRESHOLD_CURVE,
    TOP,
)
from stream.settings.stages import PolicySettings

RECENT_SCORES = 16_384
RECENT_REQUESTS = 8_000
"""Coverage needs no clicks to be measured, so it rests on far fewer requests, and follows a changing model sooner."""
FLOOR_REQUESTS = 500
"""About how many of a placement's own latest requests its floor rests on."""
CLICKS_TO_DECIDE = {"keep_revenue": 3000, "min_value": 3000, "coverage": 100}
YOUNG_FADE = 0.5
"""Until the memory is full, the curves hold this much less than all clicks so far, the oldest counting least.

The first models are the worst. Remembered in full, their mistakes leave a third of the budget unspent."""
CLICKS_TO_FILTER = 250
"""Until the curves hold this many, `auto` filters nothing."""
PROOF = 3.0
"""Under a revenue budget, what the gate drops must get this many standard errors fewer clicks than average ads."""


@dataclass(slots=True, eq=False)
class Budget:
    basis: str = ""
    """The settings that give the levels their meaning."""
    curves: Array = field(default_factory=partial(np.zeros, curves.SHAPE))
    placements: Array = field(default_factory=partial(np.zeros, (MAX_PLACEMENTS + 1, LEVELS)))
    """Each placement's recent requests, by the level of the gate's model."""
    recent: Array = field(default_factory=partial(np.zeros, (0, len(MODELS) + 1), np.float32))
    """The latest requests' `ranked_by`."""
    requests: Array = field(default_factory=partial(np.zeros, (CURVES, LEVELS)))
    """Recent requests, by curve and level."""

    @property
    def clicks(self) -> float:
        return float(self.curves[MODEL_CURVES, :, CLICKS].sum())

    def add(self, new_curves: Array, placements: Array, levels: Array, fade: float) -> None:
        clicks = float(new_curves[MODEL_CURVES, :, CLICKS].sum())
        self.curves *= min(fade, 1 - YOUNG_FADE * clicks / max(self.clicks + clicks, 1))
        self.curves += new_curves
        counts = np.bincount(placements * LEVELS + levels, minlength=self.placements.size).reshape(-1, LEVELS)
        self.placements *= np.exp(-counts.sum(axis=1, keepdims=True) / FLOOR_REQUESTS)
        self.placements += counts

    def count(self, levels: Array, first_ads: Array) -> None:
        """Add slates, given each ad's level on each curve. A slate has its levels, shown or not, so needs no weight."""
        if len(first_ads):
            self.requests *= np.exp(-len(first_ads) / RECENT_REQUESTS)
            _count_slates(levels, first_ads, self.requests)

    def remember(self, ranked_by: Array) -> None:
        self.recent = np.concatenate([self.recent, ranked_by])[-RECENT_SCORES:]

    def has_earned(self, settings: PolicySettings, clicks_learned: int) -> bool:
        objective = settings.objective[0]
        measured = objective == "coverage" or self.clicks >= CLICKS_TO_DECIDE[objective] / 2 * (1 - YOUNG_FADE)
        return measured and clicks_learned >= CLICKS_TO_DECIDE[objective]

    def set_floors(self, decider: Row, settings: PolicySettings) -> None:
        """The best `min_coverage` of each placement's requests always get an ad."""
        objective, target = settings.objective
        floor = min(settings.min_coverage, target / 2) if objective == "coverage" else settings.min_coverage
        from_top = np.cumsum(self.placements[:, STEPS:0:-1] + 1 / STEPS, axis=1)
        if floor > 0:
            decider["floors"] = STEPS - np.argmax(from_top >= floor * from_top[:, -1:] - 1e-9, axis=1)

    def set_cuts(self, decider: Row, settings: PolicySettings) -> None:
        objective, target = settings.objective
        table = self.curves.copy()
        if objective == "coverage":
            table[..., REQUESTS] = self.requests
        quantiles = [THRESHOLD_CURVE, *range(MODEL_CURVES, len(table))]
        table[quantiles, 1:TOP, REQUESTS] += 1  # such levels are equally common by construction
        if not table[MODEL_CURVES, :, REVENUE].any():
            table[..., REVENUE] = table[..., CLICKS]
        kept, whole = kept_by_cut(table), table.sum(axis=1)
        cuts, merits = _best_cuts(kept, whole, objective, target)

        gate = GATE_CURVES + (int(np.argmax(merits[GATE_CURVES:])) if self.clicks >= CLICKS_TO_FILTER else 0)
        if objective == "keep_revenue" and not _proven(kept[gate, cuts[gate]], whole[gate]):
            gate, cuts[GATE_CURVES] = GATE_CURVES, 0
        decider["curves"][GATE] = gate
        for policy in range(len(POLICIES)):
            if policy != ALWAYS:
                decider["cuts"][policy] = cuts[decider["curves"][policy]]


@kernel
def _count_slates(levels: Array, first_ads: Array, requests: Array) -> None:
    for slate in range(len(first_ads)):
        end = first_ads[slate + 1] if slate + 1 < len(first_ads) else len(levels)
        for curve in range(CURVES):
            highest = 0
            for at in range(first_ads[slate], end):
                highest = max(highest, levels[at, curve])
            requests[curve, highest] += 1


def set_filter(decider: Row, settings: PolicySettings) -> None:
    """What the settings decide without any learning."""
    decider["by_revenue"], decider["tcs_cutoff"] = settings.rank_by == "revenue", settings.tcs_cutoff
    decider["cms_cutoffs"] = CMS_CUTOFFS if settings.cms_cutoff == "auto" else settings.cms_cutoff


def edges_of(values: Array, weights: Array | None = None) -> Array:
    """The quantiles between levels. With no values, everything is at the highest."""
    known = ~np.isnan(values)
    if not known.any():
        return np.full(STEPS - 1, -np.inf)
    shares = np.arange(1, STEPS) / STEPS
    if weights is None:
        return np.sort(values[known])[(shares * known.sum()).astype(int)]
    return np.quantile(values[known], shares, weights=weights[known], method="inverted_cdf")


def _best_cuts(kept: Array, whole: Array, objective: str, target: float) -> tuple[Array, Array]:
    """Each curve's cut, and how good it is beside the other curves."""
    if objective == "min_value":
        gains = kept[..., REVENUE] - target * kept[..., REQUESTS]
        return np.argmax(gains, axis=1), gains.max(axis=1)
    measure = REQUESTS if objective == "coverage" else REVENUE
    allowed = kept[..., measure] >= target * whole[:, None, measure] * (1 - 1e-12)
    drops_any = target < 1
    cuts = np.maximum(allowed.sum(axis=1) - 1, 0) * (drops_any & (whole[:, measure] > 0))
    chosen = kept[np.arange(len(kept)), cuts]
    adjusted_ctr = chosen[:, CLICKS] / np.maximum(chosen[:, EXPECTED], 1e-9)
    return cuts, np.where(allowed[:, 0] & drops_any, adjusted_ctr, -np.inf)


def _proven(kept: Array, whole: Array) -> bool:
    dropped = whole - kept
    if_average = dropped[EXPECTED] * whole[CLICKS] / max(whole[EXPECTED], 1e-9)
    return bool(if_average - dropped[CLICKS] > PROOF * np.sqrt(max(if_average, 1.0)))
