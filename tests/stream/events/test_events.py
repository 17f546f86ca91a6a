import json
import random

import numpy as np
import pytest
from msgspec.structs import astuple

from stream import codec
from stream.errors import BadRecord, SwingError
from stream.events.blocks import Impressions, key
from stream.events.catalogue import Catalogue
from stream.events.pack import pack_impressions, pack_usual
from stream.events.parse import parse_json
from stream.events.quick import convert_impression, read_impression
from stream.events.schema import timestamp_us
from tests.stages import batch_of, impression

FULL = impression(
    query="ski",
    page="text",
    user_id="u",
    placement="top",
    context={"device": "phone"},
    query_categories={"A > B": 0.5},
    shown=["b"],
    decision={"arm": "holdout", "p_show": 0.1, "planned": ["a", "b"], "model_version": "1:x", "swing": True},
    ads=[
        {
            "id": "a",
            "score": 1.5,
            "bid": 2,
            "title": "t" * 40,
            "description": "d" * 300,
            "bid_phrase": "p",
            "source": "s",
        },
        {"id": "b", "categories": {"A": 1}, "advertiser_id": "x"},
    ],
)
ODD_VALUES = [
    None,
    "",
    " ",
    7,
    -1,
    7.0,
    2.5,
    10**30,
    True,
    "7",
    "x" * 600,
    "é\0",
    [],
    ["a", 7],
    {},
    {"A": 2},
    {"k": [1]},
]


@pytest.mark.parametrize(
    "ts",
    [
        "2026-12-01T10:00:00.120Z", "2026-12-01 10:00:00.12", "2026-12-01T11:00:00.120+01:00", "1796119200120",
        1796119200.12, 1796119200120, 1796119200120000, 1796119200120000000,
    ],
)  # fmt: skip
def test_every_spelling_of_a_time(ts):
    assert timestamp_us(ts) == 1796119200120000


@pytest.mark.parametrize(
    ("record", "reason", "words"),
    [
        ("{", "invalid_json", "EOF"),
        ('{"type": "view"}', "unknown_type", "'view'"),
        ('{"type": "click", "request_id": 1, "ts": 1}', "missing_field", "ad_id"),
        ('{"request_id": 1.2e18, "ts": 1, "ads": []}', "invalid_field", "request_id"),
        ('{"request_id": 1, "ts": "soon", "ads": []}', "invalid_field", "'soon'"),
        ('{"request_id": 1, "ts": 1, "ads": [{"id": 1}, {"id": 2, "bid": "high"}]}', "invalid_field", "ads[1].bid"),
        ('{"request_id": 1, "ad_id": 1, "ts": 1, "price": -1}', "invalid_field", "price"),
        (json.dumps(impression(ads=range(1001))), "over_limit", "1000"),
    ],
)
def test_a_bad_record_has_a_reason_and_names_its_field(record, reason, words):
    with pytest.raises(BadRecord) as caught:
        parse_json(record)
    assert caught.value.reason == reason
    assert words in str(caught.value)


def test_the_quick_reader_accepts_only_what_the_schema_does_and_packs_it_the_same():
    rng, accepted = random.Random(0), 0
    for _ in range(3000):
        record = json.loads(json.dumps(FULL))
        for _ in range(rng.randint(0, 2)):
            parts = [record, record.get("decision"), *(record["ads"] if isinstance(record.get("ads"), list) else ())]
            part = rng.choice([each for each in parts if each and isinstance(each, dict)])
            name = rng.choice(list(part))
            part[name] = json.loads(json.dumps(rng.choice(ODD_VALUES)))
            if rng.random() < 0.2:
                del part[name]
        line = json.dumps(record).encode()
        for struct in filter(None, (read_impression(line), convert_impression(record))):
            accepted += 1
            quick, validated = pack_impressions([struct]), pack_impressions([parse_json(line)])
            assert quick.requests.tobytes() == validated.requests.tobytes()
            assert (
                quick.slots[["ad", "text", "planned", "shown"]].tolist()
                == validated.slots[["ad", "text", "planned", "shown"]].tolist()
            )
    assert accepted > 2000


