"""The gate learns from the log of its own decisions, and the simulator knows what that cost."""

from contextlib import ExitStack
from dataclasses import replace

import pytest

from benchmarks.closed_loop import KafkaLoop, LocalLoop
from stream.simulate.settings import Faults, Traffic
from tests.stages import settings_of

TRAFFIC = Traffic(requests=10**6, ads=1000, queries=5000, clicked=0.3, rate=3, block=512)
HOUR = 3600
OUTAGE_S, TURN_S = 3 * HOUR, 5 * HOUR


@pytest.fixture(scope="module")
def loop():
    """It notes the learner's progress and cut-offs at the outage's start, middle and end."""
    loop = LocalLoop(settings_of(), replace(TRAFFIC, turn_at=TURN_S), Faults(outage_at=OUTAGE_S))
    loop.warm_s, loop.notes = loop.warm_up(), []
    for at_s in (OUTAGE_S + 1200, OUTAGE_S + HOUR / 2, OUTAGE_S + HOUR):
        loop.run_to(at_s)
        known = loop.learner.knowledge
        loop.notes.append((known.watch.paused, known.progress.requests, loop.learner.latest))
    loop.run_to(TURN_S + 3 * HOUR)
    return loop


def test_the_revenue_budget_is_kept_and_the_log_tells_how_much(loop):
    truth = loop.diary.between(loop.warm_s)
    kept = truth.revenue / truth.always_revenue
    assert 0.96 <= kept <= 0.98
    assert truth.ads / truth.planned < 0.9
    assert loop.estimate() == pytest.approx(kept, abs=0.015)


def test_an_hour_without_clicks_changes_nothing_and_learning_resumes(loop):
    paused, learned, version = loop.notes[0]
    assert paused
    assert set(loop.notes) == {(True, learned, version)}
    assert learned < (OUTAGE_S + 60) * TRAFFIC.rate * 1.02
    before, during = (loop.diary.between(at_s, at_s + HOUR) for at_s in (OUTAGE_S - HOUR, OUTAGE_S))
    after = loop.diary.between(OUTAGE_S + HOUR, TURN_S)
    assert during.ads / during.planned == pytest.approx(before.ads / before.planned, abs=0.02)
    assert after.ads / after.planned == pytest.approx(during.ads / during.planned, abs=0.02)
    known = loop.learner.knowledge
    assert (known.watch.pauses, known.watch.paused) == (1, False)
    assert known.progress.requests > 2 * learned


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
