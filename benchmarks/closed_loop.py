"""A gate whose own decisions make the log that it learns from, held against the simulator's truth.

python -m benchmarks.closed_loop [--seed N]... [--clicks 30000] [--brokers HOST:PORT | --outage]
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from tempfile import TemporaryDirectory
from uuid import uuid4

import click
import numpy as np
from threadpoolctl import threadpool_limits

from stream import Gate
from stream.events.blocks import Impressions
from stream.events.catalogue import Catalogue
from stream.events.pack import pack
from stream.events.parse import parse_json
from stream.events.quick import read_impression
from stream.join import Join
from stream.kafka.send import Sender
from stream.lift.figures import AFTER_WARM_UP, policy_figures
from stream.replay.backtest import Backtest
from stream.settings import Settings, load_settings
from stream.settings.kafka import KINDS
from stream.simulate.records import Record, encode
from stream.simulate.settings import Faults, Traffic
from stream.simulate.simulator import Simulator
from stream.simulate.truth import Chances
from tests.workers import Fleet, eventually, swing

TURN_S, OUTAGE_S = 4 * 3600, 3 * 3600
SUMS = np.dtype(
    [(name, "f8") for name in ("requests", "covered", "ads", "planned", "clicks", "revenue", "always_revenue")]
)


@dataclass
class Diary:
    """The simulator's truth, summed for each block of requests and each group of queries."""

    times_s: list[float] = field(default_factory=list)
    groups: list[dict[str, tuple[float, ...]]] = field(default_factory=list)

    def add(self, chances: Chances, elapsed_s: float) -> None:
        columns = np.column_stack(
            [
                np.ones(len(chances.groups)),
                chances.shown.any(axis=1),
                chances.shown.sum(axis=1),
                list(map(len, chances.planned)),
                chances.p_click.sum(axis=1),
                (chances.p_click * chances.prices).sum(axis=1),
                (chances.p_always * chances.prices).sum(axis=1),
            ]
        )
        self.times_s.append(elapsed_s)
        self.groups.append({name: tuple(columns[chances.groups == name].sum(axis=0)) for name in set(chances.groups)})

    def between(self, from_s: float, until_s: float = np.inf, group: str | None = None) -> np.record:
        """The `SUMS` of the blocks that end in this span."""
        rows = [
            sums
            for at_s, groups in zip(self.times_s, self.groups, strict=True)
            for name, sums in groups.items()
            if from_s < at_s <= until_s and group in (None, name)
        ]
        return np.rec.array([tuple(np.sum(rows, axis=0))], SUMS)[0]


class Stages:
    """What a worker does, in this process: impressions wait until their window has closed."""

    def __init__(self, settings: Settings) -> None:
        self._catalogue, self._join = Catalogue(), Join(settings.join)
        self._delay_us = settings.join.window_us + settings.join.grace_us
        self._waiting: list[Impressions] = []
        self.backtest = Backtest(settings, self._catalogue)

    def add(self, records: list[Record]) -> None:
        lines = map(encode, records)
        batch = pack([read_impression(line) or parse_json(line) for line in lines])
        self._catalogue.add(batch.ads)
        self._join.hold(batch.clicks)
        if len(batch.impressions):
            self._waiting.append(self._join.distinct(batch.impressions.take(batch.impressions.order())))
        while self._waiting and _last_us(self._waiting[0]) + self._delay_us <= _last_us(self._waiting[-1]):
            block = self._waiting.pop(0)
            self.backtest.add(self._join.attach(block))
            self._join.expire(_last_us(block))


def _last_us(block: Impressions) -> int:
    return int(block.requests["ts_us"][-1])


class Loop:
    """A simulator that asks `gate`, if there is one. `step` takes each block of records that it logs."""

    def __init__(self, traffic: Traffic, faults: Faults | None, gate: Gate | None) -> None:
        self.gate, self.diary = gate, Diary()
        self.simulator = Simulator(
            traffic,
            faults,
            decide=gate.decide_many if gate else None,
            on_chances=lambda chances: self.diary.add(chances, self.simulator.elapsed_s),
        )
        self._blocks = self.simulator.blocks()

    def step(self, records: list[Record]) -> None:
        raise NotImplementedError

    def run_until(self, done: Callable[[], bool]) -> float:
        """Returns the seconds of traffic so far."""
        while not done():
            self.step(next(self._blocks))
        return self.simulator.elapsed_s

    def run_to(self, elapsed_s: float) -> None:
        self.run_until(lambda: self.simulator.elapsed_s >= elapsed_s)

    def warm_up(self) -> float:
        return self.run_until(lambda: self.gate.status().state == "deciding")

    def run_for(self, clicks: int) -> float:
        enough = self.simulator.truth.clicks + clicks
        return self.run_until(lambda: self.simulator.truth.clicks >= enough)

    def now_s(self) -> float:
        return self.simulator.start_ms / 1000 + self.simulator.elapsed_s


class LocalLoop(Loop):
    """Simulator, gate, stages, gate. Without `gated` the stages only watch, as a backtest does."""

    def __init__(self, settings: Settings, traffic: Traffic, faults: Faults | None = None, gated: bool = True) -> None:
        super().__init__(traffic, faults, Gate(settings=settings, clock=self.now_s) if gated else None)
        self._stages = Stages(settings)
        self.learner = self._stages.backtest.learner

    def step(self, records: list[Record]) -> None:
        before = self.learner.latest
        self._stages.add(records)
        if self.gate and not self.simulator.truth.requests:
            self.gate.add_ads(map(parse_json, map(encode, records)))
        if self.gate and self.learner.latest is not before:
            self.gate.use(self.learner.latest)

    def estimate(self) -> float:
        """The revenue kept, as its own log tells it."""
        return policy_figures(self.learner.ledger.tally, AFTER_WARM_UP)["gate"].revenue_kept


