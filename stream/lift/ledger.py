"""Everything that is measured, as against learned."""

from dataclasses import dataclass, field

from features.jit import Array
from stream.counts import Counts
from stream.examples import Examples
from stream.lift.tally import Tally
from stream.version import Terms


@dataclass(slots=True, eq=False)
class Ledger:
    counts: Counts = field(default_factory=Counts)
    tally: Tally = field(default_factory=Tally)

    def add(self, examples: Examples, places: Array, expected: Array, curves: Array, terms: Terms) -> None:
        self.tally.add(examples, places, expected, curves)

    def add_outcomes(self, outcomes: Array, terms: Terms) -> None:
        self.counts.use("outcome", len(outcomes))
