"""A lane, fed from memory, against the join that a replay runs."""

import random
from types import SimpleNamespace

import numpy as np
import pytest

from features.ragged import picked
from stream import codec
from stream.counts import Counts
from stream.events.pack import pack
from stream.events.parse import parse_object
from stream.join import Join, headers_of
from stream.join.steps import joined_steps
from stream.kafka.index import CLOSED, LOADED
from stream.kafka.lane import Lane
from stream.kafka.records import ClickBlock
from stream.settings import Settings
from stream.simulate.settings import Faults, Traffic
from stream.simulate.simulator import Simulator

SETTINGS = Settings.model_validate({"join": {"window": 60, "grace": 10}})
NOW_S = 2e9


def traffic(requests=1500, **faults):
    simulator = Simulator(
        Traffic(requests=requests, ads=100, queries=200, window=60, rate=2, clicked=0.4), Faults(**faults)
    )
    return [parse_object(event) for event in simulator.events() if event["type"] != "ad"]


def replayed(events):
    batch, join = pack(events), Join(SETTINGS.join)
    clicks = picked(batch.clicks, np.argsort(batch.clicks["ts_us"]))
    list(joined_steps(join, [batch.impressions.take(batch.impressions.order())], [clicks]))
    return comparable(join.take_counts())


def comparable(counts):
    nonzero = [
        {name: n for name, n in table.items() if n} for table in (counts.used, counts.rejected, counts.rejected_revenue)
    ]
    return *nonzero, counts.revenue, counts.click_delays.tolist()


class Partition:
    """Both internal topics as lists, and the owner of the moment."""

    def __init__(self, kept_rows=10**6):
        self.impressions, self.records, self.counts, self.kept_rows = [], [], Counts(), kept_rows
        self.lane = Lane(SETTINGS, 0, None, self.fetch)

    def fetch(self, partition, offset):
        return self.impressions[offset] if "impression" in partition.topic else self.records[offset].value

    def write(self, events):
        batch = pack(events)
        if len(batch.impressions):
            self._append(ClickBlock(headers_of(batch.impressions), len(self.impressions)))
            self.impressions.append(codec.dumps(batch.impressions))
        if len(batch.clicks):
            self._append(ClickBlock(clicks=batch.clicks))

    def close(self, before_us=1 << 62):
        entries = self.lane.index.entries
        rows = np.flatnonzero((entries["state"] < CLOSED) & (entries["last_us"] < before_us))
        self.lane.close(rows[np.argsort(entries["last_us"][rows])])
        self.counts.add(self.lane.settle(self.kept_rows, NOW_S)[0])

    def change_owner(self):
        self.lane = Lane(SETTINGS, 0, self.lane.bookmark, self.fetch)
        for record in self.records[self.lane.position :]:
            self.lane.read(record)
        self.lane.position = len(self.records)
        if self.lane.restoring:
            list(self.lane.restore())

    def _append(self, block):
        where = {"topic": "t", "partition": 0, "offset": len(self.records)}
        self.records.append(SimpleNamespace(**where, timestamp=int(NOW_S * 1000), value=codec.dumps(block)))
        self.lane.read(self.records[-1])
        self.lane.position = len(self.records)


def pieces(events, size):
    return [events[start : start + size] for start in range(0, len(events), size)]


@pytest.mark.parametrize("seed", range(4))
def test_any_order_of_arrival_and_any_moment_of_closing_or_restoring_give_a_replays_counts(seed):
    events, chance = traffic(duplicates=0.1, late=0.1, orphans=0.1, unbillable=0.1), random.Random(seed)
    chance.shuffle(events)
    partition = Partition()
    for piece in pieces(events, 150):
        partition.write(piece)
        if chance.random() < 0.7:
            partition.close(chance.choice(events)["ts"] if chance.random() < 0.3 else 1 << 62)
        if chance.random() < 0.5:
            partition.change_owner()
    partition.close()
    assert comparable(partition.counts) == replayed(events)


def test_a_late_click_that_is_earlier_than_the_one_counted_takes_its_place():
    shown = {"type": "impression", "request_id": "r", "ts": 1000, "ads": [{"id": "a"}]}
    click = {"type": "click", "request_id": "r", "ad_id": "a"}
    partition = Partition()
    for event in (shown, click | {"ts": 1020, "price": 0.5}, click | {"ts": 1010, "price": 0.25}):
        partition.write([parse_object(event)])
        partition.close()
    counts = partition.counts
    assert (counts.clicks, float(counts.revenue), counts.rejected) == (1, 0.25, {"conflicting_click": 1})


def test_a_restore_picks_the_same_of_two_equal_clicks_whichever_was_loaded_first():
    shown = {"type": "impression", "request_id": "r", "ts": 1000, "ads": [{"id": "a"}]}
    click = {"type": "click", "request_id": "r", "ad_id": "a", "ts": 1010}
    other = {"type": "click", "request_id": "other", "ad_id": "a"}
    blocks = [[click, other | {"ts": 5000}], [click, other | {"ts": 100}], [shown]]
    partition = Partition()
    for block in blocks:
        partition.write([parse_object(event) for event in block])
    partition.lane._load(np.array([1]))
    partition.lane.index.entries["state"][1] = LOADED
    partition.close(2000 * 10**6)
    partition.change_owner()
    partition.close()
    assert comparable(partition.counts) == replayed([parse_object(event) for block in blocks for event in block])


def test_a_long_stream_is_exact_while_the_index_and_the_restore_stay_short():
    events = traffic(6000, duplicates=0.05, differing=0.05, disorder=5, delayed=0.1, late=0.1, orphans=0.1)
    partition, sizes = Partition(kept_rows=500), []
    for number, piece in enumerate(pieces(events, 100)):
        partition.write(piece)
        partition.close(sorted(event["ts"] for event in piece)[len(piece) // 2] - 70 * 10**6)
        sizes.append(len(partition.lane.index.entries))
        if number % 7 == 0:
            partition.change_owner()
    partition.close()
    assert comparable(partition.counts) == replayed(events)
    assert max(sizes) < len(partition.records) / 4


def test_a_click_too_late_for_the_memory_is_counted_once_as_rejected():
    events = traffic(3000)
    first_click = next(event for event in events if event["type"] == "click")
    partition = Partition(kept_rows=600)
    for piece in [*pieces(events, 100), [first_click]]:
        partition.write(piece)
        partition.close()
    assert partition.counts.clicks == sum(event["type"] == "click" for event in events)
    assert partition.counts.records == len(events) + 1
