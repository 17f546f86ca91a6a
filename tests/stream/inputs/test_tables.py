import io
import tarfile
from datetime import UTC, datetime

import pytest

from stream.errors import BadRecord, SwingError
from stream.inputs.parquet import Parquet
from stream.inputs.spelling import Ambiguous, Spelling
from stream.inputs.tables import read_columns
from stream.settings.inputs import InputSettings
from tests.logs import json_lines, parquet, read_files, table, write_files

HEADER = "request_id,ts,query,ad_id,position\n"
TS = "2026-12-01T10:00:00Z"


def row(request, ad, position="1", query="wax", ts=TS):
    return f"{request},{ts},{query},{ad},{position}\n"


@pytest.mark.parametrize(
    ("text", "number"),
    [("0,42", 0.42), ("1.234,5", 1234.5), ("1,234.5", 1234.5), ("1.234", 1.234), ("0,420", 0.42), ("1,5E-3", 0.0015),
     ("1,234,567", 1234567), ("1 234,5 €", 1234.5), ("$.5", 0.5), ("−2", -2), ("N/A", None)],
)  # fmt: skip
def test_numbers(text, number):
    assert Spelling().number(text) == number


@pytest.mark.parametrize("text", ["1,2,3", "12abc", ".", "1_000", "5%", "e5"])
def test_what_is_no_number(text):
    with pytest.raises(BadRecord, match="should be a number"):
        Spelling().number(text)


@pytest.mark.parametrize(
    "text",
    ["2026-12-13 22:05:00 UTC", "2026/12/13 22:05", "13/12/2026 22:05", "12/13/26 10:05 PM", "13.12.2026 22:05:00",
     "Sun, 13 Dec 2026 23:05:00 GMT+1", "December 13, 2026 22:05", "20261213220500", "13/Dec/2026:17:05:00 -0500"],
)  # fmt: skip
def test_times(text):
    assert Spelling().time(text, UTC) == datetime(2026, 12, 13, 22, 5, tzinfo=UTC)


@pytest.mark.parametrize("text", ["10:00", "Dec 2026", "yesterday", "2026-12-13 10:00 IST", "1.79612E+12", "05:00.1"])
def test_what_is_no_time(text):
    with pytest.raises(BadRecord, match="should be a date"):
        Spelling().time(text, UTC)


def test_other_values_of_the_file_settle_a_doubt():
    with pytest.raises(Ambiguous):
        Spelling().number("1,234")
    settled = Spelling().seeing(["1,234", "0,5"], ["01/02/2026", "13/02/2026"])
    assert (settled.number("1,234"), settled.time("01/02/2026", UTC).month) == (1.234, 2)


@pytest.mark.parametrize(
    ("text", "message", "flags"),
    [
        (
            HEADER + row(1, "a", ts="01/02/2026 10:00"),
            r":2: ts: .*mapping\.date_order",
            {"mapping.date_order": "day-first"},
        ),
        (f"request_id;ts;ad_id;price\n1;{TS};a;1.250\n", r":2: price: .*input\.decimal", {"input.decimal": ","}),
        (HEADER + row(1, "a", 0) + row(2, "a", 1), r"mapping\.first_position", {"mapping.first_position": 1}),
        (
            (HEADER + row(1, "a", query="café")).encode("cp1252"),
            r":2: not UTF-8.*input\.encoding",
            {"input.encoding": "cp1252"},
        ),
        ((HEADER + row(1, "a")).encode("utf-16-le"), r"input\.encoding", {"input.encoding": "utf-16-le"}),
        (f"request_id,ts,ad_id,position,price\n1,{TS},a,1,2\n", "impressions or clicks", {"mapping.position": ""}),
        (f"request_id,ts,Ad ID,adId\n1,{TS},a,b\n", "could both be ad_id", {"mapping.ad_id": "adId"}),
    ],
)
def test_a_doubt_stops_the_run_until_a_setting_settles_it(text, message, flags, tmp_path):
    with pytest.raises(SwingError, match=message):
        read_files(tmp_path, {"t.csv": text})
    result = read_files(tmp_path, {"t.csv": text}, flags)
    assert result.records and not result.rejected


def test_a_spreadsheets_day_numbers_are_not_taken_for_1970(tmp_path):
    with pytest.raises(SwingError, match="day number"):
        read_files(tmp_path, {"t.csv": HEADER + row(1, "a", ts="46357.41667")})


def test_a_bad_row_is_set_aside_with_its_line_and_costs_no_other(tmp_path):
    lines = [HEADER, row(1, "a", query='"two\nlines"'), row(2, "a"), row(2, "b", "top"), row(2, "c", 3), "3,short\n"]
    lines += [
        row(4, "a", query='"never closed'),
        row(5, "1.23457E+18"),
        HEADER,
        row(6, "a"),
        row("", "a"),
        row(7, "", ""),
    ]
    result = read_files(tmp_path, {"t.csv": "".join(lines)})
    places = sorted((int(each.place.rpartition(":")[2]), each.reason) for each in result.rejects)
    assert places == [(5, "invalid_field"), (7, "invalid_row"), (9, "invalid_field"), (12, "missing_field")]
    assert sorted(result.slates()) == [[], [1], [1], [1], [1, 2]]


def test_a_repeated_row_is_counted_and_a_retry_is_an_impression_of_its_own(tmp_path):
    retry = "2026-12-01T10:00:02Z"
    text = HEADER + row(1, "a") + row(1, "b", 2) + row(1, "a") + row(1, "a", ts=retry) + row(1, "c", "", ts=retry)
    result = read_files(tmp_path, {"t.csv": text})
    assert (result.slates(), result.rejected) == ([[1, 2], [1, 0]], {"duplicate_row": 1})


