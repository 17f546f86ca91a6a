import ir_measures
import numpy as np
import pytest
from ir_measures import AP, Bpref, P

from stream.evaluate.ranking import Rankings
from tests.judged import judged_rows, sets_of


@pytest.mark.parametrize("relevant_at", [2, 3])
@pytest.mark.parametrize("covered", [10, 75])
@pytest.mark.parametrize("per_ad", [False, True])
def test_measures_equal_trec_evals(tmp_path, relevant_at, covered, per_ad):
    sets = sets_of(tmp_path, judged_rows() + judged_rows(30, seed=1))
    relevant, rankings = sets.grades >= relevant_at, Rankings(sets, sets.grades >= relevant_at)
    if per_ad:
        shown, found = sets.scores >= np.sort(sets.top_scores)[-covered], rankings.thresholded(covered).quality
        shown &= np.isin(sets.owners, np.argsort(-sets.top_scores, kind="stable")[:covered])
    else:
        shown, found = sets.owners < covered, rankings.whole_sets(np.arange(len(sets)) < covered).quality

    pairs, queries = list(enumerate(sets.owners.tolist())), set(sets.owners[shown])
    qrels = [ir_measures.Qrel(str(query), str(at), int(relevant[at])) for at, query in pairs if query in queries]
    run = [ir_measures.ScoredDoc(str(query), str(at), -at) for at, query in pairs if shown[at] and sets.ranks[at] < 5]
    expected = ir_measures.calc_aggregate([Bpref, AP, P @ 1, P @ 3, P @ 5], qrels, run)
    assert found.coverage == covered / len(sets)
    assert (found.bpref, found.map) == pytest.approx((expected[Bpref], expected[AP]))
    assert [found.precision_at[k] for k in (1, 3, 5)] == pytest.approx([expected[P @ k] for k in (1, 3, 5)])


def test_thresholding_at_full_coverage_is_always_showing(tmp_path):
    sets = sets_of(tmp_path, judged_rows())
    rankings = Rankings(sets, sets.grades >= 2)
    assert rankings.thresholded(80).quality == rankings.whole_sets(np.ones(80, bool)).quality
