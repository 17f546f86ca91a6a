"""A quick form of benchmarks/intervals.py."""

import numpy as np
import pytest

from benchmarks.intervals import World, check
from stream.lift.sequences import ALPHA, MIN_EVENTS, standard_errors

RUNS = 40


def test_a_random_walk_seldom_ever_leaves_the_boundary():
    steps = np.arange(MIN_EVENTS, 20_000, 10)
    moves = np.random.default_rng(0).standard_normal((1000, len(steps))) * np.sqrt(np.diff(steps, prepend=0))
    errors = np.abs(moves.cumsum(axis=1)) / np.sqrt(steps)
    assert 0.01 < (errors > list(map(standard_errors, steps))).any(axis=1).mean() <= ALPHA
    assert (errors > 1.96).any(axis=1).mean() > 0.3


@pytest.mark.parametrize(("poor_ctr", "live"), [(1.0, False), (0.2, True)], ids=["no effect", "planted"])
def test_intervals_seldom_ever_miss(poor_ctr, live):
    world = World(poor_ctr=poor_ctr, live=live, requests=50_000, peeks=10)
    missed, claimed, widths = check(world, RUNS)
    assert len(widths) == 43
    assert max(missed[name] for name in widths) <= ALPHA * RUNS
    assert not missed["sample ratio"]
    assert claimed["shadow, no poor slates: adjusted_ctr_lift"] == RUNS * live
    assert claimed["live: ads_per_request"] == RUNS * live
