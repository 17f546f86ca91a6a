import random
from collections import Counter
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream.join import Join, headers_of
from stream.join.rules import MAX_PLACEMENTS
from stream.settings.stages import JoinSettings
from tests.stages import batch_of, click, impression


def counts_of(events, size=1000):
    """Read ahead as a worker does, then match the impressions in the order given."""
    batch, join = batch_of(events), Join(JoinSettings())
    for start in range(0, len(batch.clicks), size):
        join.hold(batch.clicks[start : start + size])
    for block in batch.impressions.split(size):
        join.expect(headers_of(block))
    for block in batch.impressions.split(size):
        join.match(block)
    join.expire()
    counts = join.take_counts()
    assert counts.records == len(events)
    return counts


@pytest.mark.parametrize(
    ("at", "rejected"),
    [(-60, {}), (600, {}), (-60.001, {"click_without_impression": 1}), (600.001, {"click_after_window": 1})],
)
def test_a_click_joins_from_a_minute_before_to_the_window_after(at, rejected):
    assert counts_of([click(at=at), impression()]).rejected == rejected


def test_a_click_must_name_a_shown_ad():
    events = [impression(ads="ab", shown=["a"]), click(ad_id="b", price=2), impression("s", shown=[]), click("s")]
    counts = counts_of(events)
    assert (counts.requests, counts.clicks, counts.rejected) == (2, 0, {"click_on_unshown_ad": 2})
    assert counts.rejected_revenue == {"click_on_unshown_ad": 2}


def test_a_shown_ad_that_was_no_candidate_can_be_clicked():
    assert counts_of([impression(shown=["house"]), click(ad_id="house")]).clicks == 1


def test_one_request_has_a_limited_number_of_placements_at_a_time():
    crowd = [impression(at=number / 100, placement=str(number)) for number in range(MAX_PLACEMENTS + 5)]
    counts = counts_of([*crowd, crowd[0], impression(at=3600, placement="later")])
    assert counts.requests == MAX_PLACEMENTS + 1
    assert counts.rejected == {"conflicting_impression": 5, "duplicate_impression": 1}


def test_an_integer_id_equals_its_digits():
    big = 12345678901234567890123
    assert (
        counts_of([impression(7, ads=[8, big]), click("7", ad_id="8"), click(7, ad_id=str(big)), click("07")]).clicks
        == 2
    )


def test_the_earliest_billable_click_counts():
    clicks = [click(at=9, price=3), click(at=5, price=1), click(at=5, price=1), click(at=1, price=7, billable=False)]
    counts = counts_of([impression(), *clicks])
    assert counts.revenue == 1
    assert counts.rejected_revenue == {"conflicting_click": 3, "duplicate_click": 1, "click_not_billable": 7}


def test_one_impression_counts_per_request_and_placement_within_window_and_grace():
    later = impression(at=30, ads="b")
    counts = counts_of(
        [later, impression(), impression(), impression(placement="side"), impression(at=661), click(ad_id="b", at=40)]
    )
    assert counts.requests == 3
    assert counts.rejected == {"conflicting_impression": 1, "duplicate_impression": 1, "click_on_unshown_ad": 1}


def test_a_click_counts_once_when_two_placements_showed_the_ad():
    assert counts_of([impression(), impression(placement="side"), click(price=1)]).revenue == 1


def test_revenue_is_exact_and_a_missing_price_is_not_the_bid():
    events = [event for n in range(10) for event in (impression(n), click(n, price=0.1))]
    counts = counts_of([*events, impression(ads=[{"id": "a", "bid": 5}]), click()])
    assert (counts.revenue, counts.missing_prices) == (Decimal(1), 1)


def plain_totals(events):
    impressions = {}
    for event in sorted((event for event in events if event["type"] == "impression"), key=lambda event: event["ts"]):
        impressions.setdefault(event["request_id"], event)
    prices = {}
    for event in sorted((event for event in events if event["type"] == "click"), key=lambda event: event["ts"]):
        shown = impressions.get(event["request_id"])
        if shown and event["ad_id"] in shown["shown"] and -60 <= event["ts"] - shown["ts"] <= 600:
            prices.setdefault((event["request_id"], event["ad_id"]), Decimal(str(event["price"])))
    return len(impressions), len(prices), sum(prices.values())


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.integers(1, 50))
def test_order_duplicates_and_batch_size_change_no_total(seed, size):
    rng = random.Random(seed)
    events = []
    for number in range(60):
        at = rng.uniform(0, 3000)
        events += [
            impression(number, at + rng.uniform(0, 50), "abc", shown=rng.sample("abc", 2))
            for _ in range(rng.randint(0, 2))
        ]
        events += [
            click(number, at + rng.uniform(-100, 700), rng.choice("abc"), price=rng.randint(1, 99) / 100)
            for _ in range(rng.randint(0, 3))
        ]
    clean = counts_of(events)
    assert (clean.requests, clean.clicks, clean.revenue) == plain_totals(events)

    shuffled = counts_of(rng.sample(events, len(events)), size)
    assert (shuffled.used, shuffled.rejected, shuffled.rejected_revenue) == (
        clean.used,
        clean.rejected,
        clean.rejected_revenue,
    )

    repeated = counts_of(rng.sample(events * 2, 2 * len(events)), size)
    assert (Counter(repeated.used), repeated.revenue) == (Counter(clean.used), clean.revenue)
