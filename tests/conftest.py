"""Fixtures for tests that need Kafka. They use a real broker or none."""

import os
import shutil
import uuid

import pytest

from stream.settings.kafka import KINDS
from tests.broker import Broker


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _no_skips_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _no_skips_in_ci((yield))


def _no_skips_in_ci(report):
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI", "").lower() in ("true", "1"):
        report.outcome, report.longrepr = "failed", f"In CI nothing may be skipped. {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session")
def java():
    if not (shutil.which("java") and shutil.which("mvn")):
        pytest.skip("tests against real Kafka need Java 17 or newer and Maven on PATH")


@pytest.fixture(scope="session")
def broker(request, tmp_path_factory):
    """The address of a broker that all tests share. `TEST_BROKER` names one that is already running."""
    if address := os.environ.get("TEST_BROKER"):
        yield address
        return
    request.getfixturevalue("java")
    with Broker(tmp_path_factory.mktemp("kafka")) as started:
        yield started.address


@pytest.fixture
def kafka_environment(broker):
    """`SWING_*` variables that give one test topics and groups of its own."""
    prefix = f"test-{uuid.uuid4().hex[:8]}"
    topics = {f"SWING_KAFKA_{name.upper()}": f"{prefix}-{name}" for name in KINDS.values()}
    return topics | {"SWING_KAFKA_BROKERS": broker, "SWING_KAFKA_PREFIX": prefix, "SWING_KAFKA_METRICS_PORT": "0"}
