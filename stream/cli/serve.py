"""`swing serve`."""

from typing import TYPE_CHECKING

import click

from stream.cli.options import ADS, BROKERS, with_settings

if TYPE_CHECKING:
    from stream.settings import Settings


@click.command("serve")
@with_settings(
    model=("serve.model", "A model file, read again when it is replaced. Without one, Kafka is followed."),
    ads=ADS,
    brokers=BROKERS,
    host=("serve.host", "The address to listen on (127.0.0.1). All but loopback need SWING_SERVE_TOKEN."),
    port=("serve.port", "The port to listen on (8080)."),
)
def command(settings: "Settings") -> None:
    """Answer ad servers over HTTP.

    POST an impression to /v1/decide, show the answer's `shown`, and log it and `decision` with the impression.
    /openapi.json describes the rest.
    """
    from stream import logs
    from stream.serving.server import serve

    logs.configure()
    serve(settings)
