"""`swing send`."""

from typing import TYPE_CHECKING

import click

from stream.cli.options import with_settings

if TYPE_CHECKING:
    from stream.settings import Settings

SHOWN_PER_REASON = 5


@click.command("send")
@click.argument("files", nargs=-1, required=True)
@with_settings(brokers=("kafka.brokers", "Kafka's bootstrap servers, as HOST:PORT."))
def command(files: tuple[str, ...], settings: "Settings") -> None:
    """Send logs to Kafka, in time order.

    FILES are anything that `swing replay` reads. Missing topics are created.
    """
    from collections import Counter

    from stream.errors import SwingError
    from stream.inputs.export import contract_records
    from stream.inputs.rejects import Reject
    from stream.kafka.send import Sender

    rejected: Counter[str] = Counter()

    def set_aside(reject: Reject) -> None:
        rejected[reject.reason] += 1
        if rejected[reject.reason] <= SHOWN_PER_REASON:
            click.echo(f"{reject.place}: {reject.message}", err=True)

    with Sender(settings.kafka) as sender:
        for record in contract_records(files, settings, on_reject=set_aside):
            sender.send(record.kind, record.key, record.value)
    if rejected:
        click.echo(f"Not sent: {', '.join(f'{count:,} {reason}' for reason, count in rejected.items())}.", err=True)
    if not sender.sent:
        raise SwingError("there was no usable event to send")
    click.echo(f"Sent {', '.join(f'{count:,} {kind}s' for kind, count in sorted(sender.sent.items()))}.")
