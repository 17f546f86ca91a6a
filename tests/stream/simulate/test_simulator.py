import json
from collections import Counter
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pytest

from stream.errors import BadRecord, SwingError
from stream.events.parse import parse_json
from stream.events.schema import timestamp_us
from stream.simulate.language import made_up
from stream.simulate.settings import Faults, Traffic
from stream.simulate.simulator import Simulator

SMALL = Traffic(requests=3000, ads=300, queries=1000, clicked=0.2, block=500)
EVERY_FAULT = Faults(
    duplicates=0.05, differing=0.05, disorder=30, delayed=0.05, late=0.1, orphans=0.1, unbillable=0.1, malformed=0.02
)


def run(faults=None, decide=None, **changes):
    """The events, the truth, and a function that gives one column of the per-request truth."""
    blocks = []
    simulator = Simulator(replace(SMALL, **changes), faults, decide=decide, on_chances=blocks.append)
    events = list(simulator.events())
    return events, simulator.truth, lambda name: np.concatenate([getattr(block, name) for block in blocks])


def only(kind, events):
    return [event for event in events if event["type"] == kind]


def exact_join(lines, window_s=600):
    """Requests, clicks, revenue and unreadable records, by the rules of the event format."""
    events, unreadable = [], 0
    for line in lines:
        try:
            events.append(parse_json(line))
        except BadRecord:
            unreadable += 1
    requests, prices = {}, {}
    for event in sorted(only("impression", events), key=lambda event: event["ts"]):
        requests.setdefault(event["request_id"], event)
    for click in sorted(only("click", events), key=lambda event: event["ts"]):
        request = requests.get(click["request_id"])
        in_time = request and 0 <= click["ts"] - request["ts"] <= window_s * 1e6
        if in_time and click.get("billable", True) and click["ad_id"] in request["shown"]:
            prices.setdefault((click["request_id"], click["ad_id"]), click["price"])
    return len(requests), len(prices), Decimal(sum(prices.values())) / 10**9, unreadable


@pytest.mark.parametrize("faults", [Faults(), EVERY_FAULT, replace(EVERY_FAULT, outage_at=40, outage=60)])
@pytest.mark.parametrize(
    "changes",
    [{}, {"window": 2.0, "vary_slate": True, "slate": 10}, {"inline": True, "novel": 0.2, "candidates": 1, "users": 0}],
)
def test_an_exact_join_finds_the_true_totals(faults, changes):
    simulator = Simulator(replace(SMALL, **changes), faults)
    lines, truth = list(simulator.lines()), simulator.truth
    totals = (truth.requests, truth.clicks, truth.revenue, truth.faults["malformed"])
    assert exact_join(lines, simulator.traffic.window) == totals
    assert truth.records == len(lines)
    assert truth.clicks > 200


def test_a_seed_repeats_and_another_differs():
    first, again, other = (list(Simulator(replace(SMALL, seed=seed), EVERY_FAULT).lines()) for seed in (1, 1, 2))
    assert first == again != other


def test_faults_only_add_to_the_traffic():
    clean, simulator = Counter(Simulator(SMALL).lines()), Simulator(SMALL, replace(EVERY_FAULT, future_at=50))
    faulty, counts = Counter(simulator.lines()), simulator.truth.faults
    assert not clean - faulty
    assert (faulty - clean).total() == counts.total() - counts["delayed"]
    assert len(counts) == 8
    assert sum(b'"ts":"2027-' in line for line in faulty) == 1


@pytest.mark.parametrize("disorder", [0, 20])
def test_disorder_stays_within_its_bound(disorder):
    events, _, _ = run(Faults(disorder=disorder), outcomes=0.1)
    times_s = np.array([timestamp_us(event["ts"]) for event in events if "ts" in event]) / 1e6
    assert 0.9 * disorder <= (np.maximum.accumulate(times_s) - times_s).max() <= disorder


def test_an_outage_logs_no_click():
    events, truth, _ = run(Faults(outage_at=60, outage=60))
    minutes = Counter(click["ts"][11:16] for click in only("click", events))
    assert minutes["00:00"] > 0 == minutes["00:01"] < minutes["00:02"]
    assert truth.clicks + truth.faults["outage"] == run()[1].clicks


def test_rates_delays_and_prices_are_as_set():
    events, truth, column = run(requests=20_000, price_sigma=1.2, ads=2000)
    asked_us = {event["request_id"]: timestamp_us(event["ts"]) for event in only("impression", events)}
    clicks = only("click", events)
    delays_s = [(timestamp_us(click["ts"]) - asked_us[click["request_id"]]) / 1e6 for click in clicks]
    assert np.percentile(delays_s, [50, 90]) == pytest.approx([28, 122], rel=0.08)
    assert len({click["request_id"] for click in clicks}) / 20_000 == pytest.approx(0.2, rel=0.06)
    assert truth.clicks == pytest.approx(truth.expected_clicks, rel=0.04)
    assert float(truth.revenue) == pytest.approx(truth.expected_revenue, rel=0.12)
    assert np.log(column("prices")).std() == pytest.approx(1.2, rel=0.12)
    assert np.ptp(column("ts_ms")) / 1000 == pytest.approx(20_000 / 20, rel=0.03)


