"""What `swing serve` tells Prometheus."""

from collections.abc import Callable, Iterable
from functools import partial
from math import nan

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from stream.serving.answers import ARMS, REASONS, STATES, Answer
from stream.serving.gate import Gate, Status

BUCKETS_S = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0)
_GAUGES: dict[str, tuple[str, Callable[[Status], float]]] = {
    "model_age_seconds": (
        "Time since the model's last event, or since its file was written. NaN with no model.",
        lambda status: status.age_s,
    ),
    "model_version": (
        "The number of the version in use. NaN with no model.",
        lambda status: nan if status.version is None else status.version,
    ),
    "pinned": ("1 while the version in use is pinned.", lambda status: status.pinned),
    "source_up": ("1 while the model file, ad files and Kafka can be read.", lambda status: not status.problems),
    "catalogue_ads": ("Ads whose text the server has.", lambda status: status.ads),
}


class ServerMetrics:
    def __init__(self, gate: Gate) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        durations = Histogram(
            "swing_decision_duration_seconds",
            "Time from a call's arrival to its answer.",
            ["endpoint"],
            buckets=BUCKETS_S,
            registry=registry,
        )
        decisions = Counter("swing_decisions", "Requests answered.", ["arm", "reason"], registry=registry)
        self._durations = {endpoint: durations.labels(endpoint) for endpoint in ("decide", "batch")}
        self._decisions = {(arm, reason): decisions.labels(arm, reason) for arm in ARMS for reason in REASONS}

        def read(figure: Callable[[Status], float]) -> float:
            return figure(gate.status())

        for name, (description, figure) in _GAUGES.items():
            Gauge(f"swing_serving_{name}", description, registry=registry).set_function(partial(read, figure))
        states = Gauge("swing_serving_state", "1 for the state that the gate is in.", ["state"], registry=registry)
        for state in STATES:
            states.labels(state).set_function(partial(read, partial(_is_in, state)))

    def add(self, endpoint: str, duration_s: float, answers: Iterable[Answer]) -> None:
        self._durations[endpoint].observe(duration_s)
        for answer in answers:
            self._decisions[answer["decision"]["arm"], answer["decision"]["reason"]].inc()


def _is_in(state: str, status: Status) -> float:
    return status.state == state
