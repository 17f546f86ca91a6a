import gc
import logging
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from kafka.protocol.api_header import ResponseClassRegistry

from stream.kafka import clients
from stream.settings import load_settings
from tests.broker import free_port


def test_threads_that_meet_a_message_at_once_get_one_class():
    answers = [each[None] for each in ResponseClassRegistry._response_class_registry.values()]
    together, interval_s = threading.Barrier(4), sys.getswitchinterval()

    def classes(_):
        found = []
        for answer in answers:
            together.wait()
            found += [answer[version] for version in range(answer.max_version + 1)]
        return found

    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            first, *others = pool.map(classes, range(4))
    finally:
        sys.setswitchinterval(interval_s)
    assert len(first) > 100 and others == [first] * 3


def open_files():
    gc.collect()
    return len(list(Path("/dev/fd").iterdir()))


@pytest.mark.parametrize("connect", [clients.admin, clients.consumer, clients.producer])
def test_a_failed_connection_leaves_no_thread_or_file_open(connect, monkeypatch):
    monkeypatch.setattr(clients, "CONNECT_TIMEOUT_MS", 200)
    monkeypatch.setattr(logging.getLogger("kafka"), "propagate", False)  # captured errors would hold their sockets
    kafka = load_settings(environ={"SWING_KAFKA_BROKERS": f"127.0.0.1:{free_port()}"}).kafka
    threads, files = set(threading.enumerate()), open_files()
    with pytest.raises(clients.Unreachable):
        connect(kafka)
    assert set(threading.enumerate()) <= threads and open_files() <= files
