"""`make stack` as a user runs it: our services with the compose file's commands, on real Kafka and Prometheus."""

import socket
import subprocess
import sys
import time
from urllib.request import urlopen

from deploy.stack import ROOT, Ports, Stack, is_listening
from tests.stack.panels import Prometheus
from tests.stack.tools import needed, run
from tests.workers import eventually

USUAL_PORTS = (9092, 9093, 8080, 9090, 9108, 9109)


def free_offset():
    """Below the range from which the system hands out ports."""
    offsets = range(2000, 20_000, 100)
    return next(offset for offset in offsets if not any(is_listening(port + offset) for port in USUAL_PORTS))


def command(offset):
    needed("prometheus")
    return [sys.executable, "-m", "deploy.stack", "--offset", str(offset)]


def test_every_panel_fills_and_stopping_leaves_nothing_behind(java, tmp_path):
    offset, log = free_offset(), tmp_path / "stack.log"
    kafka, _, server, prometheus_port, *workers = ports = [port + offset for port in USUAL_PORTS]
    prometheus = Prometheus(prometheus_port)
    with log.open("wb") as output:
        process = subprocess.Popen(command(offset), cwd=ROOT, stdout=output, stderr=output)

    def running_and(condition):
        assert process.poll() is None, log.read_text()
        return condition

    def filled():
        time.sleep(2)  # a round of queries takes CPU from the stack
        return running_and(not prometheus.empty_queries())

    try:
        eventually(lambda: running_and("traffic is flowing" in log.read_text()), 400, log.read_text)
        eventually(filled, 300, prometheus.empty_queries)

        assert prometheus.figure("lift", "Shown ads are") == "more relevant"
        assert prometheus.figure("lift", "Holdout split") == "as configured"
        assert prometheus.figure("model", "Gate") == "deciding"
        assert prometheus.figure("model", "Learning") == "running"
        assert prometheus.figure("pipeline", "Healthy workers") == 2
        assert prometheus.now('ALERTS{alertstate="firing"}') == {}
        assert {rule["health"] for group in prometheus.get("rules")["groups"] for rule in group["rules"]} == {"ok"}

        stack = Stack(tmp_path, Ports(kafka, server, prometheus_port, tuple(workers)))
        for service, port in (("server", server), *(("worker", port) for port in workers)):
            assert stack.is_healthy(service, port)
            with urlopen(f"http://127.0.0.1:{port}/metrics") as answer:
                assert run("promtool", "check", "metrics", input=answer.read().decode()) == ""
    finally:
        process.terminate()
        process.wait(120)
    assert process.returncode == 0
    assert not any(map(is_listening, ports))
    assert not stack.is_healthy("worker", workers[0])


def test_it_sends_no_traffic_to_a_broker_that_is_already_there():
    offset = free_offset()
    with socket.create_server(("127.0.0.1", 9092 + offset)):
        done = subprocess.run(command(offset), cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 1
    assert f"port {9092 + offset} is taken" in done.stderr
