"""One piece of traffic written in every format, and what reading a log gave."""

import bz2
import csv
import gzip
import io
import json
import lzma
import random
import zipfile
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import zstandard

from stream.inputs.log import open_log
from stream.settings import load_settings

START = datetime(2026, 12, 13, 10, tzinfo=UTC)
_WORDS = ["ski", "goggles", "wax", "café", "boots", "flight", "loan", "garden", "hose", 'drill 1/2"', "lamp, red"]


def traffic(requests=60, seed=1):
    """Contract events: a catalogue, then impressions and clicks. Some ids only survive if they are kept as text."""
    rng = random.Random(seed)
    ids = ["007", "7", "9223372036854775807", "9223372036854775806", *(f"a{number}" for number in range(30))]
    events = [{"type": "ad", "id": ad_id, "title": " ".join(rng.sample(_WORDS, 3))} for ad_id in ids]
    for number in range(requests):
        time = START + timedelta(seconds=number // 2 * 7, milliseconds=120)
        scores = sorted(rng.sample(range(100, 9000), rng.randint(1, 6)), reverse=True)
        ads = [
            {"id": ad_id, "score": score / 1000, "bid": rng.randint(5, 300) / 100}
            for ad_id, score in zip(rng.sample(ids, len(scores)), scores, strict=True)
        ]
        shown = [ad["id"] for ad in ads[: rng.randint(0, 3)]]
        request = {"request_id": f"{number:04}", "ts": time.isoformat()}
        about = {"query": " ".join(rng.sample(_WORDS, 2)), "user_id": f"u{number % 17}", "placement": "search"}
        events.append({"type": "impression", **request, **about, "ads": ads, "shown": shown})
        for ad_id in (ad_id for ad_id in shown if rng.random() < 0.3):
            click = {
                "ts": (time + timedelta(seconds=rng.randint(1, 90))).isoformat(),
                "price": rng.randint(1, 250) / 100,
            }
            events.append({"type": "click", **request, "ad_id": ad_id, **click})
    return events


def of_kind(events, kind):
    return [{name: value for name, value in each.items() if name != "type"} for each in events if each["type"] == kind]


def ad_rows(events, clicks_inline=False):
    """One row for each request and candidate."""
    clicks = {(each["request_id"], each["ad_id"]): each for each in of_kind(events, "click")}
    rows = []
    for event in of_kind(events, "impression"):
        ads, shown = event.pop("ads"), event.pop("shown")
        for ad in ads:
            position = shown.index(ad["id"]) + 1 if ad["id"] in shown else None
            rows.append(event | {"ad_id": ad["id"], "score": ad["score"], "bid": ad["bid"], "position": position})
            if clicks_inline:
                click = clicks.get((event["request_id"], ad["id"]), {})
                rows[-1] |= {"clicked": bool(click), "click_ts": click.get("ts"), "price": click.get("price")}
    return rows


def shuffled(items):
    return random.Random(0).sample(items, len(items))


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def table(rows, delimiter=","):
    text = io.StringIO()
    writer = csv.DictWriter(text, list({name: 0 for row in rows for name in row}), delimiter=delimiter)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def parquet(rows, **types):
    names = {name: 0 for row in rows for name in row}
    columns = {name: pa.array([row.get(name) for row in rows]) for name in names}
    file = io.BytesIO()
    pq.write_table(pa.table(columns | {name: columns[name].cast(kind) for name, kind in types.items()}), file, 100)
    return file.getvalue()


def zipped(**members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def _german(rows):
    def cell(name, value):
        if name.endswith("ts") and value:
            local = datetime.fromisoformat(value).astimezone(ZoneInfo("Europe/Berlin"))
            return local.strftime("%d.%m.%Y %H:%M:%S.%f")
        return str(value).replace(".", ",") if isinstance(value, float) else value

    spelled = [{name.replace("_", " ").title(): cell(name, value) for name, value in row.items()} for row in rows]
    return ("Anzeigen; Dezember\r\n\r\n" + table(spelled, ";").decode() + ";;;\r\n").encode("cp1252")


def theirs(event):
    """The same event as some company might log it. `THEIR_MAPPING` reads it."""
    if event["type"] == "ad":
        return {"Kind": "creative", "creative": {"key": event["id"], "headline": event["title"]}}
    local = datetime.fromisoformat(event["ts"]).astimezone(ZoneInfo("America/New_York")).replace(tzinfo=None)
    common = {"auction": {"id": event["request_id"]}, "at": str(local)}
    if event["type"] == "click":
        return common | {"Kind": "tap", "creative": {"key": event["ad_id"]}, "cost": round(event["price"] * 1e6)}
    results = [
        {"creative": {"key": ad["id"]}, "relevance": ad["score"], "maxCpc": round(ad["bid"] * 1e6)}
        | ({"slot": event["shown"].index(ad["id"])} if ad["id"] in event["shown"] else {})
        for ad in event["ads"]
    ]
    about = {"search": {"Terms": event["query"]}, "visitor": event["user_id"], "placement": event["placement"]}
    return common | about | {"Kind": "served", "results": results}


THEIR_MAPPING = {
    f"mapping.{name}": value
    for name, value in {
        "type": "kind",
        "impression_type": "served",
        "click_type": "tap",
        "ad_type": "creative",
        "request_id": "auction.id",
        "ts": "at",
        "query": "search.terms",
        "user_id": "visitor",
        "ads": "results",
        "ad_id": "creative.key",
        "title": "creative.headline",
        "score": "results.relevance",
        "bid": "max_cpc",
        "position": "slot",
        "first_position": "0",
        "price": "cost",
        "price_unit": "micros",
        "time_zone": "America/New_York",
    }.items()
}


def _tables(events, write, rows=None, suffix="csv"):
    parts = {"ads": of_kind(events, "ad"), "a": rows or ad_rows(events), "b": of_kind(events, "click")}
    return {f"{name}.{suffix}": write(part) for name, part in parts.items()}


def _with_inline_clicks(events, write, change=lambda rows: rows):
    return {"ads": write(of_kind(events, "ad")), "rows": write(change(ad_rows(events, clicks_inline=True)))}


def _each(change):
    return lambda rows: [row | change(row) for row in rows]


def _without_nulls(rows):
    return [{name: value for name, value in row.items() if value is not None} for row in rows]


def _typed_parquet(events):
    rows = _each(lambda row: {"ts": datetime.fromisoformat(row["ts"])})(ad_rows(events))
    return {
        "ads.parquet": parquet(of_kind(events, "ad")),
        "part-0.parquet": parquet(rows, ts=pa.timestamp("ns"), score=pa.float32(), position=pa.float64()),
        "part-1.parquet": parquet(of_kind(events, "click"), price=pa.decimal128(10, 2)),
        "_SUCCESS": b"done",
    }


def _json_in_cells(events):
    lists = ("ads", "shown")
    return [each | {name: json.dumps(each[name]) for name in lists if name in each} for each in events]


FORMATS = {
    "lines": lambda events: {"log.jsonl": json_lines(events)},
    "shuffled": lambda events: {"log.jsonl": json_lines(shuffled(events))},
    "shards": lambda events: {f"day/{part}.jsonl": json_lines(events[part::3]) for part in range(3)},
    "untyped": lambda events: {kind: json_lines(of_kind(events, kind)) for kind in ("ad", "impression", "click")},
    "windows": lambda events: {"log": b"\xef\xbb\xbf" + json_lines(events).replace(b"\n", b"\r\n\r\n")},
    "array": lambda events: {"log.json": json.dumps(events).encode()},
    "indented": lambda events: {"log.json": "\n".join(json.dumps(each, indent=2) for each in events).encode()},
    "gzip": lambda events: {"log.gz": gzip.compress(json_lines(events[:50])) + gzip.compress(json_lines(events[50:]))},
    "zstd": lambda events: {"log.zst": b"".join(zstandard.compress(json_lines(events[part::2])) for part in (0, 1))},
    "bzip2 and xz": lambda events: {
        "a.bz2": bz2.compress(json_lines(events[::2])),
        "b.xz": lzma.compress(json_lines(events[1::2])),
    },
    "zip": lambda events: {"log.zip": zipped(log=json_lines(events), **{"__MACOSX/._log": b"x"})},
    "utf-16": lambda events: {"log": json_lines(events).decode().encode("utf-16")},
    "csv": lambda events: _tables(events, table),
    "shuffled tsv": lambda events: _tables(events, lambda rows: table(shuffled(rows), "\t"), suffix="tsv"),
    "inline clicks": lambda events: _with_inline_clicks(events, table),
    "zero is not shown": lambda events: _with_inline_clicks(
        events, table, _each(lambda row: {"position": row["position"] or 0})
    ),
    "zero is the top": lambda events: _with_inline_clicks(
        events, table, _each(lambda row: {"position": (row["position"] or 0) - 1})
    ),
    "shown column": lambda events: _with_inline_clicks(
        events, table, _each(lambda row: {"shown": "Yes" if row.pop("position") else "No", "position": None})
    ),
    "german": lambda events: _tables(events, _german),
    "json in cells": lambda events: {"log.csv": table(_json_in_cells(events))},
    "json rows": lambda events: _with_inline_clicks(events, json_lines, lambda rows: _without_nulls(shuffled(rows))),
    "parquet": _typed_parquet,
    "zipped parquet": lambda events: _with_inline_clicks(events, lambda rows: zipped(rows=parquet(shuffled(rows)))),
    "nested parquet": lambda events: {"log.parquet": parquet(events)},
    "mapped": lambda events: {"log.jsonl": json_lines(map(theirs, events))},
    "mapped parquet": lambda events: {"log.parquet": parquet(list(map(theirs, events)))},
}
FLAGS = {
    "german": {"input.encoding": "cp1252", "mapping.time_zone": "Europe/Berlin"},
    "mapped": THEIR_MAPPING,
    "mapped parquet": THEIR_MAPPING,
}


def write_files(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
    return folder


def settings_with(flags=None):
    return load_settings(flags=flags, environ={})


@dataclass
class Read:
    records: int
    rejected: dict
    digests: list
    clicks: list
    outcomes: list
    ads: list
    impressions: list = field(compare=False)
    rejects: list = field(compare=False)

    def slates(self):
        """For each impression, its candidates' displayed positions."""
        return [
            slots["shown"].tolist()
            for block in self.impressions
            for slots in np.split(block.slots, block.bounds()[1:-1])
        ]


def read(paths, flags=None):
    rejects = []
    with open_log(paths if isinstance(paths, list) else [paths], settings_with(flags), on_reject=rejects.append) as log:
        blocks = list(log.impressions())
        return Read(
            log.records,
            dict(log.rejected),
            [digest for block in blocks for digest in block.requests["digest"].tolist()],
            [click for block in log.clicks() for click in block.tolist()],
            [outcome for block in log.outcomes() for outcome in block.tolist()],
            log.ads,
            blocks,
            rejects,
        )


def read_files(folder, files, flags=None):
    return read([write_files(folder, files) / name for name in files], flags)
