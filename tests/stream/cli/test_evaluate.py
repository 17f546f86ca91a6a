import json
import tomllib

import numpy as np
import pytest
from click.testing import CliRunner

from features import columns
from stream.cli import main
from stream.pipeline.knowledge import ModelFile
from stream.pipeline.learner import first_state
from stream.settings import load_settings
from tests.judged import judged_rows, write_rows

ROWS = judged_rows()
FEW_FEATURES = ["--set", "features.only=cms.slate,typo_overlap.slate,log_score.slate"]


def evaluate(*arguments):
    return CliRunner().invoke(main, ["evaluate", *map(str, arguments)], catch_exceptions=False)


def figures(folder, rows, *arguments, **dialect):
    result = evaluate(write_rows(folder / "j.csv", rows, **dialect), "--json", "-", *arguments)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout), result.stderr


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("evaluate")


@pytest.fixture(scope="module")
def plain(folder):
    return figures(folder, ROWS, "--save-model", folder / "warm.swing")


def test_models_find_what_the_rankers_score_misses(plain):
    found, methods = plain[0], plain[0]["methods"]
    assert (found["queries"], found["pairs"], found["ranked_by"]) == (80, 480, "score")
    assert 0.35 < found["levels"][0]["swing_share"] < 0.65
    assert methods["threshold"]["auc"] < 0.65
    assert min(methods[name]["auc"] for name in ("svm", "logistic")) > 0.75
    assert methods["logistic"]["p_accuracy_over_majority"] < 0.05
    assert all(each["thresholded"]["coverage"] == each["coverage"] for each in methods.values())
    assert found["cms"]["correlations"][0]["rho"] > 0.3


def test_the_printed_list_is_a_setting_that_works(plain, folder):
    found, console = plain
    (folder / "only.toml").write_text(pasted := console[console.index("[features]") :])
    assert tomllib.loads(pasted)["features"]["only"] == found["selected"]
    assert len(columns.select(load_settings(folder / "only.toml", environ={}).features.only)) == 10


def test_their_names_row_order_encoding_and_scale_change_nothing(plain, tmp_path):
    theirs = [
        {"Suche": row["query"], "title": row["title"], "Note": 4 - row["grade"], "score": row["score"]} for row in ROWS
    ]
    flags = ["--column", "query=suche", "--column", "grade=note", "--encoding", "utf-16", "--lower-is-better"]
    bar = 4 - plain[0]["swing_at"]
    found, _ = figures(tmp_path, theirs[::-1], *flags, "--swing-at", bar, encoding="utf-16", delimiter=";")
    assert found["methods"] == plain[0]["methods"]
    assert [group["grade"] for group in found["cms"]["by_grade"]] == ["3", "2", "1"]


def test_named_judgments_bids_and_several_levels(tmp_path):
    names = {1: "Disjoint", 2: "Subset", 3: "Same"}
    rows = [row | {"grade": names[row["grade"]], "bid": row["grade"] + row["score"] * 3} for row in ROWS]
    found, _ = figures(tmp_path, rows, "--swing-at", 2, "--swing-at", 1.5, "--classifier", "gaussiannb", *FEW_FEATURES)
    strict, loose = found["levels"]
    assert (found["swing_at"], found["methods"]) == (2, strict["methods"])
    assert strict["swing_share"] < loose["swing_share"]
    assert loose["methods"]["GaussianNB"]["auc"] > 0.7
    assert list(found["cms"]["gains"]) == ["relevant", "Disjoint", "Same", "Subset"]
    assert found["cms"]["correlations"][1]["feature"] == "bid"


def test_text_that_says_nothing_still_gives_every_table(tmp_path):
    rows = [{"query": "?" * (n + 1), "title": "!", "grade": n % 2} for n in range(10)]
    found, console = figures(tmp_path, rows, "--full", *FEW_FEATURES)
    assert {each["auc"] for each in found["methods"].values()} == {0.5}
    assert "too few pairs" in console


def test_a_warm_start_has_a_direction_but_no_right_to_withhold(plain, folder):
    models = first_state(
        load_settings(flags={"learning.start_from": folder / "warm.swing"}, environ={})
    ).knowledge.models
    prior = dict(zip(models.names, models.logistic.prior, strict=False))
    assert sum(weight for name, weight in prior.items() if name.startswith(("cms", "head_match"))) > 0
    assert not np.any([weight for name, weight in prior.items() if name.startswith(("log_", "price", "entropy"))])
    assert (models.clicks, models.steps) == (0, 0)
    assert not ModelFile.load(folder / "warm.swing").version.model.deciding


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--swing-at", "9"], "0 of 80 queries have a mean grade of 9 or better"),
        (["--swing-at", "nan"], "nan is not a grade"),
        (["--relevant-at", "9"], "no ad has a grade of 9 or better"),
        (["--column", "query"], "should look like NAME=VALUE"),
        (["--classifier", "ARFClasifier"], "Did you mean 'ARFClassifier'"),
        (["--set", "features.only=cms.slat"], "Did you mean 'cms.slate'"),
        (["--set", "features.language=elvish"], "no stemmer for 'elvish'"),
        (["--json", "j.csv"], "is also an input"),
        (["--index", "j.csv"], "not written by swing"),
    ],
)
def test_a_mistake_is_refused_and_writes_nothing(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    path = write_rows(tmp_path / "j.csv", [row | {"score": ""} for row in ROWS])
    result = evaluate(path, "--save-model", "m", *arguments)
    assert result.exit_code != 0
    assert message in result.stderr
    assert list(tmp_path.iterdir()) == [path]
