"""`swing check`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from stream.cli.options import OUTPUT_FILE, with_settings

if TYPE_CHECKING:
    from stream.settings import Settings


@click.command("check")
@click.argument("files", nargs=-1, required=True)
@click.option("--json", type=OUTPUT_FILE, help="Write the result here; - is standard output.")
@click.option("--rejects", type=OUTPUT_FILE, help="Write every malformed record here, as JSON Lines.")
@with_settings(
    window=("join.window", "How long after an impression a click still joins it (10m)."),
    encoding=("input.encoding", "The encoding of text files (utf-8)."),
)
def command(files: tuple[str, ...], settings: "Settings", json: Path | None, rejects: Path | None) -> None:
    """Say what is wrong with a log before anyone trusts a number from it.

    FILES are files, folders, globs, or - for standard input. The exit status is 1 if no impression can be used.
    """
    from contextlib import ExitStack

    from stream.check.facts import measure
    from stream.check.result import result_of
    from stream.console.progress import Progress
    from stream.files import refuse_overwriting, whole_file
    from stream.inputs.log import open_log
    from stream.inputs.sources import find_files
    from stream.inputs.survey import Survey
    from stream.replay.set_aside import SetAside

    config = click.get_current_context().params["config"]
    refuse_overwriting([*find_files(files), config, settings.features.taxonomy], [json, rejects])
    with ExitStack() as stack, Progress() as progress:
        survey = Survey(settings.mapping)
        set_aside = SetAside(progress.say, stack.enter_context(whole_file(rejects)) if rejects else None)
        progress.stage("Reading")
        log = stack.enter_context(
            open_log(files, settings, on_reject=set_aside, on_progress=progress.reach, survey=survey)
        )
        progress.stage("Joining", log.requests)
        result = result_of(measure(log, settings, progress.advance), survey, set_aside.count, settings)
    if json == Path("-"):
        click.echo(result.json(), nl=False)
    elif json:
        with whole_file(json) as file:
            file.write(result.json())
    click.echo(result.text(), err=json == Path("-"))
    if not log.requests:
        raise SystemExit(1)
