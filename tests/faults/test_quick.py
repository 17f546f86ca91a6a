from tests.faults.kinds import FAULTS
from tests.faults.run import run_suite


def test_one_fault_of_each_kind_changes_no_total_and_leaves_the_model_as_good(java, tmp_path):
    result = run_suite(len(FAULTS), seed=1, folder=tmp_path)
    assert result.failures() == [], result
    assert result.faults.keys() == FAULTS.keys()
