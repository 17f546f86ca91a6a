"""`swing replay`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from stream.cli.options import OUTPUT_FILE, with_settings

if TYPE_CHECKING:
    from stream.settings import Settings


@click.command("replay")
@click.argument("files", nargs=-1, required=True)
@click.option("--json", type=OUTPUT_FILE, help="Write every figure here; - is standard output.")
@click.option("--decisions", type=OUTPUT_FILE, help="Write each request's decision here, as JSON Lines.")
@click.option("--rejects", type=OUTPUT_FILE, help="Write every malformed record here, as JSON Lines.")
@with_settings(
    coverage=("policy.coverage", "Objective: the share of requests that get an ad."),
    keep_revenue=("policy.keep_revenue", "Objective: the share of revenue to keep (0.97)."),
)
def command(
    files: tuple[str, ...], settings: "Settings", json: Path | None, decisions: Path | None, rejects: Path | None
) -> None:
    """Backtest: what withholding ads would have done to CTR and revenue."""
    import sys
    from contextlib import ExitStack

    from stream.errors import SwingError
    from stream.events.catalogue import Catalogue
    from stream.files import refuse_overwriting, whole_file
    from stream.inputs.log import open_log
    from stream.inputs.sources import find_files
    from stream.replay.backtest import Backtest, run
    from stream.replay.decisions import DecisionWriter
    from stream.replay.set_aside import SetAside
    from stream.report.console import show
    from stream.report.progress import Progress
    from stream.report.summary import summarize
    from stream.report.words import listed

    refuse_overwriting(find_files(files), [json, decisions, rejects])
    with ExitStack() as stack, Progress() as progress:
        catalogue = Catalogue(bounded=False)
        backtest = Backtest(settings, catalogue)
        set_aside = SetAside(progress.say, stack.enter_context(whole_file(rejects)) if rejects else None)
        progress.stage("Reading")
        log = stack.enter_context(open_log(files, settings, on_reject=set_aside, on_progress=progress.reach))
        if not log.requests:
            raise SwingError(f"no impression could be used: {listed(log.rejected) or 'the log has none'}")
        if decisions:
            backtest.observers.append(DecisionWriter(stack.enter_context(whole_file(decisions))))
        progress.stage("Learning", log.requests)
        run(log, settings, catalogue, [backtest], progress.advance)
    summary = summarize(backtest.learner.ledger)
    if json == Path("-"):
        sys.stdout.write(summary.json().decode())
    elif json:
        with whole_file(json) as file:
            file.write(summary.json())
    show(summary, stderr=json == Path("-"))
