"""`swing worker`."""

from typing import TYPE_CHECKING

import click

from stream.cli.options import BROKERS, WINDOW, with_settings
from stream.metrics.status import ROLES

if TYPE_CHECKING:
    from stream.settings import Settings


@click.command("worker")
@click.option("--role", "roles", type=click.Choice(ROLES), multiple=True, help="Take only this role. Repeatable.")
@with_settings(
    brokers=BROKERS,
    metrics_port=("kafka.metrics_port", "The port for /metrics and /healthz (9108)."),
    window=WINDOW,
)
def command(roles: tuple[str, ...], settings: "Settings") -> None:
    """Join, learn and measure from Kafka, until stopped.

    Workers with the same settings share the work and one model. SIGTERM commits and leaves the group.
    """
    import signal

    from stream import logs
    from stream.kafka.monitor import serving
    from stream.kafka.worker import Worker

    logs.configure()
    worker = Worker(settings, roles or ROLES)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: worker.stop())
    with serving(settings.kafka, worker.metrics.registry, worker.status) as port:
        logs.info("started", f"Metrics are at http://{settings.kafka.metrics_host}:{port}/metrics", port=port)
        worker.run()
    logs.info("stopped", "Stopped")
