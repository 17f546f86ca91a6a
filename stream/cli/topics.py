"""`swing topics`."""

from typing import TYPE_CHECKING

import click

from stream.cli.options import BROKERS, with_settings

if TYPE_CHECKING:
    from stream.settings import Settings


@click.command("topics")
@click.option("--dry-run", is_flag=True, help="Print the plan without connecting to Kafka.")
@click.option(
    "--rate", type=click.IntRange(1), default=1000, show_default=True, help="Requests a second, to estimate the disk."
)
@with_settings(
    brokers=BROKERS,
    partitions=("kafka.partitions", "Partitions of new topics, which is how many workers can join."),
)
def command(dry_run: bool, rate: int, settings: "Settings") -> None:
    """Create the topics that are missing. Existing topics are never changed."""
    from datetime import timedelta

    from rich.filesize import decimal
    from rich.table import Column, Table

    from stream.console.tables import plain_console
    from stream.console.words import counted
    from stream.kafka import clients, topics

    kafka = settings.kafka
    planned = topics.source_topics(kafka) + topics.own_topics(kafka)
    table = Table(Column("Topic", no_wrap=True), "Holds", "Partitions", "Retention", "Disk", box=None)
    existing: dict[str, int] = {}
    if not dry_run:
        with clients.plain_errors(kafka):
            existing = topics.partition_counts(kafka, (topic.name for topic in planned))
            created = topics.create_missing(kafka, planned)
    for topic in planned:
        if topic.name in existing:
            table.add_row(topic.name, topic.holds, str(existing[topic.name]), "as it was")
            continue
        retention = str(timedelta(seconds=topic.retention_s)) if topic.retention_s else "for good"
        retention = retention if topic.history_s is None else "compacted"
        disk = decimal(round(topic.disk_bytes(rate))) if topic.bytes_per_request else "-"
        table.add_row(topic.name, topic.holds, str(topic.partitions), retention.removesuffix(", 0:00:00"), disk)
    plain_console(stderr=False).print(table)
    own_disk = decimal(round(sum(topic.disk_bytes(rate) for topic in topics.own_topics(kafka))))
    click.echo(f"\nAt {rate:,} requests a second with 10 candidates, swing's own topics take {own_disk} a replica.")
    click.echo(
        "Nothing was created." if dry_run else f"Created {counted(len(created), 'topic')}; {len(existing)} existed."
    )
