"""The catalogue topic. Re-keyers write each validated ad to it, and every process that scores reads it whole."""

from typing import cast

from stream import codec
from stream.events.catalogue import Catalogue
from stream.events.schema import Ad
from stream.kafka import topics
from stream.kafka.reading import Tail, place
from stream.settings.kafka import KafkaSettings


class CatalogueTopic:
    def __init__(self, kafka: KafkaSettings, catalogue: Catalogue) -> None:
        self._catalogue, self._tail = catalogue, Tail(kafka, topics.CATALOGUE)

    def refresh(self) -> None:
        """Add all ads that have come since the last call."""
        records = (record for record in self._tail.news() if record.value is not None)
        self._catalogue.add(cast(Ad, codec.loads(record.value, dict, place(record))) for record in records)

    def close(self) -> None:
        self._tail.close()
