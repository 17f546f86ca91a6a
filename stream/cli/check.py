"""`swing check`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from stream.cli.options import ENCODING, OUTPUT_FILE, STDOUT, WINDOW, protect, rejects_option, with_settings

if TYPE_CHECKING:
    from stream.settings import Settings


@click.command("check", short_help="Say what is wrong with a log.")
@click.argument("files", nargs=-1, required=True)
@click.option("--json", type=OUTPUT_FILE, help="Write the result here; - is standard output.")
@rejects_option
@with_settings(window=WINDOW, encoding=ENCODING)
def command(files: tuple[str, ...], settings: "Settings", json: Path | None, rejects: Path | None) -> None:
    """Say what is wrong with a log before anyone trusts a number from it.

    FILES are files, folders, globs, or - for standard input. The exit status is 1 if no impression can be used.
    """
    from contextlib import ExitStack

    from stream.check.facts import measure
    from stream.check.result import result_of
    from stream.console.progress import Progress
    from stream.files import opened
    from stream.inputs.log import open_log
    from stream.inputs.sources import find_files
    from stream.inputs.survey import Survey
    from stream.replay.set_aside import setting_aside

    protect(find_files(files), [json, rejects], settings)
    with Progress() as progress, setting_aside(progress.say, rejects) as set_aside, ExitStack() as stack:
        survey = Survey(settings.mapping)
        progress.stage("Reading")
        log = stack.enter_context(
            open_log(files, settings, on_reject=set_aside, on_progress=progress.reach, survey=survey)
        )
        progress.stage("Joining", log.requests)
        result = result_of(measure(log, settings, progress.advance), survey, set_aside.count, settings)
    if json:
        with opened(json) as file:
            file.write(result.json())
    click.echo(result.text(), err=STDOUT in (json, rejects))
    if not log.requests:
        raise SystemExit(1)
