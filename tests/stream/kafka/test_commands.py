import json
from contextlib import closing

import pytest
from click.testing import CliRunner

from stream.cli import main
from stream.errors import SwingError
from stream.join import END_OF_TIME_US
from stream.kafka import clients, topics
from stream.kafka.history import open_topics
from stream.kafka.send import Sender
from stream.kafka.worker import Worker
from stream.settings import load_settings
from tests.broker import free_port
from tests.workers import consume


def run(*arguments, environment=None):
    return CliRunner().invoke(main, list(map(str, arguments)), env=environment)


def test_a_dry_run_needs_no_broker_and_its_disk_grows_with_the_rate():
    slow, fast = (
        run("topics", "--dry-run", "--rate", rate, "--brokers", f"127.0.0.1:{free_port()}") for rate in (100, 100_000)
    )
    assert slow.exit_code == 0
    assert all(name in slow.output for name in ("swing.impression-blocks", "swing.dead-letters", "7 days", "compacted"))
    assert ("GB a replica" in slow.output, "TB a replica" in fast.output) == (True, True)


def test_topics_are_created_once_and_never_changed(environment, kafka):
    assert "Created 11 topics" in run("topics", "--partitions", 3, environment=environment).output
    assert "Created 0 topics" in run("topics", "--partitions", 9, environment=environment).output
    assert topics.partition_counts(kafka, [kafka.own(topics.CLICK_BLOCKS)]) == {kafka.own(topics.CLICK_BLOCKS): 3}


def test_more_replicas_than_brokers_is_explained(environment):
    result = run("topics", "--set", "kafka.replicas=3", environment=environment)
    assert (result.exit_code, "replication factor" in result.output.lower()) == (1, True)


def test_send_names_bad_lines_and_fails_if_nothing_is_left(environment, kafka, tmp_path):
    log = tmp_path / "log.jsonl"
    log.write_text('{"type": "click", "request_id": 7, "ad_id": 1, "ts": 1700000000}\n{"type": "click"}\n')
    result = run("send", log, "--set", "kafka.partitions=1", environment=environment)
    assert (result.exit_code, "log.jsonl:2" in result.output) == (0, True)
    assert [(record.key, json.loads(record.value)["ad_id"]) for record in consume(kafka, kafka.clicks[0])] == [
        (b"7", "1")
    ]
    log.write_text('{"type": "click"}\n')
    assert run("send", log, environment=environment).exit_code == 1


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"kafka.brokers": "PLAINTEXT://kafka:9092"}, "HOST:PORT"),
        ({"kafka.clicks": "ad clicks"}, "not a Kafka name"),
        ({"kafka.clicks": "swing.examples"}, "swing's own"),
        ({"kafka.sasl_password": "hunter2"}, "SASL needs"),
        ({"kafka.sasl_password": "hunter2", "kafka.sasl_password_file": "f"}, "not both"),
        ({"kafka.tls_key_file": "key.pem"}, "needs tls_cert_file"),
    ],
)
def test_contradictory_settings_are_refused_without_their_secrets(flags, cause):
    with pytest.raises(SwingError, match=cause) as raised:
        load_settings(flags=flags, environ={})
    assert "hunter2" not in str(raised.value)


def test_a_window_that_would_outlast_the_topics_is_refused():
    with pytest.raises(SwingError, match=r"kafka\.retention should be at least 99h"):
        Worker(load_settings(flags={"join.window": "1d"}, environ={}))


def test_a_replay_of_the_topics_is_a_replay_of_the_file_and_joins_no_group(environment, kafka, sample):
    assert run("send", sample.path, environment=environment).exit_code == 0
    span = ("--since", "2026-01-05T00:20:00Z", "--until", "2026-01-05T01:00:00Z", "--json", "-")
    from_file, from_kafka = (
        json.loads(run("replay", source, *span, environment=environment).stdout) for source in (sample.path, "--kafka")
    )
    assert 0 < from_kafka["requests"] < sample.totals.requests
    for figure in ("requests", "clicks", "revenue", "policies"):
        assert from_kafka[figure] == from_file[figure]
    with closing(clients.admin(kafka)) as admin:
        assert kafka.prefix not in str(admin.list_groups())


@pytest.mark.parametrize("stamped", ["when it happened", "on arrival", "long before"])
def test_a_time_range_is_whole_whatever_kafkas_timestamps_are(environment, kafka, stamped):
    settings, start_s = load_settings(environ=environment), 1_700_000_000
    with closing(clients.admin(kafka)) as admin:
        admin.create_topics({name: {"num_partitions": 1, "configs": {"retention.ms": "-1"}} for name in kafka.sources})
    with closing(clients.producer(kafka, linger_ms=20)) as producer:
        for minute in range(1000):
            ts = start_s + 60 * minute
            stamp_ms = {"when it happened": ts * 1000, "on arrival": None, "long before": (ts - 36_000) * 1000}[stamped]
            value = json.dumps({"request_id": minute, "ts": ts, "ads": []}).encode()
            producer.send(kafka.impressions[0], value, timestamp_ms=stamp_ms)
    with open_topics(settings, (start_s + 60 * 700) * 10**6, END_OF_TIME_US, on_reject=pytest.fail) as log:
        read = {int(request_id) for block in log.impressions() for request_id in block.request_ids}
    assert read >= set(range(700, 1000))
    assert len(read) < 400 or stamped != "when it happened"


def test_a_record_that_kafka_refuses_is_reported(kafka):
    with closing(clients.admin(kafka)) as admin:
        admin.create_topics({kafka.clicks[0]: {"configs": {"max.message.bytes": "70"}}}, wait_for_metadata=True)
    with pytest.raises(SwingError, match="did not take 1 of"), Sender(kafka) as sender:
        sender.send("click", b"r", bytes(range(256)))