SPELLINGS = [
    *b"0 -0 -7 12 1.0 1e2 1E+2 0.5 -1.5e-3 1e999 1e-999 0e999 18446744073709551615 1.0000000000000002".split(),
    *b'null true "" "x" [] {} [[1],{"a":"]"}] {"A":0.5} {"A":2} {"A":"x"} {"A":null} {"id":"z"}'.split(),
    *(rb'"a\"b"', rb'"\u0061"', rb'"a\\"', '"é"'.encode(), b'"\xff"', b"1" * 600),
    *(b'"%s"' % (b"x" * length) for length in (512, 513, 20_000, 20_001)),
]
NAMES = rb"id score bid title description bid_phrase categories advertiser_id source url bid_phrases \u0069d".split()


def test_usual_records_give_what_the_schema_gives_however_they_are_spelled():
    rng, lines = random.Random(0), []
    for number in range(6000):
        gap = rng.choice([b"", b" ", b"\t\r "])
        fields = [(b"id", b'"a"')] * (rng.random() < 0.8)
        fields += [(rng.choice(NAMES), rng.choice(SPELLINGS)) for _ in range(rng.randint(0, 2))]
        ad = (gap + b"," + gap).join(b'"%s"%s:%s%s' % (name, gap, gap, value) for name, value in fields)
        ads = rng.choice([b'[{%s},{"id":7}]' % ad, b"[ { %s } ]" % ad] * 9 + SPELLINGS[14:22])
        lines.append(b'{"type":"impression","request_id":%d,"ts":1,"ads":%s}' % (number, ads))
    usual, rows = pack_usual(lines)
    validated = pack_impressions([parse_json(lines[row]) for row in rows])
    assert len(rows) > 1500
    assert usual.request_ids.tolist() == validated.request_ids.tolist()
    for column in ("request", "ads", "planned", "shown"):
        assert usual.requests[column].tolist() == validated.requests[column].tolist()
    assert usual.slots["ad"].tolist() == validated.slots["ad"].tolist()
    for column in ("score", "bid"):
        np.testing.assert_allclose(usual.slots[column], validated.slots[column], rtol=1e-15)
    slots, by_key = np.arange(len(usual.slots)), {}
    for own_key, own, expected in zip(
        usual.inline_keys(slots).tolist(), usual.candidates(slots), validated.candidates(slots), strict=True
    ):
        said = [str(value or "") if value != 0 else "0" for value in astuple(own)]
        assert said == [str(value or "") if value != 0 else "0" for value in astuple(expected)]
        assert by_key.setdefault(own_key, said) == said


def test_unknown_fields_of_a_candidate_are_not_kept():
    rng, lines, expected = random.Random(0), [], []
    for _ in range(500):
        known = [("id", "a"), *rng.sample([("title", 'é "x"'), ("bid", 2), ("source", None)], rng.randint(0, 3))]
        secrets = ["s" * rng.randint(0, 20), 1.5, None, [{"id": "]"}], {}]
        fields = known + [(f"email{number}", rng.choice(secrets)) for number in range(rng.randint(0, 3))]
        rng.shuffle(fields)
        separators = rng.choice([(",", ":"), (" , ", " : ")])
        lines.append(json.dumps(impression(ads=[dict(fields)] * 2), separators=separators).encode())
        expected.append([dict(known)] * 2)
    assert list(map(json.loads, pack_usual(lines)[0].packed_ads)) == expected


def test_escapes_do_not_change_what_an_impression_is():
    rng, letters = random.Random(0), 'abc/"\\\b\f\n\r\t\x01\x7f\x80é\u07ff\u0800雪\ud7ff\uffff\U00010000🎿\U0010ffff'

    def spelled(letter):
        units = letter.encode("utf-16-be").hex(" ", 2).split()
        escaped = "".join("\\u" + rng.choice([unit, unit.upper()]) for unit in units)
        return rng.choice([escaped, "\\/" if letter == "/" else json.dumps(letter, ensure_ascii=False)[1:-1]])

    texts = sorted({"".join(rng.choices([*letters, "plain words"], k=rng.randint(0, 12))) for _ in range(1000)})
    line = '{"request_id":1,"ts":1,"ads":[{"id":1,"title":"@","source":"@","categories":{"@":1}}]}'
    lines = [line.replace("@", "".join(map(spelled, text))).encode() for text in texts]
    digests = pack_usual(lines)[0].requests["digest"].tolist()
    assert digests == pack_impressions(list(map(parse_json, lines))).requests["digest"].tolist()
    assert len(set(digests)) == len(texts)


