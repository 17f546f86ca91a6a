"""What one worker process is doing. Counters start from zero with the process."""

import time
from collections.abc import Callable
from operator import attrgetter

from stream.metrics.metric import Metrics
from stream.metrics.status import Status


def _by_role(field: str) -> Callable[[Status], list[tuple[str, float]]]:
    return lambda status: [(name, getattr(role, field)) for name, role in status.roles.items()]


PROCESS = Metrics[Status]()
PROCESS.gauge(
    "swing_worker_healthy", "1 while every role makes progress.", lambda status: not status.problems(time.time())
)
for _name, _field, _help in (
    ("partitions", "partitions", "Partitions held. A learner with none is a standby."),
    ("lag_offsets", "lag", "Offsets between a role's position and the ends of its partitions."),
    ("restoring", "restoring", "1 while a role rebuilds its state from Kafka."),
    ("progress_timestamp_seconds", "progress_at_s", "When a role last committed, or saw that it had nothing to do."),
):
    PROCESS.gauge(f"swing_worker_{_name}", _help, _by_role(_field), ["role"])
for _name, _field, _help in (
    ("records", "records", "Events taken in by the re-keyer, and requests by the other roles."),
    ("written_bytes", "bytes_written", "Bytes put on Kafka."),
    ("commits", "commits", "Transactions committed."),
    ("rebalances", "rebalances", "Times that a role's partitions were assigned anew."),
    ("failures", "failures", "Times that a role had to start again from its last commit."),
    ("expired_offsets", "gaps", "Offsets that Kafka deleted before they were read. Their records are lost."),
):
    PROCESS.counter(f"swing_worker_{_name}_total", _help, _by_role(_field), ["role"])
PROCESS.counter(
    "swing_worker_dead_letters_total",
    "Records sent to the dead-letter topic, by reason.",
    lambda status: dict.copy(status.dead_letters).items(),  # one step, so no other thread can resize it midway
    ["reason"],
)
PROCESS.counter("swing_worker_late_clicks_total", "Clicks joined after their window closed.", attrgetter("late_clicks"))
PROCESS.gauge(
    "swing_worker_pending_requests", "Impressions that wait for their window to close.", attrgetter("pending_requests")
)
PROCESS.gauge(
    "swing_worker_delay_seconds",
    "How long the oldest waiting impression has been in Kafka beyond window and grace.",
    attrgetter("delay_s"),
)
PROCESS.gauge(
    "swing_worker_waiting_for_clicks",
    "1 while windows are held open because clicks have stopped.",
    attrgetter("waiting_for_clicks"),
)
