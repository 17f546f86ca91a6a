"""Two questions about judgments: how the methods do on few of them, and what a warm start from them is worth.

python benchmarks/judgments.py small train.csv.zip
python benchmarks/judgments.py warm train.csv.zip

The file is Home Depot's. The clicks of `warm` are simulated from its grades.
"""

import tempfile
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import fields, replace
from itertools import pairwise
from pathlib import Path

import click
import numpy as np
from threadpoolctl import threadpool_limits

from features.jit import Array
from features.text import Tokenizer
from stream.cli.options import INPUT_FILE
from stream.evaluate.sets import judged_sets
from stream.evaluate.significance import auc
from stream.evaluate.study import Plan, Study
from stream.evaluate.swing_paper import Contest
from stream.evaluate.warm_start import set_prior
from stream.events.catalogue import Catalogue
from stream.examples import Examples
from stream.index import Indexer, new_knowledge
from stream.inputs.log import open_log
from stream.join import Joined
from stream.judgments import Judgments, read_judgments
from stream.lift.ledger import Ledger
from stream.pipeline.knowledge import Knowledge
from stream.pipeline.learner import LearnerState
from stream.replay import backtest
from stream.settings import load_settings
from stream.simulate.judged import JudgedMarket
from stream.simulate.output import write_log
from stream.simulate.settings import Traffic
from stream.simulate.simulator import Simulator

SETTINGS = load_settings(flags={"input.encoding": "latin-1", "input.workers": 1}, environ={})
COLUMNS = {"query": "search_term", "title": "product_title", "grade": "relevance"}
PLAN = Plan(swing_at=(2.33,))
STRETCHES = (0, 5_000, 20_000, 50_000, 100_000)
FIRST_SEED = 3
"""The strength of the prior was chosen on the seeds before this."""


def of_queries(judgments: Judgments, queries: Collection[str]) -> Judgments:
    rows = np.flatnonzero([query in queries for query in judgments.queries])
    columns = {field.name: getattr(judgments, field.name) for field in fields(judgments)}
    lists = {name: [column[row] for row in rows] for name, column in columns.items() if isinstance(column, list)}
    arrays = {name: column[rows] for name, column in columns.items() if isinstance(column, np.ndarray)}
    return replace(judgments, **lists, **arrays)


def studied(judgments: Judgments, queries: Sequence[str]) -> tuple[Study, Knowledge]:
    knowledge = new_knowledge(SETTINGS)
    return Study(of_queries(judgments, set(queries)), PLAN, knowledge.recipe, knowledge.statistics), knowledge


@click.group()
def main() -> None:
    threadpool_limits(1)


@main.command()
@click.argument("file", type=INPUT_FILE)
@click.option("--queries", default=250)
@click.option("--samples", default=20)
def small(file: Path, queries: int, samples: int) -> None:
    """Cross-validated AUC on samples that share no query. Each has only its own text for statistics."""
    judgments, aucs = read_judgments(file, COLUMNS, SETTINGS.input), defaultdict(list)
    everything = judged_sets(judgments, Tokenizer()).queries
    for start in range(0, min(samples, len(everything) // queries) * queries, queries):
        study, _ = studied(judgments, everything[start : start + queries])
        rows, labels = study.features.rows, study.labels[0]
        for name, found in Contest(rows, study.sets.top_scores, np.arange(rows.shape[1])).run(labels).items():
            aucs[name].append(auc(labels, found.scores).value)
    for name, values in aucs.items():
        wins = np.greater(values, aucs["svm"]).sum()
        print(f"{name:18} {np.mean(values):.3f} ({min(values):.3f} to {max(values):.3f}), above the SVM in {wins}")


@main.command()
@click.argument("file", type=INPUT_FILE)
@click.option("--seeds", default=3)
def warm(file: Path, seeds: int) -> None:
    """Normalized entropy by stretch of requests, on traffic that has none of the judged queries."""
    judgments, found = read_judgments(file, COLUMNS, SETTINGS.input), defaultdict(list)
    everything = judged_sets(judgments, Tokenizer()).queries
    for seed in range(FIRST_SEED, FIRST_SEED + seeds):
        queries = np.random.default_rng(seed).permutation(everything).tolist()
        starts = {"cold": new_knowledge(SETTINGS)}
        for count in (250, 2000):
            study, knowledge = studied(judgments, queries[:count])
            set_prior(knowledge.models, study.features.rows, study.labels[0])
            starts[f"{count} judged queries"] = knowledge
        traffic = Traffic(requests=STRETCHES[-1], rate=2, seed=seed)
        market = JudgedMarket(of_queries(judgments, set(queries[2000:])), traffic)
        for name, figures in replayed(traffic, market, starts).items():
            found[name].append(figures)
    print(" " * 20, *(f"{f'{start:,} to {stop:,}':>20}" for start, stop in pairwise(STRETCHES)))
    for name, runs in found.items():
        print(f"{name:20}", *(f"{entropy:20.4f}" for entropy in np.mean(runs, axis=0)))


def replayed(traffic: Traffic, market: JudgedMarket, starts: dict[str, Knowledge]) -> dict[str, list[float]]:
    """Each start's expected normalized entropy in each stretch. One more start has the index of the log's catalogue."""
    chances, catalogue = [], Catalogue(bounded=False)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "traffic.jsonl")
        write_log(Simulator(traffic, market=market, on_chances=chances.append).blocks(), path)
        with open_log([path], SETTINGS, on_reject=print) as log:
            starts = starts | {"indexed catalogue": new_knowledge(SETTINGS)}
            Indexer(starts["indexed catalogue"]).add_catalogue(log.ads)
            runs = {name: Watched(catalogue, knowledge) for name, knowledge in starts.items()}
            backtest.run(log, SETTINGS, catalogue, [run.backtest for run in runs.values()], lambda _: None)
    ids = [request_id for block in chances for request_id in block.request_ids]
    truth = np.concatenate([1 - np.prod(1 - block.p_click, axis=1) for block in chances])
    figures = {}
    for name, run in runs.items():
        predicted = np.array([run.predicted[request_id] for request_id in ids])
        figures[name] = [normalized_entropy(truth[a:b], predicted[a:b]) for a, b in pairwise(STRETCHES)]
    return figures | {"true chances": [normalized_entropy(truth[a:b], truth[a:b]) for a, b in pairwise(STRETCHES)]}


class Watched:
    def __init__(self, catalogue: Catalogue, knowledge: Knowledge) -> None:
        self.backtest = backtest.Backtest(SETTINGS, catalogue, LearnerState(knowledge, Ledger()))
        self.backtest.observers.append(self._see)
        self.predicted: dict[str, float] = {}

    def _see(self, joined: Joined, examples: Examples) -> None:
        self.predicted.update(zip(joined.impressions.request_ids, examples.scores["p_click"], strict=True))


def normalized_entropy(truth: Array, predicted: Array) -> float:
    """Expected log loss over that of the true average, which also stands in where there is no model yet."""
    average = np.full(len(truth), truth.mean())
    loss, base = (
        -np.mean(truth * np.log(p) + (1 - truth) * np.log1p(-p))
        for p in (np.where(predicted > 0, predicted, average), average)
    )
    return float(loss / base)


if __name__ == "__main__":
    main()
