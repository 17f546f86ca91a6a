"""Who bypasses the gate. All draws are hashes, so every process agrees without talking."""

import numpy as np

from features.jit import Array, kernel, uniform

HOLDOUT_SALT, BYPASS_SALT, _SAMPLE_SALT, _TRAINING_SALT = range(2, 6)


@kernel
def _draw(keys: Array, salt: int, out: Array) -> None:
    for at in range(len(keys)):
        out[at] = uniform(keys[at], salt)


def _draws(keys: Array, salt: int) -> Array:
    out = np.empty(len(keys))
    _draw(np.array(keys), salt, out)
    return out


def in_holdout(users: Array, share: float) -> Array:
    """A larger share keeps everyone that a smaller one had."""
    return _draws(users, HOLDOUT_SALT) < share


def in_sample(users: Array, share: float) -> Array:
    return _draws(users, _SAMPLE_SALT) < share


def training_draws(requests: Array) -> Array:
    """In single precision, and below 1 all the same."""
    return np.minimum(_draws(requests, _TRAINING_SALT), 1 - 2.0**-24).astype(np.float32)
