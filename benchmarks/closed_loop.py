"""A gate whose own decisions make the log that it learns from, held against the simulator's truth.

python -m benchmarks.closed_loop [--seed N]... [--clicks 30000] [--set SECTION.NAME=VALUE]...
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import click
import numpy as np
from threadpoolctl import threadpool_limits

from stream import Gate
from stream.cli.options import with_settings
from stream.events.blocks import Impressions
from stream.events.catalogue import Catalogue
from stream.events.pack import pack
from stream.events.parse import parse_json
from stream.events.quick import read_impression
from stream.join import Join
from stream.lift.figures import AFTER_WARM_UP, policy_figures
from stream.replay.backtest import Backtest
from stream.settings import Settings
from stream.simulate.records import Record, encode
from stream.simulate.settings import Faults, Traffic
from stream.simulate.simulator import Simulator
from stream.simulate.truth import Chances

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
    """Simulator, gate, stages, gate. Without `gated` the stages only watch, as a backtest does."""

    def __init__(self, settings: Settings, traffic: Traffic, faults: Faults | None = None, gated: bool = True) -> None:
        self.gate, self.stages, self.diary = Gate(settings=settings), Stages(settings), Diary()
        self.learner = self.stages.backtest.learner
        self.simulator = Simulator(
            traffic,
            faults,
            decide=self.gate.decide_many if gated else None,
            on_chances=lambda chances: self.diary.add(chances, self.simulator.elapsed_s),
        )
        self.warm_s: float | None = None
        """When the gate first got a model that may withhold ads."""
        self._steps = self._run()

    def run_until(self, done: Callable[[], bool]) -> None:
        while not done():
            next(self._steps)

    def run_to(self, elapsed_s: float) -> None:
        self.run_until(lambda: self.simulator.elapsed_s >= elapsed_s)

    def warm_up(self) -> float:
        self.run_until(lambda: self.warm_s is not None)
        return self.warm_s

    def _run(self) -> Iterator[None]:
        served = None
        for records in self.simulator.blocks():
            self.stages.add(records)
            if not self.simulator.truth.requests:
                self.gate.add_ads(map(parse_json, map(encode, records)))
            if self.learner.latest is not served:
                self.gate.use(served := self.learner.latest)
            if self.warm_s is None and served.model.deciding:
                self.warm_s = self.simulator.elapsed_s
            yield


def measure_budget(settings: Settings, traffic: Traffic, clicks: int) -> str:
    """What the live gate keeps, and what a backtest of the same visitors says that it would."""
    live = Loop(settings, traffic)
    warm_s, before = live.warm_up(), live.simulator.truth.clicks
    live.run_until(lambda: live.simulator.truth.clicks >= before + clicks)
    shadow = Loop(settings, traffic, gated=False)
    shadow.run_to(live.simulator.elapsed_s)

    truth, terms = live.diary.between(warm_s), live.learner.terms
    acting = (1 - terms.holdout) * (1 - terms.explore) * terms.rollout
    kept = truth.revenue / truth.always_revenue
    predicted, estimated = (
        policy_figures(loop.learner.ledger.tally, AFTER_WARM_UP)["gate"].revenue_kept for loop in (shadow, live)
    )
    return (
        f"revenue kept {kept:.2%} of all traffic, {1 - (1 - kept) / acting:.2%} where the gate acts; "
        f"backtest {predicted:.2%}, weighted live log {estimated:.2%}; "
        f"coverage {truth.covered / truth.requests:.1%}, ads shown {truth.ads / truth.planned:.1%}"
    )


def measure_turn(settings: Settings, traffic: Traffic, turn_s: float) -> str:
    """The coverage of queries that turn from bad to good, in the hour before and the hours after."""
    loop = Loop(settings, replace(traffic, turn_at=turn_s))
    loop.run_to(turn_s + 4 * 3600)
    hours = [loop.diary.between(turn_s + hour * 3600, turn_s + (hour + 1) * 3600, "turning") for hour in range(-1, 4)]
    return "turning queries covered, by hour: " + " ".join(f"{each.covered / each.requests:.0%}" for each in hours)


def measure_outage(settings: Settings, traffic: Traffic, outage_s: float) -> str:
    """The share of ads shown, by hour from the start of an hour without clicks, against the same run without it."""
    loops = [Loop(settings, traffic, Faults(outage_at=at_s)) for at_s in (outage_s, None)]
    shares = []
    for loop in loops:
        loop.run_to(outage_s + 3 * 3600)
        hours = [loop.diary.between(outage_s + hour * 3600, outage_s + (hour + 1) * 3600) for hour in range(-1, 3)]
        shares.append(" ".join(f"{each.ads / each.planned:.1%}" for each in hours))
    watch = loops[0].learner.knowledge.watch
    return f"ads shown, by hour: {shares[0]}; without the outage: {shares[1]}; pauses {watch.pauses}, paused {watch.paused}"


@click.command()
@click.option("--seed", "seeds", type=int, multiple=True, default=[0], help="May be repeated.")
@click.option("--clicks", default=30_000, help="Clicks after warm-up over which the budget is measured.")
@click.option("--only", type=click.Choice(["budget", "turn", "outage"]))
@with_settings()
def main(seeds: tuple[int, ...], clicks: int, only: str | None, settings: Settings) -> None:
    threadpool_limits(1)
    measures = {
        "budget": (measure_budget, clicks),
        "turn": (measure_turn, 3 * 3600),
        "outage": (measure_outage, 3 * 3600),
    }
    for name, (measure, size) in measures.items():
        for seed in seeds if only in (None, name) else ():
            click.echo(f"seed {seed}: {measure(settings, Traffic(requests=10**9, seed=seed, block=1024), size)}")


if __name__ == "__main__":
    main()
