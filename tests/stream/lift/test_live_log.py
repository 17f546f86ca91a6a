"""A simulated gate's log, through the real stages."""

import numpy as np
import pytest

from stream import codec
from stream.events.blocks import key
from stream.events.catalogue import Catalogue
from stream.inputs.log import open_log
from stream.lift.figures import policy_figures
from stream.lift.ledger import Ledger
from stream.lift.live import live_figures
from stream.lift.support import support_of
from stream.policy.arms import in_holdout
from stream.replay.backtest import Backtest, run
from stream.settings import load_settings
from stream.simulate.output import write_log
from stream.simulate.settings import Traffic
from stream.simulate.simulator import Simulator

HOLDOUT, EXPLORE, TIMEOUTS = 0.2, 0.3, 0.05
TRAFFIC = Traffic(requests=30_000, ads=200, queries=500, users=5000, candidates=3, clicked=0.4, outcomes=0.2)


def harsh_gate():
    """It blanks a third of the queries and leaves the last ad of another third."""
    random = np.random.default_rng(1)

    def answer(impression, held_out):
        planned = impression["shown"]
        wanted = planned if held_out else ([], planned[-1:], planned)[key(impression["query"]) % 3]
        decision = {
            "arm": "holdout" if held_out else "treatment",
            "p_show": 1.0 if wanted == planned else EXPLORE,
            "model_version": f"7:coverage=0.6,holdout={HOLDOUT}",
            "planned": planned,
        }
        shown = planned if random.random() < EXPLORE else wanted
        return None if random.random() < TIMEOUTS else {"shown": shown, "decision": decision}

    def decide(impressions):
        users = np.array([key(each["user_id"]) for each in impressions], np.uint64)
        return list(map(answer, impressions, in_holdout(users, HOLDOUT)))

    return decide


@pytest.fixture(scope="module")
def replayed(tmp_path_factory):
    path, simulator = tmp_path_factory.mktemp("live") / "log.jsonl", Simulator(TRAFFIC, decide=harsh_gate())
    write_log(simulator.blocks(), path)
    settings, catalogue = load_settings(environ={}), Catalogue(False)
    backtest = Backtest(settings, catalogue)
    with open_log([str(path)], settings, on_reject=pytest.fail) as log:
        run(log, settings, catalogue, [backtest], lambda _: None)
    return codec.loads(codec.dumps(backtest.learner.ledger), Ledger), simulator.truth


def test_weights_recover_what_always_showing_would_have_got(replayed):
    ledger, truth = replayed
    always = policy_figures(ledger.tally)["always"]
    assert truth.clicks < 0.8 * truth.always_clicks
    assert always.clicks == pytest.approx(truth.always_clicks, rel=0.04)
    assert always.revenue == pytest.approx(truth.always_revenue, rel=0.05)
    assert always.ads_shown == pytest.approx(truth.ads_planned, rel=0.03)
    support = support_of(ledger.tally)
    assert (support.cannot_tell, support.chances_hold) == (0, True)
    assert support.explored / (support.explored + support.withheld) == pytest.approx(EXPLORE, abs=0.02)


def test_the_arms_add_up_to_the_log(replayed):
    ledger, truth = replayed
    live = live_figures(ledger.comparisons.current)
    arms = (live.treatment, live.holdout)
    assert live.name == "coverage=0.6,holdout=0.2"
    assert sum(arm.requests for arm in arms) == truth.requests
    assert sum(arm.clicks for arm in arms) == truth.clicks
    assert sum(arm.ads_shown for arm in arms) == truth.ads_shown
    assert sum(arm.revenue for arm in arms) == pytest.approx(float(truth.revenue))
    assert [arm.undecided / arm.requests for arm in arms] == pytest.approx([TIMEOUTS] * 2, abs=0.01)
    assert live.follows_hash and not live.sample_ratio.mismatch


def test_the_holdout_proves_the_loss_and_nothing_else(replayed):
    live = live_figures(replayed[0].comparisons.current)
    assert live.contrasts["clicks_per_request"].interval.sign == -1
    assert live.contrasts["requests_per_user"].interval.sign == 0
    assert {outcome.count_per_user.interval.sign for outcome in live.outcomes.values()} == {0}
