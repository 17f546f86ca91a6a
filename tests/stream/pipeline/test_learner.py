import random

import numpy as np
import pytest

from features.columns import NAMES
from stream import codec
from stream.events.schema import timestamp_us
from stream.learning.leaps import CONFIRMING
from stream.learning.positions import PRIOR_CTR
from stream.lift.figures import AFTER_WARM_UP, model_figures, policy_figures
from stream.pipeline.learner import LearnerState
from stream.simulate.settings import Faults, Traffic
from stream.simulate.simulator import Simulator
from tests.stages import START_S, backtest_of, batch_of, click, impression, settings_of


def simulated(requests, **more):
    traffic = Traffic(requests=requests, **{"ads": 500, "rate": 5, "clicked": 0.25, "candidates": 5} | more)
    return list(Simulator(traffic, Faults()).events())


def two_kinds(requests, chances):
    """Every other request has a high ranker score. `chances(number)` are those of a click on a low and a high one."""
    rng, events = random.Random(0), []
    for number in range(requests):
        events.append(impression(number, number, [{"id": number, "score": number % 2 + rng.random()}]))
        if rng.random() < chances(number)[number % 2]:
            events.append(click(number, number + 5, number))
    return events


@pytest.fixture(scope="module")
def events():
    return simulated(30_000)


@pytest.fixture(scope="module")
def short(events):
    return events[:16_000]


def figures(events, **flags):
    return policy_figures(backtest_of(events, settings_of(**flags))[0].learner.ledger.tally, AFTER_WARM_UP)


def test_the_default_keeps_its_revenue_budget_and_beats_the_score_threshold(events):
    tally = backtest_of(events)[0].learner.ledger.tally
    policies = policy_figures(tally, AFTER_WARM_UP)
    assert policies["gate"].revenue_kept == pytest.approx(0.97, abs=0.015)
    assert policies["gate"].adjusted_ctr_lift > 2 * policies["threshold"].adjusted_ctr_lift > 0
    for model in model_figures(tally.predictions[AFTER_WARM_UP].sum(axis=0)).values():
        assert model.normalized_entropy < 1
        assert model.calibration == pytest.approx(1, abs=0.07)


def test_a_coverage_objective_is_met_by_every_ranked_policy(events):
    policies = figures(events, policy__coverage=0.6)
    assert [policies[name].coverage for name in ("threshold", "logistic", "perceptron", "gate")] == pytest.approx(
        [0.6] * 4, abs=0.04
    )


def test_a_cost_per_showing_withholds_what_earns_less(events):
    policies, cost = figures(events, policy__min_value=0.08, policy__rank_by="revenue"), 0.08
    always, gate = policies["always"], policies["gate"]
    requests = always.ads_shown / 3
    assert gate.coverage < 0.9
    assert gate.revenue - cost * gate.coverage * requests > always.revenue - cost * requests


def test_noise_gives_no_adjusted_lift_and_costs_no_revenue():
    noise = simulated(30_000, noise=True, vary_slate=True, slate=10, candidates=10)
    assert abs(figures(noise, policy__coverage=0.6)["gate"].adjusted_ctr_lift) < 0.04
    assert figures(noise)["gate"].revenue_kept in (None, 1)


def test_every_ad_is_shown_until_the_model_has_earned_it(events):
    backtest, decisions = backtest_of(events[:8000])
    assert backtest.learner.knowledge.models.steps > 0
    assert all(swing for *_, swing in decisions)


def test_order_and_duplicates_change_no_decision(short):
    settings, rng = settings_of(policy__coverage=0.6), random.Random(0)
    repeated = short + rng.sample(short, 2000)
    assert backtest_of(rng.sample(repeated, len(repeated)), settings)[1] == backtest_of(short, settings)[1]


