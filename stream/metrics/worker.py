"""A worker's registry: its own status always, and the learner's figures while it is the learner."""

import time
from collections.abc import Callable, Iterator

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import Metric as Family

from stream.metrics.live import LIVE
from stream.metrics.model import MODEL
from stream.metrics.process import PROCESS
from stream.metrics.reading import Reader, Reading
from stream.metrics.shadow import SHADOW
from stream.metrics.status import Status
from stream.metrics.totals import TOTALS
from stream.pipeline.learner import Learner
from stream.version import Model

OF_THE_LEARNER = (TOTALS, SHADOW, LIVE, MODEL)


class WorkerMetrics:
    """The learner's thread hands over copies, so a scrape neither waits for it nor sees half a batch."""

    def __init__(self, status: Status, clock: Callable[[], float] = time.time) -> None:
        self._status, self._clock = status, clock
        self._reader = Reader()
        self._reading: Reading | None = None
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

    def observe(self, learner: Learner, pinned: Model | None = None) -> None:
        """Call it from the learner's thread: once restored, after each commit, and when the pin changes."""
        self._reading = self._reader.read(learner, pinned, self._clock())

    def forget(self) -> None:
        """This worker is no longer the learner."""
        self._reader, self._reading = Reader(), None

    def collect(self) -> Iterator[Family]:
        yield from PROCESS.collect(self._status)
        if reading := self._reading:
            for metrics in OF_THE_LEARNER:
                yield from metrics.collect(reading)
