"""What a decision rests on: a model with its cut-offs, and the statistics behind its features."""

from bisect import bisect_right, insort
from dataclasses import dataclass
from operator import attrgetter

from features.extractor import Recipe
from features.jit import Array
from features.statistics.bundle import Statistics
from stream.policy.decider import DECIDING, GATE, GATE_CURVES

BEFORE_ALL_US = -1


@dataclass(frozen=True, slots=True)
class Terms:
    """The policy settings that a version was made under. Servers follow these, not their own settings."""

    objective: str
    target: float
    holdout: float
    explore: float
    rollout: float

    @property
    def comparison(self) -> str:
        """Treatment and holdout are compared afresh whenever this changes."""
        return f"{self.objective}={self.target:g},holdout={self.holdout:g}"


@dataclass(frozen=True, slots=True, eq=False)
class Model:
    """The small part of a version, about 40 KB."""

    number: int
    stamp_us: int
    """The latest event time that influenced it, window included."""
    trained_us: int
    """The stamp at which its weights last passed the checks for publication."""
    statistics_number: int
    recipe: Recipe
    terms: Terms
    decider: Array
    clicks: int
    """The clicked requests that it has learned from."""
    train_clicked: float
    train_unclicked: float
    """The shares of such requests that the learner wants rows of."""

    @property
    def name(self) -> str:
        """The `model_version` that is logged with each decision."""
        return f"{self.number}:{self.terms.comparison}"

    @property
    def deciding(self) -> bool:
        return bool(self.decider["phase"][0] == DECIDING)

    @property
    def cms_cutoff(self) -> float:
        """The one that the gate filters by."""
        decider = self.decider[0]
        return round(float(decider["cms_cutoffs"][decider["curves"][GATE] - GATE_CURVES]), 6)


@dataclass(frozen=True, slots=True, eq=False)
class Version:
    """Never changed once made. Successive versions share their statistics until the learner takes a new snapshot."""

    model: Model
    statistics: Statistics


_stamp = attrgetter("model.stamp_us")


class Versions:
    """The versions that requests may still need. A request uses the newest one stamped at or before its time."""

    def __init__(self, first: Version) -> None:
        """`first` also serves requests from before every stamp, so it should know nothing of them."""
        self._first = first
        self._later: list[Version] = []
        self.pinned: Version | None = None
        """Serves all requests while it is set."""

    def add(self, version: Version) -> None:
        insort(self._later, version, key=_stamp)

    def at(self, ts_us: int) -> Version:
        if self.pinned:
            return self.pinned
        known = bisect_right(self._later, ts_us, key=_stamp)
        return self._later[known - 1] if known else self._first

    def next_change_us(self, ts_us: int) -> int | None:
        known = bisect_right(self._later, ts_us, key=_stamp)
        return None if self.pinned or known == len(self._later) else _stamp(self._later[known])

    def forget(self, before_us: int) -> None:
        """No request from before this time will come."""
        del self._later[: max(bisect_right(self._later, before_us, key=_stamp) - 1, 0)]

    @property
    def kept(self) -> list[Version]:
        return self._later
