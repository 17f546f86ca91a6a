"""The figures of cuts that were not taken: any coverage, and any CMS or TCS cut-off.

Expected clicks here use the position CTRs known at the time, so adjusted lifts are close to those of
`policy_figures`, not equal to them.
"""

import numpy as np

from features.jit import Array
from stream.lift.figures import WITH_A_MODEL, PolicyFigures, compare
from stream.lift.tally import Tally
from stream.policy.curves import REQUESTS, kept_by_cut
from stream.policy.decider import ALWAYS, CMS_CURVE, GATE, GATE_CURVES, POLICIES, STEPS, TCS_CURVE, new_decider


def by_coverage(
    tally: Tally, coverages: list[float], phases: slice = WITH_A_MODEL, gate_curve: int = GATE_CURVES
) -> dict[str, list[PolicyFigures | None]]:
    """Each policy but `always` at each coverage, or None where it cannot go that low.

    `gate_curve` is the gate's CMS cut-off, as in a decider's `curves[GATE]`.
    """
    curves = new_decider()["curves"][0]
    curves[GATE] = gate_curve
    cuts = {name: _cuts(tally, phases, curves[policy]) for policy, name in enumerate(POLICIES) if policy != ALWAYS}
    return {name: [_between_cuts(kept, coverage) for coverage in coverages] for name, kept in cuts.items()}


def by_cms_cutoff(tally: Tally, phases: slice = WITH_A_MODEL) -> dict[float, PolicyFigures]:
    """The filter alone, at each cut-off from 0 to 1."""
    return _by_cutoff(_cuts(tally, phases, CMS_CURVE))


def by_tcs_cutoff(tally: Tally, phases: slice = WITH_A_MODEL) -> dict[float, PolicyFigures]:
    """Showing nothing for queries whose top category scores less, at each cut-off from 0 to 1."""
    return _by_cutoff(_cuts(tally, phases, TCS_CURVE))


def _cuts(tally: Tally, phases: slice, curve: int) -> Array:
    """The measures of always showing, then those that each cut keeps."""
    levels = tally.curves[phases, curve].sum(axis=0)
    return kept_by_cut(np.concatenate([levels[:1], levels]))


def _by_cutoff(kept: Array) -> dict[float, PolicyFigures]:
    return {cut / STEPS: compare(measures, kept[0]) for cut, measures in enumerate(kept[1:])}


def _between_cuts(kept: Array, coverage: float) -> PolicyFigures | None:
    """What tossing a coin between the two nearest cuts would keep."""
    requests = kept[:, REQUESTS]
    wanted = coverage * requests[0]
    if not requests[0] or not requests[-1] <= wanted <= requests[0]:
        return None
    cut = int(np.argmax(requests <= wanted))
    looser = (wanted - requests[cut]) / (requests[cut - 1] - requests[cut]) if cut else 0.0
    return compare(kept[cut] + looser * (kept[cut - 1] - kept[cut]), kept[0])
