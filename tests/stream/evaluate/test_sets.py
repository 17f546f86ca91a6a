from dataclasses import asdict
from random import Random

import numpy as np
import pytest

from stream.errors import SwingError
from stream.evaluate.sets import at_least
from tests.judged import judged_rows, sets_of


def rows(query, *ads):
    return [{"query": query, "title": title, "grade": grade, "score": score} for title, grade, score in ads]


def titles(sets):
    return [sets.ads[ad].title for ad in sets.ad_of]


def test_row_order_changes_nothing_even_among_ties(tmp_path):
    tied = [row | {"score": 1} for row in judged_rows()]
    by_grade, shuffled = sorted(tied, key=lambda row: -row["grade"]), Random(1).sample(tied, len(tied))
    np.testing.assert_equal(asdict(sets_of(tmp_path, by_grade)), asdict(sets_of(tmp_path, shuffled)))


def test_a_repeat_gets_its_mean_and_an_unscored_ad_comes_last(tmp_path):
    ads = [("d", 3, ""), ("a", 1, -2), ("b", 2, 5), ("a", 2, -2), *((f"e{n}", 3, "") for n in range(6))]
    sets = sets_of(tmp_path, rows("saw", *ads))
    assert (titles(sets)[:2], sets.grades[:3].tolist()) == (["b", "a"], [2, 1.5, 3])


def test_without_scores_the_ranking_is_by_bm25(tmp_path):
    sets = sets_of(tmp_path, rows("hand saw", ("glue", 3, ""), ("saw", 2, ""), ("hand saws", 1, "")))
    assert (sets.by_bm25, titles(sets)) == (True, ["hand saws", "saw", "glue"])


def test_a_query_needs_five_judgments_only_if_most_have_them(tmp_path):
    small = [row for query in "abc" for row in rows(query, ("x", 1, 1))]
    assert sets_of(tmp_path, small + judged_rows(4)).queries_left_out == 3
    assert sets_of(tmp_path, small + judged_rows(2)).queries_left_out == 0
    with pytest.raises(SwingError, match="no query has 2 or more"):
        sets_of(tmp_path, small, min_ads=2)


def test_a_mean_exactly_at_the_bar_swings():
    assert at_least(np.array([(0.7 + 0.1) / 2, 0.399]), 0.4).tolist() == [True, False]