@pytest.mark.parametrize("seed", range(3))
def test_changing_clicks_after_a_time_changes_no_decision_up_to_it(short, seed):
    settings, rng = settings_of(policy__coverage=0.6, join__window=120), random.Random(seed)
    decisions = backtest_of(short, settings)[1]
    cut_us = decisions[rng.randrange(4000, 9000)][1]
    changed = [
        event | {"price": 50, "ad_id": rng.choice([event["ad_id"], "other"])}
        if event["type"] == "click" and timestamp_us(event["ts"]) > cut_us
        else event
        for event in short
    ]
    other = backtest_of(changed, settings)[1]
    before = sum(ts_us <= cut_us for _, ts_us, *_ in decisions)
    assert other[:before] == decisions[:before]
    assert other[before:] != decisions[before:]


def test_the_whole_state_is_plain_data(short):
    state = backtest_of(short)[0].learner.state
    stored = codec.dumps(state)
    assert codec.dumps(codec.loads(stored, LearnerState)) == stored


def test_a_flood_is_sampled_for_training_while_totals_stay_exact(events):
    backtest, _ = backtest_of(events, settings_of(learning__max_rate=1))
    assert backtest.learner.latest.model.train_clicked < 0.3
    assert backtest.learner.knowledge.models.steps < 15
    assert backtest.learner.ledger.counts.clicks == sum(event["type"] == "click" for event in events)
    assert np.isfinite(backtest.learner.latest.model.decider["weights"]).all()


def test_before_any_model_a_request_gets_the_prior_whatever_its_placement():
    decisions = backtest_of([impression("none"), impression("named", placement="top")])[1]
    assert [p_click for _, _, p_click, _ in decisions] == pytest.approx([PRIOR_CTR] * 2)


def test_coverage_holds_while_the_ctr_moves():
    events = two_kinds(40_000, lambda number: (0.05, 0.1) if number < 20_000 else (0.08, 0.16))
    swings = [swing for *_, swing in backtest_of(events, settings_of(policy__coverage=0.6))[1]]
    assert np.reshape(swings[10_000:], (6, -1)).mean(axis=1) == pytest.approx(0.6, abs=0.08)


@pytest.mark.parametrize(("cutoff", "kept"), [(0, 6), (0.001, 5), (0.123, 4), (0.3, 3), (0.301, 2), (1, 2)])
def test_a_set_cms_cutoff_drops_exactly_the_ads_below_it(cutoff, kept):
    given = [{"Y": 1}, {"X": 0.122}, {"X": 0.124}, {"X": 0.3}, {"X": 1}, None]
    ads = [{"id": number, "categories": categories} for number, categories in enumerate(given)]
    backtest, _ = backtest_of([impression(ads=ads, query_categories={"X": 1})], settings_of(policy__cms_cutoff=cutoff))
    assert policy_figures(backtest.learner.ledger.tally)["cms"].ads_shown == kept


def test_a_version_scores_a_request_the_same_a_week_later(short):
    backtest = backtest_of(short)[0]
    request = next(event for event in reversed(short) if event["type"] == "impression")
    now_s = timestamp_us(request["ts"]) / 1e6
    block = batch_of([request | {"ts": now_s}, request | {"ts": now_s + 7 * 86400}]).impressions
    rows = backtest.scorer.score(block, backtest.learner.latest).features.rows
    assert rows[0, NAMES.index("ad_age.slate")] > 0
    assert np.array_equal(*rows)


def test_a_wild_timestamp_is_measured_but_dates_no_version():
    usual, year_s = [impression(each, each) for each in range(300)], 365 * 86400
    learner = backtest_of([*usual, impression("wild", year_s), impression("wilder", 2 * year_s)])[0].learner
    assert learner.ledger.tally.slates[:, 0].sum() == 302
    assert learner.latest.model.stamp_us == backtest_of(usual)[0].learner.latest.model.stamp_us > 0


def test_a_real_leap_is_followed_even_one_request_at_a_time():
    learner, week_s = backtest_of([impression(each, each) for each in range(300)])[0].learner, 7 * 86400
    stamps_us = []
    for each in range(CONFIRMING):
        backtest_of([impression("later", week_s + each)], state=learner.state)
        stamps_us.append(learner.knowledge.progress.latest_us)
    assert set(stamps_us[:-1]) == {(START_S + 299 + 600) * 10**6}
    assert stamps_us[-1] == (START_S + week_s + CONFIRMING - 1 + 600) * 10**6
