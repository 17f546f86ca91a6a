import pytest

from stream.simulate.settings import Faults
from tests.replays import QUICK, lines_of, replay, simulator, swing, write
from tests.stages import click, impression

OPTIONS = (*QUICK, "--coverage", 0.7, "--details")


@pytest.mark.parametrize("more", [(), ("--sample", 0.9)])
def test_three_parts_equal_the_whole_to_the_byte(tmp_path, more):
    faults = Faults(duplicates=0.02, differing=0.01, disorder=5, late=0.02, orphans=0.02, unbillable=0.02)
    lines = list(simulator(9000, faults, outcomes=0.1).lines())
    cuts = [0, len(lines) * 7 // 10, len(lines) * 7 // 10 + 300, len(lines)]
    whole = replay(write(tmp_path / "whole", lines), *OPTIONS, *more, "--decisions", tmp_path / "decisions")
    latest = {}
    for day in range(3):
        log = write(tmp_path / f"day{day}", lines[cuts[day] : cuts[day + 1]])
        resume = ["--resume", tmp_path / f"saved{day - 1}"] * (day > 0)
        outputs = ["--save", tmp_path / f"saved{day}", "--decisions", tmp_path / "part"]
        last = replay(log, *OPTIONS, *more, *resume, *outputs)
        latest |= {line["request_id"]: line for line in lines_of(tmp_path / "part")}
    assert last.text == whole.text
    assert latest == {line["request_id"]: line for line in lines_of(tmp_path / "decisions")}
    assert last.json["after_warm_up"]["requests"] > 4000


def test_a_click_in_the_next_file_joins_even_after_a_wild_timestamp(tmp_path):
    first = [impression(n, n) for n in range(4000)] + [impression("wild", 86400 * 365)]
    replay(write(tmp_path / "first", first), *QUICK, "--save", tmp_path / "saved")
    second = [click(3999, 4020, price=2), impression(3998, 3998), impression(0, 0), impression("new", 4030)]
    found = replay(write(tmp_path / "second", second), *QUICK, "--resume", tmp_path / "saved").json
    assert (found["records"], found["requests"], found["clicks"], found["revenue"]) == (4005, 4002, 1, 2)
    assert found["policies"]["always"]["clicks"] == 1
    assert found["rejected"] == {"before_saved_run": 1, "duplicate_impression": 1}


def test_a_file_of_late_clicks_alone_can_follow(tmp_path):
    replay(write(tmp_path / "first", [impression()]), "--save", tmp_path / "saved")
    found = replay(write(tmp_path / "second", [click()]), "--resume", tmp_path / "saved").json
    assert (found["records"], found["requests"], found["clicks"]) == (2, 1, 1)


def test_other_settings_and_other_files_are_refused(tmp_path):
    log = write(tmp_path / "log", [impression()])
    replay(log, "--save", tmp_path / "saved", "--save-model", tmp_path / "model")
    assert "join.window = 600" in swing("replay", log, "--resume", tmp_path / "saved", "--window", "5m").output
    assert "not a SavedBacktest" in swing("replay", log, "--resume", tmp_path / "model").output
    assert replay(log, "--resume", tmp_path / "saved", "--keep-revenue", 0.97).json["requests"] == 1


def test_adjoining_time_ranges_of_one_log_give_its_figures(tmp_path):
    log, noon = write(tmp_path / "log", simulator(6000).lines()), "2026-01-05T00:04:00"
    replay(log, *OPTIONS, "--until", noon, "--save", tmp_path / "saved")
    both, whole = (
        replay(log, *OPTIONS, "--since", noon, "--resume", tmp_path / "saved").json,
        replay(log, *OPTIONS).json,
    )
    assert all(both[name] == whole[name] for name in ("requests", "clicks", "revenue", "policies", "models"))
