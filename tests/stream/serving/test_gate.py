import copy
import os
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import MappingProxyType

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from features.extractor import Recipe
from stream import Gate, logs
from stream.errors import BadRecord, SwingError
from stream.events.parse import parse_object
from stream.events.schema import timestamp_us
from stream.pipeline.knowledge import ModelFile
from stream.pipeline.learner import blank_version, first_state
from stream.pipeline.scorer import Scorer
from stream.serving import sources
from tests.live import gate_with, request_that_is, trained, version_with, write_files, write_lines
from tests.stages import settings_of
from tests.workers import eventually

REMOVING = {"filtered", "withheld"}


@pytest.fixture(scope="module")
def gate():
    return gate_with()


def reasons(answers):
    return [answer["decision"]["reason"] for answer in answers]


def reason(gate, request):
    return gate.decide(request)["decision"]["reason"]


def test_importing_the_package_loads_nothing_until_the_gate_is_wanted():
    code = "import sys, stream; assert not {'numpy', 'pydantic'} & sys.modules.keys()"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_without_a_model_everything_is_shown():
    answer = Gate(settings=settings_of(policy__holdout=0)).decide({"request_id": 1, "ads": [{"id": 7}, {"id": "b"}]})
    assert answer == {
        "shown": [7, "b"],
        "decision": {
            "arm": "treatment",
            "swing": True,
            "reason": "no_model",
            "p_click": None,
            "p_show": 1,
            "model_version": None,
            "planned": [7, "b"],
        },
    }


def test_a_model_that_has_not_earned_it_shows_everything():
    gate = gate_with(blank_version(settings_of(), first_state(settings_of())))
    assert set(reasons(gate.decide_many(trained().requests))) == {"warming_up"}


def test_it_only_removes_ads_and_its_answers_can_be_logged(gate):
    requests = copy.deepcopy(trained().requests)
    answers = gate.decide_many(requests)
    assert requests == trained().requests
    assert set(reasons(answers)) == {"relevant", "filtered", "withheld", "holdout", "explore"}
    for request, answer in zip(requests, answers, strict=True):
        shown, decision = answer["shown"], answer["decision"]
        assert decision["planned"] == request["shown"]
        assert shown == [ad for ad in request["shown"] if ad in shown]
        assert (shown != request["shown"]) == (decision["reason"] in REMOVING)
        assert decision["swing"] == bool(shown) == (decision["reason"] != "withheld")
        assert decision["model_version"] == trained().version.model.name
        assert parse_object(request | answer)["decision"] == decision


def test_one_at_a_time_in_a_batch_and_from_many_threads_during_swaps_agree():
    gate, requests = gate_with(), trained().requests
    expected = gate.decide_many(requests)
    copied = replace(trained().version, statistics=trained().version.statistics.snapshot())
    with ThreadPoolExecutor(8) as pool:
        answers = pool.map(gate.decide, requests * 2)
        for version in (copied, trained().version) * 10:
            gate.use(version)
        assert list(answers) == expected * 2


@pytest.mark.parametrize(("holdout", "explore", "rollout"), [(0.05, 0.05, 1), (0.2, 0.3, 0.5), (0, 0, 1), (0, 0, 0)])
def test_p_show_is_how_often_an_altered_slate_is_shown_whole(holdout, explore, rollout):
    gate = gate_with(version_with(holdout=holdout, explore=explore, rollout=rollout))
    chance = 1 - (1 - holdout) * (1 - explore) * rollout
    for name, expected in (("withheld", chance), ("filtered", chance), ("relevant", 1)):
        request = request_that_is(name)
        answers = gate.decide_many(request | {"request_id": n, "user_id": f"u{n}"} for n in range(3000))
        assert [each["decision"]["p_show"] for each in answers] == pytest.approx([expected] * 3000)
        assert sum(each["shown"] == request["shown"] for each in answers) / 3000 == pytest.approx(expected, abs=0.025)
        assert Counter(each["decision"]["arm"] for each in answers)["holdout"] / 3000 == pytest.approx(
            holdout, abs=0.02
        )


def test_a_user_has_one_arm_with_or_without_a_model(gate):
    requests = [request_that_is("withheld") | {"request_id": n, "user_id": n % 200} for n in range(1000)]
    arms = [
        [each["decision"]["arm"] for each in one.decide_many(requests)] for one in (gate, Gate(settings=settings_of()))
    ]
    assert arms[0] == arms[1] == arms[0][:200] * 5
    assert "holdout" in arms[0]


