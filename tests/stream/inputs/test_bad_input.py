import contextlib
import gzip
import json
import random
import tracemalloc

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from stream.errors import BadRecord, SwingError
from stream.events.pack import pack
from stream.events.schema import MAX_ADS, MAX_RECORD_BYTES, MAX_TEXT_LENGTH
from stream.inputs import arrow, tables
from stream.inputs.fields import OUR_NAMES
from stream.inputs.records import record_parser
from tests.logs import (
    FLAGS,
    FORMATS,
    THEIR_MAPPING,
    json_lines,
    parquet,
    read,
    read_files,
    settings_with,
    table,
    theirs,
    traffic,
    write_files,
    zipped,
)
from tests.stream.inputs.test_dialects import METARANK, QUERY, ubi_event

GOOD = {"type": "impression", "request_id": "r", "ts": 1797000000, "ads": [{"id": "a"}]}
ROW = {"request_id": "r", "ts": 1797000000, "ad_id": "a", "shown": 1}


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b'{"type": "click", "request_id"', "invalid_json"),
        (b'{"type": "ad", "id": "caf\xe9"}', "invalid_json"),
        (b"[1]", "invalid_field"),
        (json_lines([GOOD | {"type": "view"}]), "unknown_type"),
        (json_lines([GOOD | {"ads": None}]), "missing_field"),
        (json_lines([GOOD | {"ads": "a"}]), "invalid_field"),
        (json_lines([GOOD | {"ts": "01/02/2026"}]), "invalid_field"),
        (json_lines([GOOD | {"request_id": 1.2e18}]), "invalid_field"),
        (json_lines([{"when": 1}]), "missing_field"),
        (json_lines([GOOD | {"ads": [{"id": 1}] * (MAX_ADS + 1)}]), "over_limit"),
        (json_lines([GOOD | {"query": "x" * (MAX_TEXT_LENGTH + 1)}]), "over_limit"),
        (b'{"ads": ' + b"[" * 100_000, "over_limit"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_line_is_set_aside_and_the_run_goes_on(line, reason, tmp_path):
    result = read_files(tmp_path, {"log": json_lines([GOOD]) + b"\n" + line.strip() + b"\n" + json_lines([GOOD])})
    assert (result.records, len(result.digests)) == (3, 2)
    assert [(each.place, each.reason) for each in result.rejects] == [(f"{tmp_path}/log:3", reason)]


def read_and_peak(folder):
    tracemalloc.start()
    try:
        return read(folder, {"input.workers": 1}), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("before", [json_lines([GOOD]), table([ROW])], ids=["json", "csv"])
def test_an_endless_line_is_refused_in_little_memory(before, tmp_path):
    endless = gzip.compress(b"x" * MAX_RECORD_BYTES, 1) * 25
    after = b"\n" + before.splitlines()[-1].replace(b"r,", b"s,")
    write_files(tmp_path, {"log": gzip.compress(before) + endless + gzip.compress(after)})
    result, peak_bytes = read_and_peak(tmp_path)
    assert (len(result.digests), result.rejected) == (2, {"over_limit": 1})
    assert peak_bytes < 10 * MAX_RECORD_BYTES and len(result.rejects[0].text) <= 1000


def test_a_huge_text_on_every_row_of_parquet_is_refused_in_little_memory(tmp_path):
    texts = pa.DictionaryArray.from_arrays([0] * 50, ["x" * MAX_RECORD_BYTES])
    pq.write_table(pa.Table.from_pylist([ROW] * 50).append_column("title", texts), tmp_path / "t", store_schema=False)
    result, peak_bytes = read_and_peak(tmp_path)
    assert result.rejected == {"over_limit": 50} and peak_bytes < 10 * MAX_RECORD_BYTES


@pytest.mark.parametrize("write", [table, parquet])
def test_a_request_with_too_many_rows_is_refused(write, tmp_path):
    rows = [ROW | {"ad_id": f"a{number}"} for number in range(MAX_ADS + 1)]
    result = read_files(tmp_path, {"t": write([*rows, ROW | {"request_id": "s"}])})
    assert (len(result.digests), result.rejected) == (1, {"over_limit": 1})


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (gzip.compress(json_lines(traffic()))[:-200], r"cut short or damaged after [\d,]+ bytes"),
        (zstandard.compress(json_lines(traffic()))[:-200], r"cut short or damaged after [\d,]+ bytes"),
        (zipped(a=b"{}")[:-30], "zip is cut short"),
        (zipped(a=b"{}", b=b"{}"), "one file, not 2"),
        (zipped(**{"[Content_Types].xml": b"", "xl/book": b""}), "save it as CSV"),
        (parquet([ROW])[:-20], "cannot be read as Parquet"),
        (json.dumps([GOOD] * 3).encode()[:-9], "record 3: cut short"),
        (json.dumps([GOOD] * 3).encode()[:-1], "record 4: cut short"),
        (b"just some words\n", "not JSON, Parquet, or a table"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_is_an_error_that_says_why(data, message, tmp_path):
    with pytest.raises(SwingError, match=message):
        read_files(tmp_path, {"log": data})


def test_a_missing_file_suggests_its_neighbour_and_an_empty_one_has_no_records(tmp_path):
    assert read_files(tmp_path, {"clicks.csv": b""}).records == 0
    with pytest.raises(SwingError, match=r"no such file\. Did you mean .*clicks\.csv"):
        read(tmp_path / "clikcs.csv")


def damaged(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 6)):
        at = rng.randrange(len(data))
        data[at : at + rng.choice([0, 1, 1, 9])] = rng.choice(
            [b"", b'"', b",", b"\n", b"\r", b"[", b"{", b"\0", b"9" * 30, rng.randbytes(1)]
        )
    return bytes(data)


@pytest.mark.parametrize("name", FORMATS)
def test_damaged_bytes_never_crash_or_lose_count(name, tmp_path, rounds=12):
    rng, files = random.Random(name), FORMATS[name](traffic(8))
    for _ in range(rounds):
        victim = rng.choice(list(files))
        with contextlib.suppress(SwingError):
            result = read(write_files(tmp_path, files | {victim: damaged(files[victim], rng)}), FLAGS.get(name))
            used = len(result.digests) + len(result.clicks) + len(result.outcomes) + len(result.ads)
            assert result.records == used + sum(result.rejected.values())


@pytest.mark.parametrize("name", ["inline clicks", "shuffled tsv", "json in cells"])
def test_arrow_splits_damaged_text_as_the_row_by_row_reader_does(name, tmp_path, monkeypatch):
    rng, data = random.Random(name), max(FORMATS[name](traffic(20)).values(), key=len)
    monkeypatch.setattr(tables, "_CHUNK_BYTES", 400)

    def outcome(plain_columns):
        monkeypatch.setattr(arrow, "plain_columns", plain_columns)
        try:
            result = read(tmp_path, {"input.encoding": "latin-1"})
        except SwingError as error:
            return str(error)
        return result, sorted((each.place, each.message) for each in result.rejects)

    with_arrow = arrow.plain_columns
    for _ in range(15):
        write_files(tmp_path, {"t": damaged(data, rng)})
        assert outcome(with_arrow) == outcome(lambda *_: None)


def test_a_bad_ad_is_named_by_its_place_in_its_own_record(tmp_path):
    bad = GOOD | {"ads": [{"id": "a"}, "b", {"id": "c", "title": ["x"]}]}
    result = read_files(tmp_path, {"log": json_lines([GOOD] * 40 + [bad, GOOD])}, {"mapping.price_unit": "cents"})
    assert [(each.place, each.message[:13]) for each in result.rejects] == [(f"{tmp_path}/log:41", "ads[2].title:")]
    assert len(result.digests) == 41


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8)
    | st.sampled_from([10**400, "1,234", "01/02/2026", "[1]", "{}", "click", "impression", "²", "0001-01-01"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(OUR_NAMES), inner, max_size=3),
    max_leaves=5,
)  # fmt: skip
SEEDS = [GOOD, ROW, QUERY, ubi_event("impression", "a", 1), *METARANK, *traffic(3)[-4:], *map(theirs, traffic(3)[-4:])]
PARSERS = [record_parser(settings_with(flags)) for flags in ({}, THEIR_MAPPING)]


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(st.sampled_from(SEEDS), st.data())
def test_any_value_in_any_field_gives_events_or_a_reason(seed, data):
    changes = data.draw(st.dictionaries(st.sampled_from([*seed, *OUR_NAMES]), JSON, min_size=1, max_size=3))
    for parse in PARSERS:
        try:
            events = parse(json.dumps(seed | changes).encode(), None)
        except BadRecord as error:
            assert error.reason and len(str(error)) < 400
        else:
            batch = pack(events)
            assert len(batch.impressions) + len(batch.clicks) + len(batch.ads) + len(batch.outcomes) == len(events) > 0
