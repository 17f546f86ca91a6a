from dataclasses import replace

import numpy as np
import pytest

from stream import codec
from stream.events.blocks import HOLDOUT, NO_ARM, OUTCOME, TREATMENT
from stream.lift.comparisons import ALL_REQUESTS, MAX_COMPARISONS, MAX_OUTCOME_NAMES, OTHER_OUTCOMES, Comparisons
from stream.lift.live import live_figures, sample_ratio
from stream.policy.arms import in_holdout
from tests.stream.lift.traffic import MINUTE_US, TERMS, block, ledger_of, users

OLD, NEW = "keep_revenue=0.97,holdout=0.05", "keep_revenue=0.97,holdout=0.5"


def decided(user, name=OLD, minute=0, holdout=0.05, **columns):
    arm = np.where(in_holdout(user, holdout), HOLDOUT, TREATMENT)
    return block(user, comparisons=(name,), **{"arm": arm, "ts_us": minute * MINUTE_US} | columns)


def outcomes(user, name=b"order", minute=0, value=1.0):
    rows = np.zeros(len(user), OUTCOME)
    rows["user"], rows["name"], rows["ts_us"], rows["value"] = user, name, minute * MINUTE_US, value
    return rows


def sizes(ledger):
    return [(each.name, each.sums[..., ALL_REQUESTS].sum()) for each in ledger.comparisons.kept]


def figures_of(*blocks):
    return live_figures(ledger_of(*blocks).comparisons.current)


def test_a_log_without_decisions_has_no_comparison():
    ledger = ledger_of(block(users(100)))
    ledger.add_outcomes(outcomes(users(10)), TERMS)
    assert ledger.comparisons.current is None
    assert ledger.counts.used == {"outcome": 10}


def test_timeouts_get_the_arm_of_their_hash_under_the_logged_share():
    user = users(1000)
    live = figures_of(decided(user[:1], NEW, holdout=0.5), block(user, ts_us=MINUTE_US))
    assert live.holdout.undecided == in_holdout(user, 0.5).sum() == 1000 - live.treatment.undecided


def test_requests_before_the_gate_and_long_after_it_are_left_out():
    minutes = np.array([0, 20, 25, 29, 31, 500])
    ledger = ledger_of(decided(users(6), minute=minutes, arm=np.where(minutes == 20, TREATMENT, NO_ARM)))
    assert sizes(ledger) == [(OLD, 3)]


@pytest.mark.parametrize("logged", ["", "abc", "x=1,holdout=0.5", "coverage=1,holdout=7", "coverage=1,holdout=nan"])
def test_the_settings_hold_where_another_gate_logs_its_own_version(logged):
    assert sizes(ledger_of(decided(users(5), logged), decided(users(5), OLD))) == [(TERMS.comparison, 10)]


@pytest.mark.parametrize("holdout", [0, 1e-5, 0.123456, 1])
def test_every_share_is_read_back_from_its_name(holdout):
    name = replace(TERMS, objective="min_value", target=1e-7, holdout=holdout).comparison
    live = figures_of(decided(users(1000), name, holdout=holdout))
    assert (live.name, live.sample_ratio.configured, live.sample_ratio.mismatch) == (name, holdout, False)


def test_versions_that_overlap_are_kept_apart():
    both = block(users(10), comparisons=(NEW, OLD), comparison=np.arange(10) < 3, arm=TREATMENT, ts_us=MINUTE_US)
    ledger = ledger_of(decided(users(5)), both, decided(users(1), minute=2), block(users(2), ts_us=3 * MINUTE_US))
    assert sizes(ledger) == [(OLD, 9), (NEW, 9)]
    assert ledger.comparisons.current.name == NEW


def test_terms_that_return_start_afresh_but_a_quiet_night_does_not():
    runs = [(OLD, 0), (OLD, 600), (NEW, 601), (NEW, 700), (OLD, 701)]
    ledger = ledger_of(*(decided(users(1), name, minute) for name, minute in runs))
    assert sizes(ledger) == [(OLD, 2), (NEW, 2), (OLD, 1)]


@pytest.mark.parametrize(("idle", "expected"), [(5000, [5000, 17]), (50, [67])])
def test_a_warm_up_does_not_dilute_what_follows(idle, expected):
    acting, quiet = decided(users(10), minute=1, p_show=0.1, shown=0), decided(users(7), minute=2)
    ledger = ledger_of(decided(users(idle)), acting, quiet)
    assert sizes(ledger) == [(OLD, size) for size in expected]
    assert live_figures(ledger.comparisons.current).acted


def test_only_the_latest_comparisons_are_kept():
    names = [f"coverage=0.{number},holdout=0.05" for number in range(10, 40)]
    ledger = ledger_of(*(decided(users(1), name, minute) for minute, name in enumerate(names)))
    assert [name for name, _ in sizes(ledger)] == names[-MAX_COMPARISONS:]


def test_ads_that_move_up_expect_the_clicks_of_their_new_positions():
    examples, ledger = decided(users(1), arm=TREATMENT, planned=3, shown=2, clicks=1), ledger_of()
    ledger.comparisons.add(examples, np.array([0.4, 0.1, 0.05]), TERMS)
    assert live_figures(ledger.comparisons.current).contrasts["adjusted_ctr"].treatment == 2