class KafkaLoop(Loop):
    """Simulator, gate, Kafka, a worker, gate. Traffic comes as fast as the worker learns from it."""

    def __init__(self, environment: dict[str, str], traffic: Traffic, exits: ExitStack) -> None:
        environment = environment | {
            "SWING_KAFKA_IDLE": "10m",  # a pause of the simulator is no pause in its traffic
            "SWING_KAFKA_ADS": environment["SWING_KAFKA_IMPRESSIONS"],  # so no topic may be waited for as silent
            "SWING_KAFKA_OUTCOMES": environment["SWING_KAFKA_CLICKS"],
            "SWING_KAFKA_PARTITIONS": "2",
            "SWING_SERVE_POLL": "0.2",
        }
        settings = load_settings(environ=environment)
        swing("topics", environment=environment)
        self._sender = exits.enter_context(Sender(settings.kafka))
        folder = exits.enter_context(TemporaryDirectory())
        self._worker = exits.enter_context(Fleet(environment, folder)).start()
        self._max_lag_s = 2 * settings.join.window + 8192 / traffic.rate
        super().__init__(traffic, None, exits.enter_context(Gate(kafka=True, settings=settings, clock=self.now_s)))

    def step(self, records: list[Record]) -> None:
        for record in records:
            kind = type(record).__name__.lower()
            self._sender.send(kind, (record.id if kind == "ad" else record.request_id).encode(), encode(record))
        self._sender.flush()
        eventually(self._caught_up, 180, self._worker.log.read_text)

    def _caught_up(self) -> bool:
        return self.simulator.elapsed_s <= self._max_lag_s or self.gate.status().age_s <= self._max_lag_s


def measure_budget(live: Loop, shadow: LocalLoop, clicks: int) -> Iterator[str]:
    """What the gate keeps, what a backtest of the same visitors predicts, and whether it notices a change."""
    warm_s, end_s = live.warm_up(), live.run_for(clicks)
    truth = live.diary.between(warm_s)
    yield (
        f"revenue kept {truth.revenue / truth.always_revenue:.2%}, "
        f"coverage {truth.covered / truth.requests:.1%}, ads shown {truth.ads / truth.planned:.1%}"
    )
    hours = _hours(live, TURN_S, min(4, int((end_s - TURN_S) // 3600)), "turning") if end_s > TURN_S else []
    yield "turning queries covered, by hour: " + " ".join(f"{each.covered / each.requests:.0%}" for each in hours)
    shadow.run_to(end_s)
    yield f"the backtest predicts {shadow.estimate():.2%}"


def measure_outage(loop: LocalLoop, control: LocalLoop) -> Iterator[str]:
    """The share moves with ordinary learning too, so `control` has the same visitors and no outage."""
    for name, each in (("with", loop), ("without", control)):
        each.run_to(OUTAGE_S + 2 * 3600)
        shares = " ".join(f"{hour.ads / hour.planned:.1%}" for hour in _hours(each, OUTAGE_S, 2))
        last = each.diary.between(OUTAGE_S - 900, OUTAGE_S)
        yield f"ads shown {name} it, by hour: {shares}; in the quarter hour before: {last.ads / last.planned:.1%}"
    watch = loop.learner.knowledge.watch
    yield f"pauses: {watch.pauses}; learning has {'not ' * watch.paused}resumed"


def _hours(loop: Loop, from_s: float, count: int, group: str | None = None) -> list[np.record]:
    """The hour before `from_s`, and `count` after it."""
    return [loop.diary.between(from_s + hour * 3600, from_s + (hour + 1) * 3600, group) for hour in range(-1, count)]


def _own_topics(brokers: str) -> dict[str, str]:
    prefix = f"loop-{uuid4().hex[:8]}"
    topics = {f"SWING_KAFKA_{name.upper()}": f"{prefix}-{name}" for name in KINDS.values()}
    return topics | {"SWING_KAFKA_BROKERS": brokers, "SWING_KAFKA_PREFIX": prefix, "SWING_KAFKA_METRICS_PORT": "0"}


@click.command()
@click.option("--seed", "seeds", type=int, multiple=True, default=[0], help="May be repeated.")
@click.option("--clicks", default=30_000, help="Clicks after warm-up over which the budget is measured.")
@click.option("--clicked", default=0.05, help="The share of requests that get a click.")
@click.option("--brokers", help="Close the loop through this Kafka and a worker. It leaves topics named loop-*.")
@click.option("--outage", is_flag=True, help="Measure an hour without clicks instead.")
def main(seeds: tuple[int, ...], clicks: int, clicked: float, brokers: str | None, outage: bool) -> None:
    threadpool_limits(1)
    settings = load_settings(environ={})
    for seed in seeds:
        rate = 1 / clicked  # one clicked request a second
        traffic = Traffic(
            requests=10**9,
            seed=seed,
            rate=rate,
            clicked=clicked,
            block=round(50 * rate),
            turn_at=None if outage else TURN_S,
        )
        with ExitStack() as exits:
            if outage:
                lines = measure_outage(
                    LocalLoop(settings, traffic, Faults(outage_at=OUTAGE_S)), LocalLoop(settings, traffic)
                )
            else:
                live = KafkaLoop(_own_topics(brokers), traffic, exits) if brokers else LocalLoop(settings, traffic)
                lines = measure_budget(live, LocalLoop(settings, traffic, gated=False), clicks)
            for line in lines:
                click.echo(f"seed {seed}: {line}")


if __name__ == "__main__":
    main()
