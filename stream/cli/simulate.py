"""`swing simulate`."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import Field, fields
from pathlib import Path
from typing import Any

import click

from stream.cli.options import OUTPUT_FILE
from stream.simulate.settings import Faults, Traffic


def _duration(value: object) -> object:
    from stream.settings.base import seconds

    return seconds(value)


def _option(setting: Field) -> Callable[..., Any]:
    flag, text = f"--{setting.name.replace('_', '-')}", setting.metadata["description"]
    if setting.type is bool:
        return click.option(flag, is_flag=True, help=text)
    if setting.metadata.get("duration"):
        return click.option(flag, type=_duration, metavar="TIME", default=setting.default, show_default=True, help=text)
    kind = setting.type if setting.type in (int, str) else float
    return click.option(flag, type=kind, default=setting.default, show_default=True, help=text)


def _with_simulation_options(function: Callable[..., None]) -> Callable[..., None]:
    for setting in reversed(fields(Traffic) + fields(Faults)):
        function = _option(setting)(function)
    return function


@click.command()
@click.option("-o", "--output", type=OUTPUT_FILE, required=True, help="A .jsonl or .gz file, or - for standard output.")
@click.option("--truth", type=OUTPUT_FILE, help="Write each request's true click chances here, as JSON Lines.")
@click.option("--totals", type=OUTPUT_FILE, help="Write the true totals here, as JSON.")
@_with_simulation_options
def command(output: Path, truth: Path | None, totals: Path | None, **options: Any) -> None:
    """Make seeded traffic with known truth."""
    from stream.files import refuse_overwriting
    from stream.simulate.output import opened, write_log
    from stream.simulate.records import encode
    from stream.simulate.simulator import Simulator

    refuse_overwriting([], [output, truth, totals])
    faults = Faults(**{setting.name: options.pop(setting.name) for setting in fields(Faults)})
    with ExitStack() as stack:
        truth_file = truth and stack.enter_context(opened(truth))
        on_chances = (lambda chances: truth_file.write(chances.lines())) if truth_file else None
        simulator = Simulator(Traffic(**options), faults, on_chances=on_chances)
        write_log(simulator.blocks(), output)
    found = simulator.truth
    if totals:
        with opened(totals) as file:
            file.write(encode(found) + b"\n")
    click.echo(f"{found.requests:,} requests, {found.clicks:,} clicks, revenue {found.revenue:,}", err=True)
