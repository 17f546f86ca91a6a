"""Running real workers in tests and benchmarks."""

import json
import os
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from kafka import TopicPartition
from prometheus_client.parser import text_string_to_metric_families

from stream.kafka import clients
from stream.kafka.reading import batches_until

QUICK = {"SWING_KAFKA_IDLE": "1s", "SWING_KAFKA_SESSION_TIMEOUT": "4s"}
"""Shorter waits than the defaults."""


def eventually(condition, timeout_s=60, explain=str):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not so after {timeout_s} s\n{explain()}"
        time.sleep(0.1)
    return value


def swing(*arguments, environment, check=True):
    done = subprocess.run(
        [sys.executable, "-m", "stream", *map(str, arguments)],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert not (check and done.returncode), done.stderr
    return done


class Totals(NamedTuple):
    requests: int
    clicks: int
    revenue: float
    rejected: dict[str, int]

    @classmethod
    def of_replay(cls, *files, environment):
        report = json.loads(swing("replay", *files, "--json", "-", environment=environment).stdout)
        return cls(report["requests"], report["clicks"], round(float(report["revenue"]), 6), report["rejected"])


class WorkerProcess:
    def __init__(self, process, log):
        self.process, self.log, self._port = process, log, None

    def events(self, name):
        lines = [json.loads(line) for line in self.log.read_text().split("\n")[:-1] if line.startswith("{")]
        return [line for line in lines if line["event"] == name]

    def get(self, path):
        """The status and the text of an answer, or None while there is none."""
        self._port = self._port or next((event["port"] for event in self.events("started")), None)
        if self._port is None or self.process.poll() is not None:
            return None
        try:
            with urllib.request.urlopen(f"http://127.0.0.1:{self._port}{path}", timeout=5) as answer:
                return answer.status, answer.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            return None

    def metrics(self):
        """By name, or by name and the labels' values."""
        _, text = self.get("/metrics") or (0, "")
        samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
        return {(each.name, *each.labels.values()) if each.labels else each.name: each.value for each in samples}

    def totals(self):
        """None unless this worker is the learner."""
        metrics = self.metrics()
        if "swing_requests_total" not in metrics:
            return None
        rejected = {
            key[1]: value for key, value in metrics.items() if key[0] == "swing_rejected_records_total" and value
        }
        revenue = round(metrics["swing_revenue_total"], 6)
        return Totals(metrics["swing_requests_total"], metrics["swing_clicks_total"], revenue, rejected)

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.process.wait(60)


class Fleet:
    """Workers with the same settings. Leaving the `with` block kills them."""

    def __init__(self, environment, folder):
        self.environment, self.folder, self.started = environment, Path(folder), []

    def start(self, environment=None, **options):
        log = self.folder / f"worker-{len(self.started)}.log"
        log.write_bytes(b"")
        self.started.append(WorkerProcess(self.launch(self.environment | (environment or {}), log, **options), log))
        return self.started[-1]

    def launch(self, environment, log):
        with log.open("wb") as output:
            return subprocess.Popen(
                [sys.executable, "-m", "stream", "worker"], env=os.environ | environment, stderr=output
            )

    @property
    def alive(self):
        return [worker for worker in self.started if worker.process.poll() is None]

    def totals(self):
        return next(filter(None, (worker.totals() for worker in self.alive)), None)

    def logs(self):
        return "\n".join(f"{worker.log}\n{worker.log.read_text()[-4000:]}" for worker in self.started[-3:])

    def reaches(self, expected, timeout_s=120):
        """Wait for the totals to start with `expected`."""
        eventually(
            lambda: (self.totals() or ())[: len(expected)] == tuple(expected),
            timeout_s,
            lambda: f"{self.totals()} is not {expected}\n{self.logs()}",
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self.alive:
            worker.stop(signal.SIGKILL)


def produce(kafka, topic, values, partition=None):
    """Send records with no key, as they are."""
    with closing(clients.producer(kafka, linger_ms=20, batch_size=1 << 18, max_request_size=8 << 20)) as producer:
        for value in values:
            producer.send(topic, value, partition=partition)


def consume(kafka, topic):
    """The committed records of a topic's first partition."""
    partition = TopicPartition(topic, 0)
    with closing(clients.consumer(kafka, auto_offset_reset="earliest")) as consumer:
        consumer.assign([partition])
        end = consumer.end_offsets([partition])[partition]
        return [record for records in batches_until(consumer, partition, end) for record in records]
