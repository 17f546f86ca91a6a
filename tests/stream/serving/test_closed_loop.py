"""The gate learns from the log of its own decisions, and the simulator knows what that cost."""

from contextlib import ExitStack
from dataclasses import replace

import pytest

from benchmarks.closed_loop import KafkaLoop, LocalLoop
from stream import Gate
from stream.simulate.settings import Faults, Traffic
from stream.simulate.simulator import Simulator
from tests.stages import settings_of

TRAFFIC = Traffic(requests=10**6, ads=1000, queries=5000, clicked=0.3, rate=3, block=512)
HOUR = 3600
OUTAGE_S, TURN_S = 3 * HOUR, 5 * HOUR


@pytest.fixture(scope="module")
def loop():
    """It notes the version at the outage's start and end, and the first one after learning has resumed."""
    loop = LocalLoop(settings_of(), replace(TRAFFIC, turn_at=TURN_S), Faults(outage_at=OUTAGE_S))
    learner, loop.warm_s = loop.learner, loop.warm_up()
    loop.run_to(OUTAGE_S)
    loop.before = learner.latest
    loop.run_until(lambda: learner.knowledge.watch.paused)
    loop.paused, loop.learned = learner.latest, learner.knowledge.progress.requests
    loop.run_to(OUTAGE_S + HOUR)
    loop.at_the_end = learner.latest
    loop.run_until(lambda: learner.latest is not loop.at_the_end)
    loop.resumed = learner.latest
    loop.run_to(TURN_S + 3 * HOUR)
    return loop


def test_the_revenue_budget_is_kept_and_the_log_tells_how_much(loop):
    truth = loop.diary.between(loop.warm_s)
    kept = truth.revenue / truth.always_revenue
    assert 0.96 <= kept <= 0.98
    assert truth.ads / truth.planned < 0.9
    assert loop.estimate() == pytest.approx(kept, abs=0.015)


def test_an_hour_without_clicks_is_not_learned_and_learning_resumes(loop):
    known = loop.learner.knowledge
    assert loop.at_the_end is loop.paused
    assert loop.learned <= OUTAGE_S * TRAFFIC.rate + TRAFFIC.block
    assert (known.watch.pauses, known.watch.paused) == (1, False)
    assert known.progress.requests > 2 * loop.learned


def test_an_hour_without_clicks_moves_the_share_of_ads_shown_by_under_a_point(loop):
    events = list(Simulator(replace(TRAFFIC, requests=4000)).events())
    gate, shares = Gate(settings=settings_of()), []
    gate.add_ads(each for each in events if each["type"] == "ad")
    for version in (loop.before, loop.at_the_end, loop.resumed):
        gate.use(version)
        answers = gate.decide_many(each for each in events if each["type"] == "impression")
        shares.append(sum(len(each["shown"]) for each in answers) / (4000 * TRAFFIC.slate))
    assert shares[0] < 0.9
    assert shares[1] == pytest.approx(shares[0], abs=0.01)
    assert shares[2] == pytest.approx(shares[0], abs=0.03)  # it has learned from a thousand new clicks


def test_queries_that_turn_good_are_shown_again(loop):
    before, after = (loop.diary.between(at_s, at_s + HOUR, "turning") for at_s in (TURN_S - HOUR, TURN_S + 2 * HOUR))
    assert before.covered / before.requests < 0.6
    assert after.covered / after.requests > 0.85


def test_the_loop_closes_through_kafka_and_a_worker(kafka_environment):
    with ExitStack() as exits:
        loop = KafkaLoop(kafka_environment, TRAFFIC, exits)
        warm_s = loop.warm_up()
        loop.run_for(8000)
    truth = loop.diary.between(warm_s)
    assert 0.955 <= truth.revenue / truth.always_revenue <= 0.985
    assert truth.ads / truth.planned < 0.9
