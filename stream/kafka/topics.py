"""The topics that swing reads and writes: what they should be, what they cost, and creating them."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass

from kafka import errors

from stream.errors import SwingError
from stream.kafka import clients
from stream.settings.kafka import KafkaSettings

IMPRESSION_BLOCKS, CLICK_BLOCKS, CATALOGUE = "impression-blocks", "click-blocks", "catalogue"
EXAMPLES, MODELS, STATE, DEAD_LETTERS = "examples", "models", "state", "dead-letters"

MAX_MESSAGE_BYTES = 8 << 20
"""Room for the largest event that is accepted. Blocks and chunks stay under Kafka's default of 1 MB otherwise."""
_WEEK_S = 7 * 86400


@dataclass(frozen=True, slots=True)
class Topic:
    name: str
    holds: str
    partitions: int
    retention_s: float | None
    """None keeps records for good."""
    bytes_per_request: float = 0
    """As measured on simulated traffic with 10 candidates. Examples shrink at high rates, being sampled."""
    history_s: float | None = None
    """Makes the topic compacted: how long it keeps what has been replaced."""

    def disk_bytes(self, requests_per_s: float) -> float:
        """For one replica."""
        return self.bytes_per_request * requests_per_s * (self.retention_s or 0)

    def configs(self) -> dict[str, str]:
        # Retention goes by the time of arrival, so that a backfill of old events is not deleted as it comes in.
        common = {"max.message.bytes": MAX_MESSAGE_BYTES, "message.timestamp.type": "LogAppendTime"}
        if self.history_s is not None:
            own = {
                "cleanup.policy": "compact",
                "segment.bytes": 64 << 20,
                "min.compaction.lag.ms": round(self.history_s * 1000),
            }
        else:
            retention_ms = round(self.retention_s * 1000) if self.retention_s else -1
            own = {"cleanup.policy": "delete", "retention.ms": retention_ms, "retention.bytes": -1}
        return {name: str(value) for name, value in (common | own).items()}


def source_topics(kafka: KafkaSettings) -> list[Topic]:
    """The user's topics, as swing creates them where they are missing. A catalogue is kept for good."""
    sizes = {"impression": 160, "click": 5}
    return [
        Topic(
            name,
            ", ".join(f"{kind}s" for kind in kinds),
            kafka.partitions,
            None if kinds == ("ad",) else _WEEK_S,
            sum(sizes.get(kind, 0) for kind in kinds),
        )
        for name, kinds in kafka.sources.items()
    ]


def own_topics(kafka: KafkaSettings) -> list[Topic]:
    own, retention_s = kafka.own, kafka.retention
    return [
        Topic(own(IMPRESSION_BLOCKS), "impressions, by request", kafka.partitions, retention_s, 270),
        Topic(own(CLICK_BLOCKS), "clicks and watermarks, by request", kafka.partitions, retention_s, 30),
        Topic(own(CATALOGUE), "validated ads", 1, None, history_s=retention_s),
        Topic(own(EXAMPLES), "scored requests and counts", 1, retention_s, 450),
        Topic(own(MODELS), "model versions", 1, None, history_s=0),
        Topic(own(STATE), "the learner's checkpoint", 1, None, history_s=0),
        Topic(own(DEAD_LETTERS), "records that could not be used", 1, _WEEK_S),
    ]


def partition_counts(kafka: KafkaSettings, names: Iterable[str]) -> dict[str, int]:
    """How many partitions each of the topics has. Those that do not exist, or that we may not see, are left out."""
    wanted = set(names)
    with closing(clients.admin(kafka)) as admin:
        described = admin.describe_topics()  # naming a topic could make the broker create it
    return {topic["name"]: len(topic["partitions"]) for topic in described if topic["name"] in wanted}


def find_sources(kafka: KafkaSettings) -> dict[str, int]:
    """The user's topics with their partition counts. Only those of ads and outcomes may be missing."""
    found = partition_counts(kafka, kafka.sources)
    if missing := sorted(kafka.required_sources - found.keys()):
        raise SwingError(
            f"there is no topic {missing[0]!r}, or this user may not see it. "
            "Name yours with kafka.impressions and kafka.clicks, or create them with `swing topics`"
        )
    return found


def create_missing(kafka: KafkaSettings, topics: list[Topic]) -> list[str]:
    """Create those of the topics that do not exist, and return their names. Existing topics are never changed."""
    existing = partition_counts(kafka, (topic.name for topic in topics))
    missing = {
        topic.name: {
            "num_partitions": topic.partitions,
            "replication_factor": kafka.replicas or -1,
            "configs": topic.configs(),
        }
        for topic in topics
        if topic.name not in existing
    }
    if not missing:
        return []
    with closing(clients.admin(kafka)) as admin:
        for result in admin.create_topics(missing, raise_errors=False)["topics"]:
            error = errors.for_code(result["error_code"])
            if error not in (errors.NoError, errors.TopicAlreadyExistsError):
                raise SwingError(f"cannot create the topic {result['name']}: {result['error_message'] or error()}")
        admin.wait_for_topics(list(missing))
    return list(missing)
