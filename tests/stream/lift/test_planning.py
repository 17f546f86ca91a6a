from dataclasses import replace

import numpy as np
import pytest

from stream.events.blocks import HOLDOUT, TREATMENT
from stream.lift.live import live_figures
from stream.lift.planning import DAY_US, days_needed
from stream.lift.tally import Tally
from stream.policy.arms import in_holdout
from tests.stream.lift.traffic import EVERY_POLICY, TERMS, block, ledger_of, users

DAILY = 40_000


def traffic(requests, seed, holdout=None):
    """The gate drops a fifth of the ads, which get half the others' CTR. With a holdout, it is live."""
    user, (quality, luck) = users(requests, seed), np.random.default_rng([seed, 1]).random((2, requests))
    poor = quality < 0.2
    clicks = luck < np.where(poor, 0.1, 0.2)
    if holdout is None:
        return block(user, np.where(poor, 1, EVERY_POLICY), clicks=clicks)
    held_out = in_holdout(user, holdout)
    shown = held_out | ~poor
    return block(user, clicks=clicks & shown, shown=shown, arm=np.where(held_out, HOLDOUT, TREATMENT))


@pytest.fixture(scope="module")
def day():
    return ledger_of(traffic(DAILY, 0)).tally


def test_a_test_of_that_length_finds_the_lift_about_four_times_in_five(day):
    requests, terms = round(days_needed(day, DAY_US, 0.2).adjusted_ctr_lift * DAILY), replace(TERMS, holdout=0.2)
    tests = (ledger_of(traffic(requests, seed, 0.2), terms=terms).comparisons.current for seed in range(1, 61))
    found = [live_figures(each).contrasts["adjusted_ctr"].interval.sign for each in tests]
    assert 0.65 <= np.mean(found) <= 0.95


def test_less_traffic_a_smaller_holdout_or_a_partial_rollout_take_longer(day):
    usual = np.array(days_needed(day, DAY_US, 0.05))
    assert days_needed(day, 7 * DAY_US, 0.05) == pytest.approx(7 * usual)
    assert days_needed(day, DAY_US, 0.01) == pytest.approx(4.8 * usual, rel=0.1)
    assert days_needed(day, DAY_US, 0.05, acting=0.5) == pytest.approx(4.5 * usual, rel=0.15)


def test_there_is_no_answer_without_data_an_effect_or_a_holdout(day):
    nothing = (None, None)
    assert days_needed(Tally(), DAY_US, 0.05) == days_needed(day, DAY_US, 0) == days_needed(day, 0, 0.05) == nothing
    assert days_needed(day, DAY_US, 0.05, policy="always") == days_needed(day, DAY_US, 0.05, acting=0) == nothing
