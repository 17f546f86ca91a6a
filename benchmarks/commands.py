"""Each command and file format as a new process, on a small and a large input.

python -m benchmarks.commands [--requests 100000] [--seed 104] [--broker HOST:PORT]
"""

import json
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory

import click

from benchmarks.timing import process_cost, swing_cost
from benchmarks.worker import Bench
from stream import Gate
from stream.index import model_file
from stream.pipeline.knowledge import ModelFile
from stream.serving.topics import models_topic
from stream.settings import load_settings
from stream.settings.kafka import KINDS
from tests import logs
from tests.broker import Broker
from tests.workers import Fleet, Totals, eventually

SMALL = 100
PATIENCE_S = 600
REQUESTS_PER_JUDGED_QUERY = 50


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


def judgments(log: Path, queries: int) -> Path:
    """Simulated grades for the candidates of the log's first queries: words in common, and noise."""
    events, random = list(map(json.loads, log.open())), Random(0)
    titles = {event["id"]: event["title"] for event in logs.of_kind(events, "ad")}
    sets = {event["query"]: event["ads"] for event in logs.of_kind(events, "impression")}
    rows = [
        {"query": query, "title": titles[ad["id"]], "score": ad["score"]}
        | {"grade": len({*query.split()} & {*titles[ad["id"]].lower().split()}) + random.randrange(3)}
        for query, ads in list(sets.items())[:queries]
        for ad in ads
    ]
    log.with_name("judgments.csv").write_bytes(logs.table(rows))
    return log.with_name("judgments.csv")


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
        f"`evaluate`, a query for {REQUESTS_PER_JUDGED_QUERY} requests and at least 50": [
            "evaluate",
            judgments(log, max(requests // REQUESTS_PER_JUDGED_QUERY, 50)),
        ],
    }
    for name, arguments in commands.items():
        yield name, swing_cost(*arguments, "--set", "input.workers=1").cpu_s


def on_kafka(folder: Path, broker: str) -> Iterator[tuple[str, float]]:
    """With the log and the model that `costs` left in `folder`."""
    bench, log = Bench(broker, folder), folder / "log.jsonl"
    environment = bench.environment | {"SWING_KAFKA_PREFIX": f"{bench.name}-own"}
    settings = load_settings(environ=environment)
    topics = [f"--set=kafka.{name}={getattr(settings.kafka, name)[0]}" for name in ("brokers", *KINDS.values())]
    sent = swing_cost("send", log, *topics)
    yield "`send`, CPU", sent.cpu_s
    yield "`send`", sent.wall_s

    totals = Totals.of_replay(log, environment={})
    with Fleet(environment, folder) as fleet:
        worker = fleet.start()
        fleet.reaches(totals, PATIENCE_S)
        for number in (signal.SIGTERM, signal.SIGKILL):
            started_s = time.perf_counter()
            worker.stop(number)
            worker = fleet.start()
            fleet.reaches(totals, PATIENCE_S)
            yield f"A worker's restart after {number.name}, until it has the totals", time.perf_counter() - started_s
        worker.stop()  # a killed one may leave a transaction open, which holds up readers of the models

    knowledge = ModelFile.load(folder / "model.swing").knowledge
    model_file(knowledge, settings)  # so that no import is timed
    with Gate(kafka=True, settings=settings) as gate, models_topic(settings.kafka) as models:
        eventually(lambda: gate.status().ready)
        started_s = time.perf_counter()
        models.pin(model_file(knowledge, settings).version)
        yield "Publishing a version with new statistics", time.perf_counter() - started_s
        eventually(lambda: gate.status().pinned)
        yield "The same, until a gate decides by it", time.perf_counter() - started_s


def table(title: str, requests: int, small: dict[str, float], large: Iterator[tuple[str, float]]) -> None:
    click.echo(f"\n| {title} | {SMALL} requests | {requests:,} requests |\n|---|--:|--:|")
    for name, seconds in large:
        click.echo(f"| {name} | {small[name]:.1f} | {seconds:.1f} |")


@click.command()
@click.option("--requests", default=100_000)
@click.option("--seed", default=104)
@click.option("--broker", metavar="HOST:PORT", help="Use this broker instead of starting one.")
def main(requests: int, seed: int, broker: str | None) -> None:
    with ExitStack() as exits:
        folder, large = (Path(exits.enter_context(TemporaryDirectory())) for _ in range(2))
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
        click.echo(f"that, and a replay of {SMALL} requests {replay_s / river_s:.2f}×.")
        table("CPU seconds", requests, small, costs(large, requests, seed))

        broker = broker or exits.enter_context(Broker(folder)).address
        dict(on_kafka(folder, broker))  # so that the broker is warm too
        table("Seconds on Kafka", requests, dict(on_kafka(folder, broker)), on_kafka(large, broker))


if __name__ == "__main__":
    main()
