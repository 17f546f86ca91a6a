"""Feeds simulated traffic to a fleet while faults strike, and compares the end with the truth and a quiet run."""

import json
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import NamedTuple

from stream.kafka import clients, topics
from stream.kafka.models import ModelsTopic
from stream.pipeline.knowledge import ModelFile
from stream.settings import load_settings
from stream.simulate.settings import Faults, Traffic
from stream.simulate.simulator import Simulator
from tests.broker import Broker
from tests.faults.kinds import FAULTS, SESSION_TIMEOUT_S
from tests.forked import ForkedFleet
from tests.workers import Totals, eventually, swing

WINDOW_S, REQUESTS_PER_FAULT, SECONDS_PER_FAULT = 60, 3000, 8
HELD_OUT_REQUESTS = 30_000
DELIVERY = Faults(
    duplicates=0.01,
    differing=0.01,
    disorder=5,
    delayed=0.02,
    late=0.02,
    orphans=0.02,
    unbillable=0.02,
    malformed=0.002,
    future_at=600,
)


class Outcome(NamedTuple):
    totals: Totals
    running_entropy: float
    """Normalized entropy over the run itself. In a short run it mostly tells when the first model came."""
    normalized_entropy: float
    auc: float
    """Both are of the last model, on later traffic that is the same for every run."""


class Result(NamedTuple):
    faults: Counter
    truth: tuple[int, int, float]
    """The simulator's requests, with the one that is dated next year; its clicks; its revenue."""
    disturbed: Outcome
    undisturbed: Outcome

    def failures(self):
        checks = {
            "the totals are not the truth": self.disturbed.totals[:3] == self.truth,
            "the totals are not those of the undisturbed run": self.disturbed.totals == self.undisturbed.totals,
            "normalized entropy is off by over 1%": self._close("normalized_entropy"),
            "AUC is off by over 1%": self._close("auc"),
        }
        return [message for message, passed in checks.items() if not passed]

    def _close(self, figure):
        return abs(getattr(self.disturbed, figure) / getattr(self.undisturbed, figure) - 1) <= 0.01


def run_suite(count, seed, folder, say=print):
    """`count` faults, in seeded rounds that each have every kind once."""
    chance = random.Random(seed)
    plan = [name for _ in range(0, count, len(FAULTS)) for name in chance.sample(list(FAULTS), len(FAULTS))][:count]
    start = (datetime.now(UTC) - timedelta(days=30)).strftime("%Y-%m-%dT00:00:00Z")
    traffic = Traffic(
        requests=count * REQUESTS_PER_FAULT, seed=seed, start=start, window=WINDOW_S, clicked=0.15, ads=1000
    )
    simulator = Simulator(traffic, DELIVERY)
    lines = list(simulator.lines())
    truth = (
        simulator.truth.requests + simulator.truth.faults["future"],
        simulator.truth.clicks,
        round(float(simulator.truth.revenue), 6),
    )
    longer = Simulator(replace(traffic, requests=traffic.requests + HELD_OUT_REQUESTS))
    (folder / "held-out.jsonl").write_bytes(b"\n".join(_ads_and_tail(list(longer.lines()))))
    with Broker(folder) as broker:
        with Run(broker, folder / "disturbed", lines, chance) as run:
            disturbed = run.through(plan, say)
        say("The same traffic without faults")
        with Run(broker, folder / "undisturbed", lines, chance) as run:
            undisturbed = run.through([], say)
    return Result(Counter(plan), truth, disturbed, undisturbed)


def _ads_and_tail(lines):
    return [line for line in lines if b'"type":"ad"' in line] + lines[-HELD_OUT_REQUESTS:]


