"""Running means and spreads of the features, and the bounds that keep one wild value from swaying a model."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from features.jit import Array, kernel

CLIP_SPREADS = 5.0


@dataclass(slots=True, eq=False)
class Scaler:
    rows: float
    sums: Array
    squares: Array

    @classmethod
    def new(cls, columns: int) -> Self:
        return cls(0.0, np.zeros(columns), np.zeros(columns))

    def add(self, rows: Array, fade: float) -> None:
        self.rows = self.rows * fade + len(rows)
        self.sums *= fade
        self.squares *= fade
        _add(rows, self.sums, self.squares)

    @property
    def means(self) -> Array:
        return self.sums / max(self.rows, 1.0)

    @property
    def spreads(self) -> Array:
        """Standard deviations, with a floor so that rounding noise in a constant is never taken for a signal."""
        means = self.means
        return np.sqrt(np.maximum(self.squares / max(self.rows, 1.0) - means**2, 0) + (1e-3 * means) ** 2 + 1e-10)

    def bounds(self) -> tuple[Array, Array]:
        means, reach = self.means, CLIP_SPREADS * self.spreads
        return means - reach, means + reach

    def transform(self, rows: Array, clipped: Array, standardised: Array) -> None:
        _transform(rows, self.means, self.spreads, clipped, standardised)


@kernel
def _add(rows: Array, sums: Array, squares: Array) -> None:
    for row in range(len(rows)):
        for column in range(len(sums)):
            value = np.float64(rows[row, column])
            sums[column] += value
            squares[column] += value * value


@kernel
def _transform(rows: Array, means: Array, spreads: Array, clipped: Array, standardised: Array) -> None:
    """`clipped` may be wider than `rows`: its first columns are written."""
    for row in range(len(rows)):
        for column in range(len(means)):
            distance = (rows[row, column] - means[column]) / spreads[column]
            distance = distance if distance > -CLIP_SPREADS else -CLIP_SPREADS
            distance = distance if distance < CLIP_SPREADS else CLIP_SPREADS
            standardised[row, column] = distance
            clipped[row, column] = means[column] + distance * spreads[column]
