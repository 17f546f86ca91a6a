"""The gate, the server and `swing models` on a real broker."""

import json
import signal
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from stream import Gate, codec
from stream.cli import main
from stream.events.catalogue import Catalogue
from stream.inputs.log import open_log
from stream.kafka import clients, topics
from stream.kafka.models import ModelsTopic
from stream.kafka.reading import Tail
from stream.kafka.records import Lesson
from stream.pipeline.knowledge import ModelFile
from stream.pipeline.scorer import Scorer
from stream.replay.backtest import Backtest, run
from stream.settings import load_settings
from tests.broker import Broker
from tests.live import request_that_is, serving, trained, version_with, write_files, write_lines
from tests.workers import QUICK, Fleet, eventually


class Cluster:
    def __init__(self, environment):
        self.environment = environment | {"SWING_SERVE_POLL": "0.05", "SWING_SERVE_REQUIRE_TEXT": "false"}
        self.settings = load_settings(environ=self.environment)

    def swing(self, *arguments, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), env=self.environment)
        assert result.exit_code == status, result.output
        return result.output

    def publish(self, *numbers):
        """As the learner does, with ten minutes between versions."""
        versions = [version_with(number) for number in numbers]
        versions = [
            replace(each, model=replace(each.model, stamp_us=each.model.stamp_us + each.model.number * 600 * 10**6))
            for each in versions
        ]
        kafka = self.settings.kafka
        with closing(ModelsTopic(kafka)) as models, closing(clients.producer(kafka)) as producer:
            models.refresh()
            for key, value in models.publication(versions):
                producer.send(kafka.own(topics.MODELS), value, key.encode()).get(30)


@pytest.fixture
def cluster(kafka_environment):
    return Cluster(kafka_environment)


def reaches(gate, **wanted):
    eventually(lambda: wanted.items() <= gate.status()._asdict().items(), explain=gate.status)


def test_a_gate_follows_versions_pins_rollbacks_and_the_switch(cluster, tmp_path):
    request = request_that_is("withheld")
    with Gate(kafka=True, settings=cluster.settings) as gate:
        reaches(gate, ready=True, state="no_model")
        assert "there is no topic" in gate.status().problems[0]
        assert "there is no topic" in cluster.swing("models", "off", status=1)
        cluster.swing("topics")
        assert "No version yet" in cluster.swing("models")
        assert "no version yet" in cluster.swing("models", "pin", status=1)
        cluster.swing("models", "pin", write_files(tmp_path)[0])
        reaches(gate, state="deciding", pinned=True, problems=[])
        cluster.swing("models", "unpin")
        reaches(gate, state="no_model")

        cluster.publish(1, 2, 3, 4, 5)
        reaches(gate, version=5, state="stale", pinned=False)
        cluster.swing("models", "rollback")
        reaches(gate, version=4, state="deciding", pinned=True)
        assert gate.decide(request | {"ts": "2040-01-01"})["decision"]["reason"] != "stale"
        cluster.swing("models", "rollback", "--by", "15m")
        cluster.publish(6)
        reaches(gate, version=2)
        assert "no version that much older" in cluster.swing("models", "rollback", "--by", "1d", status=1)
        assert "those kept are 1 to 6" in cluster.swing("models", "pin", 77, status=1)
        listed = json.loads(cluster.swing("models", "list", "--json"))["versions"]
        assert [(each["number"], each["in_use"]) for each in listed] == [(n, n == 2) for n in range(6, 0, -1)]

        cluster.swing("models", "off")
        reaches(gate, state="off")
        answers = gate.decide_many(trained().requests)
        assert [each["shown"] for each in answers] == [each["shown"] for each in trained().requests]
        assert "The gate is off" in cluster.swing("models")
        cluster.swing("models", "on")
        cluster.swing("models", "unpin")
        reaches(gate, version=6, state="stale")

    cluster.swing("models", "export", tmp_path / "three.swing", "--version", 3)
    assert ModelFile.load(tmp_path / "three.swing").version.model.number == 3
    assert "no topic other.models" in cluster.swing("models", "--set", "kafka.prefix=other", "on", status=1)


