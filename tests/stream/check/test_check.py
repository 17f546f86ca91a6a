import json
import tomllib
from datetime import datetime, timedelta

import numpy as np
import pytest
from click.testing import CliRunner

from stream.check import delays
from stream.cli import main
from stream.events.blocks import CLICK
from tests.logs import FORMATS, ad_rows, json_lines, of_kind, table, traffic, write_files

EVENTS = traffic(200)
CLICKS = of_kind(EVENTS, "click")


def run(folder, files, *options):
    return CliRunner().invoke(main, ["check", str(write_files(folder / "in", files)), *options])


def check(folder, files, *options):
    return json.loads(run(folder, files, "--json", "-", *options).stdout)


def changed(kind, change):
    return {"log": json_lines(event | change(event) if event["type"] == kind else event for event in EVENTS)}


def later(seconds):
    return lambda event: {"ts": (datetime.fromisoformat(event["ts"]) + timedelta(seconds=seconds)).isoformat()}


def test_a_sound_log(tmp_path):
    result = check(tmp_path, FORMATS["csv"](EVENTS), "--set", "policy.coverage=0.5")
    assert set(result["files"].values()) == {"CSV, swing's names"}
    assert result["used"] == {"ad": 34, "impression": 200, "click": len(CLICKS)}
    assert (result["records"], result["clicks_joined"], result["ads_without_text"]) == (len(EVENTS), 1, 0)
    assert (result["first_request"], result["delays"]["suggested_window"]) == ("2026-12-13T10:00:00.120000Z", "2m")
    assert result["queries_classified"] > 0.5 and result["mapping"] is None
    assert [each for each in result["findings"] if "longer log" not in each] == []


