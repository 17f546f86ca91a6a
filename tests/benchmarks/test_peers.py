"""A benchmark means something only if the peers do the whole job, and do it right."""

from math import log

import numpy as np
import orjson
import pytest

from benchmarks.peers import expert, plain_river, vw_native
from benchmarks.peers.backtest import Backtest
from benchmarks.peers.names import NAMES
from stream.simulate.output import write_log
from stream.simulate.settings import Faults, Traffic
from stream.simulate.simulator import Simulator

WINDOW_S = 5.0


def simulate(path, faults=None, **changes):
    simulator = Simulator(Traffic(ads=300, queries=500, rate=1.0, window=WINDOW_S, **changes), faults)
    write_log(simulator.blocks(), path)
    return simulator.truth


def constant_loss(rate):
    return -rate * log(rate) - (1 - rate) * log(1 - rate)


@pytest.mark.parametrize("peer", [plain_river, expert])
def test_a_peer_finds_the_true_totals_and_learns(peer, tmp_path):
    faults = Faults(duplicates=0.05, differing=0.05, disorder=10, late=0.1, orphans=0.1, unbillable=0.1, malformed=0.02)
    truth = simulate(tmp_path / "log", faults, requests=2500, slate=1, clicked=0.1)
    result = peer.replay(tmp_path / "log", WINDOW_S)
    assert (result.requests, result.clicks, result.revenue) == (truth.requests, truth.clicks, truth.revenue)
    assert result.rejected == truth.faults["malformed"]
    assert result.log_loss < constant_loss(truth.clicks / truth.requests)
    assert result.clicks_kept > result.coverage + 0.1


@pytest.mark.parametrize("changes", [{}, {"candidates": 60, "pages": 1.0, "page_words": 100}, {"candidates": 1}])
def test_both_pipelines_compute_the_same_features(changes, tmp_path):
    rows = []

    class Both(expert.Expert):
        def score(self, request, query, ads):
            plain = plain_river.set_features(self.corpus, query, ads, request["ads"])
            rows.append((self.set_features(query, ads, request["ads"]), plain))
            return super().score(request, query, ads)

    simulate(tmp_path / "log", requests=400, **changes)
    Backtest(Both(), WINDOW_S).run(tmp_path / "log", orjson.loads)
    from_numpy, from_dicts = np.array(rows).transpose(1, 0, 2)
    np.testing.assert_allclose(from_numpy, from_dicts, rtol=1e-4, atol=1e-4)
    assert sum(not name.startswith("cms") for name in NAMES) == 402
    deepest = {name.split(".")[0] for name, column in zip(NAMES, from_dicts.T, strict=True) if column.any()}
    assert {"translation_share", "pmi_max", "cms", "clarity_class@100"} <= deepest


def test_one_decision_takes_bare_ads_or_none():
    pipeline = plain_river.PlainRiver()
    assert 0 < pipeline.decide({"ads": []}) < 1
    assert 0 < pipeline.decide({"ads": [{"id": "a"}, {"id": "b", "score": -1}]}) < 1


def test_the_native_driver_learns_the_same_from_text_and_cache(tmp_path):
    random = np.random.default_rng(0)
    rows = random.normal(size=(3000, 5))
    clicked = random.random(3000) < 1 / (1 + np.exp(2 - 2 * rows[:, 0]))
    text, cache = vw_native.measure(rows, clicked, tmp_path)
    assert text.log_loss == pytest.approx(cache.log_loss)
    assert text.log_loss < 0.75 * constant_loss(clicked.mean())
