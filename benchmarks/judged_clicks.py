"""Learning from simulated clicks over real judgments, measured on queries that were never trained on.

python -m benchmarks.judged_clicks train.csv.zip [--seeds 5]
"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.timing import home_depot, simulated_log, swing
from features.jit import Array
from stream.judgments import Judgments
from stream.simulate.judged import JudgedMarket
from stream.simulate.output import write_log
from stream.simulate.settings import Traffic
from stream.simulate.simulator import Simulator

REQUESTS, COVERAGE = 200_000, 0.6


def lift(scores: Array, chances: Array) -> float:
    """In true click chance, of showing the best `COVERAGE` of requests."""
    best = np.argsort(-scores, kind="stable")[: round(COVERAGE * len(scores))]
    return chances[best].mean() / chances.mean() - 1


def replayed(log: Path, *options: object) -> dict:
    swing("replay", log, "--coverage", COVERAGE, "--json", log.with_suffix(".json"), *options)
    return json.loads(log.with_suffix(".json").read_text())


def one_seed(judgments: Judgments, seed: int, per_ad: bool, log: Path) -> list[float]:
    traffic = Traffic(requests=REQUESTS, seed=seed, unseen=0.2, candidates=100, **({"ctr": 0.05} if per_ad else {}))
    blocks = []
    write_log(Simulator(traffic, market=JudgedMarket(judgments, traffic), on_chances=blocks.append).blocks(), log)
    truth = {
        request: chance
        for block in blocks
        for request, group, chance in zip(block.request_ids, block.groups, block.p_always.sum(axis=1), strict=True)
        if group == "unseen"
    }
    result = replayed(log, "--decisions", log.with_name("decisions"), "--set", "features.history=false")
    decisions = {each["request_id"]: each for each in map(json.loads, log.with_name("decisions").open())}
    top_scores = {each["request_id"]: each["ads"][0]["score"] for each in map(json.loads, log.open()) if "ads" in each}

    chances = np.array(list(truth.values()))
    learned = lift(np.array([decisions[request]["p_click"] for request in truth]), chances)
    threshold = lift(np.array([top_scores[request] for request in truth]), chances)
    warm = list(decisions.values())[-result["after_warm_up"]["requests"] :]
    calibration = sum(each["p_click"] for each in warm) / sum(each["clicked"] for each in warm)
    return [learned, threshold, learned / threshold, calibration, result["policies"]["gate"]["coverage"]]


@click.command()
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@click.option("--seeds", default=5)
@click.option("--per-ad", is_flag=True, help="5% of shown ads are clicked, in place of 5% of requests.")
def main(path: Path, seeds: int, per_ad: bool) -> None:
    judgments, rows = home_depot(path), []
    with TemporaryDirectory() as folder, threadpool_limits(1):
        log = Path(folder, "log.jsonl")
        click.echo("seed  learned lift  threshold lift  ratio  predicted/observed  coverage")
        for seed in range(1, seeds + 1):
            rows.append(one_seed(judgments, seed, per_ad, log))
            click.echo("{:4}  {:12.2%}  {:14.2%}  {:5.2f}  {:18.3f}  {:8.3f}".format(seed, *rows[-1]))
        learned, threshold = np.mean(rows, axis=0)[:2]
        click.echo(f"mean  {learned:12.2%}  {threshold:14.2%}  {learned / threshold:5.2f}")

        noise = Traffic(requests=REQUESTS, seed=1, noise=True, slate=10, vary_slate=True)
        for name, figures in replayed(simulated_log(log, noise))["policies"].items():
            click.echo(
                f"noise, {name}: ctr_lift {figures['ctr_lift']:+.1%}, adjusted {figures['adjusted_ctr_lift']:+.1%}"
            )


if __name__ == "__main__":
    main()
