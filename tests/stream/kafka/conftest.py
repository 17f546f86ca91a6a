from typing import NamedTuple

import pytest

from stream.settings import load_settings
from stream.simulate.settings import Faults, Traffic
from stream.simulate.simulator import Simulator
from tests.forked import ForkedFleet
from tests.workers import QUICK, Totals


class Sample(NamedTuple):
    path: object
    lines: list[bytes]
    totals: Totals
    """A replay's."""

    def of(self, *kinds):
        return [line for line in self.lines if any(b'"type":"%s"' % kind.encode() in line for kind in kinds)]


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """About ten windows of traffic with every delivery fault that leaves a record readable."""
    faults = Faults(
        duplicates=0.02, differing=0.02, disorder=30, delayed=0.05, late=0.05, orphans=0.05, unbillable=0.05
    )
    lines = list(Simulator(Traffic(requests=6000, ads=200, rate=1, clicked=0.2, outcomes=0.01), faults).lines())
    path = tmp_path_factory.mktemp("sample") / "log.jsonl"
    path.write_bytes(b"\n".join(lines))
    return Sample(path, lines, Totals.of_replay(path, environment={}))


@pytest.fixture
def environment(kafka_environment):
    return kafka_environment | QUICK


@pytest.fixture
def kafka(environment):
    return load_settings(environ=environment).kafka


@pytest.fixture
def fleet(environment, tmp_path):
    with ForkedFleet(environment, tmp_path) as fleet:
        yield fleet
