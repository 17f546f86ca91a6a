import numpy as np
import pytest
from prometheus_client.openmetrics.exposition import generate_latest
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from stream import Gate
from stream.events.catalogue import Catalogue
from stream.events.pack import pack
from stream.events.parse import parse_object
from stream.inputs.log import Log
from stream.metrics.status import Status
from stream.metrics.worker import WorkerMetrics
from stream.policy.decider import GATE, MAX_PLACEMENTS
from stream.replay.backtest import Backtest, run
from tests.replays import simulator
from tests.stages import backtest_of, click, impression, settings_of

SETTINGS = settings_of(join__window=60, join__grace=10, policy__coverage=0.7)


def scrape(metrics):
    """By name, or by name and the labels' values in the order of their names."""
    samples = [
        sample
        for family in text_string_to_metric_families(generate_latest(metrics.registry).decode())
        for sample in family.samples
    ]
    found = {(each.name, *each.labels.values()) if each.labels else each.name: each.value for each in samples}
    assert len(found) == len(samples), "Prometheus refuses a series that comes twice"
    return found


def labelled(found, name):
    return {key[1] if len(key) == 2 else key[1:]: value for key, value in found.items() if key[0] == name}


def observed(learner, pinned=None):
    metrics = WorkerMetrics(Status())
    metrics.observe(learner, pinned)
    return metrics


class Watched:
    """A backtest that reports after every block, as a worker does after every commit."""

    def __init__(self, events, pinned=None):
        catalogue = Catalogue(bounded=False)
        backtest = Backtest(SETTINGS, catalogue, pinned=pinned)
        self.learner, self.blocks, self.metrics = backtest.learner, [], WorkerMetrics(Status())
        backtest.observers.append(self._observe)
        with Log(SETTINGS, on_reject=print) as log:
            log.add(pack([parse_object(event) for event in events]))
            run(log, SETTINGS, catalogue, [backtest], lambda _: None)
        self.metrics.observe(self.learner)
        self.found = scrape(self.metrics)

    def _observe(self, _, examples):
        self.blocks.append(examples)
        self.metrics.observe(self.learner)


@pytest.fixture(scope="module")
def events():
    return list(simulator(14_000).events())


@pytest.fixture(scope="module")
def watched(events):
    return Watched(events)


def test_totals_count_each_record_once():
    events = [impression(), impression(), click(price=0.25), click("nobody", price=2), impression("s"), click("s", 40)]
    found = scrape(observed(backtest_of(events)[0].learner))
    assert [found[f"swing_{name}_total"] for name in ("requests", "clicks", "revenue", "missing_prices")] == [
        2,
        2,
        0.25,
        1,
    ]
    rejected = {reason: count for reason, count in labelled(found, "swing_rejected_records_total").items() if count}
    assert rejected == {"duplicate_impression": 1, "click_without_impression": 1}
    assert labelled(found, "swing_rejected_revenue_total") == {"click_without_impression": 2}
    delays = labelled(found, "swing_click_delay_seconds_bucket")
    assert [delays[bound] for bound in ("2.0", "5.0", "30.0", "60.0", "+Inf")] == [0, 1, 1, 2, 2]


def test_only_the_learner_has_totals_and_they_stand_still_between_commits():
    status, learner = Status(), backtest_of([impression()])[0].learner
    metrics = WorkerMetrics(status)
    assert "swing_requests_total" not in scrape(metrics)
    metrics.observe(learner)
    learner.ledger.counts.use("impression", 5)
    status.roles["joiner"].rebalances, status.roles["joiner"].problem = 3, "no broker"
    found = scrape(metrics)
    assert found["swing_requests_total"] == 1
    assert (found["swing_worker_rebalances_total", "joiner"], found["swing_worker_healthy"]) == (3, 0)
    metrics.forget()
    assert "swing_requests_total" not in scrape(metrics)


def test_what_is_not_known_yet_is_absent_and_never_nan():
    found = scrape(observed(backtest_of([impression()])[0].learner))
    assert np.isfinite(list(found.values())).all()
    assert not labelled(found, "swing_model_auc") and not labelled(found, "swing_live_lift_ratio")
    assert "swing_model_trained_timestamp_seconds" not in found


