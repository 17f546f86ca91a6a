"""How much of a log can say what always showing would have got."""

from math import sqrt
from typing import NamedTuple

from stream.lift.figures import WHOLE_LOG, ratio
from stream.lift.tally import Tally

_ERRORS, _FACTOR = 5.0, 2.0


class Support(NamedTuple):
    slates: int
    """Requests that had a slate."""
    withheld: int
    """Those of them that a gate trimmed or blanked."""
    explored: int
    """Those that it would have, but showed whole by chance. Weighted, they stand for the withheld ones."""
    chances_hold: bool
    """False if far more or fewer were explored than the logged `p_show` promise. The weights are then wrong."""
    cannot_tell: float | None
    """The share of slates for which the log cannot tell what showing them whole gets. Shadow figures, always
    showing's included, cannot be trusted for these: they describe the other requests."""


def support_of(tally: Tally, phases: slice = WHOLE_LOG) -> Support:
    slates, no_chance = tally.slates[phases].sum(axis=0)
    explored, unexplored, promised = tally.chances[phases].sum(axis=0)
    # A gate may draw once for each user, so a difference must be large as well as unlikely.
    unlikely = abs(explored - promised) > _ERRORS * sqrt(max(explored, promised))
    chances_hold = not unlikely or promised / _FACTOR < explored < promised * _FACTOR
    unknown = no_chance + (0 if chances_hold and explored else unexplored)
    return Support(int(slates), int(no_chance + unexplored), int(explored), bool(chances_hold), ratio(unknown, slates))
