"""Everything that is measured, as against learned."""

from dataclasses import dataclass, field

from features.jit import Array
from stream.counts import Counts
from stream.examples import Examples
from stream.lift.comparisons import Comparisons
from stream.lift.tally import Tally
from stream.version import Terms


@dataclass(slots=True, eq=False)
class Ledger:
    counts: Counts = field(default_factory=Counts)
    tally: Tally = field(default_factory=Tally)
    comparisons: Comparisons = field(default_factory=Comparisons)

    def add(self, examples: Examples, places: Array, expected: Array, curves: Array, terms: Terms) -> None:
        self.tally.add(examples, places, expected, curves)
        self.comparisons.add(examples, expected, terms)

    def add_outcomes(self, outcomes: Array, terms: Terms) -> None:
        self.counts.use("outcome", len(outcomes))
        self.comparisons.add_outcomes(outcomes)

    def merge(self, other: "Ledger") -> None:
        """Add a later part of the traffic, or other users' part. Both must number the placements alike."""
        self.counts.add(other.counts)
        self.tally.merge(other.tally)
        self.comparisons.merge(other.comparisons)
