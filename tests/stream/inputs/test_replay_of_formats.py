import json

import pytest
from click.testing import CliRunner

from stream.cli import main
from tests.logs import FLAGS, FORMATS, traffic, write_files

EVENTS = traffic(2500)


def replay(name, folder, **more_flags):
    flags = FLAGS.get(name, {}) | {"join.window": "2m", "policy.coverage": 0.6, "learning.batch": 64} | more_flags
    outputs = {option: folder / option for option in ("json", "decisions")}
    arguments = ["replay", str(write_files(folder / "in", FORMATS[name](EVENTS)))]
    arguments += [f"--{option}={path}" for option, path in outputs.items()]
    result = CliRunner().invoke(main, arguments + [f"--set={setting}={value}" for setting, value in flags.items()])
    assert result.exit_code == 0, result.output
    figures = json.loads(outputs["json"].read_text())
    compared = ("records", "requests", "clicks", "revenue", "rejected", "models", "policies")
    return {name: figures[name] for name in compared}, outputs["decisions"].read_text().splitlines()


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    figures, decisions = replay("lines", tmp_path_factory.mktemp("clean"))
    prices = [event["price"] for event in EVENTS if event["type"] == "click"]
    assert (figures["requests"], figures["clicks"], figures["revenue"]) == (2500, len(prices), round(sum(prices), 2))
    assert 0 < figures["policies"]["gate"]["coverage"] < 1
    return figures, decisions


@pytest.mark.parametrize("name", ["shuffled", "shuffled tsv", "german", "zipped parquet", "mapped"])
def test_another_format_and_order_sorted_on_disk_gives_the_same_totals_and_decisions(name, clean, tmp_path):
    assert replay(name, tmp_path, **{"input.memory_mb": 0.3}) == clean
