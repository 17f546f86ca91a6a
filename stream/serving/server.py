"""Runs the HTTP server until it is told to stop."""

import gc
import signal
import socket
from ipaddress import ip_address

import uvicorn
from prometheus_client import disable_created_metrics
from starlette.types import ASGIApp

from stream import logs
from stream.errors import SwingError
from stream.serving.app import application
from stream.serving.gate import Gate
from stream.settings import Settings
from stream.settings.base import read_secret
from stream.settings.serving import ServeSettings

_KEEP_ALIVE_S = 75
"""Longer than the usual load balancer's minute, so that it is never the server that closes a connection in use."""
_SHUTDOWN_S = 10


def serve(settings: Settings) -> None:
    """Kafka is followed unless there is a model file and no broker is named."""
    token = _token(settings.serve)
    disable_created_metrics()  # they would double the series
    kafka = settings.serve.model is None or "brokers" in settings.kafka.model_fields_set
    with bind(settings.serve, token is not None) as listener, Gate(kafka=kafka, settings=settings, strict=True) as gate:
        run(application(gate, token), listener)


def run(app: ASGIApp, listener: socket.socket) -> None:
    """On SIGTERM or SIGINT, answer the calls that have begun, then return."""
    config = uvicorn.Config(
        app,
        loop="uvloop",
        http="httptools",
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_S,
        timeout_graceful_shutdown=_SHUTDOWN_S,
    )
    server = uvicorn.Server(config)
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, server.handle_exit)  # uvicorn raises the signal again when it has finished
    gc.freeze()  # or each full collection walks all that was imported, while callers wait
    listener.listen()
    host, port = listener.getsockname()[:2]
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    logs.info("listening", f"Listening on {url}", url=url)
    server.run([listener])


def bind(serve: ServeSettings, has_token: bool) -> socket.socket:
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(serve.host, serve.port, type=socket.SOCK_STREAM)[0]
        if not (has_token or ip_address(address[0]).is_loopback):
            raise SwingError(f"other machines can reach {serve.host}: set SWING_SERVE_TOKEN or SWING_SERVE_TOKEN_FILE")
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise SwingError(f"cannot listen on {serve.host}, port {serve.port}: {cause}") from error
    return listener


def _token(serve: ServeSettings) -> str | None:
    if serve.token is None and serve.token_file is None:
        return None
    token = read_secret(serve.token, serve.token_file).strip()
    if not (token and token.isascii() and token.isprintable()):
        raise SwingError(f"{serve.token_file or 'serve.token'}: a token should be one line of printable ASCII")
    return token
