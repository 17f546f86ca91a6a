"""Kafka clients, built from the settings, and their failures in plain words."""

import logging
import ssl
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.errors import KafkaError, KafkaTimeoutError
from kafka.net.compat import KafkaNetClient

from stream.errors import SwingError
from stream.kafka import protocol_lock
from stream.settings.base import read_secret
from stream.settings.kafka import KafkaSettings

CONNECT_TIMEOUT_MS = 5_000
REQUEST_TIMEOUT_MS = 15_000

_Client = TypeVar("_Client")


class Unreachable(SwingError):
    """No broker answered, or none let us in."""


def admin(kafka: KafkaSettings) -> KafkaAdminClient:
    return _connect(KafkaAdminClient, kafka, {})


def consumer(kafka: KafkaSettings, **overrides: Any) -> KafkaConsumer:
    """A consumer that sees only committed records, never commits by itself and never skips a gap unasked."""
    options = {
        "isolation_level": "read_committed",
        "enable_auto_commit": False,
        "auto_offset_reset": "none",
        "allow_auto_create_topics": False,
        "fetch_max_bytes": 8 << 20,
        "fetch_max_wait_ms": 200,
        "max_poll_records": 4096,
        "metadata_max_age_ms": 30_000,
        "enable_incremental_fetch_sessions": False,
    }
    return _connect(KafkaConsumer, kafka, options | overrides)


def producer(kafka: KafkaSettings, **overrides: Any) -> KafkaProducer:
    """An idempotent producer that waits for all replicas."""
    options = {"enable_idempotence": True, "allow_auto_create_topics": False, "max_block_ms": REQUEST_TIMEOUT_MS}
    return _connect(KafkaProducer, kafka, options | overrides)


def discard(client: KafkaProducer) -> None:
    """Close a producer without waiting for the brokers. `close` alone gives up, and leaves its thread retrying."""
    client._sender.force_close()
    with suppress(KafkaError):
        client.close(timeout=1)


@contextmanager
def plain_errors(kafka: KafkaSettings) -> Iterator[None]:
    """Turn the client's exceptions into messages for the user of a short command."""
    try:
        yield
    except KafkaError as error:
        raise SwingError(f"Kafka at {','.join(kafka.brokers)}: {describe(error)}") from error


def describe(error: BaseException) -> str:
    """One line about a failure. The client's own text can run to a whole request and response."""
    text = " ".join(str(error).split())[:300] or type(error).__name__
    return f"{text}. Check this user's ACLs" if "AuthorizationFailed" in type(error).__name__ else text


class _LastFailure(logging.Handler):
    """The client says why a connection failed only in its log. Being a handler also keeps that log off the screen."""

    cause, _heard_at_s = "no answer", 0.0

    def emit(self, record: logging.LogRecord) -> None:
        if str(record.msg).startswith("Bootstrap connection to") and isinstance(record.args, tuple):
            cause = " ".join(str(record.args[1]).split())[:300]
            # A broker hangs up after it has refused a login, and the client often notices only that.
            # The last attempt is cut short by the deadline. Neither may hide a cause that was just heard.
            telling = "disconnected" not in cause and "RequestTimedOut" not in cause
            if telling or record.created - self._heard_at_s > 2 * CONNECT_TIMEOUT_MS / 1000:
                self.cause, self._heard_at_s = cause, record.created


_last_failure = _LastFailure()
logging.getLogger("kafka").addHandler(_last_failure)
protocol_lock.install()


def _connect(client: Callable[..., _Client], kafka: KafkaSettings, options: dict[str, Any]) -> _Client:
    common = {
        "bootstrap_servers": list(kafka.brokers),
        "client_id": kafka.prefix,
        "bootstrap_timeout_ms": CONNECT_TIMEOUT_MS,
        "request_timeout_ms": REQUEST_TIMEOUT_MS,
        "reconnect_backoff_max_ms": 2_000,
    }
    if client is not KafkaAdminClient:
        common["metrics_enabled"] = False
    try:
        with ExitStack() as on_failure:
            connected = client(kafka_client=partial(_network, on_failure), **common | _security(kafka) | options)
            on_failure.pop_all()
            return connected
    except KafkaTimeoutError as error:
        raise Unreachable(
            f"cannot connect to Kafka at {','.join(kafka.brokers)} ({_last_failure.cause}). "
            "Check kafka.brokers and the TLS and SASL settings"
        ) from error


def _network(on_failure: ExitStack, **options: Any) -> KafkaNetClient:
    """A client that fails to start would leave this open, with its thread, at each try of a long outage."""
    network = KafkaNetClient(**options)
    on_failure.callback(network.close)
    on_failure.callback(network._net.stop)
    return network


def _security(kafka: KafkaSettings) -> dict[str, Any]:
    transport = "SSL" if kafka.uses_tls else "PLAINTEXT"
    options = {"security_protocol": transport, "ssl_context": _tls_context(kafka) if kafka.uses_tls else None}
    if not kafka.sasl_mechanism:
        return options
    return options | {
        "security_protocol": f"SASL_{transport}",
        "sasl_mechanism": kafka.sasl_mechanism,
        "sasl_plain_username": kafka.sasl_username,
        "sasl_plain_password": read_secret(kafka.sasl_password, kafka.sasl_password_file),
    }


def _tls_context(kafka: KafkaSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=kafka.tls_ca_file)
    except OSError as error:
        raise SwingError(f"{kafka.tls_ca_file}: not usable as PEM certificates: {error.strerror}") from error
    if kafka.tls_cert_file:
        password = read_secret(kafka.tls_key_password, kafka.tls_key_password_file)
        try:
            context.load_cert_chain(kafka.tls_cert_file, kafka.tls_key_file, password)
        except OSError as error:
            files = " and ".join(str(file) for file in (kafka.tls_cert_file, kafka.tls_key_file) if file)
            raise SwingError(
                f"{files}: not a PEM certificate with its key, or the key's password is wrong: {error.strerror}"
            ) from error
    return context
