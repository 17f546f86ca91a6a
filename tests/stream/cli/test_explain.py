import json
from math import log

import pytest
from click.testing import CliRunner

from stream.cli import main
from stream.events.blocks import key
from tests.live import gate_with, request_that_is, trained, write_files, write_lines


@pytest.fixture(scope="module")
def with_model(tmp_path_factory):
    model, ads = write_files(tmp_path_factory.mktemp("explain"))
    return "--model", model, "--ads", ads


def explain(*arguments, status=0, **more):
    result = CliRunner().invoke(main, ["explain", *map(str, arguments)], **more)
    assert result.exit_code == status, result.output
    return result.output


@pytest.mark.parametrize("reason", ["relevant", "filtered", "withheld"])
def test_it_explains_the_gates_own_answer_to_a_logged_request(with_model, reason):
    request = request_that_is(reason)
    answer = gate_with().decide(request)
    found = json.loads(explain("-", *with_model, "--json", input=json.dumps(request | answer)))
    assert (found["shown"], found["p_click"]) == (answer["shown"], answer["decision"]["p_click"])
    assert [ad["id"] for ad in found["ads"]] == request["shown"]
    for ad in found["ads"]:
        assert (ad["verdict"] == "off_topic") == (ad["cms"] is not None and ad["cms"] < found["cms_cutoff"])
        if ad["verdict"] == "weak_set":
            assert found["levels"]["after_filter"] <= found["levels"]["cutoff"]

    decider = trained().version.model.decider[0]
    base = decider["base_logits"][decider["placements"].tolist().index(key(request["placement"])), len(found["ads"])]
    average = decider["intercepts"][0] + decider["base_weights"][0] * base
    log_odds = log(found["p_click"] / (1 - found["p_click"]))
    assert average + sum(cause["log_odds"] for cause in found["causes"]) == pytest.approx(log_odds, abs=1e-3)


def test_a_request_is_found_in_a_log_with_its_catalogue(with_model, tmp_path):
    request = request_that_is("filtered")
    log = write_lines(tmp_path / "log.jsonl", trained().ads + trained().events)
    (tmp_path / "one.json").write_text(json.dumps(request, indent=2), "utf-8-sig")
    text = explain(log, "--request", request["request_id"], *with_model[:2])
    assert text == explain(tmp_path / "one.json", *with_model)
    assert "dropped, off topic" in text
    assert "no impression has the request_id 'nope'" in explain(log, "--request", "nope", status=1)
    assert "--request" in explain(log, status=1)
    assert "no text here" in explain(tmp_path / "one.json", *with_model[:2])


def test_without_a_model_it_gives_categories_and_cms():
    arguments = "--query", "ski goggles", "--title", "Snow goggles", "--title", "Cheap flights\x1b[2J"
    found = json.loads(explain(*arguments, "--json"))
    assert "Winter Sports" in next(iter(found["categories"]))
    assert found["ads"][0]["cms"] > 0.5 > found["ads"][1]["cms"]
    assert (found["shown"], found["p_click"]) == (["1", "2"], None)
    assert "\x1b" not in explain(*arguments, color=True)


def test_mistakes_are_named():
    assert "ads: Field required" in explain("-", input='{"request_id": 1}', status=1)
    assert "Give a file" in explain(status=2)
    assert "The slate is empty" in explain("--query", "ski")
