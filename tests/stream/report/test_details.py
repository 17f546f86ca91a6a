import numpy as np
import pytest

from stream.report import losses
from stream.report.losses import Losses, Payer
from tests.replays import QUICK, replay, simulator, write
from tests.stages import click, impression


def test_the_cms_analysis_equals_a_direct_count(tmp_path):
    """With one given category each, CMS is the product of the two confidences, and TCS is the query's."""
    random, events, rows = np.random.default_rng(0), [], []
    for number in range(600):
        tcs, placement = random.choice([0.45, 0.95]), random.choice(["top", "side"])
        ads = [
            {"id": f"a{at}", "categories": {"Zed": random.choice([0.13, 0.57, 0.99])}, "source": f"s{at % 2}"}
            for at in range(4)
        ]
        shown = random.permutation(ads)[:3]
        about = {"query": "q", "query_categories": {"Zed": tcs}, "placement": placement}
        events.append(impression(number, number, ads, shown=[ad["id"] for ad in shown], **about))
        for position, ad in enumerate(shown):
            cms = tcs * ad["categories"]["Zed"]
            price = round(random.uniform(0.1, 2), 2) * (random.random() < cms / 2)
            rows.append((cms, tcs, price, position == 0, placement == "top", ad["source"] == "s1"))
            events += [click(number, number + 1, ad["id"], price=price)] * bool(price)
    found = replay(write(tmp_path / "log", events), "--details").json["details"]["cms"]

    cms, tcs, revenue, first, top, s1 = np.array(rows).T
    groups = [found["all_positions"], found["first_position"], found["placements"]["top"], found["sources"]["s1"]]
    for points, chosen in zip(groups, [np.ones(len(rows)), first, top, s1], strict=True):
        for point in points:
            kept = (chosen > 0) & (cms >= (point["cms_cutoff"] or 0)) & (tcs >= (point["tcs_cutoff"] or 0))
            assert point["ads_shown"] == kept.sum()
            if len(set(cms[kept])) < 2:
                assert point["ctr_correlation"] is None
                continue
            for values, mean, name in (
                (revenue[kept] > 0, "ctr", "ctr"),
                (revenue[kept], "revenue_per_impression", "revenue"),
            ):
                assert point[mean] == pytest.approx(values.mean())
                assert point[f"{name}_correlation"] == pytest.approx(np.corrcoef(cms[kept], values)[0, 1], abs=1e-4)


def test_losses_and_the_learning_curve_add_up_to_the_totals(tmp_path):
    events = list(simulator(6000).events())
    for ad in (event for event in events if event["type"] == "ad"):
        ad["advertiser_id"] = ad["id"][-1]
    found = replay(write(tmp_path / "log", events), *QUICK, "--coverage", 0.6, "--details").json
    details, warm = found["details"], found["after_warm_up"]["policies"]
    lost = [loss["revenue_lost"] for loss in details["largest_losses"]]
    assert lost == sorted(lost, reverse=True)
    assert sum(lost) == pytest.approx(warm["always"]["revenue"] - warm["gate"]["revenue"])
    assert {each["query"] for each in details["most_withheld"]} < {event.get("query") for event in events}
    judged = sum(stretch["models"]["logistic"]["requests"] for stretch in details["learning_curve"])
    assert judged == found["models"]["logistic"]["requests"]
    assert details["strongest_features"][0]["strength"] > details["strongest_features"][-1]["strength"] > 0


def test_ever_new_names_take_bounded_memory_and_hide_no_large_one(monkeypatch):
    monkeypatch.setattr(losses, "KEPT", 50)
    seen = Losses()
    for number in range(1000):
        seen.add_withheld(["often", "often", f"once {number}"])
        seen.add_click(Payer("ad", str(number), ""), 1, 0.1, lost=True)
        seen.add_click(Payer("ad", "large", ""), 1, 1, lost=True)
    assert max(len(seen.queries), len(seen.payers)) <= 100
    assert (seen.most_withheld()[0].withheld, seen.largest()[0].revenue_lost) == (2000, 1000)