@pytest.mark.parametrize("text", [rb"\ud83d", rb"\ud83dx", rb"\ud83d\u0041", rb"\ude00", rb"\u12", rb"\x"])
def test_a_broken_escape_never_reaches_the_compiled_reader(text):
    assert not len(pack_usual([b'{"request_id":1,"ts":1,"ads":[{"id":1,"title":"%s"}]}' % text])[0])


def test_numbers_are_read_as_python_reads_them():
    rng = random.Random(0)
    short = [f"{rng.uniform(-1, 1) * 10 ** rng.randint(-5, 9):.{rng.randint(1, 14)}g}" for _ in range(500)]
    long = [repr(rng.uniform(-1, 1) * 10.0 ** rng.randint(-280, 300)) for _ in range(499)] + ["1" + "0" * 40 + ".5"]
    ads = ",".join(f'{{"id":1,"score":{number}}}' for number in short + long)
    scores = pack_usual([f'{{"request_id":1,"ts":1,"ads":[{ads}]}}'.encode()])[0].slots["score"]
    assert scores[:500].tolist() == list(map(float, short))
    np.testing.assert_allclose(scores[500:], list(map(float, long)), rtol=5e-16)


def test_positions_in_the_planned_and_the_displayed_slate():
    block = batch_of(
        [
            impression(ads="abca"),
            impression(ads="abc", shown=["c", "a", "c"]),
            impression(ads="abc", shown=["a"], decision={"planned": ["b", "a"], "p_show": 0.25}),
            impression(ads="a", shown=[], decision={"planned": ["a"]}),
        ]
    ).impressions
    assert block.slots["planned"].tolist() == [1, 2, 3, 0, 2, 0, 1, 2, 1, 0, 1]
    assert block.slots["shown"].tolist() == [1, 2, 3, 0, 2, 0, 1, 1, 0, 0, 0]
    assert block.requests[["planned", "shown", "p_show"]].tolist() == [(3, 3, 1), (2, 2, 1), (2, 1, 0.25), (1, 0, 0)]


def test_ids_of_every_length_have_distinct_hashes_that_never_change():
    ids = [letter * length for length in range(1, 300) for letter in "a\0"]
    assert batch_of([impression(ads=ids)]).impressions.slots["ad"].tolist() == list(map(key, ids))
    assert len(set(map(key, ids))) == len(ids)
    assert key("a1") == 14489979116008402625  # stored statistics and every user's arm depend on it


def test_a_block_survives_reordering_and_storage():
    block = batch_of([impression("x", ads=[]), FULL, impression("z", ads="pqr")]).impressions
    moved = codec.loads(
        codec.dumps(Impressions.concatenate([block.slice(2, 3), block.take(np.array([1, 0]))])), Impressions
    )
    assert moved.request_ids.tolist() == ["z", "r", "x"]
    assert [(ad.id, ad.source) for ad in moved.candidates(np.array([2, 3]))] == [("r", None), ("a", "s")]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"\x80\x04pickle", "not written by swing"),
        (b"SWNG\x63", "upgrade swing"),
        (codec.dumps([1] * 99)[:-3], "damaged"),
        (codec.dumps([1] * 99, temporary=True)[:-3], "damaged"),
    ],
)
def test_stored_data_that_cannot_be_read_says_why(data, words):
    with pytest.raises(SwingError, match=words):
        codec.loads(data, Impressions)


def test_the_catalogue_gives_an_ad_as_it_was():
    catalogue = Catalogue()
    catalogue.add(
        [{"id": "a", "title": "new", "ts": 10}, {"id": "a", "title": "old"}, {"id": "a", "deleted": True, "ts": 20}]
    )
    assert [catalogue.at(key("a"), ts).fields.title for ts in (9, 10, 19, 20)] == ["old", "new", "new", None]


def test_many_edits_of_one_ad_are_merged_in_one_step():
    catalogue, times = Catalogue(bounded=False), range(50_000)
    catalogue.add({"id": "a", "title": f"edit {ts}", "ts": ts} for ts in reversed(times))
    assert catalogue.revisions.sum() == 1
    assert [catalogue.at(key("a"), ts).fields.title for ts in (0, 777, 10**6)] == ["edit 0", "edit 777", "edit 49999"]
