"""`swing replay` against a plain river pipeline and an expert's, on the same JSON Lines, on one core.

python -m benchmarks.replay [--judgments train.csv.zip] [--only TEXT] [--rounds 1] [--seed 101]
"""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import click
from threadpoolctl import threadpool_limits

from benchmarks.peers import expert, plain_river
from benchmarks.timing import home_depot, simulated_log, swing, timed
from stream.simulate.settings import Traffic

TEN, HUNDRED = Traffic(requests=60_000, rate=10), Traffic(requests=20_000, rate=4, candidates=100)
CASES = {
    "10 candidates, queries, catalogue": TEN,
    "10 candidates, queries, inline": replace(TEN, inline=True),
    "100 candidates, queries, catalogue": HUNDRED,
    "100 candidates, queries, inline": replace(HUNDRED, inline=True),
    "10 candidates, pages, catalogue": replace(TEN, requests=30_000, rate=5, pages=1.0),
    "100 candidates, pages, catalogue": replace(HUNDRED, pages=1.0),
    "10 candidates, 50,000 ads, catalogue": replace(TEN, ads=50_000, queries=200_000, names=20_000),
}
REAL_TEXT = "Home Depot text, catalogue"
OWN_RUNS = 3
"""Of swing in each round: its runs are short, so one alone would be noisy."""


def measure(log: Path, rounds: int) -> str:
    result = log.with_suffix(".json")
    own, plain, best, answers = [], [], [], []
    for _ in range(rounds):
        for times, peer in ((plain, plain_river), (best, expert)):
            times.append(timed(lambda peer=peer: answers.append(peer.replay(log))))
            own += [
                timed(partial(swing, "replay", log, "--json", result, "--set", "input.workers=1"))
                for _ in range(OWN_RUNS)
            ]
    totals = json.loads(result.read_text())
    if any((answer.requests, answer.clicks) != (totals["requests"], totals["clicks"]) for answer in answers):
        raise click.ClickException(f"{log}: swing and its peers count differently")
    own_us, plain_us, best_us = (median(times) / totals["requests"] * 1e6 for times in (own, plain, best))
    return f"{own_us:.1f} | {plain_us:,.0f} | {best_us:,.0f} | {plain_us / own_us:.1f}× | {best_us / own_us:.1f}×"


@click.command()
@click.option("--judgments", type=click.Path(exists=True, path_type=Path), help="Home Depot's train.csv.zip.")
@click.option("--only", default="", help="Run the cases that have this in their name.")
@click.option("--rounds", default=1)
@click.option("--seed", default=101)
def main(judgments: Path | None, only: str, rounds: int, seed: int) -> None:
    cases = CASES | ({REAL_TEXT: TEN} if judgments else {})
    click.echo("| µs of CPU per request | swing | plain river | expert | against plain | against expert |")
    click.echo("|---|--:|--:|--:|--:|--:|")
    with TemporaryDirectory() as folder, threadpool_limits(1):
        log = simulated_log(Path(folder, "log.jsonl"), Traffic(requests=3000, rate=1, ads=100))
        for warm_up in (partial(swing, "replay"), plain_river.replay, expert.replay):
            warm_up(log)
        for name, traffic in cases.items():
            if only in name:
                simulated_log(log, replace(traffic, seed=seed), home_depot(judgments) if name == REAL_TEXT else None)
                click.echo(f"| {name} | {measure(log, rounds)} |")


if __name__ == "__main__":
    main()
