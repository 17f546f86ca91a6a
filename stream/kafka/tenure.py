"""One worker's time as the learner, from its predecessor's checkpoint on."""

import time

from kafka.consumer.fetcher import ConsumerRecord

from stream import codec, logs
from stream.errors import SwingError
from stream.kafka.checkpoint import Checkpoint
from stream.kafka.member import Bookmark
from stream.kafka.models import ModelsTopic, Progress
from stream.kafka.reading import place
from stream.kafka.records import Lesson
from stream.pipeline.knowledge import recipe_of
from stream.pipeline.learner import Learner, first_state
from stream.settings import Settings
from stream.version import Version

CHECKPOINT_S, CHECKPOINT_CPU_S = 600, 10
"""A checkpoint is due after this long, or after this much work, which a successor would have to do again."""


class Misconfigured(SwingError):
    """The settings contradict what is in Kafka. Trying again cannot help."""


class Tenure:
    """It learns again from the checkpoint to the committed offset, and publishes only what comes after that."""

    def __init__(self, settings: Settings, checkpoint: Checkpoint | None, bookmark: Bookmark | None) -> None:
        if checkpoint and checkpoint.state.knowledge.recipe != recipe_of(settings.features):
            raise Misconfigured(
                f"the model under the prefix {settings.kafka.prefix!r} was learned with other [features] settings. "
                "Use the same ones, or another kafka.prefix to start afresh"
            )
        self.learner = Learner(settings, checkpoint.state if checkpoint else first_state(settings))
        self.position = checkpoint.offset if checkpoint else 0
        self.bookmark, self.inherited = bookmark, bookmark.offset if bookmark else 0
        self.unpublished: list[Version] = []
        self.unsaved = self._first = checkpoint is None
        self.step_ended = False
        """Whether a joiner may be waiting to hear that its last step was learned."""
        self._in_office = False
        self._next_us: dict[int, int | None] = {}
        self._saved_at_s, self._saved_cpu_s = time.monotonic(), time.thread_time()
        self.models = ModelsTopic(settings.kafka)

    def learn(self, record: ConsumerRecord) -> int:
        """Returns the number of requests."""
        if record.offset >= self.inherited:
            self.take_over()
        lesson, self.unsaved = codec.loads(record.value, Lesson, place(record)), True
        if lesson.outcomes is not None:
            self.learner.add_outcomes(lesson.outcomes)
        if lesson.counts:
            self.learner.ledger.counts.add(lesson.counts)
        if lesson.next_us is not None:
            self._next_us |= lesson.next_us
            self.step_ended = True
        requests, version = 0, None
        if lesson.examples:
            requests, version = len(lesson.examples), self.learner.add(lesson.examples)
        elif lesson.summary:
            requests, version = lesson.summary.requests, self.learner.add_summary(lesson.summary)
        if version and self._in_office:
            self.unpublished.append(version)
        return requests

    def take_over(self) -> None:
        """Go on from the newest published version, or publish one if it does not fit what has been restored."""
        if self._in_office:
            return
        self._in_office = True
        self.models.refresh()
        learner, newest, progress = self.learner, self.models.newest, self.learner.knowledge.progress
        if newest is None:
            self.unpublished.append(learner.latest)
        elif (newest.model.number, newest.model.terms) == (progress.version, learner.terms):
            learner.latest = self.models.version(newest)
        else:
            progress.version = max(progress.version, newest.model.number)
            self.unpublished.append(learner.publish(with_statistics=True))
        logs.info("learning", f"This worker is the learner, at version {progress.version}", version=progress.version)

    def progress(self) -> Progress:
        slowest_us = min((us for us in self._next_us.values() if us is not None), default=None)
        return Progress(self.position, slowest_us, self.learner.brief())

    def checkpoint_is_due(self) -> bool:
        waited_s, worked_s = time.monotonic() - self._saved_at_s, time.thread_time() - self._saved_cpu_s
        return self._first or (self.unsaved and (waited_s > CHECKPOINT_S or worked_s > CHECKPOINT_CPU_S))

    def committed(self, bookmark: Bookmark, with_checkpoint: bool) -> None:
        self.bookmark, self.unpublished = bookmark, []
        if with_checkpoint:
            self.unsaved = self._first = False
            self._saved_at_s, self._saved_cpu_s = time.monotonic(), time.thread_time()
