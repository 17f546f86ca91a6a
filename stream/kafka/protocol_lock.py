"""Lets several clients run in one process.

kafka-python makes each message's class and decoder on first use, in tables that all clients share, with no lock. If
two threads make the same class, the one that it registers can be collected, and no client gets that answer again.
"""

from collections.abc import Callable
from threading import RLock
from typing import Any

from kafka.protocol.api_message import VersionSubscriptable
from kafka.protocol.schemas.fields.struct import StructField

_lock = RLock()


def install() -> None:
    VersionSubscriptable.__getitem__ = _locked(VersionSubscriptable.__getitem__)
    StructField.compiled_decode_from = _locked(StructField.compiled_decode_from)


def _locked(method: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any, **options: Any) -> Any:
        with _lock:
            return method(*arguments, **options)

    return call
