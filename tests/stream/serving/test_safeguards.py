"""What keeps a bad model, a broken click feed or a poor placement from costing ads."""

import numpy as np
import pytest

from stream.learning.outage import NEW_NORMAL_US, ClickWatch
from stream.simulate.settings import Traffic
from stream.simulate.simulator import Simulator
from tests.live import gate_with
from tests.stages import backtest_of, settings_of


def simulated(requests):
    return list(Simulator(Traffic(requests=requests, ads=500, queries=3000, clicked=0.2, rate=2)).events())


def miscalibrate(known):
    known.models.record.predicted *= 2


def worsen(known):
    known.models.record.losses *= 2


@pytest.mark.parametrize("spoil", [miscalibrate, worsen])
def test_a_model_that_fails_its_checks_is_not_published(spoil):
    learner = backtest_of(simulated(4000))[0].learner
    sound, known = learner.publish().model, learner.knowledge
    refused = known.progress.refused
    known.models.logistic.weights += 1
    known.progress.latest_us += 10**9
    spoil(known)
    model = learner.publish().model
    assert np.array_equal(model.decider["weights"], sound.decider["weights"])
    assert (model.trained_us, known.progress.refused) == (sound.trained_us, refused + 1)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_model_that_is_not_finite_is_never_published():
    events = simulated(8000)
    state = backtest_of(events[:5000])[0].learner.state
    state.knowledge.models.logistic.weights[0] = np.nan
    backtest, decisions = backtest_of(events[:500] + events[5000:], state=state)
    assert state.knowledge.progress.refused
    assert np.isfinite([each[2] for each in decisions]).all()
    assert np.isfinite(backtest.learner.publish().model.decider["weights"]).all()


@pytest.mark.parametrize(("floor", "low", "high"), [(0, 0, 0.1), (0.2, 0.15, 0.55)])
def test_the_floor_keeps_a_placement_with_only_bad_ads_from_going_blank(floor, low, high):
    events = simulated(14_000)
    requests = [each for each in events if each["type"] == "impression"]
    for number, request in enumerate(requests[::5]):
        request |= {"placement": "poor", "query": requests[number]["query"], "request_id": f"unclicked-{number}"}
    settings = settings_of(policy__coverage=0.5, policy__min_coverage=floor)
    gate = gate_with(backtest_of(events, settings)[0].learner.latest)
    answers = gate.decide_many(requests[-5000::5])
    acted = [each for each in answers if each["decision"]["reason"] in ("relevant", "filtered", "withheld")]
    assert low <= np.mean([each["decision"]["swing"] for each in acted]) <= high


def watch_after(*phases):
    """Each phase is a number of ten-minute blocks and their share of the usual 50 clicks."""
    watch, random, now_us = ClickWatch(), np.random.default_rng(0), 0
    for blocks, share in phases:
        for _ in range(blocks):
            watch.add(random.poisson(50 * share), 50, now_us := now_us + 600 * 10**6)
    return watch


def test_chance_and_a_mild_dip_pause_nothing():
    assert watch_after((5000, 1), (100, 0.75)).pauses == 0


@pytest.mark.parametrize("share", [0, 0.2])
def test_a_collapse_pauses_learning_until_clicks_return(share):
    assert watch_after((50, 1), (3, share)).paused
    assert not watch_after((50, 1), (6, share), (3, 1)).paused


def test_fewer_clicks_become_the_new_normal_but_none_never_do():
    blocks = NEW_NORMAL_US // (600 * 10**6) + 5
    assert not watch_after((50, 1), (blocks, 0.2)).paused
    assert watch_after((50, 1), (blocks, 0)).paused


def test_half_the_clicks_are_soon_taken_for_real():
    assert not watch_after((50, 1), (20, 0.5)).paused
