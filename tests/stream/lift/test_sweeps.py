import numpy as np
import pytest

from stream.lift.sweeps import by_cms_cutoff, by_coverage, by_tcs_cutoff
from stream.lift.tally import Tally
from stream.policy.decider import CMS_CURVE, FILTERED, GATE_CURVES, MODEL_CURVES, STEPS, TCS_CURVE, TOP
from tests.stream.lift.traffic import block, ledger_of, users


def at_coverage(tally, coverage, **options):
    return {name: figures[0] for name, figures in by_coverage(tally, [coverage], **options).items()}


@pytest.fixture(scope="module")
def tally():
    """Four requests, of which the last two were clicked."""
    examples = block(users(4), clicks=[0, 0, 1, 1], price=np.array([0, 0, 1.0, 3.0]))
    levels = examples.verdicts["levels"]
    levels[:] = TOP
    levels[:, MODEL_CURVES] = [1, 50, 100, STEPS]
    levels[:, CMS_CURVE] = [1, 21, 41, TOP]  # a CMS of 0, 0.1, 0.2 and none
    levels[:, TCS_CURVE] = [TOP, TOP, TOP, 1]
    levels[:, GATE_CURVES + 1] = [FILTERED, FILTERED, 5, 9]
    return ledger_of(examples).tally


@pytest.mark.parametrize(("coverage", "revenue_kept"), [(1, 1), (0.5, 1), (0.375, 0.875), (0.25, 0.75), (0, 0)])
def test_coverage_between_two_cuts_is_interpolated(tally, coverage, revenue_kept):
    figures = at_coverage(tally, coverage)["logistic"]
    assert (figures.coverage, figures.revenue_kept) == pytest.approx((coverage, revenue_kept))


def test_a_policy_that_cannot_go_so_low_has_no_figures(tally):
    figures = at_coverage(tally, 0.2)
    assert figures["cms"] is None and figures["threshold"] is None
    assert set(at_coverage(Tally(), 0.5).values()) == {None}


def test_the_gate_is_held_against_always_showing_and_not_against_its_own_filter(tally):
    assert at_coverage(tally, 0.5, gate_curve=GATE_CURVES + 1)["gate"].ctr_lift == pytest.approx(1)


def test_a_cut_off_keeps_scores_that_reach_it_and_ads_without_one(tally):
    cms = by_cms_cutoff(tally)
    assert [cms[cutoff].coverage for cutoff in (0, 0.005, 0.1, 0.105, 1)] == [1, 0.75, 0.75, 0.5, 0.25]
    assert by_tcs_cutoff(tally)[0.5].revenue_kept == 0.25
