"""Scoring and learning alone: both river models against Vowpal Wabbit's native driver, on the same feature rows.

python -m benchmarks.learning [--requests 150000] [--seed 102]
"""

from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import click
import numpy as np
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

from benchmarks.peers import vw_native
from benchmarks.timing import simulated_log, timed
from features.columns import NAMES
from features.jit import Array
from stream.events.catalogue import Catalogue
from stream.examples import Examples
from stream.inputs.log import open_log
from stream.join import Joined
from stream.learning.models import Models
from stream.learning.state import ModelState
from stream.pipeline.scorer import Scorer
from stream.replay.backtest import Backtest, run
from stream.settings import Settings
from stream.simulate.settings import Traffic

BATCH = Settings().learning.batch


def feature_rows(log: Path) -> tuple[Array, Array]:
    """Every request's row as a replay computes it, with none left out by sampling, and whether it was clicked."""
    settings, catalogue, rows, clicked = Settings(), Catalogue(bounded=False), [], []
    backtest, scorer = Backtest(settings, catalogue), Scorer(catalogue)

    def keep(joined: Joined, examples: Examples) -> None:
        version = backtest.versions.at(int(examples.requests["ts_us"][0]))
        rows.append(scorer.score(joined.impressions, version).features.rows)
        clicked.append(examples.requests["clicks"] > 0)

    backtest.observers.append(keep)
    with open_log([log], settings, on_reject=print) as events:
        run(events, settings, catalogue, [backtest], lambda _: None)
    whole_batches = sum(map(len, rows)) // BATCH * BATCH
    return np.concatenate(rows)[:whole_batches], np.concatenate(clicked)[:whole_batches]


def learn(rows: Array, clicked: Array) -> Array:
    """The logistic model's probability for each row from before it learned from the row's batch."""
    models = Models(ModelState.new(NAMES), Settings().learning.memory)
    base_logits, weights = np.full(BATCH, np.log(clicked.mean() / (1 - clicked.mean()))), np.ones(BATCH)
    batches = (np.s_[start : start + BATCH] for start in range(0, len(rows), BATCH))
    return np.concatenate([models.learn(rows[batch], base_logits, clicked[batch], weights)[0] for batch in batches])


@click.command()
@click.option("--requests", default=150_000)
@click.option("--seed", default=102)
def main(requests: int, seed: int) -> None:
    with TemporaryDirectory() as folder, threadpool_limits(1):
        rows, clicked = feature_rows(simulated_log(Path(folder, "log.jsonl"), Traffic(requests=requests, seed=seed)))
        loss = log_loss(clicked, learn(rows, clicked))
        own_s = median(timed(lambda: learn(rows, clicked)) for _ in range(3))
        scaled = (rows - rows.mean(axis=0)) / np.maximum(rows.std(axis=0), 1e-6)  # VW is not charged for this
        peer = vw_native.measure(scaled, clicked, Path(folder))
    click.echo("| | µs of CPU per row | progressive log loss | swing's speed |\n|---|--:|--:|--:|")
    click.echo(f"| swing: scaler and both models | {own_s / len(rows) * 1e6:.1f} | {loss:.4f} | |")
    for name, each in peer._asdict().items():
        figures = f"{each.cpu_s / len(rows) * 1e6:.1f} | {each.log_loss:.4f} | {each.cpu_s / own_s:.1f}×"
        click.echo(f"| VW from {name} (`{each.options}`) | {figures} |")


if __name__ == "__main__":
    main()
