from dataclasses import replace
from random import Random

import numpy as np
import pytest

from stream.errors import SwingError
from stream.judgments import read_judgments
from stream.simulate.judged import JudgedMarket
from stream.simulate.language import made_up
from stream.simulate.settings import Traffic
from stream.simulate.simulator import Simulator

TRAFFIC = Traffic(requests=2000, window=10.0)
ROWS = [
    (f"{made_up(query)} saw", title.format(made_up(query)), grade)
    for query in range(10)
    for title, grade in [("{} saw", 3), ("{} blade", 1), ("hand saw", 2), ("rope", 1), ("glue", 2), ("tape", 3)]
]


@pytest.fixture
def run(tmp_path):
    def run(rows, traffic=TRAFFIC):
        path, blocks = tmp_path / "judgments.csv", []
        path.write_text("query,title,grade\n" + "".join(f"{query},{title},{grade}\n" for query, title, grade in rows))
        market = JudgedMarket(read_judgments(path), traffic)
        events = list(Simulator(traffic, market=market, on_chances=blocks.append).events())
        return events, [event for event in events if event["type"] == "impression"], blocks

    return run


def test_the_top_three_by_bm25_are_clicked_by_grade_over_rank(run):
    events, impressions, blocks = run(ROWS, replace(TRAFFIC, ctr=0.05))
    titles = {event["id"]: event["title"] for event in events if event["type"] == "ad"}
    for each in impressions:
        assert [titles[ad] for ad in each["shown"]] == [each["query"], each["query"][:-3] + "blade", "hand saw"]
    weights = np.array([4**3 / 1, 4**1 / 2, 4**2 / 3])
    assert blocks[0].p_click == pytest.approx(np.tile(0.05 * weights / weights.mean(), (2000, 1)))


def test_row_order_changes_nothing(run):
    assert run(ROWS)[0] == run(Random(0).sample(ROWS, len(ROWS)))[0]


def test_a_query_needs_five_products_and_lists_each_title_once(run):
    extra = [("few", f"thing {n}", 2) for n in range(4)] + [("twice", f"thing {n % 4}", n) for n in range(5)]
    sizes = {each["query"]: len(each["ads"]) for each in run(ROWS + extra)[1]}
    assert sizes == {query: 6 for query, _, _ in ROWS} | {"twice": 4}
    with pytest.raises(SwingError, match="no query has 5 or more"):
        run(extra[:4])


def test_unseen_queries_come_last_and_within_one_window(run):
    _, impressions, blocks = run(ROWS, replace(TRAFFIC, unseen=0.3))
    queries, unseen = np.array([each["query"] for each in impressions]), blocks[0].groups == "unseen"
    assert (len(set(queries[unseen])), len(set(queries[~unseen])), len(set(queries))) == (3, 7, 10)
    assert unseen[-180:].all()
    assert np.ptp(blocks[0].ts_ms[unseen]) < 10_000