@pytest.mark.parametrize(
    ("files", "finding"),
    [
        (changed("click", later(700)), "100.0% of clicks come after the window and are lost: set join.window=20m"),
        (changed("click", later(-5 * 3600)), "5.0 hours before their requests"),
        (changed("click", lambda event: {"request_id": "other"}), "100.0% of clicks have no impression"),
        (changed("click", lambda event: {"ad_id": "other"}), "on ads that were not shown"),
        (changed("click", lambda event: {"price": None}), "100.0% of joined clicks have no price"),
        (changed("click", lambda event: {"price": event["price"] * 1e6}), "mapping.price_unit"),
        (changed("impression", lambda event: {"shown": list(range(30))}), "100.0% of slates have over 20 ads"),
        (changed("impression", lambda event: {"query": None}), "no `query` or `page`"),
        (changed("impression", lambda event: {"query": "zzqx"}), "classifies only 0.0%"),
        (changed("ad", lambda event: {"title": None}), "100.0% of shown ads have no text"),
        (changed("ad", lambda event: {"id": None}), "34 records could not be read"),
        ({"rows": table(ad_rows(EVENTS))}, "There are no clicks"),
        ({"a": table(ad_rows(EVENTS)), "b": table(CLICKS).partition(b"\n")[2]}, "seems to start with data"),
        (FORMATS["lines"](EVENTS), "needs about 3,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_fault_is_named(files, finding, tmp_path):
    result = run(tmp_path, files)
    assert result.exit_code == 0 and finding in " ".join(result.stdout.split())


def test_duplicates_are_counted(tmp_path):
    result = check(tmp_path, {"log": json_lines(EVENTS + EVENTS[34:])})
    assert result["duplicates"] == {"duplicate_impression": 200, "duplicate_click": len(CLICKS)}


def renamed(rows, **names):
    return table([{names.get(name, name): value for name, value in row.items()} for row in rows])


def nested(event):
    common = {"event_type": f"ad_{event['type']}", "auction": {"id": event["request_id"]}, "timestamp": event["ts"]}
    if event["type"] == "click":
        return common | {"creativeId": event["ad_id"], "cost_cents": round(event["price"] * 100)}
    results = [
        {"id": ad["id"], "rank_score": ad["score"], "was_shown": ad["id"] in event["shown"]} for ad in event["ads"]
    ]
    return common | {"search": {"terms": event["query"]}, "results": results, "\x1b[2J": 1}


def tracked(event):
    """As an analytics service has it: `type` is the same on every record."""
    record = nested(event)
    return record | {"type": "track", "event_type": None, "event": record["event_type"]}


def with_goods(row):
    day, time = row["ts"].split("T")
    return {"date": day, "time": time, "cpc": row.get("price")} | row | {"ts": None, "price": 59.9}


def without(rows, *names):
    return [{name: value for name, value in row.items() if name not in names} for row in rows]


@pytest.mark.parametrize(
    "files",
    [
        {
            "a.csv": renamed(ad_rows(EVENTS), request_id="Auction ID", ts="Served At", ad_id="SKU", position="Slot"),
            "b.csv": renamed(CLICKS, request_id="auction_id", ts="clicked_at", ad_id="creative_id", price="CPC"),
        },
        {"log": json_lines(map(nested, EVENTS[34:]))},
        {"log": json_lines(without(map(tracked, EVENTS[34:]), "event_type"))},
        {"rows": table(without(map(with_goods, ad_rows(EVENTS, clicks_inline=True)), "ts"))},
    ],
    ids=["tables", "nested", "another type", "the price of goods, and date and time apart"],
)
def test_the_printed_mapping_reads_the_log(files, tmp_path):
    first = run(tmp_path, files)
    assert first.exit_code == 1 and "\x1b" not in first.output
    write_files(tmp_path, {"swing.toml": first.stdout[first.stdout.index("[mapping]") :]})
    result = check(tmp_path, files, "--config", str(tmp_path / "swing.toml"))
    assert (result["used"], result["rejected"]) == ({"impression": 200, "click": len(CLICKS)}, {})
    assert result["revenue"] == round(sum(click["price"] for click in CLICKS), 2)
    assert result["ads_shown"] == sum(len(event["shown"]) for event in of_kind(EVENTS, "impression"))


def test_a_second_round_keeps_the_mapping_and_finds_a_type_that_comes_late(tmp_path):
    rows = [row | {"type": "ad_served"} for row in ad_rows(EVENTS)] + [row | {"type": "ad_tapped"} for row in CLICKS]
    files, config = {"log": renamed(rows, type="event_name", ts="event_time")}, tmp_path / "swing.toml"
    config.touch()
    for _ in range(2):
        config.write_text(check(tmp_path, files, "--config", str(config))["mapping"])
    assert check(tmp_path, files, "--config", str(config))["used"] == {"impression": 200, "click": len(CLICKS)}


def test_a_catalogues_columns_are_not_taken_for_a_requests(tmp_path):
    ads = [{"id": ad["id"], "name": ad["title"], "keyword": "x", "created_at": "2030-01-01"} for ad in EVENTS[:34]]
    rows = [row | {"impression_id": number} for number, row in enumerate(ad_rows(EVENTS))]
    files = {"ads": table(ads), "rows": table(rows), "clicks": renamed(CLICKS, request_id="impression_id")}
    assert tomllib.loads(check(tmp_path, files)["mapping"]) == {"mapping": {"title": "name", "bid_phrase": "keyword"}}


def test_rejects_go_to_standard_output_alone(tmp_path):
    result = run(tmp_path, {"log": json_lines(EVENTS) + b"{\n"}, "--rejects", "-")
    assert json.loads(result.stdout)["reason"] == "invalid_json"


def test_it_does_not_overwrite_the_settings_of_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("SWING_CONFIG", str(write_files(tmp_path, {"swing.toml": "[join]"}) / "swing.toml"))
    assert (
        "is also an input" in run(tmp_path, {"log": json_lines(EVENTS)}, "--json", str(tmp_path / "swing.toml")).output
    )


def test_it_does_not_overwrite_its_input(tmp_path):
    result = run(tmp_path, {"log": json_lines(EVENTS)}, "--json", str(tmp_path / "in/log"))
    assert "is also an input" in result.output and (tmp_path / "in/log").read_bytes() == json_lines(EVENTS)


def test_a_sample_of_the_clicks_gives_their_delays(monkeypatch):
    monkeypatch.setattr(delays, "SAMPLE_CLICKS", 2000)
    requests = np.zeros(20_000, CLICK)
    requests["request"] = np.random.default_rng(1).integers(2**64, size=len(requests), dtype=np.uint64)
    clicks = requests.copy()
    clicks["ts_us"] = np.arange(len(clicks)) * 10_000
    meter = delays.DelayMeter(np.split(clicks, 40))
    meter.see(requests)
    found = meter.result(150)
    assert (found.median_s, found.after_window) == pytest.approx((100, 0.25), rel=0.15)
