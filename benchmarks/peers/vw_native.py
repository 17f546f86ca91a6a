"""Scoring and learning alone: Vowpal Wabbit's native driver on given feature rows, from text and from its cache."""

import time
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson
from vowpalwabbit import Workspace

LOGISTIC = "--quiet --loss_function logistic"
SWEEP = tuple(
    f"{rule} --learning_rate {rate}"
    for rule, rate in (
        *product([""], (0.015, 0.05, 0.15, 0.5, 1.5)),
        *product(["--sgd --power_t 0"], (0.0001, 0.0005, 0.002)),
    )
)
"""VW's default rule (adaptive, normalised, invariant), and plain SGD, which is quicker and needs scaled rows."""


class Run(NamedTuple):
    options: str
    cpu_s: float
    """Of both of the driver's threads."""
    log_loss: float
    """Progressive: each row is scored before it is learnt."""


class Comparison(NamedTuple):
    text: Run
    cache: Run


def anonymous(row: np.ndarray) -> str:
    """A dense row in VW's shortest text form, where a feature's place is its name."""
    numbers = orjson.dumps(row.astype(np.float32).round(5), option=orjson.OPT_SERIALIZE_NUMPY)
    return ":" + numbers[1:-1].decode().replace(",", " :")


def measure(rows: np.ndarray, clicked: np.ndarray, folder: Path) -> Comparison:
    """Tune on these rows, then time the best options. Writing the text and the cache into `folder` is not timed."""
    text, cache = folder / "rows.vw", folder / "rows.cache"
    rate = float(np.clip(np.mean(clicked), 1e-4, 1 - 1e-4))
    base = np.log(rate / (1 - rate))  # an offset on every prediction: VW's way to start at the base rate
    with text.open("w") as file:
        file.writelines(
            f"{1 if label else -1} 1 {base:.4f} |f {anonymous(row)}\n" for row, label in zip(rows, clicked, strict=True)
        )
    from_text = ["--data", str(text)]
    from_cache = [*from_text, "--cache_file", str(cache)]
    _drive([*from_cache, "--kill_cache"], "")
    best = min((_drive(from_cache, options) for options in SWEEP), key=lambda run: run.log_loss)
    return Comparison(_drive(from_text, best.options), _drive(from_cache, best.options))


def _drive(source: list[str], options: str) -> Run:
    start = time.process_time()
    workspace = Workspace(arg_list=[*LOGISTIC.split(), *source, *options.split()])
    run = Run(
        options.strip(), time.process_time() - start, workspace.get_sum_loss() / workspace.get_weighted_examples()
    )
    workspace.finish()
    return run
