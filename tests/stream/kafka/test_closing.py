import numpy as np
import pytest

from stream.kafka.closing import Closing
from stream.kafka.index import CLICKS, CLOSED, HEADERS, OUTCOMES, Index, Note
from stream.kafka.records import Report
from stream.kafka.watermarks import Mark, Source, stretches, wild_from_us
from stream.settings import Settings

NOW_S, LAST_YEAR_S, S = 2_000_000_000, 1_970_000_000, 10**6
IDLE = None


def ready(blocks, watermarks_s, arrived_s=NOW_S - 10, now_s=NOW_S, heard_s=NOW_S, partitions=None, closed=()):
    """Which blocks of (kind, event time, rows) may close, with the default window of 600 s and grace of 60 s."""
    index, closing = Index(), Closing(Settings())
    for offset, (kind, time_s, rows) in enumerate(blocks):
        index.add(kind, offset, arrived_s, np.full(rows, time_s * S))
    index.entries["state"][list(closed)] = CLOSED
    marks = [Mark("t", number, at and at * S, at is IDLE) for number, at in enumerate(watermarks_s)]
    closing.hear(Report(marks, {"t": partitions or len(marks)}), heard_s)
    return closing.verdict(index.entries, now_s).ready.tolist()


def test_the_lowest_watermark_must_pass_window_and_grace():
    blocks = [(HEADERS, LAST_YEAR_S, 1), (HEADERS, LAST_YEAR_S + 1, 1)]
    assert ready(blocks, [LAST_YEAR_S + 660, NOW_S, IDLE]) == [True, False]


def test_nothing_closes_until_every_source_has_been_heard_of():
    assert ready([(HEADERS, LAST_YEAR_S, 1)], [NOW_S], partitions=2) == [False]


def test_an_idle_mark_counts_only_if_it_came_well_after_the_block():
    assert ready([(HEADERS, LAST_YEAR_S, 1)], [NOW_S, IDLE], heard_s=NOW_S - 8) == [False]


@pytest.mark.parametrize(("time_s", "closes"), [(LAST_YEAR_S, True), (NOW_S - 100, False), (NOW_S + 7200, True)])
def test_when_all_is_idle_only_windows_of_the_present_stay_open(time_s, closes):
    assert ready([(HEADERS, time_s, 1)], [IDLE, IDLE]) == [closes]


def test_impressions_wait_for_clicks_that_have_stopped_until_patience_runs_out():
    blocks = [(HEADERS, LAST_YEAR_S, 2000), (CLICKS, LAST_YEAR_S + 700, 100), (HEADERS, LAST_YEAR_S + 800, 2000)]
    assert ready(blocks, [IDLE]) == [True, False, False]
    assert ready(blocks, [IDLE], now_s=NOW_S + 3600) == [True, False, True]


def test_a_log_may_end_without_clicks_where_they_are_rare():
    blocks = [(HEADERS, LAST_YEAR_S, 20_000), (CLICKS, LAST_YEAR_S + 1, 10), (HEADERS, LAST_YEAR_S + 800, 2000)]
    assert ready(blocks, [IDLE])[-1]


def test_clicks_wait_for_impressions_that_have_not_begun():
    assert ready([(CLICKS, LAST_YEAR_S, 500)], [IDLE]) == [False]


def test_the_clicks_on_a_logs_last_impressions_do_not_wait_for_more():
    blocks = [(HEADERS, LAST_YEAR_S, 500), (CLICKS, LAST_YEAR_S + 30, 500)]
    assert ready(blocks, [IDLE], closed=[0]) == [False, True]


def test_clicks_and_outcomes_close_after_the_impressions_of_their_time():
    blocks = [(kind, LAST_YEAR_S, 1) for kind in (HEADERS, CLICKS, OUTCOMES)]
    assert ready(blocks, [IDLE]) == [True, False, False]


def test_a_few_wild_timestamps_do_not_move_a_watermark():
    source = Source(0)
    source.saw([*range(100, 110), 10**15, 0, 10**15], 0)
    assert 100 <= source.watermark_us < 110


def test_a_source_that_keeps_up_with_other_events_becomes_idle_and_one_that_is_behind_does_not():
    source = Source(0)
    source.read_to(10, 15, now_s=1)
    source.read_to(15, 20, now_s=2)
    assert source.active_at_s == 0
    source.read_to(18, 25, now_s=3)
    assert source.active_at_s == 3


def test_only_a_few_times_far_ahead_of_both_the_rest_and_the_clock_are_wild():
    year_us = 365 * 86400 * S
    times_us = [NOW_S * S + step for step in range(9)]
    assert wild_from_us([*times_us, times_us[0] + year_us], NOW_S) == times_us[0] + year_us
    assert wild_from_us([time_us + year_us for time_us in times_us], NOW_S) is None
    assert wild_from_us([*(time_us - year_us for time_us in times_us), times_us[0]], NOW_S) is None


def test_times_far_apart_fall_in_different_stretches():
    assert stretches(np.array([5, 900, 7, 901, 0]), 100).tolist() == [0, 1, 0, 1, 0]
    assert stretches(np.zeros(0, np.int64), 100).tolist() == []


def test_the_note_on_a_long_backlog_fits_a_commit():
    index, chance = Index(), np.random.default_rng(0)
    for offset, time_us in enumerate(chance.integers(0, 10**12, 100_000)):
        index.add(offset % 2, offset, 0, np.array([time_us]))
    index.entries["state"] = (index.entries["last_us"] < 4 * 10**11) * 2
    note = index.note(100_000)
    assert len(note.text()) < 4096
    assert Note.read(note.text()) == note
