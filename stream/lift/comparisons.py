"""What treatment and holdout really got, summed apart for each objective and holdout share that was live."""

import re
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from features.jit import Array, kernel
from stream.events.blocks import HOLDOUT, NO_ARM
from stream.examples import Examples
from stream.lift import distinct
from stream.lift.distinct import bucket_of, see
from stream.lift.sequences import USER_BUCKETS
from stream.policy.arms import in_holdout
from stream.policy.curves import ADS, CLICKS, EXPECTED, MEASURES, REQUESTS, REVENUE
from stream.version import Terms

ALL_REQUESTS, SLATES, IDENTIFIED, UNDECIDED, OFF_HASH = range(len(MEASURES), len(MEASURES) + 5)
"""Columns after `MEASURES`: requests in all, and those with a slate, with a `user_id`, without a logged arm, and
with a logged arm other than the one that the user's hash gives."""
COUNT, VALUE = range(2)

MAX_COMPARISONS = 8
MAX_OUTCOME_NAMES = 20
OTHER_OUTCOMES = "(other)"
QUIET_US = 600 * 10**6
"""The gate counts as live for this long after its last logged decision."""
OUTCOME_LAG_US = 3600 * 10**6
"""Outcomes count for this long after it."""
WARM_UP_REQUESTS = 1000
"""A gate that first acts after this many requests starts a new comparison, which they would only dilute."""

_TERMS = re.compile(r"(?:keep_revenue|coverage|min_value)=[\d.e+-]{1,20},holdout=(0(?:\.\d+)?|1|\d(?:\.\d+)?e-\d\d)")


class Outline(NamedTuple):
    """A `Comparison` without its sums."""

    name: str
    holdout: float
    first_us: int
    last_us: int
    acted: bool


@dataclass(slots=True, eq=False)
class Comparison:
    """Every array is indexed by arm (treatment, then holdout) and user bucket."""

    name: str
    """As `Terms.comparison`."""
    holdout: float
    first_us: int
    last_us: int
    """The times of its first and last logged decisions."""
    acted: bool = False
    """Whether the gate has wanted to withhold any ad. Until then, both arms are treated alike."""
    sums: Array = field(default_factory=partial(np.zeros, (2, USER_BUCKETS, OFF_HASH + 1)))
    users: Array = field(default_factory=partial(np.zeros, (2, *distinct.SHAPE), np.uint8))
    outcomes: dict[str, Array] = field(default_factory=dict)

    @property
    def outline(self) -> Outline:
        return Outline(self.name, self.holdout, self.first_us, self.last_us, self.acted)

    def outcome(self, name: str) -> Array:
        """The `COUNT` and `VALUE` sums for a name. Names past the limit share one."""
        if name not in self.outcomes and len(self.outcomes) >= MAX_OUTCOME_NAMES:
            name = OTHER_OUTCOMES
        if name not in self.outcomes:
            self.outcomes[name] = np.zeros((2, USER_BUCKETS, 2))
        return self.outcomes[name]

    def add_outcomes(self, outcomes: Array) -> None:
        arms, buckets = in_holdout(outcomes["user"], self.holdout).astype(int), outcomes["user"] % USER_BUCKETS
        amounts = np.column_stack([np.ones(len(outcomes)), outcomes["value"]])
        rows: dict[bytes, list[int]] = {}
        for row, name in enumerate(outcomes["name"].tolist()):
            rows.setdefault(name, []).append(row)
        for name, own in rows.items():
            sums = self.outcome(name.decode(errors="ignore"))  # a long name may have been cut inside a character
            np.add.at(sums, (arms[own], buckets[own]), amounts[own])


