"""Workers on a real Kafka node: their CPU against a replay's, their bytes, and their memory.

python -m benchmarks.worker cpu|roles|window|soak [--requests N] [--broker HOST:PORT]
"""

import ctypes
import multiprocessing
import signal
import time
import uuid
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import msgspec
import numpy as np
from confluent_kafka import Producer

from stream.kafka import topics
from stream.kafka.models import ModelsTopic
from stream.settings import load_settings
from stream.settings.kafka import KINDS
from stream.simulate.settings import Traffic
from stream.simulate.simulator import Simulator
from tests.broker import Broker
from tests.forked import ForkedFleet
from tests.workers import consume, eventually

TARGET_RATE = 500_000
_PATIENCE_S = 7200


class Bench:
    def __init__(self, broker, folder):
        self.folder, self.name = folder, f"bench-{uuid.uuid4().hex[:8]}"
        self.environment = {f"SWING_KAFKA_{each.upper()}": f"{self.name}-{each}" for each in KINDS.values()}
        self.environment |= {"SWING_KAFKA_BROKERS": broker, "SWING_KAFKA_METRICS_PORT": "0"}

    def fill(self, traffic, copy=None):
        """Put a whole log in fresh topics, and in `copy`. Returns its truth."""
        kafka = load_settings(environ=self.environment).kafka
        topics.create_missing(kafka, topics.source_topics(kafka))
        producer = Producer({"bootstrap.servers": kafka.brokers[0], "compression.type": "zstd", "linger.ms": 100})
        simulator, encode = Simulator(traffic), msgspec.json.Encoder().encode
        for block in simulator.blocks():
            for record in block:
                line = encode(record)
                producer.produce(getattr(kafka, KINDS[record.__struct_config__.tag])[0], line)
                if copy:
                    copy.write(line + b"\n")
            while len(producer) > 50_000:
                producer.poll(0.1)
        producer.flush()
        return simulator.truth

    def fleet(self, **settings):
        prefix = {"SWING_KAFKA_PREFIX": f"{self.name}-{uuid.uuid4().hex[:4]}"}
        own = {f"SWING_{name.upper()}": str(value) for name, value in settings.items()}
        return ForkedFleet(self.environment | prefix | own, self.folder)


def finish(fleet, truth, watch=lambda requests: None):
    def done():
        time.sleep(3)
        totals = fleet.totals()
        watch(totals.requests if totals else 0)
        return totals and totals[:2] == (truth.requests, truth.clicks)

    eventually(done, _PATIENCE_S, fleet.logs)


def replay_cpu_s(log):
    from stream.cli import main

    started_s = time.process_time()
    main(
        ["replay", str(log), "--json", str(log.with_suffix(".json")), "--set", "input.workers=1"], standalone_mode=False
    )
    return time.process_time() - started_s


def cpu(bench, requests):
    """Both sides start from a process that has loaded its modules and compiled loops."""
    requests, log = requests or 400_000, bench.folder / "log.jsonl"
    with log.open("wb") as copy:
        truth = bench.fill(Traffic(requests=requests, rate=200, seed=101), copy)
    with multiprocessing.get_context("forkserver").Pool(1) as pool:
        replay_s = pool.apply(replay_cpu_s, [log])
    with bench.fleet() as fleet:
        worker = fleet.start()
        finish(fleet, truth)
        worker_s = worker.metrics()["process_cpu_seconds_total"]
    click.echo(f"replay {replay_s / requests * 1e6:.1f} µs, worker {worker_s / requests * 1e6:.1f} µs a request")
    click.echo(f"a worker has {replay_s / worker_s:.2f} of a replay's rate")


