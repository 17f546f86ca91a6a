"""`swing index`: build the statistics ahead of time."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from stream.cli.options import (
    ENCODING,
    INPUT_FILE,
    MODEL_OUTPUT,
    STDOUT,
    TAXONOMY,
    protect,
    rejects_option,
    with_settings,
)

if TYPE_CHECKING:
    from stream.settings import Settings


@click.command("index", short_help="Build the statistics of ads and queries ahead of time.")
@click.argument("files", nargs=-1)
@click.option("-o", "--output", **MODEL_OUTPUT, required=True, help="The model file to write.")
@click.option(
    "--queries", type=INPUT_FILE, multiple=True, help="One query a line, or a table with a query column. Repeatable."
)
@click.option("--query-column", metavar="NAME", help="That column's name, if it is not query.")
@rejects_option
@with_settings(encoding=ENCODING, taxonomy=TAXONOMY)
def command(
    settings: "Settings",
    files: tuple[str, ...],
    output: Path,
    queries: tuple[Path, ...],
    query_column: str | None,
    rejects: Path | None,
) -> None:
    """Build the statistics of a catalogue and a query log, for the setting learning.start_from.

    FILES hold ad events, impressions, or both. Clicks in them are not learned from.
    """
    from contextlib import ExitStack
    from functools import partial

    from stream.console.progress import Progress
    from stream.console.words import listed, printable
    from stream.errors import SwingError
    from stream.index import Indexer, model_file, new_knowledge
    from stream.inputs.log import open_log
    from stream.inputs.queries import read_queries
    from stream.inputs.sources import find_files
    from stream.replay.set_aside import setting_aside

    if not (files or queries):
        raise click.UsageError("Give FILES, --queries, or both.")
    if query_column and not queries:
        raise click.UsageError("--query-column needs --queries.")
    protect([*find_files(files), *queries, settings.features.taxonomy], [output, rejects])
    with Progress() as progress, setting_aside(progress.say, rejects) as set_aside, ExitStack() as stack:
        progress.stage("Reading")
        log = stack.enter_context(open_log(files, settings, on_reject=set_aside, on_progress=progress.reach))
        progress.stage("Indexing", log.requests)
        indexer = Indexer(knowledge := new_knowledge(settings))
        indexer.add_catalogue(log.ads)
        for block in log.impressions():
            indexer.add_impressions(block)
            progress.advance(len(block))
        for path in queries:
            progress.stage(f"Indexing {printable(path.name)}")
            indexer.add_queries(read_queries(path, query_column, settings.input))
    say = partial(click.echo, err=rejects == STDOUT)
    if log.rejected:
        say(f"Left out: {listed(log.rejected)}")
    if not (indexer.ads or indexer.queries):
        raise SwingError("the input holds no ad with text and no query. `swing check` says what it does hold")
    model_file(knowledge, settings).save(output)
    say(f"Ads: {indexer.ads:,}. Queries: {indexer.queries:,}.")
    say(f"To start from them, set learning.start_from to {printable(str(output))}")
