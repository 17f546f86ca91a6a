"""The models topic: the learner's versions, how far it has got, and the operator's control record."""

from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from kafka.consumer.fetcher import ConsumerRecord

from features.statistics.bundle import Statistics
from stream import codec
from stream.errors import SwingError
from stream.kafka import chunks, clients, topics
from stream.kafka.reading import Tail, place
from stream.pipeline.summary import Brief
from stream.settings.kafka import KafkaSettings
from stream.version import Model, Version

KEPT_STATISTICS, KEPT_MODELS = 5, 200
_DECODED_STATISTICS = 2
_VERSION, _CONTROL, _PROGRESS = "version/", "control", "progress"
_LEARNED_CHUNK, _PINNED_CHUNK = "chunk/", "pinned/"


@dataclass(frozen=True, slots=True, eq=False)
class Manifest:
    """A version as it is stored: its model, and the keys of its statistics' chunks."""

    model: Model
    chunks: tuple[str, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Control:
    pinned: Manifest | None = None
    """It has its own copy of the statistics, which the learner never cleans up."""
    off: bool = False


@dataclass(frozen=True, slots=True)
class Progress:
    """Joiners pace themselves by it."""

    learned: int = 0
    """The offset of the next example."""
    slowest_us: int | None = None
    """The event time of the partition that is furthest behind, among those with work to do."""
    brief: Brief | None = None
    """Set while the learner wants summaries."""


class ModelsTopic:
    """A copy of the topic in memory, with statistics left compressed until they are wanted. For one thread."""

    def __init__(self, kafka: KafkaSettings) -> None:
        self.manifests: dict[int, Manifest] = {}
        """By version number."""
        self.control = Control()
        self._progress: Progress | ConsumerRecord = Progress()
        self._kafka, self._tail = kafka, Tail(kafka, topics.MODELS)
        self._chunks: dict[str, bytes] = {}
        self._decoded: OrderedDict[tuple[str, ...], Statistics] = OrderedDict()

    def refresh(self) -> None:
        """Read to the end. Writers order their records so that stopping anywhere leaves only whole versions."""
        for record in self._tail.news():
            key, value = (record.key or b"").decode(errors="replace"), record.value
            if key.startswith((_LEARNED_CHUNK, _PINNED_CHUNK)):
                chunks.apply(self._chunks, key, value)
            elif key.startswith(_VERSION) and value is None:
                self.manifests.pop(int(key.removeprefix(_VERSION)), None)
            elif key.startswith(_VERSION):
                manifest = codec.loads(value, Manifest, place(record))
                self.manifests[manifest.model.number] = manifest
            elif key == _CONTROL:
                self.control = codec.loads(value, Control, place(record))
            elif key == _PROGRESS:
                self._progress = record

    @property
    def progress(self) -> Progress:
        """Decoded only when it is wanted, as the learner writes one with each commit."""
        if not isinstance(record := self._progress, Progress):
            record = self._progress = codec.loads(record.value, Progress, place(record))
        return record

    @property
    def newest(self) -> Manifest | None:
        return self.manifests[max(self.manifests)] if self.manifests else None

    @property
    def current(self) -> Manifest | None:
        """What live decisions should use."""
        return self.control.pinned or self.newest

    def version(self, manifest: Manifest) -> Version:
        statistics = self._decoded.get(manifest.chunks)
        if statistics is None:
            origin = f"topic {self._tail.partition.topic}, version {manifest.model.number}"
            statistics = codec.loads(chunks.assemble(manifest.chunks, self._chunks, origin), Statistics, origin)
        self._remember(manifest.chunks, statistics)
        return Version(manifest.model, statistics)

    def publication(self, versions: list[Version]) -> Iterator[chunks.Write]:
        """The records that add versions and clean up old ones. The learner writes them in one transaction."""
        manifests, stored = dict(self.manifests), {key for key in self._chunks if key.startswith(_LEARNED_CHUNK)}
        for version in versions:
            keys = next((keys for keys, known in self._decoded.items() if known is version.statistics), None)
            if keys is None:
                parts = chunks.split(codec.dumps(version.statistics), _LEARNED_CHUNK)
                yield from parts
                keys = tuple(part.key for part in parts)
                stored.update(keys)
                self._decoded.clear()  # the learner never goes back to older ones
                self._remember(keys, version.statistics)
            manifests[version.model.number] = manifest = Manifest(version.model, keys)
            yield chunks.Write(f"{_VERSION}{version.model.number}", codec.dumps(manifest))
        kept = _worth_keeping(manifests)
        yield from (chunks.Write(f"{_VERSION}{number}", None) for number in manifests.keys() - kept.keys())
        yield from (chunks.Write(key, None) for key in stored.difference(*(each.chunks for each in kept.values())))

    def pin(self, version: Version | None) -> None:
        """Make servers and joiners use this version, which may come from a file. None lets them follow the learner."""
        parts = chunks.split(codec.dumps(version.statistics), _PINNED_CHUNK) if version else []
        pinned = Manifest(version.model, tuple(part.key for part in parts)) if version else None
        self.refresh()
        if version:
            self.refuse_other_features(version.model)
        stale = {key for key in self._chunks if key.startswith(_PINNED_CHUNK)} - {part.key for part in parts}
        control = chunks.Write(_CONTROL, codec.dumps(replace(self.control, pinned=pinned)))
        self._write([*parts, control, *(chunks.Write(key, None) for key in stale)])

    def refuse_other_features(self, pinned: Model) -> None:
        """The learner could not use the examples that such a model makes."""
        if self.newest and self.newest.model.recipe != pinned.recipe:
            raise SwingError("a pinned model must have the same [features] settings as the workers")

    def switch(self, *, off: bool) -> None:
        self.refresh()
        self._write([chunks.Write(_CONTROL, codec.dumps(replace(self.control, off=off)))])

    def close(self) -> None:
        self._tail.close()

    def _remember(self, keys: tuple[str, ...], statistics: Statistics) -> None:
        self._decoded[keys] = statistics
        self._decoded.move_to_end(keys)
        if len(self._decoded) > _DECODED_STATISTICS:
            self._decoded.popitem(last=False)

    def _write(self, writes: list[chunks.Write]) -> None:
        producer = clients.producer(self._kafka, max_request_size=topics.MAX_MESSAGE_BYTES)
        try:
            for key, value in writes:
                producer.send(self._tail.partition.topic, value, key.encode(), partition=0).get(30)
        finally:
            clients.discard(producer)
        self.refresh()


def progress_record(progress: Progress) -> chunks.Write:
    return chunks.Write(_PROGRESS, codec.dumps(progress))


def _worth_keeping(manifests: dict[int, Manifest]) -> dict[int, Manifest]:
    """Statistics are made at most once a window, so those kept reach further back than any request still to come."""
    newest = sorted(manifests, reverse=True)[:KEPT_MODELS]
    statistics = list(dict.fromkeys(manifests[number].chunks for number in newest))[:KEPT_STATISTICS]
    return {number: manifests[number] for number in newest if manifests[number].chunks in statistics}