class Run:
    def __init__(self, broker, folder, lines, chance):
        folder.mkdir()
        name = folder.name
        environment = {
            "SWING_KAFKA_BROKERS": broker.address,
            "SWING_KAFKA_PREFIX": name,
            "SWING_KAFKA_IMPRESSIONS": f"{name}-impressions",
            "SWING_KAFKA_CLICKS": f"{name}-clicks",
            "SWING_KAFKA_METRICS_PORT": "0",
            "SWING_KAFKA_IDLE": "2s",
            "SWING_KAFKA_SESSION_TIMEOUT": f"{SESSION_TIMEOUT_S}s",
            "SWING_JOIN_WINDOW": f"{WINDOW_S}s",
            "SWING_JOIN_GRACE": "10s",
        }
        self.broker, self.random, self.fleet = broker, chance, ForkedFleet(environment, folder)
        self._kafka, self._lines, self._faults_left = load_settings(environ=environment).kafka, lines, 0

    def __enter__(self):
        kafka = self._kafka
        sources = [topics.Topic(kafka.impressions[0], "", 3, 86400), topics.Topic(kafka.clicks[0], "", 2, 86400)]
        topics.create_missing(kafka, sources)
        return self

    def __exit__(self, *error):
        self.fleet.__exit__(*error)

    def through(self, plan, say):
        self._faults_left = len(plan)
        eventually(self.fleet.start().totals, 300)
        with ThreadPoolExecutor(1) as pool:
            feeding = pool.submit(self._feed)
            try:
                for number, name in enumerate(plan, 1):
                    self._heal()
                    say(f"{number}/{len(plan)} {name}")
                    FAULTS[name](self)
                    self._faults_left -= 1
            finally:
                self._faults_left = 0
            feeding.result()
        return self._outcome()

    def wait_for_progress(self, workers=None):
        """Until every worker joins, and the totals have grown."""
        workers, seen = workers or self.fleet.alive, []

        def recovered():
            metrics = [worker.metrics() for worker in workers]
            seen.extend(own["swing_requests_total"] for own in metrics if "swing_requests_total" in own)
            joining = all(own.get(("swing_worker_partitions", "joiner")) for own in metrics)
            return joining and seen and seen[-1] > min(seen)

        eventually(recovered, 180, self.fleet.logs)

    def _heal(self):
        while len(self.fleet.alive) < 2:
            self.fleet.start()
        self.wait_for_progress()

    def _feed(self):
        """With no keys, and never to the last partition of the impressions. The pace leaves some for every fault."""
        kafka, lines, left = self._kafka, enumerate(self._lines), len(self._lines)
        with closing(clients.producer(kafka, linger_ms=50, batch_size=1 << 18, compression_type="lz4")) as producer:
            while left:
                share = 0.1 / (SECONDS_PER_FAULT * (self._faults_left + 1)) if self._faults_left else 1
                for number, line in islice(lines, min(int(left * share) + 1, 5000)):
                    topic = kafka.clicks if b'"type":"click"' in line else kafka.impressions
                    producer.send(topic[0], line, partition=number % 2)
                    left -= 1
                producer.flush()
                time.sleep(0.1)

    def _outcome(self):
        """Once every record is accounted for."""

        def complete():
            for metrics in (worker.metrics() for worker in self.fleet.alive):
                names = ("swing_used_records_total", "swing_rejected_records_total")
                if sum(value for key, value in metrics.items() if key[0] in names) >= len(self._lines):
                    return metrics
            return None

        eventually(complete, 300, lambda: f"{self.fleet.totals()} of {len(self._lines)} records\n{self.fleet.logs()}")
        time.sleep(3)  # anything counted twice has time to show
        metrics = eventually(complete)
        return Outcome(self.fleet.totals(), metrics["swing_model_normalized_entropy", "logistic"], *self._quality())

    def _quality(self):
        folder = self.fleet.folder
        with closing(ModelsTopic(self._kafka)) as models:
            models.refresh()
            ModelFile(models.version(models.newest)).save(folder / "model")
        arguments = (folder.parent / "held-out.jsonl", "--model", folder / "model", "--json", "-")
        figures = json.loads(swing("replay", *arguments, environment={}).stdout)["models"]["logistic"]
        return figures["normalized_entropy"], figures["auc"]
