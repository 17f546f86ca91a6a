from dataclasses import astuple, fields

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream.lift.figures import policy_figures
from stream.lift.shadow import policy_intervals
from stream.lift.support import support_of
from stream.lift.tally import Tally
from tests.stream.lift.traffic import EVERY_POLICY, block, ledger_of, users


def tally_of(user, dropped, **columns):
    return ledger_of(block(user, np.where(dropped, 1, EVERY_POLICY), **columns)).tally


def coins(count, chance, seed):
    return np.random.default_rng(seed).random(count) < chance


def gate_intervals(user, dropped, **columns):
    return policy_intervals(tally_of(user, dropped, **columns))["gate"]


def width(interval):
    return interval.high - interval.low


def test_an_empty_tally_has_no_intervals():
    assert {each for policy in policy_intervals(Tally()).values() for each in astuple(policy)} == {None}


@pytest.mark.parametrize(("clicks", "known"), [(99, False), (100, True)])
def test_clicks_need_a_hundred_and_coverage_does_not(clicks, known):
    intervals = gate_intervals(users(1000), coins(1000, 0.3, 1), clicks=np.arange(1000) < clicks)
    assert (intervals.ctr_lift is not None) == known
    assert intervals.coverage is not None


def test_a_handful_of_users_gives_no_interval():
    assert gate_intervals(users(5).repeat(1000), coins(5000, 0.3, 1), clicks=coins(5000, 0.5, 2)).ctr_lift is None


def test_without_prices_there_is_no_revenue_interval():
    intervals = gate_intervals(users(1000), coins(1000, 0.3, 1), clicks=coins(1000, 0.5, 2), price=0.0)
    assert intervals.clicks_kept and not intervals.revenue_kept and not intervals.revenue_per_impression_lift


def test_dropping_no_click_so_far_is_no_proof_of_dropping_none():
    dropped = np.arange(2000) < 10
    intervals = gate_intervals(users(2000), dropped, clicks=coins(2000, 0.1, 2) & ~dropped)
    assert intervals.clicks_kept.low < 0.97 and intervals.clicks_kept.high == 1
    assert intervals.adjusted_ctr_lift.sign == 0


def test_dropping_nothing_or_everything_is_exact():
    clicks = coins(1000, 0.5, 2)
    assert gate_intervals(users(1000), False, clicks=clicks).ctr_lift == (0, 0)
    nothing = gate_intervals(users(1000), True, clicks=clicks)
    assert (nothing.clicks_kept, nothing.ctr_lift) == ((0, 0), None)


def test_users_who_repeat_themselves_add_no_precision():
    dropped, clicks = coins(5000, 0.3, 1), coins(5000, 0.1, 2)
    once = gate_intervals(users(5000), dropped, clicks=clicks).ctr_lift
    again = gate_intervals(users(5000).repeat(16), dropped.repeat(16), clicks=clicks.repeat(16)).ctr_lift
    others = gate_intervals(users(80_000), dropped.repeat(16), clicks=clicks.repeat(16)).ctr_lift
    assert width(again) == pytest.approx(width(once), rel=0.15)
    assert width(others) == pytest.approx(width(once) / 4, rel=0.2)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(1, 3000), st.floats(0, 1), st.floats(0, 1), st.floats(0, 1), st.floats(0.01, 1), st.floats(0, 5))
def test_intervals_are_finite_and_hold_their_figures(people, drop, kept_ctr, dropped_ctr, p_show, sigma):
    dropped = coins(3000, drop, 1)
    chance = np.where(dropped, p_show, 1)
    shown = coins(3000, chance, 3)
    clicks = shown & coins(3000, np.where(dropped, dropped_ctr, kept_ctr), 2)
    price = np.random.default_rng(4).lognormal(0, sigma, 3000)
    columns = {"clicks": clicks, "shown": shown, "p_show": chance, "weight": shown / chance, "price": price}
    tally = tally_of(np.resize(users(people), 3000), dropped, **columns)
    figures, intervals = policy_figures(tally)["gate"], policy_intervals(tally)["gate"]
    for name in (each.name for each in fields(intervals)):
        if interval := getattr(intervals, name):
            assert -1 <= interval.low <= getattr(figures, name) + 1e-9 <= interval.high + 2e-9 < np.inf


@pytest.mark.parametrize(
    ("p_show", "explored", "chances_hold", "cannot_tell"),
    [(0.1, 100, True, 0), (0, 0, True, 0.25), (1, 0, True, 0.25), (0.1, 0, False, 0.25), (0.1, 500, False, 0.125)],
    ids=["as promised", "no chance", "cut after the gate", "never explored", "explored too often"],
)
def test_the_log_cannot_tell_about_slates_without_a_true_chance(p_show, explored, chances_hold, cannot_tell):
    gated = block(users(1000), p_show=p_show, shown=np.arange(1000) < explored)
    support = support_of(ledger_of(block(users(3000)), gated).tally)
    assert support == (4000, 1000 - explored, explored, chances_hold, cannot_tell)
