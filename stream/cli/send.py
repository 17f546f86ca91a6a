"""`swing send`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from stream.cli.options import BROKERS, ENCODING, STDOUT, protect, rejects_option, with_settings

if TYPE_CHECKING:
    from stream.settings import Settings


@click.command("send")
@click.argument("files", nargs=-1, required=True)
@rejects_option
@with_settings(brokers=BROKERS, encoding=ENCODING)
def command(files: tuple[str, ...], rejects: Path | None, settings: "Settings") -> None:
    """Send logs to Kafka, in time order.

    FILES are anything that `swing replay` reads. Missing topics are created.
    """
    from stream.console.progress import Progress
    from stream.console.words import counted
    from stream.errors import SwingError
    from stream.inputs.export import contract_records
    from stream.inputs.sources import find_files
    from stream.kafka.send import Sender
    from stream.replay.set_aside import setting_aside

    protect(find_files(files), [rejects], settings)
    with Progress() as progress, setting_aside(progress.say, rejects) as set_aside, Sender(settings.kafka) as sender:
        progress.stage("Reading")
        for count, record in enumerate(
            contract_records(files, settings, on_reject=set_aside, on_progress=progress.reach)
        ):
            if not count:
                progress.stage("Sending")
            sender.send(record.kind, record.key, record.value)
    if set_aside.count:
        click.echo(f"Not sent: {counted(set_aside.count, 'malformed record')}.", err=True)
    if not sender.sent:
        raise SwingError("there was no usable event to send. `swing check` says what the input holds")
    sent = ", ".join(counted(count, kind) for kind, count in sorted(sender.sent.items()))
    click.echo(f"Sent {sent}.", err=rejects == STDOUT)
