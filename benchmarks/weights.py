"""Holds the weighted estimates of a replay against those of `obp`, on the Open Bandit Dataset.

pip install --no-deps obp
python benchmarks/weights.py bts-all.csv.gz random-all.csv.gz

A target policy's choice is each request's planned slate. It was shown if the logging policy chose the same.
"""

import importlib
import importlib.util
import json
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType, SimpleNamespace

import click
import numpy as np
import pandas as pd

from features.jit import Array
from stream.events.catalogue import Catalogue
from stream.inputs.log import open_log
from stream.lift.figures import PolicyFigures, policy_figures
from stream.pipeline.scorer import MIN_P_SHOW
from stream.replay.backtest import Backtest, run
from stream.settings import load_settings

TOLERANCE = 1e-6
"""Chances are stored as 32-bit floats."""


@cache
def obp_estimators() -> ModuleType:
    """Only the module of estimators. The rest of `obp` needs PyTorch and more, which these never call."""
    sys.modules.setdefault("torch", SimpleNamespace(Tensor=type("Tensor", (), {}), tensor=None))
    for package in ("obp", "obp.ope"):
        sys.modules[package] = importlib.util.module_from_spec(importlib.util.find_spec(package))
    return importlib.import_module("obp.ope.estimators")


def targets(rows: pd.DataFrame) -> dict[str, Array]:
    logged = rows["item_id"].to_numpy()
    return {
        "the most clicked item": np.full(len(rows), np.bincount(logged, rows["click"]).argmax()),
        "the logged item, if even": logged - logged % 2,
        "the logged item": logged,
    }


def events(rows: pd.DataFrame, target: Array) -> Iterator[dict]:
    for number, (row, item) in enumerate(zip(rows.itertuples(), target.tolist(), strict=True)):
        same, common = row.item_id == item, {"request_id": number, "ts": row.timestamp}
        # The dataset has the chance of the logged item only. That of a slate which was not shown enters no sum.
        decision = {"planned": [item], "p_show": row.propensity_score if same else 0.5}
        yield {"type": "impression", **common, "ads": [{"id": item}], "shown": [item] * same, "decision": decision}
        if same and row.click:
            yield {"type": "click", **common, "ad_id": item}


def replayed(rows: pd.DataFrame, target: Array) -> PolicyFigures:
    settings, catalogue = load_settings(environ={}), Catalogue(False)
    backtest = Backtest(settings, catalogue)
    with TemporaryDirectory() as folder:
        path = Path(folder, "log.jsonl")
        path.write_text("\n".join(map(json.dumps, events(rows, target))))
        with open_log([str(path)], settings, on_reject=print) as log:
            run(log, settings, catalogue, [backtest], lambda _: None)
    return policy_figures(backtest.learner.ledger.tally)["always"]


def by_obp(rows: pd.DataFrame, target: Array) -> tuple[float, float]:
    """Inverse probability weighting, and its self-normalised form. Both with swing's cap on weights."""
    estimators = obp_estimators()
    given = {
        "reward": rows["click"].to_numpy(),
        "action": rows["item_id"].to_numpy(),
        "pscore": np.maximum(rows["propensity_score"].to_numpy(), MIN_P_SHOW),
        "action_dist": np.eye(rows["item_id"].max() + 1)[target, :, None],
    }
    kinds = estimators.InverseProbabilityWeighting, estimators.SelfNormalizedInverseProbabilityWeighting
    return tuple(kind().estimate_policy_value(**given) for kind in kinds)


@click.command(help=__doc__)
@click.argument("logs", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
def main(logs: list[Path]) -> None:
    worst = 0.0
    for path in logs:
        rows = pd.read_csv(path)
        click.echo(f"{path.name}: {(rows['propensity_score'] < MIN_P_SHOW).sum()} of {len(rows)} weights are capped")
        for name, target in targets(rows).items():
            figures = replayed(rows, target)
            ours = figures.clicks / len(rows), figures.ctr
            for kind, own, theirs in zip(("IPW", "SNIPW"), ours, by_obp(rows, target), strict=True):
                worst = max(worst, abs(own / theirs - 1))
                click.echo(f"  {name:26}{kind:6} swing {own:.9f}  obp {theirs:.9f}")
    click.echo(f"largest relative difference: {worst:.1e}")
    sys.exit(int(worst > TOLERANCE))


if __name__ == "__main__":
    main()
