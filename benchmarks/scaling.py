"""How `swing replay` grows with events, ads and vocabulary, and what a second core gives it (Linux).

python -m benchmarks.scaling [--requests 200000] [--seed 103]
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import click

from benchmarks.timing import Cost, process_cost, swing_cost


def cores(log: Path) -> None:
    one, two, both = (log.with_name(name) for name in ("one.json", "two.json", "both.json"))

    def replay_on(cpus: str, result: Path) -> Cost:
        return process_cost("taskset", "-c", cpus, sys.executable, "-m", "stream", "replay", log, "--json", result)

    one_s, two_s = replay_on("0", one).wall_s, replay_on("0,1", two).wall_s
    start = time.perf_counter()
    with ThreadPoolExecutor() as pool:
        list(pool.map(replay_on, "01", (one, both)))
    ceiling = 2 * one_s / (time.perf_counter() - start)
    same = "the same" if one.read_bytes() == two.read_bytes() else "a DIFFERENT"
    click.echo(f"\nTwo cores: {one_s / two_s:.2f}× in wall time ({one_s:.1f} s, {two_s:.1f} s), with {same} result.")
    click.echo(f"Two independent replays at once get {ceiling:.2f}× from this machine.")


@click.command()
@click.option("--requests", default=200_000)
@click.option("--seed", default=103)
def main(requests: int, seed: int) -> None:
    cases = {
        "usual": ["--requests", requests, "--ads", 5000, "--names", 2000],
        "ten times the ads": ["--requests", requests, "--ads", 50_000, "--names", 2000],
        "ten times the brand and model names": ["--requests", requests, "--ads", 5000, "--names", 20_000],
        "three times the events": ["--requests", 3 * requests, "--ads", 5000, "--names", 2000],
        "ten times the events": ["--requests", 10 * requests, "--ads", 5000, "--names", 2000],
    }
    click.echo("| Log | CPU s | against usual | peak MB |\n|---|--:|--:|--:|")
    with TemporaryDirectory() as folder:
        log, usual_s = Path(folder, "log.jsonl"), 0.0
        for name, options in cases.items():
            swing_cost("simulate", "-o", log, "--seed", seed, *options)
            costs = [swing_cost("replay", log) for _ in range(1 if "events" in name else 3)]
            cpu_s = median(cost.cpu_s for cost in costs)
            usual_s = usual_s or cpu_s
            click.echo(f"| {name} | {cpu_s:.1f} | {cpu_s / usual_s:.1f}× | {costs[-1].peak_mb:.0f} |")
        cores(log)


if __name__ == "__main__":
    main()
