"""What each cut of each curve would have kept."""

import numpy as np

from features.jit import Array, kernel
from stream.examples import Examples
from stream.policy.decider import CURVES, LEVELS

MEASURES = ("requests", "ads", "clicks", "expected", "revenue")
REQUESTS, ADS, CLICKS, EXPECTED, REVENUE = range(len(MEASURES))
"""`requests` are those with an ad. `expected` are the clicks that average ads would get in the same positions."""
SHAPE = (CURVES, LEVELS, len(MEASURES))


def curves_of(examples: Examples, expected: Array) -> Array:
    """The weighted measures at each level of each curve. `expected` has the average CTR of each slate ad's place."""
    curves = np.zeros(SHAPE)
    _add(examples.requests, examples.ads, examples.verdicts, expected, curves)
    return curves


def kept_by_cut(curves: Array) -> Array:
    """From measures by level to the measures that each cut keeps: `[..., cut, measure]`."""
    return np.cumsum(curves[..., :0:-1, :], axis=-2)[..., ::-1, :]


@kernel
def _add(requests: Array, ads: Array, verdicts: Array, expected: Array, curves: Array) -> None:
    end = 0
    for index in range(len(requests)):
        weight = requests[index].weight
        start, end = end, end + requests[index].planned
        for curve in range(CURVES if weight > 0 else 0):
            highest = 0
            for at in range(start, end):
                level = verdicts[at].levels[curve]
                highest = max(highest, level)
                curves[curve, level, ADS] += weight
                curves[curve, level, EXPECTED] += weight * expected[at]
                if ads[at].clicked:
                    curves[curve, level, CLICKS] += weight
                    curves[curve, level, REVENUE] += weight * ads[at].price if ads[at].price > 0 else 0.0
            curves[curve, highest, REQUESTS] += weight
