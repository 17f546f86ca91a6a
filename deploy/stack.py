"""Runs the services of docker-compose.yml without Docker, and all but Grafana. This is `make stack`.

Commands, settings and health checks are read from the compose file. Only addresses change, to ports on loopback.
"""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, Self

import click
import yaml

ROOT = Path(__file__).parents[1]
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
_START_TIMEOUT_S, _STOP_TIMEOUT_S = 300, 30
_WITH_DEFAULT = re.compile(r"\$\{(\w+):-(.*?)\}")


class Ports(NamedTuple):
    kafka: int
    server: int
    prometheus: int
    workers: tuple[int, ...]


def tool(name: str) -> str | None:
    """The program from PATH, or else the one that deploy/install-tools put in place."""
    return shutil.which(name) or shutil.which(name, path=ROOT / ".local" / "bin")


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Stack:
    """Each process logs to a file of its name in `folder`. `settings` are variables laid over the compose file's."""

    def __init__(self, folder: Path, ports: Ports, settings: Mapping[str, str] | None = None) -> None:
        self.folder, self.ports, self._settings = folder, ports, dict(settings or {})
        self.processes: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in reversed(self.processes.values()):
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(_STOP_TIMEOUT_S)
            process.kill()

    def start_kafka(self) -> None:
        self._start("kafka", [str(ROOT / "deploy/kafka/broker"), str(self.ports.kafka), str(self.folder / "kafka")])
        self.wait_until("Kafka", lambda: is_listening(self.ports.kafka))

    def start_services(self) -> None:
        """All but the traffic, in the order of `depends_on`."""
        self._start_prometheus()
        self.start("topics")
        self.wait_until("the topics", lambda: self.processes["topics"].poll() == 0)
        for number in range(len(self.ports.workers)):
            self.start_worker(number)
        self.start("server", SWING_SERVE_PORT=str(self.ports.server))
        self.wait_until("the server", lambda: self.is_healthy("server", self.ports.server))

    def start_worker(self, number: int) -> None:
        self.start("worker", f"worker-{number}", SWING_KAFKA_METRICS_PORT=str(self.ports.workers[number]))

    def start(self, service: str, name: str = "", **variables: str) -> None:
        command = [sys.executable, "-m", "stream", *map(self._local, SERVICES[service]["command"])]
        self._start(name or service, command, self.environment(service) | variables)

    def environment(self, service: str) -> dict[str, str]:
        """As in a container, the caller's own `SWING_*` variables play no part: they may name a real cluster."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("SWING_")}
        given = {name: self._local(value) for name, value in SERVICES[service]["environment"].items()}
        return inherited | given | self._settings

    def is_healthy(self, service: str, port: int) -> bool:
        _, _, *arguments = SERVICES[service]["healthcheck"]["test"]
        arguments = [re.sub(r"localhost:\d+", f"127.0.0.1:{port}", each) for each in arguments]
        return subprocess.run([sys.executable, *arguments], capture_output=True).returncode == 0

    def wait_until(self, what: str, condition: Callable[[], object], timeout_s: float = _START_TIMEOUT_S) -> None:
        deadline_s = time.monotonic() + timeout_s
        while not condition():
            self.check()
            if time.monotonic() > deadline_s:
                raise click.ClickException(f"gave up waiting for {what} after {timeout_s:g} s")
            time.sleep(0.5)

    def check(self) -> None:
        for name, process in self.processes.items():
            if process.poll():
                log = (self.folder / f"{name}.log").read_text(errors="replace")
                raise click.ClickException(f"{name} stopped with status {process.returncode}:\n{log[-3000:]}")

    def _start_prometheus(self) -> None:
        """Fixed targets take the place of Docker's DNS."""
        source = ROOT / "deploy" / "prometheus"
        config = yaml.safe_load((source / "prometheus.yml").read_text())
        config["rule_files"] = [str(source / name) for name in config["rule_files"]]
        config["scrape_configs"][0] = {
            "job_name": config["scrape_configs"][0]["job_name"],
            "static_configs": [
                {"targets": [f"127.0.0.1:{port}" for port in ports], "labels": {"service": service}}
                for service, ports in (("worker", self.ports.workers), ("server", [self.ports.server]))
            ],
        }
        (self.folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        options = {
            "config.file": self.folder / "prometheus.yml",
            "storage.tsdb.path": self.folder / "prometheus",
            "web.listen-address": f"127.0.0.1:{self.ports.prometheus}",
        }
        self._start("prometheus", [str(tool("prometheus")), *(f"--{name}={value}" for name, value in options.items())])

    def _start(self, name: str, command: list[str], environment: Mapping[str, str] | None = None) -> None:
        """In a session of its own, so that Ctrl-C leaves the order of stopping to us."""
        with (self.folder / f"{name}.log").open("ab") as log:
            self.processes[name] = subprocess.Popen(
                command, cwd=ROOT, env=environment, stdout=log, stderr=log, start_new_session=True
            )

    def _local(self, text: str) -> str:
        text = _WITH_DEFAULT.sub(lambda match: os.environ.get(match[1]) or match[2], text)
        text = text.replace("kafka:19092", f"127.0.0.1:{self.ports.kafka}")
        return text.replace("server:8080", f"127.0.0.1:{self.ports.server}").replace("0.0.0.0", "127.0.0.1")


@click.command()
@click.option("--offset", type=click.IntRange(0, 50_000), default=0, help="Add this to every port.")
def main(offset: int) -> None:
    """Run Kafka, two workers, the server, simulated traffic and Prometheus until Ctrl-C. Nothing is kept."""
    workers = tuple(9108 + offset + number for number in range(SERVICES["worker"]["deploy"]["replicas"]))
    ports = Ports(9092 + offset, 8080 + offset, 9090 + offset, workers)
    if not tool("prometheus"):
        raise click.ClickException("there is no prometheus on PATH. On Debian or Ubuntu, run deploy/install-tools")
    for port in (ports.kafka, ports.kafka + 1, ports.server, ports.prometheus, *workers):
        if is_listening(port):
            raise click.ClickException(f"port {port} is taken. Stop what uses it, or try `make stack OFFSET=1000`")
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    with TemporaryDirectory(prefix="swing-stack-") as folder, Stack(Path(folder), ports) as stack:
        with suppress(KeyboardInterrupt):
            _run(stack)
        click.echo("Stopping.")


def _run(stack: Stack) -> None:
    click.echo(f"Starting Kafka. The logs are in {stack.folder}")
    stack.start_kafka()
    click.echo("Starting Prometheus, the workers and the server.")
    stack.start_services()
    stack.start("traffic")
    ports = stack.ports
    click.echo(
        f"Simulated traffic is flowing. Ctrl-C stops it all.\n"
        f"  Kafka       127.0.0.1:{ports.kafka}\n"
        f"  Server      http://127.0.0.1:{ports.server}/openapi.json\n"
        f"  Workers     {'  '.join(f'http://127.0.0.1:{port}/metrics' for port in ports.workers)}\n"
        f"  Prometheus  http://127.0.0.1:{ports.prometheus}\n"
        "For the dashboards, give a Grafana that Prometheus and import deploy/grafana/dashboards/*.json."
    )
    stack.wait_until("Ctrl-C", lambda: False, float("inf"))


if __name__ == "__main__":
    main()
