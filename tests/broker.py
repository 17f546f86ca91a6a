"""One real Apache Kafka node, started by the script that users run."""

import os
import socket
import subprocess
import time
from pathlib import Path

SCRIPT = Path(__file__).parents[1] / "deploy" / "kafka" / "broker"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Broker:
    def __init__(self, folder, overrides=(), port=None, controller_port=None):
        self.folder, self.overrides = Path(folder), overrides
        self.port, self.controller_port = port or free_port(), controller_port or free_port()
        self.address = f"127.0.0.1:{self.port}"

    def start(self):
        log = self.folder / "broker.log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                [SCRIPT, str(self.port), self.folder, *self.overrides],
                env=os.environ | {"CONTROLLER_PORT": str(self.controller_port)},
                stdout=output,
                stderr=output,
            )
        deadline = time.monotonic() + 300
        while self.process.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return self
            time.sleep(0.2)
        self.process.kill()
        raise RuntimeError(f"Kafka did not start:\n{log.read_text()[-3000:]}")

    def stop(self, number):
        self.process.send_signal(number)
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