@dataclass(slots=True, eq=False)
class Comparisons:
    kept: list[Comparison] = field(default_factory=list)
    """In the order in which they began. Empty until a decision is logged."""

    @property
    def current(self) -> Comparison | None:
        """The newest of those that were running at the last decision."""
        last_us = max((each.last_us for each in self.kept), default=0)
        return next((each for each in reversed(self.kept) if each.last_us + QUIET_US >= last_us), None)

    def add(self, examples: Examples, expected: Array, terms: Terms) -> None:
        """`expected` has the average CTR of each slate ad's position. `terms` hold where a decision names none."""
        self._add(examples, expected, self._of_decisions(examples, terms))

    @classmethod
    def part(cls, known: list[Outline], examples: Examples, expected: Array, terms: Terms) -> "Comparisons":
        """What a block adds to comparisons that are `known` only in outline, for them to `merge`."""
        own = cls()
        chosen = own._of_decisions(examples, terms)
        both = sorted([*(Comparison(*outline) for outline in known), *own.kept], key=lambda each: each.first_us)
        cls(both)._add(examples, expected, chosen)
        return cls([each for each in both if each in chosen])

    def add_outcomes(self, outcomes: Array) -> None:
        """They must come no sooner than the requests of their time, give or take `OUTCOME_LAG_US`."""
        for comparison, rows in self._running(outcomes["ts_us"], np.ones(len(outcomes), bool), OUTCOME_LAG_US).items():
            comparison.add_outcomes(outcomes[rows])

    def merge(self, other: "Comparisons") -> None:
        for part in other.kept:
            whole = self._extend(*part.outline)
            whole.sums += part.sums
            np.maximum(whole.users, part.users, out=whole.users)
            for name, sums in part.outcomes.items():
                whole.outcome(name)[:] += sums

    def _add(self, examples: Examples, expected: Array, chosen: dict[Comparison, Array]) -> None:
        """`chosen` has the requests with a decision. The others are added to it, where a comparison was running."""
        requests = examples.requests
        if self.kept and (undecided := requests["arm"] == NO_ARM).any():
            for comparison, rows in self._running(requests["ts_us"], undecided, QUIET_US).items():
                chosen[comparison] = rows | chosen.get(comparison, False)
        for comparison, rows in chosen.items():
            hashed = in_holdout(requests["user"], comparison.holdout)
            _add_requests(requests, expected, rows, hashed, comparison.sums, comparison.users)

    def _of_decisions(self, examples: Examples, terms: Terms) -> dict[Comparison, Array]:
        decided = examples.requests["arm"] != NO_ARM
        if not decided.any():
            return {}
        labels: dict[tuple[str, float], list[int]] = {}
        for label, text in enumerate(examples.comparisons):
            logged = _TERMS.fullmatch(text)
            named = (text, float(logged[1])) if logged else (terms.comparison, terms.holdout)
            labels.setdefault(named, []).append(label)
        requests, chosen = examples.requests, {}
        altered = (requests["p_show"] < 1) | (requests["shown"] < requests["planned"])
        for (name, holdout), own in labels.items():
            rows = decided if len(labels) == 1 else decided & np.isin(requests["comparison"], own)
            if len(times_us := requests["ts_us"][rows]):
                acts = bool(altered[rows].any())
                chosen[self._extend(name, holdout, int(times_us.min()), int(times_us.max()), acts)] = rows
        return chosen

    def _extend(self, name: str, holdout: float, first_us: int, last_us: int, acts: bool) -> Comparison:
        """The comparison that decisions of this time belong to."""
        alike = [each for each in self.kept if each.name == name]
        for each in [each for each in alike if each.first_us <= last_us][-1:] or alike[:1]:
            warmed_up = acts and not each.acted and each.sums[..., ALL_REQUESTS].sum() >= WARM_UP_REQUESTS
            if not (warmed_up or self._replaced(each, first_us)):
                each.first_us, each.last_us = min(each.first_us, first_us), max(each.last_us, last_us)
                each.acted |= acts
                return each
        if len(self.kept) >= MAX_COMPARISONS:
            self.kept.remove(min(self.kept, key=lambda each: each.last_us))
        new = Comparison(name, holdout, first_us, last_us, acts)
        self.kept = sorted([*self.kept, new], key=lambda each: each.first_us)
        return new

    def _replaced(self, old: Comparison, now_us: int) -> bool:
        """Terms that return after others start afresh."""
        others_ran = any(each.last_us > old.last_us and each.first_us < now_us for each in self.kept)
        return others_ran and now_us > old.last_us + QUIET_US

    def _running(self, times_us: Array, rows: Array, lag_us: int) -> dict[Comparison, Array]:
        """Share out `rows`: each to the newest comparison that ran at its time, or else had only just stopped."""
        chosen: dict[Comparison, Array] = {}
        for after_us in (0, lag_us):
            for each in reversed(self.kept):
                own = rows & (times_us >= each.first_us) & (times_us <= each.last_us + after_us)
                if own.any():
                    chosen[each], rows = own | chosen.get(each, False), rows & ~own
                if not rows.any():
                    return chosen
        return chosen


@kernel
def _add_requests(requests: Array, expected: Array, rows: Array, hashed: Array, by_arm: Array, users: Array) -> None:
    end = 0
    for index in range(len(requests)):
        request = requests[index]
        start, end = end, end + request.planned
        if not rows[index]:
            continue
        held_out = hashed[index] if request.arm == NO_ARM else request.arm == HOLDOUT
        see(users[np.int64(held_out)], request.user)
        sums = by_arm[np.int64(held_out), bucket_of(request.user)]
        for at in range(start, start + request.shown):  # the ads that are left move up into the first positions
            sums[EXPECTED] += expected[at]
        sums[REQUESTS] += request.shown > 0
        sums[ADS] += request.shown
        sums[CLICKS] += request.clicks
        sums[REVENUE] += request.revenue
        sums[ALL_REQUESTS] += 1
        sums[SLATES] += request.planned > 0
        sums[IDENTIFIED] += request.has_user
        sums[UNDECIDED] += request.arm == NO_ARM
        sums[OFF_HASH] += held_out != hashed[index]