def test_placements_are_capped_and_stay_text(events):
    names = ['a"b\\c\nd} 1', "(other)", "(none)", None, *map(str, range(200))]
    requests = iter(range(len(events)))
    renamed = [
        event | {"placement": names[next(requests) % len(names)]} if event["type"] == "impression" else event
        for event in events
    ]
    placements = {name for _, name in labelled(Watched(renamed).found, "swing_shadow_placement_ratio")}
    assert set(names[:3]) <= placements
    assert MAX_PLACEMENTS - 2 <= len(placements) <= MAX_PLACEMENTS + 1


def test_distributions_match_the_scores_themselves(watched):
    p_click = np.concatenate([block.scores["p_shown"][:, 0] for block in watched.blocks if block.phase])
    for bound, count in labelled(watched.found, "swing_click_probability_bucket").items():
        assert (p_click < float(bound) * 0.99).sum() <= count <= (p_click < float(bound) * 1.01).sum()
    cms = np.nan_to_num(np.concatenate([block.verdicts["cms"] for block in watched.blocks]), nan=2)
    for bound, count in labelled(watched.found, "swing_cms_bucket").items():
        assert count == pytest.approx((cms < float(bound) - 1e-6).sum(), abs=3)


def test_the_thresholds_are_those_that_a_pinned_model_decides_by(events, watched):
    version = watched.learner.latest
    pinned = Watched(events[:3000], version)
    found, block = scrape(observed(pinned.learner, version.model)), pinned.blocks[0]
    assert (found["swing_model_pinned"], found["swing_model_version"]) == (1, version.model.number)

    filtered = np.bincount(block.owners(), block.verdicts["cms"] < found["swing_gate_cms_cutoff"]) > 0
    scores, shown = block.scores["ranked_by"][~filtered, 0], block.ads_kept(GATE)[~filtered]
    assert scores[shown == 0].max() <= found["swing_gate_score_cutoff"] <= scores[shown > 0].min()
    assert (shown[shown > 0] == block.requests["planned"][~filtered][shown > 0]).all()


def test_recent_auc_and_drift_notice_a_change_that_all_time_figures_blur(events, watched):
    """Near the end, the ad server starts to log other requests' queries, and no ranker scores."""
    impressions = [event for event in events if event["type"] == "impression"]
    changed = {
        event["request_id"]: event | {"query": other["query"], "ads": [{"id": ad["id"]} for ad in event["ads"]]}
        for event, other in zip(impressions[-5000:], impressions, strict=False)
    }
    found = Watched(
        [changed.get(each["request_id"], each) if each["type"] == "impression" else each for each in events]
    ).found
    assert found["swing_model_recent_auc", "logistic"] < found["swing_model_auc", "logistic"]
    assert found["swing_model_recent_auc", "logistic"] < watched.found["swing_model_recent_auc", "logistic"] - 0.02
    assert watched.found["swing_feature_drift", "log_score"] < 0.2
    assert found["swing_feature_drift", "log_score"] > 0.5


def test_live_lifts_appear_once_the_gate_withholds(watched):
    def found_with(gate):
        traffic = simulator(5000, decide=gate.decide_many, outcomes=0.2)
        return Watched(list(traffic.events())).found

    with Gate(settings=SETTINGS) as gate:
        idle = found_with(gate)
        gate.add_ads([event for event in simulator(0).events() if event["type"] == "ad"])
        gate.use(watched.learner.latest)
        acting = found_with(gate)
    assert idle["swing_live_configured_holdout_ratio"] == 0.05
    assert not labelled(idle, "swing_live_lift_ratio") and not labelled(idle, "swing_live_requests_total")
    assert acting["swing_live_lift_ratio", "estimate", "coverage"] == pytest.approx(-0.3, abs=0.1)
    assert sum(labelled(acting, "swing_live_clicks_total").values()) == acting["swing_clicks_total"]
    assert ("estimate", "value_per_user", "order") in labelled(acting, "swing_live_outcome_lift_ratio")
