"""The third role: whoever holds the examples partition learns, publishes versions and keeps the totals."""

import time
from contextlib import ExitStack

from kafka import TopicPartition

from stream.kafka import topics
from stream.kafka.checkpoint import Checkpoint, StateTopic
from stream.kafka.member import Bookmark, Member
from stream.kafka.models import progress_record
from stream.kafka.tenure import Tenure
from stream.metrics.status import Status
from stream.metrics.worker import WorkerMetrics
from stream.settings import Settings

_COMMIT_S, _AWAITED_COMMIT_S = 1.0, 0.2
"""The time between commits, and the least while a joiner may be waiting for one."""


class Learning:
    def __init__(self, settings: Settings, status: Status, exits: ExitStack, metrics: WorkerMetrics) -> None:
        self._settings, self._status, self._metrics = settings, status.roles["learner"], metrics
        self._examples = TopicPartition(settings.kafka.own(topics.EXAMPLES), 0)
        self._member = Member(settings.kafka, "learner", self._status, exits, fetch_bytes=4 << 20)
        self._state = StateTopic(settings.kafka)
        self._tenure: Tenure | None = None
        self._committed_at_s = 0.0
        exits.callback(self._resign)
        self._member.subscribe([self._examples.topic])

    def step(self) -> None:
        polled = self._member.poll(0.1)
        if (bookmarks := self._member.reassigned()) is not None:
            self._take_or_leave(bookmarks)
        if not self._member.steady:
            return
        tenure = self._tenure
        if tenure is None:
            self._status.progressed()
            return
        for record in polled.get(self._examples, ()):
            self._status.records += tenure.learn(record)
        tenure.position = self._member.position(self._examples)
        self._status.restoring = tenure.position < tenure.inherited
        interval_s = _AWAITED_COMMIT_S if tenure.step_ended else _COMMIT_S
        if self._status.restoring and polled:
            self._status.progressed()
        elif not self._status.restoring and time.monotonic() - self._committed_at_s > interval_s:
            self._commit(tenure, with_checkpoint=tenure.checkpoint_is_due())

    def finish(self) -> None:
        if self._tenure and self._member.steady and not self._status.restoring:
            self._commit(self._tenure, with_checkpoint=self._tenure.unsaved)

    def _take_or_leave(self, bookmarks: dict[TopicPartition, Bookmark | None]) -> None:
        bookmark = bookmarks.get(self._examples)
        if not (bookmarks and self._tenure and self._tenure.bookmark == bookmark):
            self._resign()
        if bookmarks and self._tenure is None:
            self._status.restoring = True
            self._tenure = Tenure(self._settings, self._state.load(), bookmark)
        if self._tenure:
            self._member.seek(self._examples, self._tenure.position)

    def _resign(self) -> None:
        if self._tenure:
            self._tenure.models.close()
        self._tenure, self._status.restoring = None, False
        self._metrics.forget()

    def _commit(self, tenure: Tenure, *, with_checkpoint: bool) -> None:
        self._committed_at_s, tenure.step_ended = time.monotonic(), False
        tenure.take_over()
        tenure.models.refresh()
        if Bookmark(tenure.position) != tenure.bookmark or tenure.unpublished or with_checkpoint:
            self._publish(tenure, with_checkpoint)
        pinned = tenure.models.control.pinned
        self._metrics.observe(tenure.learner, pinned.model if pinned else None)  # only what a successor will also have
        self._member.ends()
        self._status.progressed()

    def _publish(self, tenure: Tenure, with_checkpoint: bool) -> None:
        bookmark = Bookmark(tenure.position)
        writes = [(topics.MODELS, write) for write in tenure.models.publication(tenure.unpublished)]
        writes.append((topics.MODELS, progress_record(tenure.progress())))
        if with_checkpoint:
            checkpoint = Checkpoint(tenure.position, tenure.learner.state)
            writes += [(topics.STATE, write) for write in self._state.replacement(checkpoint)]

        def write() -> None:
            for topic, (key, value) in writes:
                self._member.transactions.send(topic, value, key=key.encode())

        self._member.commit(write, {self._examples: bookmark})
        tenure.committed(bookmark, with_checkpoint)
