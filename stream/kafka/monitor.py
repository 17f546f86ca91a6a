"""A worker's HTTP endpoints: `/metrics` for Prometheus, and `/healthz`."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from threading import Thread
from wsgiref.simple_server import WSGIRequestHandler, make_server
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import CollectorRegistry, make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer

from stream.errors import SwingError
from stream.metrics.status import Status
from stream.settings.kafka import KafkaSettings


class _Quiet(WSGIRequestHandler):
    timeout = 10

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def serving(kafka: KafkaSettings, registry: CollectorRegistry, status: Status) -> Iterator[int]:
    """Serve in the background. Gives the port."""
    metrics = make_wsgi_app(registry)

    def answer(request: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        if request["PATH_INFO"] != "/healthz":
            return metrics(request, start)
        problems = status.problems(time.time())
        start("503 Service Unavailable" if problems else "200 OK", [("Content-Type", "text/plain; charset=utf-8")])
        return [f"{line}\n".encode() for line in problems or ["ok"]]

    try:
        server = make_server(kafka.metrics_host, kafka.metrics_port, answer, ThreadingWSGIServer, _Quiet)
    except OSError as error:
        raise SwingError(
            f"cannot serve metrics on {kafka.metrics_host}:{kafka.metrics_port}: {error.strerror}. "
            "Each worker on a machine needs a --metrics-port of its own"
        ) from error
    Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
    try:
        yield server.server_port
    finally:
        server.shutdown()
        server.server_close()
