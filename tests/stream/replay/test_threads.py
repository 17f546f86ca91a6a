import pytest

from stream.errors import SwingError
from stream.join.steps import STEP
from stream.pipeline.learner import Learner
from stream.replay import threads
from tests.replays import lines_of, replay, simulator, swing, write
from tests.stages import impression


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.setattr(threads, "WORTH_THREADS_REQUESTS", 0)
    return write(tmp_path / "log", simulator(12_000, outcomes=0.1).lines())


def test_more_cores_change_no_figure_no_decision_and_nothing_that_is_saved(log, tmp_path):
    found = set()
    for count in (1, 2, 3):
        files = {option: tmp_path / f"{option}{count}" for option in ("decisions", "save", "save-model")}
        outputs = [f"--{option}={path}" for option, path in files.items()]
        result = replay(
            log, "--window", 200, "--coverage", 0.7, "--details", *outputs, "--set", f"input.workers={count}"
        )
        found.add((result.text, *(path.read_bytes() for path in files.values())))
    assert len(found) == 1
    assert result.json["after_warm_up"]["requests"] > 3000


def test_an_error_on_the_learners_thread_ends_the_replay(log, monkeypatch):
    def fail(*_):
        raise SwingError("no luck")

    monkeypatch.setattr(Learner, "add", fail)
    result = swing("replay", log, "--set", "input.workers=2")
    assert (result.exit_code, "no luck" in result.output) == (1, True)


def test_more_cores_change_no_decision_where_a_step_ends_just_after_a_long_pause(tmp_path, monkeypatch):
    monkeypatch.setattr(threads, "WORTH_THREADS_REQUESTS", 0)
    times = [number / 20 for number in range(STEP - 3)] + [3 * 86_400 + number / 20 for number in range(3 * STEP)]
    log, found = write(tmp_path / "log", [impression(number, at) for number, at in enumerate(times)]), []
    for count in (1, 2):
        replay(log, "--decisions", tmp_path / "decisions", "--set", f"input.workers={count}")
        found.append([line["model_version"] for line in lines_of(tmp_path / "decisions")])
    assert found[0] == found[1]
    assert found[0][STEP] == 1
