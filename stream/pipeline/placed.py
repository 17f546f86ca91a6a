"""Examples beside the table of positions, which says what average ads would have got in their place."""

from typing import NamedTuple

import numpy as np

from features.jit import Array
from features.ragged import bounds_of
from stream.examples import Examples
from stream.learning.positions import Positions, column_of
from stream.policy.curves import curves_of


class Placed(NamedTuple):
    """Examples, with where each request and each ad of its slate was."""

    examples: Examples
    places: Array
    owners: Array
    positions: Array

    @classmethod
    def of(cls, examples: Examples, table: Positions) -> "Placed":
        """New placements are entered in `table`."""
        places, owners = table.rows(examples.placements)[examples.requests["placement"]], examples.owners()
        return cls(
            examples, places, owners, np.arange(len(owners)) - bounds_of(examples.requests["planned"])[owners] + 1
        )

    def measure(self, ctr: Array) -> tuple[Array, Array]:
        """The average CTR of each planned ad's position, and the block's curves."""
        expected = ctr[self.places[self.owners], column_of(self.positions)]
        return expected, curves_of(self.examples, expected)
