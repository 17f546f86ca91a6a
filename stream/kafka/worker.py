"""A worker: the three roles, each on a thread of its own, and each started afresh from its last commit if it fails."""

import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial
from itertools import count
from math import ceil
from threading import Event, Thread
from typing import Protocol

from kafka.errors import KafkaError

from stream import logs, memory
from stream.errors import SwingError
from stream.kafka import clients, receiving, topics
from stream.kafka.joiner import Joiner
from stream.kafka.learning import Learning
from stream.kafka.rekeyer import Rekeyer
from stream.kafka.tenure import Misconfigured
from stream.metrics.status import ROLES, RoleStatus, Status
from stream.metrics.worker import WorkerMetrics
from stream.pipeline.knowledge import recipe_of
from stream.settings import Settings
from stream.settings.kafka import KafkaSettings

STOP_TIMEOUT_S = 25
_MAX_BACKOFF_S = 10
_TICK_S = 0.1
_TICKS_TO_COLLECT, _TICKS_TO_RETURN = 5, 150


class Role(Protocol):
    def step(self) -> None:
        """Do a little work, or wait a moment for some."""

    def finish(self) -> None:
        """Commit what is in hand."""


class Worker:
    def __init__(self, settings: Settings, roles: Iterable[str] = ROLES) -> None:
        _check(settings)
        self.settings, self.status = settings, Status({role: RoleStatus() for role in roles})
        self.metrics = WorkerMetrics(self.status)
        self._stopping, self._asked_to_stop = Event(), False
        self._throttle, self._collector = logs.Throttle(), memory.Collector()
        self._fatal: Misconfigured | None = None

    def stop(self) -> None:
        """Safe in a signal handler, as it takes no lock."""
        self._asked_to_stop = True

    def run(self) -> None:
        """Work until `stop`, then commit and leave the groups."""
        roles: dict[str, Callable[[Settings, Status, ExitStack], Role]] = {
            "rekeyer": Rekeyer,
            "joiner": Joiner,
            "learner": partial(Learning, metrics=self.metrics),
        }
        threads = [
            Thread(target=self._keep_up, args=(name, roles[name]), name=name, daemon=True) for name in self.status.roles
        ]
        memory.prepare_for_roles()
        receiving.read_in_large_pieces()
        for thread in threads:
            thread.start()
        for tick in count(1):
            time.sleep(_TICK_S)
            if self._asked_to_stop:
                break
            if tick % _TICKS_TO_COLLECT == 0:
                self._collector.collect(time.monotonic())
            if tick % _TICKS_TO_RETURN == 0:
                memory.return_freed()
        self._stopping.set()
        deadline_s = time.monotonic() + STOP_TIMEOUT_S
        for thread in threads:
            thread.join(max(0, deadline_s - time.monotonic()))
        if self._fatal:
            raise self._fatal

    def _keep_up(self, name: str, start: Callable[[Settings, Status, ExitStack], Role]) -> None:
        status, backoff_s = self.status.roles[name], 0.0
        while not self._stopping.wait(backoff_s):
            try:
                self._play(start)
            except Misconfigured as error:
                self._fatal = error
                self.stop()
                return
            except Exception as error:
                backoff_s = min(backoff_s * 2 + 0.1, _MAX_BACKOFF_S) if status.problem else 0.1
                status.failures += 1
                status.problem = self._report(name, error)
            status.partitions = status.lag = 0

    def _play(self, start: Callable[[Settings, Status, ExitStack], Role]) -> None:
        _prepare_topics(self.settings.kafka)
        with ExitStack() as exits:
            role = start(self.settings, self.status, exits)
            exits.callback(self._collector.state_dropped)
            while not self._stopping.is_set():
                role.step()
            role.finish()

    def _report(self, role: str, error: Exception) -> str:
        """All roles meet the same trouble at once, so one line a minute stands for it."""
        expected = isinstance(error, SwingError | KafkaError)
        problem = str(error) if isinstance(error, SwingError) else clients.describe(error)
        if self._throttle.allows(type(error).__name__):
            logs.error("retrying", f"{problem}. Trying again", None if expected else error, role=role)
        return problem


def _check(settings: Settings) -> None:
    recipe_of(settings.features)  # a taxonomy that cannot be read should stop the start
    kafka, join = settings.kafka, settings.join
    if kafka.retention < (needed_s := 2 * (2 * (join.window + join.grace) + kafka.patience)):
        raise Misconfigured(
            f"kafka.retention should be at least {ceil(needed_s / 3600)}h for this join.window and kafka.patience, "
            "or impressions would expire while they wait. Topics that exist need their retention.ms raised too"
        )


def _prepare_topics(kafka: KafkaSettings) -> None:
    topics.find_sources(kafka)
    topics.create_missing(kafka, topics.own_topics(kafka))
    own, counts = kafka.own, topics.partition_counts(kafka, (topic.name for topic in topics.own_topics(kafka)))
    impressions, clicks, *single = (
        own(name)
        for name in (
            topics.IMPRESSION_BLOCKS,
            topics.CLICK_BLOCKS,
            topics.EXAMPLES,
            topics.MODELS,
            topics.STATE,
            topics.CATALOGUE,
        )
    )
    if counts[impressions] != counts[clicks]:
        raise Misconfigured(f"{impressions} and {clicks} should have the same number of partitions")
    if wide := [name for name in single if counts[name] != 1]:
        raise Misconfigured(f"{wide[0]} should have one partition")
