"""Whole workers on real Kafka. The totals to reach are a replay's, rejects included."""

import json
import random
import signal
import time
from contextlib import closing
from datetime import UTC, datetime

from kafka import TopicPartition

from stream import codec
from stream.kafka import clients, topics
from stream.kafka.checkpoint import StateTopic
from stream.kafka.records import Lesson
from stream.simulate.settings import Traffic
from stream.simulate.simulator import Simulator
from tests.broker import free_port
from tests.workers import consume, eventually, produce, swing


def create_sources(kafka):
    topics.create_missing(kafka, topics.source_topics(kafka))


def send(kafka, sample, *kinds, part=slice(None)):
    create_sources(kafka)
    for kind in kinds:
        wanted = set(sample.of(kind))
        produce(kafka, getattr(kafka, f"{kind}s")[0], (line for line in sample.lines[part] if line in wanted))


def impression(request_id, ts):
    return json.dumps({"request_id": request_id, "ts": ts, "query": "ski wax", "ads": [{"id": "a"}]}).encode()


def click(request_id, ts):
    return json.dumps({"request_id": request_id, "ts": ts, "ad_id": "a", "price": 0.25}).encode()


def test_shuffled_files_sent_to_a_waiting_worker(fleet, sample, environment, tmp_path):
    worker = fleet.start()
    assert "swing topics" in eventually(lambda: worker.events("retrying"))[0]["message"]
    files = {"clicks.jsonl": sample.of("click"), "rest.jsonl": sample.of("impression", "ad", "outcome")}
    for name, lines in files.items():
        (tmp_path / name).write_bytes(b"\n".join(random.Random(0).sample(lines, len(lines))))
    swing("send", *(tmp_path / name for name in files), environment=environment)
    fleet.reaches(sample.totals)
    eventually(lambda: worker.metrics()["swing_used_records_total", "outcome"] == len(sample.of("outcome")))
    assert worker.get("/healthz") == (200, "ok\n")
    assert worker.stop() == 0

    successor = fleet.start()
    fleet.reaches(sample.totals)
    assert successor.metrics()["swing_worker_records_total", "learner"] == 0, "SIGTERM should leave a checkpoint"


def test_a_busy_learner_gets_summaries_and_its_successor_has_measured_every_request(fleet, kafka):
    simulator = Simulator(Traffic(requests=40_000, ads=200, candidates=3, rate=20, window=60, clicked=0.25))
    create_sources(kafka)
    lines, truth = list(simulator.lines()), simulator.truth
    produce(kafka, kafka.impressions[0], lines)
    busy = {"SWING_JOIN_WINDOW": "60", "SWING_LEARNING_MAX_RATE": "0.2"}
    worker = fleet.start(busy)
    fleet.reaches((truth.requests, truth.clicks))
    lessons = [codec.loads(record.value, Lesson) for record in consume(kafka, kafka.own(topics.EXAMPLES))]
    summaries = [lesson.summary for lesson in lessons if lesson.summary]
    assert sum(len(each.sample) for each in summaries) * 3 < sum(each.requests for each in summaries)
    worker.stop(signal.SIGKILL)

    successor = fleet.start(busy)
    fleet.reaches((truth.requests, truth.clicks))
    assert successor.stop() == 0
    assert StateTopic(kafka).load().state.ledger.tally.slates[:, 0].sum() == truth.requests


def test_one_topic_for_everything_in_no_order_with_a_learner_apart(fleet, sample, kafka):
    create_sources(kafka)
    topic = kafka.impressions[0]
    lines = [line for line in sample.lines if b'"retry"' not in line]
    produce(kafka, topic, random.Random(0).sample(lines, len(lines)))
    for roles in (["rekeyer", "joiner"], ["rekeyer", "joiner"], ["learner"]):
        fleet.start({f"SWING_KAFKA_{name}": topic for name in ("CLICKS", "ADS", "OUTCOMES")}, roles=roles)
    fleet.reaches(sample.totals[:3])
    assert [worker.totals() is not None for worker in fleet.alive] == [False, False, True]


def test_clicks_sent_long_after_their_impressions_are_waited_for(fleet, sample, kafka):
    send(kafka, sample, "ad", "impression")
    worker = fleet.start()
    eventually(lambda: worker.events("waiting_for_clicks"))
    time.sleep(2)
    assert worker.totals().requests == 0
    send(kafka, sample, "click")
    fleet.reaches(sample.totals)