def test_a_larger_rollout_acts_on_all_that_a_smaller_one_did():
    acted = [
        {at for at, name in enumerate(reasons(gate.decide_many(trained().requests))) if name in REMOVING}
        for gate in (gate_with(version_with(rollout=share)) for share in (0.1, 0.5, 1))
    ]
    assert set() < acted[0] < acted[1] < acted[2]


def test_ids_come_back_as_they_were_written_even_twice_over():
    gate = gate_with(with_cut_at_zero(version_with(holdout=0, explore=0)), ads=False)
    gate.add_ads(ad | {"id": ad["id"][1:]} for ad in trained().ads)
    ads = [ad | {"id": int(ad["id"][1:])} for ad in request_that_is("filtered")["ads"]]
    ids = [ad[1:] for ad in request_that_is("filtered")["shown"]]
    request = request_that_is("filtered") | {"ads": ads, "shown": ids}
    kept = gate.decide(request)["shown"]
    assert 0 < len(kept) < len(ids)
    mixed = [*map(int, ids), *ids]
    assert gate.decide(request | {"shown": mixed})["shown"] == [*map(int, kept), *kept]
    assert gate.decide(MappingProxyType(request | {"shown": iter(ids), "ads": tuple(ads)}))["shown"] == kept


def with_cut_at_zero(version):
    """Only the filter acts, so that ads without a click history are judged as before."""
    decider = version.model.decider.copy()
    decider["cuts"] = 0
    return replace(version, model=replace(version.model, decider=decider))


def test_an_earlier_decision_in_the_request_is_ignored(gate):
    request = request_that_is("relevant")
    assert gate.decide(request | {"decision": {"planned": ["other"]}}) == gate.decide(request)
    assert gate.decide(request | {"decision": "junk"}) == gate.decide(request)


def test_an_empty_slate_stays_empty(gate):
    for slate in ({"shown": []}, {"ads": [], "shown": None}):
        answer = gate.decide(request_that_is("relevant") | slate)
        assert (answer["shown"], answer["decision"]["reason"], answer["decision"]["swing"]) == ([], "empty", False)


def test_a_request_without_a_time_happens_now():
    request = request_that_is("withheld")
    gate = Gate(settings=settings_of(), clock=lambda: timestamp_us(request["ts"]) / 1e6)
    gate.add_ads(trained().ads)
    gate.use(trained().version)
    assert gate.decide({name: value for name, value in request.items() if name != "ts"}) == gate.decide(request)


def test_a_version_is_stale_a_day_after_its_last_event(gate, caplog, monkeypatch):
    monkeypatch.setattr("stream.serving.judge._throttle", logs.Throttle())
    trained_s = trained().version.model.trained_us / 1e6
    answers = gate.decide_many(request_that_is("withheld") | {"ts": trained_s + hours * 3600} for hours in (23, 25))
    assert reasons(answers) == ["withheld", "stale"]
    assert answers[1]["decision"]["p_show"] == 1
    assert "serve.stale_after" in caplog.text


def test_ads_are_not_judged_without_their_text():
    gate, request = gate_with(ads=False), request_that_is("withheld")
    answers = gate.decide_many(trained().requests)
    assert "unknown_ad" in reasons(answers)
    assert all(each["shown"] == each["decision"]["planned"] and each["decision"]["p_show"] == 1 for each in answers)
    gate.add_ads(ad for ad in trained().ads if ad["id"] != request["shown"][0])
    assert gate.decide(request)["shown"] == request["shown"]
    gate.add_ads(trained().ads)
    assert reason(gate, request) == "withheld"
    assert "withheld" in reasons(gate_with(ads=False, serve__require_text=False).decide_many(trained().requests))


def test_an_invalid_ad_adds_none():
    gate = Gate(settings=settings_of())
    with pytest.raises(BadRecord, match="id"):
        gate.add_ads([{"id": "a"}, {"title": "No id"}])
    assert gate.status().ads == 0


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"request_id": None}, "request_id"),
        ({"ts": "noon"}, "ts"),
        ({"ads": [{"id": "a", "bid": "high"}]}, "ads[0].bid"),
    ],
)
def test_an_invalid_request_keeps_its_slate_and_is_told_why(gate, change, cause):
    request = request_that_is("withheld")
    invalid, valid = gate.decide_many([request | change, request])
    assert (invalid["shown"], reasons([invalid, valid])) == (request["shown"], ["invalid", "withheld"])
    assert cause in invalid["error"]


ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.binary() | st.text(st.characters(), max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["id", "title", "score", 1]), inner),
    max_leaves=6,
)
FIELDS = ["type", "request_id", "ts", "query", "page", "user_id", "placement", "context", "query_categories", "ads"]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.dictionaries(st.sampled_from(FIELDS), ANYTHING, max_size=2), ANYTHING)
def test_nothing_makes_it_raise_or_add_an_ad(gate, change, junk):
    request = request_that_is("relevant")
    answer = gate.decide(request | change)
    assert set(answer["shown"]) <= set(request["shown"])
    assert answer["shown"] == request["shown"] or answer["decision"]["reason"] in REMOVING
    assert reason(gate, junk) == "invalid"
    assert gate.decide(request | {"shown": junk})["decision"]["p_show"] > 0


