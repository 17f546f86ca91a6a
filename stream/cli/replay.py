"""`swing replay`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from stream.cli.options import (
    BROKERS_IF_KAFKA,
    ENCODING,
    INPUT_FILE,
    MODEL_OUTPUT,
    OUTPUT_FILE,
    STDOUT,
    TAXONOMY,
    WINDOW,
    flag,
    protect,
    rejects_option,
    with_settings,
)

if TYPE_CHECKING:
    from stream.replay.job import Job, Opener
    from stream.report.summary import Summary
    from stream.settings import Settings

_STREAMS = ("json", "html", "decisions", "rejects")
_CONFLICTS = (
    *(("model", other) for other in ("compare", "save", "resume", "save_model")),
    *(("compare", other) for other in ("save", "resume")),
)


def _time_us(value: str) -> int:
    from stream.events.schema import timestamp_us

    return timestamp_us(value)


def _share(value: str) -> float:
    from stream.settings.base import share

    if not 0 < (found := float(str(share(value)))) <= 1:
        raise ValueError("should be above 0 and at most 1, such as 0.1 or 10%")
    return found


@click.command("replay", short_help="Backtest: what withholding ads would have done.")
@click.argument("files", nargs=-1)
@click.option("--json", type=OUTPUT_FILE, help="Write every figure here; - is standard output.")
@click.option("--html", type=OUTPUT_FILE, help="Write the report here, as one page that opens offline.")
@click.option("--decisions", type=OUTPUT_FILE, help="Write each request's decision here, as JSON Lines.")
@rejects_option
@click.option("--details", is_flag=True, help="Add the page's CMS analysis, losses and learning curve to the JSON.")
@click.option("--since", type=_time_us, metavar="TIME", help="Replay impressions from this time (ISO 8601 or epoch).")
@click.option("--until", type=_time_us, metavar="TIME", help="Replay impressions before this time.")
@click.option("--sample", type=_share, metavar="SHARE", help="Replay this share of users, by a stable hash.")
@click.option("--compare", multiple=True, metavar="SECTION.NAME=VALUE,...", help="Try these settings too. Repeatable.")
@click.option("--classifier", multiple=True, metavar="NAME", help="Score this river classifier too. Repeatable.")
@click.option("--model", type=INPUT_FILE, help="Score every request with this saved model.")
@click.option("--save-model", **MODEL_OUTPUT, help="Save the model here, for `swing serve` or --start-from.")
@click.option("--save", **MODEL_OUTPUT, help="Save the backtest here, for --resume.")
@click.option("--resume", type=INPUT_FILE, help="Go on from a saved backtest with the next part of its log.")
@click.option("--kafka", is_flag=True, help="Read the configured topics in place of FILES.")
@with_settings(
    keep_revenue=("policy.keep_revenue", "Objective: the share of revenue to keep (0.97)."),
    coverage=("policy.coverage", "Objective: the share of requests that get an ad."),
    min_value=("policy.min_value", "Objective: the cost of one showing."),
    cms_cutoff=("policy.cms_cutoff", "Drop ads with a lower CMS (auto)."),
    window=WINDOW,
    taxonomy=TAXONOMY,
    encoding=ENCODING,
    start_from=("learning.start_from", "A saved model to go on learning from."),
    brokers=BROKERS_IF_KAFKA,
)
def command(files: tuple[str, ...], settings: "Settings", **options: Any) -> None:
    """Backtest: what withholding ads would have done to CTR and revenue.

    FILES are logs of impressions, clicks and ads, in any order: files, folders, patterns, or - for standard input.
    """
    from stream.console.progress import Progress

    _refuse_contradictions(files, options)
    with Progress() as progress:
        from stream.inputs.sources import find_files
        from stream.replay.job import replay

        job = _job(settings, options)
        outputs = [options[name] for name in (*_STREAMS, "save", "save_model")]
        protect([*find_files(files), job.model, job.resume], outputs, settings, *job.variants.values())
        summary = replay(job, _opener(files, job), progress)
    deliver(summary, settings, options["json"], options["html"], stderr=STDOUT in map(options.get, _STREAMS))


def deliver(
    summary: "Summary",
    settings: "Settings",
    json: Path | None,
    html: Path | None,
    stderr: bool,
    simulated: bool = False,
) -> None:
    from stream.files import opened
    from stream.report.console import show

    if json:
        with opened(json) as file:
            file.write(summary.json())
    if html:
        from stream.report.page import render

        with opened(html) as file:
            file.write(render(summary, settings, simulated).encode())
    show(summary, html if html != STDOUT else None, simulated, stderr)


def _refuse_contradictions(files: tuple[str, ...], options: dict[str, Any]) -> None:
    if bool(files) == options["kafka"]:
        raise click.UsageError("Give either FILES or --kafka.")
    for name, other in _CONFLICTS:
        if options[name] and options[other]:
            raise click.UsageError(f"{flag(name)} cannot be used with {flag(other)}.")
    if options["until"] is not None and (options["since"] or 0) >= options["until"]:
        raise click.UsageError("--since should be before --until, which is not included.")
    if [options[name] for name in _STREAMS].count(STDOUT) > 1:
        raise click.UsageError("Standard output can take one of --json, --html, --decisions and --rejects.")


def _job(settings: "Settings", options: dict[str, Any]) -> "Job":
    from stream.replay.job import Job
    from stream.replay.selection import Selection
    from stream.replay.variants import MAX_VARIANTS, variant_of

    if len(options["compare"]) > MAX_VARIANTS:
        raise click.UsageError(f"--compare can be given at most {MAX_VARIANTS} times.")
    chosen = {"since_us": options["since"], "until_us": options["until"], "sample": options["sample"]}
    return Job(
        settings=settings,
        selection=Selection(**{name: value for name, value in chosen.items() if value is not None}),
        variants={changes: variant_of(settings, changes) for changes in options["compare"]},
        classifiers=options["classifier"],
        detailed=bool(options["details"] or options["html"]),
        **{name: options[name] for name in ("model", "resume", "decisions", "rejects", "save", "save_model")},
    )


def _opener(files: tuple[str, ...], job: "Job") -> "Opener":
    from functools import partial

    from stream.inputs.log import open_log
    from stream.replay.threads import import_models

    if files:
        return partial(open_log, files, job.settings, meanwhile=import_models)
    from stream.kafka.history import open_topics

    return partial(open_topics, job.settings, job.selection.since_us, job.selection.until_us)