def test_clicks_sent_long_before_their_impressions_are_kept(fleet, sample, kafka):
    send(kafka, sample, "ad", "click")
    worker = fleet.start()
    eventually(lambda: worker.metrics().get(("swing_used_records_total", "ad")))
    time.sleep(3)
    assert worker.totals().rejected == {}
    send(kafka, sample, "impression")
    fleet.reaches(sample.totals)


def test_a_log_that_goes_on_after_its_windows_were_closed_and_its_worker_killed(fleet, sample, kafka):
    half = len(sample.lines) // 2
    send(kafka, sample, "ad", "click", "impression", part=slice(half))
    first = fleet.start()
    requests = {json.loads(line)["request_id"] for line in sample.lines[:half] if b'"type":"impression"' in line}
    fleet.reaches([len(requests)])
    first.stop(signal.SIGKILL)
    send(kafka, sample, "click", "impression", part=slice(half, None))
    second = fleet.start()
    fleet.reaches(sample.totals[:3])
    assert second.metrics()["swing_worker_late_clicks_total"] > 0


def test_live_windows_stay_open_while_the_sources_are_quiet(fleet, kafka):
    create_sources(kafka)
    worker = fleet.start({"SWING_JOIN_WINDOW": "8s", "SWING_JOIN_GRACE": "1s"})
    eventually(worker.totals)
    now = time.time()
    produce(kafka, kafka.impressions[0], [impression("now", now)])
    time.sleep(4)
    produce(kafka, kafka.clicks[0], [click("now", now + 4)])
    fleet.reaches((1, 1, 0.25, {}))
    assert time.time() > now + 8


def test_bad_records_are_set_aside_and_a_wild_one_does_not_date_the_model(fleet, kafka):
    create_sources(kafka)
    good = [impression(f"r{number}", 1_700_000_000 + number) for number in range(300)]
    wild = impression("wild", datetime(datetime.now(UTC).year + 2, 1, 1, tzinfo=UTC).isoformat())
    bad = [b"\x80\x04\x95cos\nsystem\n", b'{"ts": 1700000000, "ads": []}', b"[" * 5000, b" " * (5 << 20)]
    produce(kafka, kafka.impressions[0], [*good[:150], *bad, wild, *good[150:]], partition=1)
    worker = fleet.start()
    fleet.reaches((301, 0, 0, {"invalid_json": 1, "missing_field": 1, "over_limit": 2}))
    letters = [json.loads(record.value) for record in consume(kafka, kafka.own(topics.DEAD_LETTERS))]
    assert [(each["topic"], each["partition"], each["offset"]) for each in letters] == [
        (kafka.impressions[0], 1, offset) for offset in range(150, 154)
    ]
    assert (letters[1]["reason"], letters[1]["record"]) == ("missing_field", bad[1].decode())
    assert "request_id" in letters[1]["message"]
    assert worker.metrics()["swing_worker_records_total", "learner"] == 300


def test_offsets_that_expired_are_reported_as_a_gap(fleet, kafka):
    create_sources(kafka)
    topic, records = kafka.impressions[0], [impression(f"r{number}", 1_700_000_000 + number) for number in range(30)]
    produce(kafka, topic, records[:10], partition=0)
    first = fleet.start()
    fleet.reaches([10])
    first.stop()
    produce(kafka, topic, records[10:], partition=0)
    with closing(clients.admin(kafka)) as admin:
        admin.delete_records({TopicPartition(topic, 0): 17})
    second = fleet.start()
    fleet.reaches([23])
    assert second.metrics()["swing_worker_expired_offsets_total", "rekeyer"] == 7
    assert "Offsets 10 to 16" in second.events("gap")[0]["message"]

    second.stop()
    refused = fleet.start({"SWING_FEATURES_LANGUAGE": "german"})
    assert refused.process.wait(60) == 1
    assert "other [features] settings" in refused.log.read_text()


def test_a_broker_that_cannot_be_reached_gives_one_line_and_bad_health(fleet):
    worker = fleet.start({"SWING_KAFKA_BROKERS": f"127.0.0.1:{free_port()}"})
    eventually(lambda: sum(n for key, n in worker.metrics().items() if key[0] == "swing_worker_failures_total") >= 2)
    status, text = worker.get("/healthz")
    assert (status, "cannot connect to Kafka" in text) == (503, True)
    assert len(worker.events("retrying")) == 1
    assert worker.stop() == 0
    assert "Traceback" not in worker.log.read_text()