def test_an_internal_error_shows_that_slate_and_spares_the_rest(gate, monkeypatch):
    score, request = Scorer.score, request_that_is("withheld")

    def fragile(scorer, block, version):
        return 1 / 0 if "boom" in block.texts.tolist() else score(scorer, block, version)

    monkeypatch.setattr(Scorer, "score", fragile)
    answers = gate.decide_many([request | {"query": "boom"}, request])
    assert (reasons(answers), answers[0]["shown"]) == (["error", "withheld"], request["shown"])


def test_a_model_file_is_followed_as_it_comes_is_damaged_and_is_replaced(tmp_path):
    model, ads, request = tmp_path / "model.swing", tmp_path / "ads.jsonl", request_that_is("withheld")
    with pytest.raises(SwingError, match=r"model\.swing: No such file"):
        Gate(model, settings=settings_of(), strict=True)
    with Gate(model, ads=ads, settings=settings_of(serve__poll=0.02)) as gate:
        assert (reason(gate, request), len(gate.status().problems)) == ("no_model", 2)
        write_files(tmp_path)
        eventually(lambda: reason(gate, request) == "withheld" and not gate.status().problems)
        model.write_bytes(model.read_bytes()[:1000])
        assert "damaged" in eventually(lambda: gate.status().problems)[0]
        assert reason(gate, request) == "withheld"

        other = version_with(number=999)
        ModelFile(replace(other, model=replace(other.model, recipe=Recipe(history=False)))).save(model)
        seen = set()
        eventually(lambda: seen.add(reason(gate, request)) or gate.status().version == 999)
        assert seen <= {"relevant", *REMOVING}
        write_lines(ads, [*trained().ads, {"type": "ad", "id": "new", "title": "New"}])
        eventually(lambda: gate.status().ads == len(trained().ads) + 1)


def test_a_model_file_ages_from_when_it_was_written(tmp_path):
    model, ads = write_files(tmp_path)
    years_later = request_that_is("withheld") | {"ts": "2040-01-01"}
    for days, state in ((7, "deciding"), (31, "stale")):
        os.utime(model, (time.time() - days * 86400,) * 2)
        with Gate(model, ads=ads, settings=settings_of()) as gate:
            assert gate.status().state == state
            assert (reason(gate, years_later) == "stale") == (state == "stale")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_worker_goes_on_following(tmp_path):
    model, _ = write_files(tmp_path)
    with Gate(model, settings=settings_of(serve__poll=0.02)) as gate:
        if (child := os.fork()) == 0:
            try:
                eventually(lambda: gate.status().version == 999, 30)
            finally:
                os._exit(gate.status().version != 999)
        ModelFile(version_with(number=999)).save(model)
        assert os.waitpid(child, 0)[1] == 0


def test_a_request_without_a_placement_is_judged_like_one_on_a_new_placement(gate):
    unnamed, new = gate.decide_many(request_that_is("relevant") | {"placement": name} for name in (None, "new"))
    assert unnamed == new


@pytest.mark.parametrize("field", ["request_id", "ts", "query", "context"])
def test_a_value_nested_past_any_limit_keeps_the_slate(gate, field):
    request, nested = request_that_is("withheld"), {}
    for _ in range(3000):
        nested = {"a": nested}
    assert gate.decide(request | {field: nested, "user_id": None})["shown"] == request["shown"]


def test_a_file_without_ads_is_not_read_at_every_look(tmp_path, monkeypatch):
    log, reads = tmp_path / "log.jsonl", []
    log.write_text('{"type": "click", "request_id": 1, "ad_id": 1, "ts": 1}\n')
    read_ads, source = sources.read_ads, sources.AdFiles([str(log)], settings_of())
    monkeypatch.setattr(sources, "read_ads", lambda *arguments: reads.append(1) or read_ads(*arguments))
    for _ in range(3):
        with pytest.raises(SwingError, match="no `ad` event"):
            list(source.news())
    log.write_text('{"type": "ad", "id": 1, "title": "Wax"}\n')
    assert ([len(news.ads) for news in source.news()], len(reads)) == ([1], 2)
