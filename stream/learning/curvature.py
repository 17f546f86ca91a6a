"""The curvature of the loss over all past batches, and the linear systems that a Newton step solves with it.

Many columns are twins: with ten candidates, each statistic of the top 25 equals that of the top 10. The matrix has
one row for each set of twins, which gives the same steps for a fraction of the arithmetic.
"""

import numpy as np
from scipy.linalg import blas, lapack

from features.jit import Array, kernel
from stream.learning.state import Curvature

_ODD = np.uint64(0x9E3779B97F4A7C15)


def measure(curvature: Curvature, rows: Array, weights: Array, fade: float) -> None:
    """Keep `fade` of the past, and add each row's outer product, weighted."""
    hashes = curvature.sets.astype(np.uint64) * _ODD
    _hash_columns(rows.view(np.uint64), hashes)
    _, firsts, sets = np.unique(hashes, return_index=True, return_inverse=True)
    columns = np.sort(firsts)
    if len(columns) > len(curvature.matrix):
        whole, parents = curvature.matrix + np.tril(curvature.matrix, -1).T, curvature.sets[columns]
        curvature.sets, curvature.matrix = np.searchsorted(columns, firsts[sets]), whole[np.ix_(parents, parents)]
        curvature.matrix *= np.tri(len(columns))
    scaled = np.empty((len(rows), len(columns)))
    _scale(rows, columns, np.sqrt(weights), scaled)
    curvature.matrix = blas.dsyrk(1.0, scaled.T, beta=fade, c=curvature.matrix.T, overwrite_c=True).T


class Ridge:
    """The curvature with a penalty on each column, factored.

    Twins act as one column whose penalty is their harmonic sum. They share its step in inverse proportion to their own.
    """

    def __init__(self, curvature: Curvature, penalties: Array) -> None:
        self._sets, self._penalties = curvature.sets, penalties
        freedoms = np.bincount(self._sets, 1 / penalties)
        self._joint_penalties, self._shares = 1 / freedoms, 1 / penalties / freedoms[self._sets]
        total = curvature.matrix.copy()
        diagonal = np.einsum("ii->i", total)
        diagonal += self._joint_penalties + 1e-12 * diagonal
        self._factor, failed = lapack.dpotrf(total.T, overwrite_a=True)
        if failed:
            raise FloatingPointError("the curvature is not positive definite")

    def solve(self, gradient: Array) -> Array:
        joint = np.bincount(self._sets, self._shares * gradient)
        steps = lapack.dpotrs(self._factor, joint)[0]
        return self._shares * steps[self._sets] + (gradient - joint[self._sets]) / self._penalties

    def determined(self) -> Array:
        """How far the data rather than the penalty sets each weight, from 0 to 1."""
        inverse = lapack.dtrtri(self._factor)[0]
        joint = 1 - self._joint_penalties * np.einsum("ij,ij->i", inverse, inverse)
        return self._shares * np.maximum(joint, 0)[self._sets]


@kernel
def _hash_columns(bits: Array, hashes: Array) -> None:
    for row in range(len(bits)):
        values = bits[row]
        for column in range(len(hashes)):
            product = (hashes[column] + values[column]) * _ODD
            hashes[column] = product ^ product >> np.uint64(32)


@kernel
def _scale(rows: Array, columns: Array, factors: Array, scaled: Array) -> None:
    for row in range(len(rows)):
        for index in range(len(columns)):
            scaled[row, index] = rows[row, np.uint64(columns[index])] * factors[row]
