import pytest

from tests.replays import QUICK, coin_gate, replay, simulator, write
from tests.stages import click, impression


@pytest.mark.parametrize("objective", [("--coverage", 0.7), ("--keep-revenue", 0.97)])
def test_noise_is_no_gain(tmp_path, objective):
    traffic = simulator(9000, noise=True, vary_slate=True, clicked=0.6)
    found = replay(write(tmp_path / "log", traffic.lines()), *QUICK, *objective).json
    assert found["answer"]["verdict"] == "no_gain" and found["answer"]["live_test"] is None


def test_a_log_that_ends_in_warm_up_claims_nothing_but_shows_the_policies(tmp_path):
    found = replay(write(tmp_path / "log", simulator(4000).lines()), *QUICK)
    assert found.json["answer"]["verdict"] == "too_little_data"
    assert "at equal coverage" in found.words and "logistic 80.0%" in found.words


def test_a_gate_that_logged_no_chances_leaves_no_answer(tmp_path):
    traffic = simulator(4000, decide=coin_gate(0.5, logs_chance=False))
    found = replay(write(tmp_path / "log", traffic.lines()), *QUICK, "--coverage", 0.7).json
    assert found["answer"]["verdict"] == "cannot_tell"


def test_a_live_log_gets_the_measured_comparison(tmp_path):
    found = replay(write(tmp_path / "log", simulator(6000, decide=coin_gate(0.5)).lines()), *QUICK)
    (live,) = found.json["live"]
    clicks = live["contrasts"]["clicks_per_request"]["interval"]
    assert clicks["low"] < -0.5 < clicks["high"] < 0
    assert found.json["kinds"]["live"] == "live" and "Measured live" in found.words


@pytest.mark.parametrize(
    ("every", "seconds_apart", "cause"),
    [(1, 1, "Nearly every request"), (50, 1, "Replay a longer log"), (2, 0.01, "shorter `--window`")],
)
def test_too_little_data_names_what_is_missing(tmp_path, every, seconds_apart, cause):
    events = [impression(n, n * seconds_apart) for n in range(3000)]
    events += [click(n, n * seconds_apart) for n in range(0, 3000, every)]
    answer = replay(write(tmp_path / "log", events), "--coverage", 0.5).json["answer"]
    assert answer["verdict"] == "too_little_data" and cause in " ".join(answer["sentences"])


def test_too_little_data_in_a_sample_points_to_the_sample(tmp_path):
    answer = replay(write(tmp_path / "log", simulator(1000).lines()), "--sample", "50%").json["answer"]
    assert "a larger `--sample`" in answer["sentences"][-1]


def test_withholding_everything_is_no_gain(tmp_path):
    answer = replay(write(tmp_path / "log", simulator(4000).lines()), *QUICK, "--coverage", 0).json["answer"]
    assert (answer["verdict"], answer["headline"]) == ("no_gain", "No gain: the gate withholds every ad.")


def test_a_live_gate_that_never_acted_is_not_measured(tmp_path):
    found = replay(write(tmp_path / "log", simulator(1000, decide=coin_gate(1)).lines()), "--html", tmp_path / "page")
    assert "withheld nothing yet" in found.json["answer"]["measured"]
    assert "arms should not differ" in (tmp_path / "page").read_text("utf-8")
