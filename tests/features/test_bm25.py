from math import log

import pytest

from features.bm25 import bm25
from features.text import Tokenizer


def test_scores_follow_the_formula_over_the_distinct_documents():
    documents = ["Saw saws blade glue", "Rope", "Blade", "Rope"]
    scores = bm25(["saw blades", "saw", "blade blade", "rope"], documents, Tokenizer())
    rare, common = log(1 + 2.5 / 1.5), log(1 + 1.5 / 2.5)
    long, short = 1.2 * (0.25 + 0.75 * 4 / 2), 1.2 * (0.25 + 0.75 * 1 / 2)
    expected = [
        rare * 4.4 / (2 + long) + common * 2.2 / (1 + long),
        0,
        common * 2.2 / (1 + short),
        rare * 2.2 / (1 + short),
    ]
    assert scores == pytest.approx(expected)


def test_empty_text_scores_zero():
    assert bm25(["", "saw"], ["", ""], Tokenizer()).tolist() == [0, 0]
    assert len(bm25([], [], Tokenizer())) == 0