def test_the_switch_reaches_a_gate_whose_model_is_a_file(cluster, tmp_path):
    cluster.swing("topics")
    cluster.publish(99)
    with Gate(write_files(tmp_path)[0], kafka=True, settings=cluster.settings) as gate:
        reaches(gate, ready=True, state="deciding", version=trained().version.model.number)
        cluster.swing("models", "off")
        reaches(gate, state="off")


def test_a_gate_answers_while_kafka_is_down_and_follows_again_after(java, tmp_path):
    request = request_that_is("withheld")
    with Broker(tmp_path) as broker:
        cluster = Cluster({"SWING_KAFKA_BROKERS": broker.address})
        cluster.swing("topics")
        cluster.publish(1)
        with Gate(kafka=True, settings=cluster.settings) as gate:
            gate.add_ads(trained().ads)
            reaches(gate, version=1)
            before = gate.decide(request)
            assert before["shown"] == []
            broker.stop(signal.SIGKILL)
            eventually(lambda: gate.decide(request) != before or gate.status().problems)
            assert gate.decide(request) == before
            broker.start()
            eventually(lambda: not gate.status().problems)
            cluster.publish(2)
            reaches(gate, version=2)


def test_replay_worker_gate_and_http_agree_on_features_and_probability(cluster, tmp_path, monkeypatch):
    requests, settings = trained().requests, cluster.settings
    log = write_lines(tmp_path / "log.jsonl", trained().ads + trained().events)
    cluster.swing("topics")
    cluster.swing("models", "pin", write_files(tmp_path)[0])
    cluster.swing("send", log)

    catalogue, replayed = Catalogue(), []
    backtest = Backtest(settings, catalogue, pinned=trained().version)
    backtest.observers.append(lambda _, examples: replayed.append(examples))
    with open_log([log], settings, on_reject=print) as opened:
        run(opened, settings, catalogue, [backtest], lambda _: None)

    with (
        Fleet(cluster.environment | QUICK, tmp_path) as fleet,
        Gate(kafka=True, settings=settings) as gate,
        closing(Tail(settings.kafka, topics.EXAMPLES)) as tail,
    ):
        fleet.start()
        with serving(tmp_path / "serve.log", environment=cluster.environment) as server:
            fleet.reaches([len(requests)])
            eventually(lambda: server.call("/readyz")[1]["ads"] == len(trained().ads))
            eventually(lambda: server.call("/readyz")[1]["state"] == "deciding")
            over_http = [server.call("/v1/decide", each)[1] for each in requests]
        lessons = [codec.loads(record.value, Lesson).examples for record in tail.news()]
        reaches(gate, ads=len(trained().ads), pinned=True)
        live, score = [], Scorer.score
        monkeypatch.setattr(Scorer, "score", lambda *given: live.append(score(*given)) or live[-1])
        answers = list(map(gate.decide, requests))
        explained = json.loads(cluster.swing("explain", log, "--request", requests[0]["request_id"], "--json"))

    assert over_http == answers
    assert explained["p_click"] == answers[0]["decision"]["p_click"]
    features = np.concatenate([each.features.rows for each in live[: len(requests)]])
    p_clicks = np.array([each["decision"]["p_click"] for each in answers], np.float32)
    for blocks in (replayed, list(filter(None, lessons))):
        assert sorted(np.concatenate([each.scores["p_click"] for each in blocks])) == sorted(p_clicks)
        expected = {(row.tobytes(), p_click) for row, p_click in zip(features, p_clicks, strict=True)}
        found = [
            (row.tobytes(), p_click)
            for each in blocks
            for row, p_click in zip(each.rows, each.scores["p_click"][each.sampled], strict=True)
        ]
        assert len(found) > len(requests) / 2
        assert set(found) <= expected
