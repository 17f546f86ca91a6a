import json

import pytest

from stream.errors import BadRecord, SwingError
from stream.events.pack import pack
from stream.inputs.export import contract_records
from stream.inputs.records import record_parser
from tests.logs import (
    FLAGS,
    FORMATS,
    THEIR_MAPPING,
    json_lines,
    read,
    read_files,
    settings_with,
    shuffled,
    theirs,
    traffic,
    write_files,
)

MS = 1_797_000_000_000


def fields(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


METARANK = [
    {"event": "item", "id": "e1", "item": "a", "timestamp": MS, "fields": fields(title="Wax", tags=["ski", "hot"])},
    {"event": "item", "id": "e2", "item": "a", "timestamp": MS + 1, "fields": fields(title="Ski wax", price=3)},
    {"event": "user", "id": "e3", "user": "u", "timestamp": MS, "fields": []},
    {
        "event": "ranking",
        "id": "r",
        "timestamp": str(MS),
        "user": "u",
        "fields": fields(query="wax"),
        "items": [{"id": "a", "fields": fields(relevancy=2.0)}, {"id": "b", "relevancy": 1.0}],
    },
    {"event": "interaction", "id": "e4", "ranking": "r", "item": "b", "type": "click", "timestamp": MS + 5},
    {"event": "interaction", "id": "e5", "ranking": "r", "item": "b", "type": "purchase", "timestamp": MS + 9},
]
REQUEST = {"type": "impression", "request_id": "r", "ts": MS, "query": "wax", "user_id": "u"}
CLICK = {"type": "click", "request_id": "r", "ad_id": "b", "ts": MS + 5}
QUERY = {"query_id": "r", "timestamp": MS, "user_query": "wax", "client_id": "u", "query": '{"match_all": {}}'}


def ubi_event(action, item, ordinal, delay_ms=5):
    attributes = {"object": {"object_id": item}, "position": {"ordinal": ordinal}}
    return {"action_name": action, "query_id": "r", "timestamp": MS + delay_ms, "event_attributes": attributes}


def same_traffic(one, other):
    return (one.digests, one.clicks) == (other.digests, other.clicks) and len(one.digests) == 1


def test_metarank(tmp_path):
    ours = [REQUEST | {"ads": [{"id": "a", "score": 2}, {"id": "b", "score": 1}]}, CLICK]
    result = read_files(tmp_path, {"theirs": json_lines(METARANK[::-1])})
    assert same_traffic(result, read_files(tmp_path, {"ours": json_lines(ours)}))
    assert (result.records, result.rejected, result.rejects) == (6, {"ignored": 2}, [])
    assert [(ad["title"], ad["bid_phrase"]) for ad in result.ads] == [("Wax", "ski, hot"), ("Ski wax", "ski, hot")]


def test_metarank_record_by_record():
    parse = record_parser(settings_with())
    *_, (updated,) = (parse(json.dumps(record).encode(), "ad") for record in METARANK[:2])
    assert (updated["title"], updated["bid_phrase"]) == ("Ski wax", "ski, hot")
    assert parse(json.dumps(METARANK[3]).encode(), "ad")[0].request_id == "r"


@pytest.mark.parametrize(
    ("hits", "seen", "shown"),
    [(["a", "b", "c"], [], ["a", "b", "c"]), (["a", "b", "c"], ["a", "b"], ["a", "b"]), (None, ["c", "b"], ["c", "b"])],
)
def test_ubi_in_a_bulk_file(hits, seen, shown, tmp_path):
    records = [QUERY | {"query_response_hit_ids": hits}, ubi_event("click", "b", 1), ubi_event("add_to_cart", "b", 1)]
    records += [ubi_event("impression", item, ordinal, 20 - ordinal) for ordinal, item in enumerate(seen)]
    bulk = [line for record in shuffled(records) for line in ({"index": {"_index": "ubi"}}, record)]
    ours = [REQUEST | {"ads": [{"id": item} for item in hits or seen], "shown": shown}, CLICK]
    result = read_files(tmp_path, {"theirs": json_lines(bulk)})
    assert same_traffic(result, read_files(tmp_path, {"ours": json_lines(ours)}))
    assert (result.records, result.rejected) == (3, {"ignored": 1})


def test_ubi_record_by_record_with_a_mapped_click():
    parse = record_parser(settings_with({"mapping.click_type": "product_click"}))
    (event,) = parse(json.dumps({"_source": QUERY | {"query_response_hit_ids": [7, "b"]}}).encode(), None)
    assert (event.query, event.shown) == ("wax", ["7", "b"])
    assert parse(json.dumps(ubi_event("product_click", 7, 1)).encode(), None)[0]["ad_id"] == "7"


def test_one_mapping_serves_files_and_single_records(tmp_path):
    events, parse = traffic(), record_parser(settings_with(THEIR_MAPPING))
    batch = pack(event for each in events for event in parse(json.dumps(theirs(each)).encode(), None))
    clean = read_files(tmp_path, FORMATS["lines"](events))
    assert sorted(batch.impressions.requests["digest"].tolist()) == sorted(clean.digests)
    assert sorted(batch.clicks.tolist()) == sorted(clean.clicks)


def test_a_single_row_of_a_slate_is_not_taken_for_the_slate():
    with pytest.raises(BadRecord, match="swing send"):
        record_parser(settings_with())(b'{"request_id": 1, "ts": 5, "ad_id": 2, "position": 2}', "impression")


@pytest.mark.parametrize("name", ["shuffled", "inline clicks", "mapped"])
def test_exported_records_are_in_time_order_and_are_not_mapped_twice(name, tmp_path):
    folder, flags = write_files(tmp_path / "in", FORMATS[name](traffic())), FLAGS.get(name)
    records = list(contract_records([folder], settings_with(flags), on_reject=print))
    assert [record.ts_us for record in records] == sorted(record.ts_us for record in records)
    assert read_files(tmp_path, {"out": b"\n".join(record.value for record in records)}, flags) == read(folder, flags)


def test_a_mistyped_name_in_the_mapping_is_refused(tmp_path):
    with pytest.raises(SwingError, match=r"mapping\.user_id.*Did you mean 'visitor'"):
        read_files(tmp_path, FORMATS["mapped"](traffic()), THEIR_MAPPING | {"mapping.user_id": "vistor"})


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [("mapping.time_zone", "Europe/Berln", "Europe/Berlin"), ("input.encoding", "rot13", "cp1252")],
)
def test_a_wrong_setting_suggests_a_right_one(name, value, message):
    with pytest.raises(SwingError, match=message):
        settings_with({name: value})


def test_a_replay_and_an_export_agree_on_the_last_of_simultaneous_edits(tmp_path):
    edits = [{"type": "ad", "id": "a", "title": f"edit {number}"} for number in range(9)]
    replayed = read_files(tmp_path, {"ads": json_lines(edits)}).ads
    exported = contract_records([tmp_path], settings_with(), on_reject=print)
    assert [json.loads(record.value) for record in exported] == replayed
