"""The state topic: everything that the learner knew at one offset of the examples."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass

from stream import codec
from stream.kafka import chunks, topics
from stream.kafka.reading import Tail
from stream.pipeline.learner import LearnerState
from stream.settings.kafka import KafkaSettings

_MANIFEST, _CHUNK = "checkpoint", "chunk/"


@dataclass(frozen=True, slots=True, eq=False)
class Checkpoint:
    offset: int
    """Of the first example that `state` has not seen."""
    state: LearnerState


class StateTopic:
    def __init__(self, kafka: KafkaSettings) -> None:
        self._kafka = kafka
        self._stored: set[str] = set()

    def load(self) -> Checkpoint | None:
        table: dict[str, bytes] = {}
        with closing(Tail(self._kafka, topics.STATE)) as tail:
            for record in tail.news():
                chunks.apply(table, record.key.decode(), record.value)
        self._stored = set(table) - {_MANIFEST}
        if _MANIFEST not in table:
            return None
        origin = f"topic {tail.partition.topic}"
        keys = codec.loads(table[_MANIFEST], list, origin)
        return codec.loads(chunks.assemble(keys, table, origin), Checkpoint, origin)

    def replacement(self, checkpoint: Checkpoint) -> Iterator[chunks.Write]:
        """The records that put this checkpoint in place of the last."""
        parts = chunks.split(codec.dumps(checkpoint), _CHUNK)
        keys = [part.key for part in parts]
        yield from parts
        yield chunks.Write(_MANIFEST, codec.dumps(keys))
        yield from (chunks.Write(key, None) for key in self._stored.difference(keys))
        self._stored = set(keys)
