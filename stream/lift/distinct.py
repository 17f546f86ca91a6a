"""Counts distinct users in constant memory: a HyperLogLog whose rows are the user buckets. Sketches merge by maximum.

The estimator is Ertl's, from "New cardinality estimation algorithms for HyperLogLog sketches".
"""

from math import log

import numpy as np

from features.jit import Array, kernel
from stream.lift.sequences import USER_BUCKETS

REGISTERS = 256
SHAPE = (USER_BUCKETS, REGISTERS)
RELATIVE_VARIANCE = 1.04**2 / (USER_BUCKETS * REGISTERS)
"""Of a whole sketch's count: an error of 0.4%."""

_RANK_BITS = 48
_DOUBLINGS = 2.0 ** np.arange(22)
_RANK_SHARES = np.append(0, 0.5 ** np.arange(1, _RANK_BITS + 2))


@kernel
def bucket_of(user: np.uint64) -> int:
    return np.int64(user & np.uint64(USER_BUCKETS - 1))  # type: ignore[return-value]


@kernel
def see(sketch: Array, user: np.uint64) -> None:
    rest = user // np.uint64(USER_BUCKETS)
    register, bits = rest % np.uint64(REGISTERS), np.int64(rest // np.uint64(REGISTERS))
    rank = 1
    while rank <= _RANK_BITS and not bits >> (rank - 1) & 1:
        rank += 1
    sketch[bucket_of(user), register] = max(sketch[bucket_of(user), register], rank)


def users_by_bucket(sketch: Array) -> Array:
    """They add up to the whole sketch's count, which has less bias than a sum of small ones."""
    empty, used = (sketch == 0).mean(axis=1), _RANK_SHARES.take(sketch).mean(axis=1)
    if not used.any():
        return used
    each = _per_register(empty, used)
    return each * (sketch.size * _per_register(empty.mean(), used.mean()) / each.sum())


def _per_register(empty: Array, used: Array) -> Array:
    """Users per register, from the share of registers that are empty and the mean of the others' `2 ** -rank`."""
    for_empty = empty + np.power.outer(empty, 2 * _DOUBLINGS) @ _DOUBLINGS
    return (used > 0) / (2 * log(2) * (for_empty + used))
