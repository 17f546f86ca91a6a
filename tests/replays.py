"""`swing replay` on logs that tests write."""

import json
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
from click.testing import CliRunner

from stream.cli import main
from stream.events.blocks import key
from stream.policy.arms import in_holdout
from stream.simulate.settings import Traffic
from stream.simulate.simulator import Simulator

SMALL = {"ads": 200, "queries": 500, "names": 200, "users": 2000, "candidates": 4, "clicked": 0.3, "window": 60}
"""Traffic that a model learns from within a few thousand requests, given `QUICK`."""
QUICK = ("--window", "60", "--set", "join.grace=10")


def simulator(requests, faults=None, decide=None, **traffic):
    return Simulator(Traffic(requests=requests, **SMALL | traffic), faults, decide=decide)


def write(path, records):
    lines = (each if isinstance(each, bytes) else json.dumps(each).encode() for each in records)
    path.write_bytes(b"".join(line + b"\n" for line in lines))
    return path


def swing(*arguments, env=None):
    return CliRunner().invoke(
        main, list(map(str, arguments)), env={"COLUMNS": "80"} | (env or {}), catch_exceptions=False
    )


@dataclass
class Replayed:
    text: str
    console: str

    @property
    def json(self):
        return json.loads(self.text)

    @property
    def revenue(self):
        return json.loads(self.text, parse_float=Decimal)["revenue"]

    @property
    def words(self):
        return " ".join(self.console.split())


def replay(*arguments, env=None):
    result = swing("replay", *arguments, "--json", "-", env=env)
    assert result.exit_code == 0, result.output
    return Replayed(result.stdout, result.stderr)


def lines_of(path):
    return list(map(json.loads, path.read_text().splitlines()))


def coin_gate(p_show, holdout=0.3, logs_chance=True):
    """A live gate that knows nothing: outside the holdout, it shows a slate with the chance `p_show`."""
    random = np.random.default_rng(0)

    def answer(planned, held_out):
        chance = 1.0 if held_out else p_show
        shown = planned if random.random() < chance else []
        version = f"1:coverage={p_show},holdout={holdout}"
        decision = {"arm": "holdout" if held_out else "treatment", "planned": planned, "model_version": version}
        return {"shown": shown, "decision": decision | ({"p_show": chance} if logs_chance else {})}

    def decide(impressions):
        held_out = in_holdout(np.array([key(each["user_id"]) for each in impressions], np.uint64), holdout)
        return [answer(each["shown"], held) for each, held in zip(impressions, held_out, strict=True)]

    return decide