def roles(bench, requests):
    """Each role in a process of its own, on a backlog, with training sampled as it is at `TARGET_RATE`.

    Joiner and learner are measured after the first window, when there is a model. The learner is held until the
    joiner has finished, so that it is as busy as many joiners would keep it. Its time ends with its last commit.
    """
    requests, rate = requests or 620_000, 2000
    window_s = round(0.52 * requests / rate)
    truth = bench.fill(Traffic(requests=requests, rate=rate, window=window_s, seed=101))
    with bench.fleet(
        join_window=window_s, learning_max_rate=2000 * rate / TARGET_RATE, kafka_session_timeout=600
    ) as fleet:
        rekeyer = _Meter(fleet, "rekeyer")
        rekeyer.wait_for(truth.records)
        rekeyer.report(np.zeros(3), requests / truth.records)
        joiner, learner = _Meter(fleet, "joiner"), _Meter(fleet, "learner")
        joiner.wait_for(0.58 * requests)
        joiner_start = joiner.spent()
        joiner.worker.process.send_signal(signal.SIGSTOP)
        time.sleep(2)  # the learner finishes what it has, so that its count and its clock agree
        learner_start = learner.spent()
        learner.worker.process.send_signal(signal.SIGSTOP)
        joiner.worker.process.send_signal(signal.SIGCONT)
        joiner.wait_for(requests)
        joiner.report(joiner_start)
        kafka = load_settings(environ=fleet.environment).kafka
        last = consume(kafka, kafka.own(topics.EXAMPLES))[-1].offset
        with closing(ModelsTopic(kafka)) as models:
            models.refresh()
            learner.worker.process.send_signal(signal.SIGCONT)
            eventually(lambda: models.refresh() or models.progress.learned > last, _PATIENCE_S)
        learner.report(learner_start)


class _Meter:
    def __init__(self, fleet, role):
        self.worker, self._role = fleet.start(roles=[role]), role

    def spent(self):
        """CPU seconds, bytes written and records."""
        metrics = self.worker.metrics()
        counters = (metrics.get((f"swing_worker_{name}_total", self._role), 0) for name in ("written_bytes", "records"))
        return np.array([self._cpu_s(), *counters])

    def _cpu_s(self):
        """Finer than the metric, which counts in steps of 10 ms."""
        clock = ctypes.c_int()
        ctypes.CDLL(None).clock_getcpuclockid(self.worker.process.pid, ctypes.byref(clock))
        return time.clock_gettime(clock.value)

    def wait_for(self, records):
        eventually(lambda: time.sleep(0.5) or self.spent()[2] >= records, _PATIENCE_S)

    def report(self, start, requests_per_record=1.0):
        cpu_s, written, records = self.spent() - start
        requests = records * requests_per_record
        click.echo(f"{self._role:<8} {cpu_s / requests * 1e6:6.2f} µs and {written / requests:4.0f} bytes a request")


def memory(bench, traffic, **settings):
    truth, shown = bench.fill(traffic), []
    with bench.fleet(**settings) as fleet:
        worker = fleet.start()

        def watch(done):
            if done >= (len(shown) + 1) * traffic.requests / 12:
                shown.append(done)
                click.echo(
                    f"{done:>12,.0f} requests: {_megabytes(worker, 'VmRSS')} MB, peak {_megabytes(worker, 'VmHWM')} MB"
                )

        finish(fleet, truth, watch)


def _megabytes(worker, field):
    status = Path(f"/proc/{worker.process.pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) * 1024 // 10**6


SMALL = Traffic(candidates=1, slate=1, seed=101)


def window(bench, requests):
    """5 million impressions to a window, for longer than a worker remembers them."""
    memory(bench, replace(SMALL, requests=requests or 8_000_000, rate=5_000_000 / 600))


def soak(bench, requests):
    """Every request has a word and an ad that were never seen before."""
    memory(bench, replace(SMALL, requests=requests or 2_400_000, rate=1000, window=60, novel=1.0), join_window=60)


@click.command()
@click.argument("name", type=click.Choice(["cpu", "roles", "window", "soak"]))
@click.option("--requests", type=int)
@click.option("--broker", metavar="HOST:PORT", help="Use this broker instead of starting one.")
def main(name, requests, broker):
    with ExitStack() as exits:
        folder = Path(exits.enter_context(TemporaryDirectory()))
        bench = Bench(broker or exits.enter_context(Broker(folder)).address, folder)
        {"cpu": cpu, "roles": roles, "window": window, "soak": soak}[name](bench, requests)


if __name__ == "__main__":
    main()