def test_ctr_counts_clicks_per_shown_ad():
    _, truth, _ = run(ctr=0.05)
    assert truth.expected_clicks / truth.ads_shown == pytest.approx(0.05, rel=0.08)


@pytest.mark.parametrize("candidates", [1, 10, 100])
def test_candidates_are_distinct_ranked_and_in_the_catalogue(candidates):
    events, _, _ = run(requests=300, ads=100, candidates=candidates, slate=10, vary_slate=True)
    catalogue, impressions = {ad["id"] for ad in only("ad", events)}, only("impression", events)
    for impression in impressions:
        ids, scores = [ad["id"] for ad in impression["ads"]], [ad["score"] for ad in impression["ads"]]
        assert len(set(ids) & catalogue) == len(ids) == candidates
        assert scores == sorted(scores, reverse=True)
        assert impression["shown"] == ids[: len(impression["shown"])]
    assert {len(impression["shown"]) for impression in impressions} == set(range(1, min(10, candidates) + 1))


def test_pages_with_inline_ads_need_no_catalogue():
    events, _, _ = run(requests=50, pages=1.0, inline=True)
    assert not only("ad", events)
    for impression in only("impression", events):
        assert len(impression["page"].split()) == 300
        assert "query" not in impression
        assert all(ad["title"] and ad["bid_phrase"] and ad["advertiser_id"] for ad in impression["ads"])


def test_made_up_names_never_repeat():
    assert len(set(map(made_up, range(20_000)))) == 20_000


def test_relevance_decides_the_click_chance():
    _, _, column = run()
    chance = {group: column("p_click")[column("groups") == group].mean() for group in set(column("groups"))}
    assert chance["shopping"] > 2 * chance["asking"] > 4 * chance["no_good_ad"] > 0
    assert (column("groups") == "no_good_ad").mean() == pytest.approx(0.2, abs=0.03)


def test_noise_depends_on_placement_and_position_alone():
    events, _, column = run(noise=True, slate=10, vary_slate=True)
    chances = {
        (impression["placement"], position, row[position])
        for impression, row in zip(only("impression", events), column("p_click").tolist(), strict=True)
        for position in range(len(impression["shown"]))
    }
    assert len(chances) == len({chance for _, _, chance in chances}) == 3 * 10


def test_queries_turn_from_bad_to_good():
    _, _, column = run(turn_at=75.0)
    chance, turning = column("p_click").sum(axis=1), column("groups") == "turning"
    late = column("ts_ms") >= timestamp_us(SMALL.start) // 1000 + 75_000
    assert chance[turning & ~late].mean() < 0.2 * chance[~turning].mean()
    assert chance[turning & late].mean() > chance[~turning].mean()


def test_drift_replaces_the_popular_queries():
    def still_popular(**changes):
        queries = [event["query"] for event in only("impression", run(queries=50_000, **changes)[0])]
        early, late = (dict(Counter(part).most_common(10)) for part in (queries[:1000], queries[-1000:]))
        return len(early.keys() & late.keys())

    assert still_popular(drift=40.0) <= 1 < 4 <= still_popular()


def drop_the_first(impressions):
    return [{"shown": each["shown"][1:], "decision": {"planned": each["shown"]}} for each in impressions]


def test_clicks_fall_on_what_the_gate_showed_and_ads_move_up():
    events, truth, column = run(decide=drop_the_first, placements=1, clicked=0.05)
    assert exact_join(map(json.dumps, events))[:3] == (truth.requests, truth.clicks, truth.revenue)
    assert len(only("click", events)) == truth.clicks
    assert all(each["decision"]["planned"][1:] == each["shown"] for each in only("impression", events))
    assert column("p_click") == pytest.approx(column("p_always") * [0, 2, 3 / 2])
    assert (truth.ads_shown, truth.ads_planned) == (6000, 9000)
    assert truth.always_revenue == run(placements=1, clicked=0.05)[1].expected_revenue > truth.expected_revenue


def test_a_gate_that_times_out_changes_nothing():
    assert run(decide=lambda impressions: [None] * len(impressions))[:2] == run()[:2]


@pytest.mark.parametrize(
    ("decide", "message"),
    [(lambda each: [], "0 answers to 500"), (lambda each: [{"shown": ["house"]}] * len(each), "added the ad 'house'")],
)
def test_a_wrong_answer_stops_the_run(decide, message):
    with pytest.raises(SwingError, match=message):
        run(decide=decide)


def test_irrelevant_ads_cost_outcomes_only_where_users_are_annoyed():
    def outcomes(**changes):
        return run(users=100, outcomes=0.5, **changes)[1].outcomes

    def show_nothing(impressions):
        return [{"shown": []}] * len(impressions)

    assert outcomes() == outcomes(decide=show_nothing) == outcomes(annoyance=1.0, decide=show_nothing)
    assert outcomes(annoyance=1.0) < 0.8 * outcomes()
    assert run()[1].outcomes == 0


@pytest.mark.parametrize("changes", [{"candidates": 101}, {"rate": 0}, {"clicked": float("nan")}, {"start": "soon"}])
def test_a_bad_setting_is_named(changes):
    with pytest.raises(SwingError, match=f"^{next(iter(changes))} should be"):
        run(**changes)
