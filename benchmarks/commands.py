"""Each command and file format as a new process, on a small and a large input.

python -m benchmarks.commands [--requests 100000] [--seed 104]
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import click

from benchmarks.timing import process_cost, swing_cost
from tests import logs

SMALL = 100


def formats(log: Path) -> dict[str, list[Path]]:
    """The same traffic as other files. The tables have a row for each candidate, and the catalogue beside them."""
    events = list(map(json.loads, log.open()))
    rows, ads = logs.ad_rows(events, clicks_inline=True), [event for event in events if event["type"] == "ad"]
    contents = {
        "JSON array": ("array.json", json.dumps(events).encode()),
        "shuffled JSON Lines": ("shuffled.jsonl", logs.json_lines(logs.shuffled(events))),
        "CSV, a row for each ad": (
            "rows.csv",
            logs.table([row | {"context": json.dumps(row["context"])} for row in rows]),
        ),
        "Parquet, a row for each ad": ("rows.parquet", logs.parquet(rows)),
        "catalogue": ("ads.jsonl", logs.json_lines(ads)),
    }
    paths = {name: log.with_name(file) for name, (file, _) in contents.items()}
    for name, (_, content) in contents.items():
        paths[name].write_bytes(content)
    catalogue = paths.pop("catalogue")
    return {name: [path, catalogue] if "row" in name else [path] for name, path in paths.items()}


def costs(folder: Path, requests: int, seed: int) -> Iterator[tuple[str, float]]:
    log, model = folder / "log.jsonl", folder / "model.swing"
    traffic = ["--requests", requests, "--seed", seed, "--ads", min(5000, requests)]
    yield "`simulate`", swing_cost("simulate", "-o", log, *traffic).cpu_s
    swing_cost("simulate", "-o", f"{log}.gz", *traffic)
    (folder / "request.json").write_text(next(line for line in log.open() if '"impression"' in line))
    commands = {
        "`replay`": ["replay", log],
        "`replay --html --json --decisions`": [
            "replay",
            log,
            *(f"--{name}={folder}/out.{name}" for name in ("html", "json", "decisions")),
        ],
        "`replay --save-model`": ["replay", log, "--save-model", model],
        "`replay`, gzip": ["replay", f"{log}.gz"],
        **{f"`replay`, {name}": ["replay", *paths] for name, paths in formats(log).items()},
        "`check`": ["check", log],
        "`index`": ["index", log, "-o", folder / "index.swing"],
        "`explain`": ["explain", folder / "request.json", "--model", model],
    }
    for name, arguments in commands.items():
        yield name, swing_cost(*arguments, "--set", "input.workers=1").cpu_s


@click.command()
@click.option("--requests", default=100_000)
@click.option("--seed", default=104)
def main(requests: int, seed: int) -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        dict(costs(folder, SMALL, seed))  # so that every kernel is compiled
        small = dict(costs(folder, SMALL, seed))
        starts = {
            "river": lambda: process_cost(sys.executable, "-c", "import river.linear_model"),
            "help": lambda: swing_cost("--help"),
            "replay": lambda: swing_cost("replay", folder / "log.jsonl"),
        }
        rounds = [{name: start().cpu_s for name, start in starts.items()} for _ in range(5)]
        river_s, help_s, replay_s = (median(each[name] for each in rounds) for name in starts)
        click.echo(
            f"Importing river.linear_model takes {river_s:.2f} s of CPU. `swing --help` takes {help_s / river_s:.2f}×"
        )
        click.echo(f"that, and a replay of {SMALL} requests {replay_s / river_s:.2f}×.\n")

        click.echo(f"| CPU seconds | {SMALL} requests | {requests:,} requests |\n|---|--:|--:|")
        for command, cpu_s in costs(folder, requests, seed):
            click.echo(f"| {command} | {small[command]:.1f} | {cpu_s:.1f} |")


if __name__ == "__main__":
    main()
