import io
import random
import sys
from dataclasses import replace

import numpy as np
import pytest

from stream import cores
from stream.inputs import json_files, reading, shared_ads, tables, workers
from stream.inputs.log import open_log
from stream.inputs.sorter import Rows, Sorter
from tests.logs import FLAGS, FORMATS, json_lines, read, read_files, settings_with, shuffled, traffic, write_files

EVENTS = traffic()


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    result = read_files(tmp_path_factory.mktemp("clean"), FORMATS["lines"](EVENTS))
    assert (result.records, len(result.digests), result.rejected) == (len(EVENTS), 60, {})
    return result


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(json_files, "_CHUNK_BYTES", 700)
    monkeypatch.setattr(tables, "_CHUNK_BYTES", 2000)


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_and_order_gives_the_same_events(name, clean, tmp_path):
    assert read(write_files(tmp_path, FORMATS[name](EVENTS)), FLAGS.get(name)) == clean


@pytest.mark.parametrize("name", ["shuffled", "array", "shuffled tsv", "inline clicks", "zero is the top", "json rows"])
def test_small_chunks_and_sorting_on_disk_change_nothing(name, clean, tmp_path, small_chunks):
    assert read(write_files(tmp_path, FORMATS[name](EVENTS)), {"input.memory_mb": 0.002}) == clean


@pytest.mark.parametrize("forking", [False, True])
def test_worker_processes_change_nothing(forking, tmp_path, small_chunks, monkeypatch):
    monkeypatch.setattr(cores, "may_fork", lambda: forking)
    files = FORMATS["shuffled tsv"](EVENTS) | {"more.jsonl": json_lines(traffic(seed=2)) + b"{broken\n"}
    alone = read_files(tmp_path, files)
    start = workers.Workers.start
    monkeypatch.setattr(reading, "WORTH_WORKERS_BYTES", 0)

    def start_and_wait(self):
        start(self)
        self._processes.ready.result()
        monkeypatch.setattr(workers, "_parse", None)  # so nothing more can be parsed in this process

    monkeypatch.setattr(workers.Workers, "start", start_and_wait)
    shared = read_files(tmp_path, files, {"input.workers": 2})
    assert (shared, shared.rejects) == (alone, alone.rejects) and workers._parse is None


@pytest.mark.parametrize(("name", "started"), [("lines", False), ("csv", True), ("mapped", True)])
def test_new_processes_start_only_where_parsing_is_slow(name, started, tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr(cores, "may_fork", lambda: False)
    monkeypatch.setattr(reading, "WORTH_WORKERS_BYTES", 100)
    monkeypatch.setattr(workers.Workers, "start", lambda self: calls.append(self))
    read_files(tmp_path, FORMATS[name](EVENTS), FLAGS.get(name))
    assert bool(calls) == started


@pytest.mark.parametrize("name", ["lines", "gzip", "zip", "nested parquet"])
def test_standard_input(name, clean, monkeypatch):
    class Pipe(io.BytesIO):
        def seekable(self):
            return False

    (data,) = FORMATS[name](EVENTS).values()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(Pipe(data)))
    assert read("-") == clean


def test_a_glob_and_a_file_named_twice(clean, tmp_path):
    write_files(tmp_path, FORMATS["shards"](EVENTS))
    assert read([f"{tmp_path}/**/*.jsonl", tmp_path / "day/0.jsonl"]) == clean


def test_cursors_are_independent_and_progress_reaches_the_end(tmp_path, small_chunks):
    data, progress = json_lines(shuffled(EVENTS)), []
    settings = settings_with({"input.memory_mb": 0.005})
    folder = write_files(tmp_path, {"log": data})
    with open_log([folder], settings, on_reject=print, on_progress=lambda *now: progress.append(now)) as log:
        pairs = list(zip(log.impressions(), log.impressions(), strict=True))
    assert len(pairs) > 1
    assert all(np.array_equal(one.requests, other.requests) for one, other in pairs)
    assert progress == sorted(progress) and progress[-1] == (len(data), len(data))


def test_what_keep_drops_is_counted(tmp_path):
    folder = write_files(tmp_path, FORMATS["lines"](EVENTS))
    with open_log([folder], settings_with(), on_reject=print, keep=lambda batch: replace(batch, ads=[])) as log:
        assert (log.records, log.left_out, log.ads) == (len(EVENTS), 34, [])


@pytest.mark.parametrize("memory_bytes", [2e5, 1e9])
def test_the_sorter_orders_blocks_that_are_nearly_in_order(memory_bytes):
    rng = np.random.default_rng(0)
    major, minor = np.arange(20_000) // 3, rng.permutation(20_000)
    major[12_000] = 2_000
    sorter = Sorter(Rows, memory_bytes, None)
    for block in Rows(major, minor, np.arange(20_000)).split(100):
        sorter.add(block)
    assert np.array_equal(np.concatenate([block.values for block in sorter]), np.lexsort((minor, major)))
    sorter.close()


@pytest.mark.parametrize(("rows", "distinct_times"), [(0, 1), (500, 1), (500, 10), (6000, 10**6)])
def test_the_sorter_equals_a_sort_in_memory(rows, distinct_times):
    rng = np.random.default_rng(rows)
    major, minor = rng.integers(distinct_times, size=rows), rng.integers(50, size=rows).astype(np.uint64)
    sorter, start, sizes = Sorter(Rows, 500, None), 0, random.Random(1)
    while start < rows:
        stop = start + sizes.randint(0, 40)
        sorter.add(Rows(major, minor, np.arange(rows)).slice(start, stop))
        start = stop
    order = [row for block in sorter for row in block.values.tolist()]
    sorter.close()
    assert sorted(order) == list(range(rows))
    assert [(major[row], minor[row]) for row in order] == sorted(zip(major, minor, strict=True))


@pytest.mark.parametrize("room", [0, 3, 1000])
def test_inline_ads_come_back_whole_however_many_the_table_holds(room, tmp_path, small_chunks, monkeypatch):
    monkeypatch.setattr(shared_ads, "MAX_ADS", room)
    ads = [[{"id": ad % 5, "title": f"t{ad % 7}", "source": f"s{ad % 2}"} for ad in (n, n * 2)] for n in range(99)]
    events = [{"request_id": n, "ts": n, "type": "impression", "ads": each} for n, each in enumerate(ads)]
    (tmp_path / "log").write_bytes(json_lines(events[::-1]))
    with open_log([tmp_path / "log"], settings_with({"input.memory_mb": 0.002}), on_reject=pytest.fail) as log:
        blocks = list(log.impressions())
    found = [(ad.id, ad.title, ad.source) for block in blocks for ad in block.candidates(np.arange(len(block.slots)))]
    assert found == [tuple(ad.values()) for each in ads for ad in each]
    assert len(blocks[0].shared_ads) == min(room, 70)
    assert any(packed for block in blocks for packed in block.packed_ads) == (room < 70)
