"""Makes the client read its sockets in large pieces.

It asks for 4 KB at a time, and gives up the interpreter's lock for each. Beside a busy role that costs a switch of
threads, and up to 5 ms, for every few requests.
"""

from functools import cache
from typing import Any

from kafka.net.transport import KafkaSSLTransport, KafkaTCPTransport

READ_BYTES = 512 << 10


@cache
def read_in_large_pieces() -> None:
    """This holds for every client in the process, so it is not for a library to call."""
    for kind in (KafkaTCPTransport, KafkaSSLTransport):
        kind._sock_recv = lambda transport, receive=kind._sock_recv: receive(_Widened(transport))


class _Widened:
    """Stands in for a transport and for its socket, in the client's own loop."""

    def __init__(self, transport: Any) -> None:
        self._transport = transport

    def __str__(self) -> str:
        return str(self._transport)

    @property
    def _sock(self) -> "_Widened":
        return self

    def recv(self, _: int) -> bytes:
        return self._transport._sock.recv(READ_BYTES)
