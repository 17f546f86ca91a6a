"""How a busy learner is spared: whoever scores a block also sums it up, and passes on only a sample to learn from."""

from copy import deepcopy
from dataclasses import dataclass

from stream.examples import Examples
from stream.learning.positions import Positions
from stream.lift.comparisons import Comparisons, Outline
from stream.lift.tally import Tally, TallyPart
from stream.pipeline.placed import Placed
from stream.version import Terms

SAMPLED_PER_TRAINED = 8
"""Statistics and cut-offs take in this many requests for each row that `learning.max_rate` allows."""


@dataclass(frozen=True, slots=True, eq=False)
class Brief:
    """What a busy learner wants, and what it takes to measure a block in its stead."""

    share: float
    """Of the requests, to learn from."""
    positions: Positions
    comparisons: list[Outline]
    terms: Terms


@dataclass(frozen=True, slots=True, eq=False)
class Summary:
    """What all requests of a block add to the ledger, and a sample of them."""

    requests: int
    placements: list[str]
    """The names of the tally's rows after the first."""
    tally: TallyPart
    comparisons: Comparisons
    sample: Examples


def summarize(examples: Examples, brief: Brief) -> Summary:
    """The sample has every training row, so the models learn what they would from the whole block."""
    positions, tally = deepcopy(brief.positions), Tally()
    block = Placed.of(examples, positions)
    expected, curves = block.measure(positions.ctr())
    tally.add(examples, block.places, expected, curves)
    wanted = examples.requests["draw"] < brief.share
    wanted[examples.sampled] = True
    return Summary(
        len(examples),
        positions.names[1:],
        tally.part(examples.phase, len(positions.names)),
        Comparisons.part(brief.comparisons, examples, expected, brief.terms),
        examples.only(wanted),
    )
