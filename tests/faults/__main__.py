"""`python -m tests.faults [--faults 100] [--seed 0]`."""

import tempfile
import time
from pathlib import Path

import click

from tests.faults.run import run_suite


@click.command()
@click.option("--faults", type=click.IntRange(1), default=100, show_default=True)
@click.option("--seed", default=0, show_default=True)
@click.option("--keep", type=click.Path(path_type=Path), help="A new folder in which to leave the logs.")
def main(faults, seed, keep):
    """Run the fault suite against a Kafka node of its own."""
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as temporary:
        if keep:
            keep.mkdir()
        result = run_suite(
            faults,
            seed,
            keep or Path(temporary),
            lambda line: click.echo(f"{time.monotonic() - started:4.0f} s  {line}"),
        )
    click.echo(f"truth        {result.truth}\nwith faults  {result.disturbed}\nwithout      {result.undisturbed}")
    if failures := result.failures():
        raise click.ClickException("; ".join(failures))
    click.echo(f"{result.faults.total()} faults changed no total.")


if __name__ == "__main__":
    main()
