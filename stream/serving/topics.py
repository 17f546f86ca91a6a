"""Kafka as a gate's source: the models topic with its control record, and the catalogue."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager

from stream import logs
from stream.errors import SwingError
from stream.events.catalogue import Catalogue
from stream.kafka import clients, topics
from stream.kafka.catalogue import CatalogueTopic
from stream.kafka.models import Manifest, ModelsTopic
from stream.serving.sources import News, Served
from stream.settings.kafka import KafkaSettings


@contextmanager
def models_topic(kafka: KafkaSettings) -> Iterator[ModelsTopic]:
    """The models topic, read to its end, for a short command."""
    with clients.plain_errors(kafka), closing(_open_models(kafka)) as models:
        models.refresh()
        yield models


def _open_models(kafka: KafkaSettings) -> ModelsTopic:
    """The models topic, not yet read."""
    names = [kafka.own(topics.MODELS), kafka.own(topics.CATALOGUE)]
    if missing := set(names) - topics.partition_counts(kafka, names).keys():
        raise SwingError(f"there is no topic {max(missing)}: run `swing topics`, or check kafka.prefix")
    return ModelsTopic(kafka)


class TopicSource:
    """Without `with_models` it leaves the model to a file, and brings only ads and the off switch."""

    def __init__(self, kafka: KafkaSettings, catalogue: Catalogue, with_models: bool) -> None:
        self._kafka, self._catalogue, self._with_models = kafka, catalogue, with_models
        self._models: ModelsTopic | None = None
        self._ads: CatalogueTopic | None = None
        self._pid = os.getpid()
        self._taken: Manifest | None = None
        self._off = False

    def news(self) -> Iterator[News]:
        if self._pid != os.getpid():  # the connections belong to the process that this one was forked from
            self._models, self._ads, self._pid = None, None, os.getpid()
        with clients.plain_errors(self._kafka):
            models = self._read_models()
            if models.control.off != self._off:
                yield News(off=models.control.off)
                self._off = models.control.off
                logs.info("switched", f"The gate is switched {'off' if self._off else 'on'}.")
            self._ads = self._ads or CatalogueTopic(self._kafka, self._catalogue)
            self._ads.refresh()
        if self._with_models and (current := models.current) is not self._taken:
            pinned = current is models.control.pinned
            yield News(served=Served(models.version(current), pinned)) if current else News(withdrawn=True)
            if current and (pinned or self._taken is None):
                logs.info("model_loaded", f"Serving version {current.model.number} from Kafka{', pinned' * pinned}.")
            self._taken = current

    def close(self) -> None:
        for topic in (self._models, self._ads):
            if topic:
                topic.close()
        self._models = self._ads = None

    def _read_models(self) -> ModelsTopic:
        """After a failure the topic is read again from its start, so that no record of it is ever missed."""
        models, self._models = self._models or _open_models(self._kafka), None
        try:
            models.refresh()
        except BaseException:
            models.close()
            raise
        self._models = models
        return models