def test_rows_with_times_of_their_own_are_one_request_but_not_a_day_apart(tmp_path):
    text = HEADER + row(1, "a") + row(1, "b", 2, ts="2026-12-01T10:00:02Z") + row(1, "c", ts="2026-12-02T10:00:00Z")
    assert read_files(tmp_path, {"t.csv": text}).slates() == [[1, 2], [1]]


def test_a_file_called_clicks_may_have_positions_and_queries(tmp_path):
    result = read_files(tmp_path, {"AdClicks-01.csv": HEADER + row(1, "a")})
    assert (len(result.clicks), result.digests) == (1, [])


def test_context_decisions_categories_and_outcomes_in_tables(tmp_path):
    request = {"request_id": 2**63 - 1, "ts": TS, "query": "wax"}
    flat = request | {
        "type": "banner",
        "ad_id": 7,
        "categories": "Sports",
        "device": "phone",
        "decision.arm": "holdout",
    }
    outcome = {"user_id": "u", "ts": TS, "name": "order", "value": 3.5}
    ours = request | {"ads": [{"id": "7", "categories": {"Sports": 1}}], "context": {"device": "phone"}}
    clean = read_files(tmp_path, {"ours": json_lines([ours | {"decision": {"arm": "holdout"}}, outcome])})
    result = read_files(tmp_path, {"a": parquet([flat]), "b": parquet([outcome])}, {"mapping.context": "device"})
    assert result == clean and result.impressions[0].requests["arm"].tolist() == [2]


def test_json_rows_without_a_rank_keep_their_order_whatever_fields_each_has(tmp_path):
    request, ads = {"request_id": 1, "ts": TS}, [{"id": "c"}, {"id": "a", "title": "Wax"}, {"id": "b"}]
    rows = [request | ad | {"ad_id": ad["id"], "shown": True} for ad in ads]
    clean = read_files(tmp_path, {"ours": json_lines([request | {"ads": ads}])})
    assert read_files(tmp_path, {"rows": json_lines(rows)}) == clean


def test_read_columns(tmp_path):
    path = write_files(tmp_path, {"t": "Grades\n\nSearch Term;ID;Grade\n café ;007;2,5\n;8;\n".encode("latin-1")}) / "t"
    names, settings = (
        {"query": "search_term", "id": "id", "grade": "grade", "bid": "bid"},
        InputSettings(encoding="latin-1"),
    )
    assert read_columns(path, names, settings, optional=["bid"], numbers=["grade"]) == {
        "query": ["café", None],
        "id": ["007", "8"],
        "grade": [2.5, None],
        "place": [f"{path}:4", f"{path}:5"],
    }
    with pytest.raises(SwingError, match=r"no column 'Grde'.*Did you mean 'Grade'"):
        read_columns(path, {"grade": "Grde"}, settings)


def test_rank_orders_candidates_that_scores_do_not(tmp_path):
    request, ads = (
        {"request_id": 1, "ts": TS},
        [{"id": "z", "score": 1}, {"id": "b", "score": 2}, {"id": "a", "score": 2}],
    )
    rows = [
        request | {"ad_id": ad["id"], "score": ad["score"], "rank": at, "shown": at == 1} for at, ad in enumerate(ads)
    ]
    clean = read_files(tmp_path, {"ours": json_lines([request | {"ads": ads, "shown": ["b"]}])})
    assert read_files(tmp_path, {"t": parquet(rows[::-1])}) == clean


def test_small_row_groups_are_read_together_and_keep_their_numbers():
    file = io.BytesIO(parquet([{"number": number, "text": str(number)} for number in range(1, 10_051)]))
    chunks = list(Parquet("t", file).chunks([1, 0]))
    assert len(chunks) == 3 and chunks[-1].numbers[-1] == 10_050
    assert all(chunk.columns == [list(map(str, chunk.numbers)), list(chunk.numbers)] for chunk in chunks)


@pytest.mark.parametrize("form", ["[{}]", "{{{}}}", "{}"])
@pytest.mark.parametrize(("ads", "shown"), [("'a', '7'", "'7'"), ("'a' '7'", "7"), ("a,7", "7"), ("a|7", '"7"')])
def test_a_cell_lists_ids_as_other_programs_write_them(form, ads, shown, tmp_path):
    request = {"request_id": 1, "ts": TS}
    clean = read_files(tmp_path, {"ours": json_lines([request | {"ads": [{"id": "a"}, {"id": 7}], "shown": [7]}])})
    assert (
        read_files(tmp_path, {"t": table([request | {"ads": form.format(ads), "shown": form.format(shown)}])}) == clean
    )


def test_ids_that_pandas_made_floats_are_the_same_ids(tmp_path):
    clean = read_files(tmp_path, {"ours": HEADER + row(1, 70)})
    assert read_files(tmp_path, {"theirs": HEADER + row("1.0", "70.0")}) == clean


def test_a_date_and_a_time_of_day_are_joined(tmp_path):
    theirs = {"theirs": "request_id,day,time,query,ad_id,position\n1,01.12.2026,10:00:00,wax,a,1\n"}
    assert read_files(tmp_path, theirs, {"mapping.ts": "day,time"}) == read_files(
        tmp_path, {"ours": HEADER + row(1, "a")}
    )


def test_a_tar_archive_is_named_as_one(tmp_path):
    with pytest.raises(SwingError, match="tar archive: unpack it"):
        read_files(tmp_path, {"logs": tarfile.TarInfo("log.csv").tobuf()})
