"""What an earlier release stored must open whole. Never regenerate a fixture: add one for each new format.

python -m tests.test_stored_formats   writes the fixture of the present format, if there is none.
"""

import json
from pathlib import Path

import pytest

from stream import Gate, codec
from stream.pipeline.knowledge import ModelFile
from stream.pipeline.learner import LearnerState, first_state
from stream.simulate.settings import Traffic
from stream.simulate.simulator import Simulator
from tests.stages import backtest_of, click, impression, settings_of

FIXTURES = Path(__file__).parent / "fixtures"
FORMATS = range(1, codec.FORMAT + 1)
SETTINGS = {"policy__coverage": 0.6, "features__only": "cos_title.max@5,pmi_avg.mean@10,cms.slate,ad_history.slate"}
"""A few features keep the curvature matrix, and so the file, small."""


def answers(path, requests):
    with Gate(path, settings=settings_of(serve__file_stale_after="366d"), strict=True, clock=lambda: 0) as gate:
        return gate.decide_many(requests)


@pytest.mark.parametrize("number", FORMATS)
def test_a_saved_model_decides_as_it_did(number):
    saved = json.loads((FIXTURES / f"answers-{number}.json").read_text(encoding="utf-8"))
    now = answers(FIXTURES / f"model-{number}.swing", saved["requests"])
    assert [each["shown"] for each in now] == [each["shown"] for each in saved["answers"]]
    assert [each["decision"]["p_click"] for each in now] == pytest.approx(
        [each["decision"]["p_click"] for each in saved["answers"]], rel=1e-4
    )
    assert {"filtered", "withheld"} <= {each["decision"]["reason"] for each in now}


@pytest.mark.parametrize("number", FORMATS)
def test_learning_goes_on_from_a_saved_model(number):
    settings = settings_of(**SETTINGS, learning__start_from=FIXTURES / f"model-{number}.swing")
    state = first_state(settings)
    clicks = state.knowledge.models.clicks
    events = [impression(each, each) for each in range(2048)] + [click(each, each + 5) for each in range(0, 2048, 4)]
    assert backtest_of(events, settings, state)[0].learner.knowledge.models.clicks > clicks > 0


@pytest.mark.parametrize("number", FORMATS)
def test_a_saved_learner_keeps_its_totals(number):
    ledger = codec.loads((FIXTURES / f"learner-{number}.swing").read_bytes(), LearnerState).ledger
    assert ledger.counts.requests == ledger.tally.slates[:, 0].sum() == 4000


def write_fixtures():
    if (model := FIXTURES / f"model-{codec.FORMAT}.swing").exists():
        raise SystemExit(f"{model} exists")
    traffic = Traffic(requests=4012, ads=100, queries=200, names=100, candidates=3, rate=0.5, clicked=0.3, inline=True)
    events = list(Simulator(traffic).events())
    requests = [event for event in events if event["type"] == "impression"][-12:]
    learner = backtest_of([event for event in events if event not in requests], settings_of(**SETTINGS))[0].learner
    FIXTURES.mkdir(exist_ok=True)
    ModelFile(learner.publish(with_statistics=True), learner.knowledge).save(model)
    (FIXTURES / f"learner-{codec.FORMAT}.swing").write_bytes(codec.dumps(learner.state))
    saved = {"origin": "simulated", "requests": requests, "answers": answers(model, requests)}
    (FIXTURES / f"answers-{codec.FORMAT}.json").write_text(json.dumps(saved) + "\n", encoding="utf-8")


if __name__ == "__main__":
    write_fixtures()