@pytest.mark.parametrize("seed", range(20))
def test_blocks_that_are_summed_up_elsewhere_add_what_they_would_here(seed):
    rng, here, merged, minute = np.random.default_rng(seed), Comparisons(), Comparisons(), 0
    for number in range(30):
        user, minute = users(400, number), minute + rng.choice([1, 1, 1, 4, 30])
        arm = np.where(rng.random(400) < rng.choice([0, 0.5, 1]), TREATMENT, NO_ARM)
        arm[0] = arm.max()  # after a silence, what precedes the first decision counts or not as the blocks fall
        columns = {"arm": arm, "p_show": 0.5 if number > 8 else 1, "clicks": rng.random(400) < 0.1}
        examples = decided(user, NEW if 15 < number < 24 else OLD, minute + np.arange(400) / 500, **columns)
        expected, known = np.full(400, 0.125), [each.outline for each in merged.kept]
        here.add(examples, expected, TERMS)
        merged.merge(Comparisons.part(known, examples, expected, TERMS))
    assert len(here.kept) > 1
    assert codec.dumps(merged) == codec.dumps(here)


def test_merged_parts_equal_the_whole():
    user = users(3000)
    blocks = [decided(user[:2000], clicks=1), decided(user[1000:], minute=5), decided(user, NEW, 6, 0.5, price=0.25)]
    whole, parts = ledger_of(*blocks), [ledger_of(each) for each in blocks]
    for ledger in (whole, whole, *parts[:2]):
        ledger.add_outcomes(outcomes(user, minute=5), TERMS)
    for part in parts[1:]:
        parts[0].merge(part)
    assert codec.dumps(parts[0]) == codec.dumps(whole)


def test_outcomes_count_by_name_while_the_comparison_runs():
    user = users(4000)
    ledger, treated = ledger_of(decided(user, minute=10)), ~in_holdout(user, 0.05)
    for minute in (9, 11, 500):
        ledger.add_outcomes(outcomes(user, minute=minute, value=np.where(treated, 3.0, 2.0)), TERMS)
    ledger.add_outcomes(outcomes(user, "é".encode() * 31 + b"a\xc3", 11, value=-1.0), TERMS)
    order, refund = live_figures(ledger.comparisons.current).outcomes.values()
    assert order.count_per_user[:2] == pytest.approx((1, 1), rel=0.02)
    assert order.value_per_user.interval.low < 0.5 < order.value_per_user.interval.high < 0.6
    assert refund.value_per_user.lift is None


def test_outcome_names_are_capped_and_none_is_lost():
    ledger = ledger_of(decided(users(1)))
    ledger.add_outcomes(outcomes(users(500), [b"%d" % number for number in range(500)]), TERMS)
    kept = ledger.comparisons.current.outcomes
    assert len(kept) == MAX_OUTCOME_NAMES + 1
    assert kept[OTHER_OUTCOMES][..., 0].sum() == 500 - MAX_OUTCOME_NAMES


def test_outcomes_are_left_out_where_another_hash_made_the_arms():
    user = users(4000)
    ledger = ledger_of(decided(user, arm=np.where(np.arange(4000) < 200, HOLDOUT, TREATMENT)))
    ledger.add_outcomes(outcomes(user), TERMS)
    live = live_figures(ledger.comparisons.current)
    assert (live.follows_hash, live.outcomes, live.sample_ratio.mismatch) == (False, {}, False)


@pytest.mark.parametrize("count", [1, 300, 30_000, 700_000])
def test_users_are_counted_once(count):
    live = figures_of(*[decided(users(count))] * 2)
    assert live.treatment.users + live.holdout.users == pytest.approx(count, rel=0.015)
    assert live.contrasts["requests_per_user"].treatment == pytest.approx(2, rel=0.015)
    assert not live.sample_ratio.mismatch


def test_a_busy_user_in_the_holdout_is_no_mismatch():
    user = users(5000)
    assert not figures_of(decided(user), decided(user[in_holdout(user, 0.05)][:1].repeat(5000))).sample_ratio.mismatch


def test_a_mismatch_withdraws_every_interval():
    live = figures_of(decided(users(20_000), holdout=0.07, clicks=1))
    assert live.sample_ratio.mismatch and live.sample_ratio.observed == pytest.approx(0.07, abs=0.005)
    assert {each.interval for each in live.contrasts.values()} == {None}


def test_the_p_value_is_valid_under_peeking():
    held_out = np.random.default_rng(0).binomial(100, 0.05, (200, 100)).cumsum(axis=1)
    lowest = [
        min(sample_ratio(100 * n - each, each, 0.05).p_value for n, each in enumerate(run, 1)) for run in held_out
    ]
    assert np.mean(np.array(lowest) < 0.1) <= 0.1


def test_without_user_ids_there_are_no_requests_per_user():
    assert figures_of(decided(users(5000), has_user=False)).contrasts["requests_per_user"] == (None,) * 4
