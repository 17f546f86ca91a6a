"""What can be checked of the containers without a Docker engine."""

import json
import re
import tomllib
from pathlib import Path

import pytest
import yaml

from deploy.stack import ROOT, SERVICES
from stream.settings import Settings, load_settings
from tests.broker import Broker, free_port
from tests.stack.tools import run
from tests.workers import swing


def resolved(*options):
    return json.loads(run("docker-compose", "-f", "docker-compose.yml", *options, "config", "--format", "json"))


@pytest.fixture(scope="module")
def services():
    return resolved()["services"]


def test_images_are_pinned_and_ports_stay_on_loopback(services):
    assert all("build" in each or re.search(r":v?\d+\.\d+\.\d+$", each["image"]) for each in services.values())
    assert {port["host_ip"] for each in services.values() for port in each.get("ports", ())} == {"127.0.0.1"}
    assert {name for name, each in services.items() if "healthcheck" not in each} == {"topics", "traffic"}


def in_container(service, path):
    """The file or folder of ours that a service finds at a path."""
    mount = next(each for each in service["volumes"] if Path(path).is_relative_to(each["target"]))
    return Path(mount["source"]) / Path(path).relative_to(mount["target"])


def test_grafana_finds_prometheus_and_the_dashboards(services):
    grafana = services["grafana"]
    (source,) = yaml.safe_load(
        in_container(grafana, "/etc/grafana/provisioning/datasources/prometheus.yml").read_text()
    )["datasources"]
    (provider,) = yaml.safe_load(in_container(grafana, "/etc/grafana/provisioning/dashboards/swing.yml").read_text())[
        "providers"
    ]
    assert source["url"] == f"http://prometheus:{services['prometheus']['ports'][0]['target']}"
    assert len(list(in_container(grafana, provider["options"]["path"]).glob("*.json"))) == 3
    assert in_container(grafana, grafana["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]).is_file()


def test_prometheus_looks_where_workers_and_the_server_listen(services):
    config = yaml.safe_load(in_container(services["prometheus"], "/etc/prometheus/prometheus.yml").read_text())
    ports = {each["names"][0]: each["port"] for each in config["scrape_configs"][0]["dns_sd_configs"]}
    worker, server = (load_settings(environ=services[name]["environment"]) for name in ("worker", "server"))
    assert ports == {"worker": worker.kafka.metrics_port, "server": server.serve.port}
    assert worker.kafka.metrics_host == server.serve.host == "0.0.0.0"
    assert all(f":{port}/healthz" in services[name]["healthcheck"]["test"][-1] for name, port in ports.items())


def test_on_your_own_kafka_nothing_of_the_simulation_is_left(tmp_path):
    (tmp_path / "swing.env").write_text("SWING_KAFKA_BROKERS=broker.example:9093\nSWING_SERVE_TOKEN=your-own-token\n")
    own = resolved("-f", "deploy/own-kafka.yml", "--project-directory", tmp_path)
    assert set(own["services"]) == {"worker", "server", "prometheus", "grafana"}
    assert own["name"] != resolved()["name"], "its volumes must not hold simulated figures"
    for name in ("worker", "server"):
        settings = load_settings(environ=own["services"][name]["environment"])
        assert settings.kafka.brokers == ("broker.example:9093",)
        assert settings.serve.token.get_secret_value() == "your-own-token"
        assert (settings.join, settings.policy) == (Settings().join, Settings().policy)


def test_hadolint_passes_and_the_image_is_not_root():
    assert run("hadolint", "--failure-threshold", "style", "Dockerfile") == ""
    assert int(re.findall(r"^USER (\d+)$", (ROOT / "Dockerfile").read_text(), re.MULTILINE)[-1]) > 0


@pytest.mark.usefixtures("java")
def test_kafka_runs_with_the_settings_of_the_compose_file(tmp_path):
    """The image turns each `KAFKA_A_B` variable into the setting `a.b`."""
    ports = {"19092": free_port(), "9092": free_port(), "9093": free_port()}
    settings = [
        f"{name.removeprefix('KAFKA_').lower().replace('_', '.')}="
        + re.sub(r"[\w.]*:(\d+)", lambda address: f"127.0.0.1:{ports[address[1]]}", value)
        for name, value in SERVICES["kafka"]["environment"].items()
        if name.startswith("KAFKA_") and name != "KAFKA_LOG_DIRS"
    ]
    with Broker(tmp_path, settings, ports["19092"], ports["9093"]):
        inside, host = ({"SWING_KAFKA_BROKERS": f"127.0.0.1:{ports[port]}"} for port in ("19092", "9092"))
        assert "; 0 existed" in swing("topics", environment=inside).stdout
        assert "Created 0 topics" in swing("topics", environment=host).stdout


def test_the_build_context_holds_what_the_install_needs_and_no_secrets():
    everything, *patterns = (ROOT / ".dockerignore").read_text().split()
    let_in = {pattern.strip("!/") for pattern in patterns if pattern.startswith("!")}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    assert everything == "*"
    assert let_in == {*packages, project["project"]["readme"], "pyproject.toml", "constraints.txt"}
    assert all((ROOT / name).exists() for name in let_in)
