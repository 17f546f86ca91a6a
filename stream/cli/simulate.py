"""`swing simulate`."""

import signal
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import Field, fields
from datetime import UTC, datetime, timedelta
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

import click

from stream.cli.options import BROKERS_IF_KAFKA, INPUT_FILE, OUTPUT_FILE, column_name, flag, protect, with_settings
from stream.console.words import counted
from stream.simulate.settings import MAX_REQUESTS, WORLD_ONLY, Faults, Traffic

if TYPE_CHECKING:
    from stream.settings import Settings
    from stream.simulate.market import Market

_NEEDS = {
    "backfill": "realtime",
    "brokers": "kafka",
    "unseen": "judgments",
    "column": "judgments",
    "encoding": "judgments",
    "outage": "outage_at",
    "annoyance": "outcomes",
}
_CONFLICTS = [
    ("output", "kafka"),
    ("start", "realtime"),
    ("clicked", "ctr"),
    *((name, "judgments") for name in WORLD_ONLY),
]


def _duration(value: object) -> object:
    from stream.settings.base import seconds

    return seconds(value)


def _option(setting: Field) -> Callable[..., Any]:
    name, text = flag(setting.name), setting.metadata["description"]
    if setting.type is bool:
        return click.option(name, is_flag=True, help=text)
    if setting.metadata.get("duration"):
        return click.option(name, type=_duration, metavar="TIME", default=setting.default, show_default=True, help=text)
    kind = setting.type if setting.type in (int, str) else float
    return click.option(name, type=kind, default=setting.default, show_default=True, help=text)


def _with_simulation_options(function: Callable[..., None]) -> Callable[..., None]:
    for setting in reversed(fields(Traffic) + fields(Faults)):
        function = _option(setting)(function)
    return function


@click.command("simulate")
@click.option("-o", "--output", type=OUTPUT_FILE, help="A .jsonl or .gz file, or - for standard output.")
@click.option("--kafka", is_flag=True, help="Send to the configured topics instead.")
@click.option("--truth", type=OUTPUT_FILE, help="Write each request's true click chances here, as JSON Lines.")
@click.option("--totals", type=OUTPUT_FILE, help="Write the true totals here, as JSON.")
@click.option("--realtime", is_flag=True, help="Follow the wall clock, until stopped or --requests is reached.")
@click.option("--backfill", type=_duration, default=0.0, metavar="TIME", help="With --realtime, start this long ago.")
@click.option("--gate", metavar="URL", help="Show what `swing serve` at this address decides.")
@click.option("--gate-token", envvar="GATE_TOKEN", show_envvar=True, help="The gate's bearer token.")
@click.option("--judgments", type=INPUT_FILE, help="Take queries, ads and relevance from this file of graded pairs.")
@click.option(
    "--column", multiple=True, type=column_name, metavar="NAME=THEIRS", help="Its own name for query, title or grade."
)
@click.option("--encoding", default="utf-8", show_default=True, help="Its text encoding.")
@_with_simulation_options
@with_settings(brokers=BROKERS_IF_KAFKA)
def command(settings: "Settings", output: Path | None, truth: Path | None, totals: Path | None, **options: Any) -> None:
    """Make seeded traffic with known truth."""
    from stream.files import opened
    from stream.simulate.live import HttpGate, paced
    from stream.simulate.output import send_log, write_log
    from stream.simulate.records import encode
    from stream.simulate.simulator import Simulator

    _refuse_contradictions()
    if output and {".csv", ".tsv", ".parquet", ".zst", ".bz2", ".xz", ".zip"} & set(output.suffixes):
        raise click.UsageError(f"{output}: the traffic is JSON Lines, so name a .jsonl or .jsonl.gz file.")
    protect([options["judgments"]], [output, truth, totals], settings)
    if options["realtime"]:
        options["start"] = (datetime.now(UTC) - timedelta(seconds=min(options["backfill"], 1e9))).isoformat()
        options["requests"] = options["requests"] if _given("requests") else MAX_REQUESTS
    traffic = Traffic(**{setting.name: options[setting.name] for setting in fields(Traffic)})
    faults = Faults(**{setting.name: options[setting.name] for setting in fields(Faults)})
    gate = HttpGate(options["gate"], options["gate_token"], _say) if options["gate"] else None
    with ExitStack() as stack:
        file = stack.enter_context(opened(truth)) if truth else None
        on_chances = (lambda chances: file.write(chances.lines())) if file else None
        simulator = Simulator(traffic, faults, market=_market(traffic, options), decide=gate, on_chances=on_chances)
        blocks = paced(simulator, _stop_on_signal()) if options["realtime"] else simulator.blocks()
        if output:
            write_log(blocks, output)
        else:
            send_log(blocks, settings.kafka)
    found = simulator.truth
    if totals:
        with opened(totals) as totals_file:
            totals_file.write(encode(found) + b"\n")
    _say(f"{counted(found.requests, 'request')}, {counted(found.clicks, 'click')}, revenue {found.revenue:,}")


def _given(name: str) -> bool:
    return click.get_current_context().get_parameter_source(name) is click.core.ParameterSource.COMMANDLINE


def _refuse_contradictions() -> None:
    if not (_given("output") or _given("kafka")):
        raise click.UsageError("Say where the traffic goes: -o FILE or --kafka.")
    for name, needed in _NEEDS.items():
        if _given(name) and not _given(needed):
            raise click.UsageError(f"{flag(name)} needs {flag(needed)}.")
    for name, other in _CONFLICTS:
        if _given(name) and _given(other):
            raise click.UsageError(f"{flag(name)} cannot be used with {flag(other)}.")


def _market(traffic: Traffic, options: dict[str, Any]) -> "Market | None":
    if not options["judgments"]:
        return None
    from stream.judgments import read_judgments
    from stream.settings import load_settings
    from stream.simulate.judged import JudgedMarket

    reading = load_settings(flags={"input.encoding": options["encoding"]}).input
    return JudgedMarket(read_judgments(options["judgments"], dict(options["column"]), reading), traffic)


def _stop_on_signal() -> Event:
    stop = Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    return stop


def _say(message: str) -> None:
    click.echo(message, err=True)
