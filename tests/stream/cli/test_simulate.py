import gzip
import json
import signal
import subprocess
import sys
import time
from collections import Counter

import pytest
from click.testing import CliRunner
from kafka import KafkaConsumer, TopicPartition

from stream.cli import main
from stream.events.schema import timestamp_us
from stream.settings import load_settings

SMALL = ["--requests", "500", "--ads", "100"]


def simulate(*arguments, **options):
    return CliRunner().invoke(main, ["simulate", *map(str, arguments)], **options)


def test_every_destination_gets_the_same_log_and_the_truth_adds_up(tmp_path):
    plain, packed, truth, totals = (tmp_path / name for name in ("a.jsonl", "a.jsonl.gz", "truth.jsonl", "totals.json"))
    simulate(*SMALL, "-o", plain, "--truth", truth, "--totals", totals)
    simulate(*SMALL, "-o", packed)
    assert plain.read_bytes() == gzip.decompress(packed.read_bytes()) == simulate(*SMALL, "-o", "-").stdout_bytes
    found, rows = json.loads(totals.read_text()), list(map(json.loads, truth.read_text().splitlines()))
    assert len(rows) == found["requests"] == 500
    assert plain.read_text().count('"type":"click"') == found["clicks"]
    assert sum(sum(row["revenue"]) for row in rows) == pytest.approx(found["expected_revenue"])


def test_judgments_with_their_own_columns_and_encoding(tmp_path):
    path = tmp_path / "graded.csv"
    path.write_text("term,title,grade\n" + "".join(f"café,Cup {n},{n % 3}\n" for n in range(5)), "latin-1")
    result = simulate(
        "-o", "-", "--requests", 9, "--judgments", path, "--column", "query=term", "--encoding", "latin-1"
    )
    assert result.stdout.count('"query":"café"') == 9


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "-o FILE or --kafka"),
        (["-o", "-", "--backfill", "5m"], "--backfill needs --realtime"),
        (["-o", "-", "--ctr", "0.1", "--clicked", "0.1"], "--clicked cannot be used with --ctr"),
        (["-o", "-", "--window", "long"], "a duration such as"),
        (["-o", "-", "--candidates", "0"], "candidates should be from 1 to 100"),
        (["-o", "traffic.csv"], "is JSON Lines"),
        (["-o", "-", "--truth", "-"], "also another output"),
    ],
)
def test_a_mistake_is_explained(arguments, message):
    result = simulate(*arguments)
    assert result.exit_code != 0
    assert message in result.stderr


def test_realtime_runs_until_it_is_stopped_and_then_loses_nothing(tmp_path):
    totals = tmp_path / "totals.json"
    arguments = [
        "simulate",
        "-o",
        "-",
        "--inline",
        "--ads",
        "100",
        "--realtime",
        "--backfill",
        "1m",
        "--totals",
        totals,
    ]
    with subprocess.Popen([sys.executable, "-m", "stream", *arguments], stdout=subprocess.PIPE) as process:
        lines = [process.stdout.readline()]
        process.send_signal(signal.SIGTERM)
        lines += process.stdout.readlines()
    assert process.returncode == 0
    assert 59 < time.time() - timestamp_us(json.loads(lines[0])["ts"]) / 1e6 < 180
    assert len(lines) == json.loads(totals.read_text())["records"]


def test_kafka_gets_each_record_on_its_topic(kafka_environment):
    arguments = [*SMALL, "--outcomes", "0.1"]
    assert simulate(*arguments, "--kafka", env=kafka_environment).exit_code == 0
    kafka, lines = (
        load_settings(environ=kafka_environment).kafka,
        simulate(*arguments, "-o", "-").stdout_bytes.splitlines(),
    )
    consumer = KafkaConsumer(
        bootstrap_servers=list(kafka.brokers), auto_offset_reset="earliest", consumer_timeout_ms=20_000
    )
    try:
        consumer.assign(
            [TopicPartition(topic, n) for topic in kafka.sources for n in consumer.partitions_for_topic(topic)]
        )
        records = [next(consumer) for _ in lines]
    finally:
        consumer.close()
    assert Counter(record.value for record in records) == Counter(lines)
    assert all(json.loads(record.value)["type"] in kafka.sources[record.topic] for record in records)
