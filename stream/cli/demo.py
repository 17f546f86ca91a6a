"""`swing demo`."""

from pathlib import Path

import click

from stream.cli.options import OUTPUT_FILE, STDOUT
from stream.cli.replay import deliver

REQUESTS = 120_000


@click.command("demo", short_help="Backtest simulated traffic, and write the report.")
@click.option("--html", type=OUTPUT_FILE, default="swing-report.html", show_default=True, help="Where the report goes.")
@click.option("--requests", type=click.IntRange(1), default=REQUESTS, show_default=True, help="How many to simulate.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Another seed is another world.")
def command(html: Path, requests: int, seed: int) -> None:
    """Simulate traffic, learn from it, print the result and write the report."""
    from stream.console.progress import Progress

    with Progress() as progress:
        progress.stage("Simulating traffic", requests)
        from functools import partial
        from tempfile import TemporaryDirectory

        from stream.files import refuse_overwriting
        from stream.inputs.log import open_log
        from stream.replay.job import Job, replay
        from stream.settings import Settings
        from stream.simulate.output import write_log
        from stream.simulate.settings import Traffic
        from stream.simulate.simulator import Simulator

        refuse_overwriting([], [html])
        settings = Settings()
        with TemporaryDirectory(prefix="swing-demo-") as folder:
            log = Path(folder, "simulated.jsonl")
            traffic = Traffic(requests=requests, seed=seed)
            write_log(Simulator(traffic, on_chances=lambda block: progress.advance(len(block.ts_ms))).blocks(), log)
            summary = replay(Job(settings=settings, detailed=True), partial(open_log, [log], settings), progress)
    deliver(summary, settings, None, html, stderr=html == STDOUT, simulated=True)
