from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from features.extractor import Recipe
from stream import codec
from stream.errors import SwingError
from stream.kafka import chunks, clients, models, topics
from stream.kafka.models import ModelsTopic
from stream.pipeline.learner import blank_version, first_state
from stream.settings import Settings
from stream.version import Version
from tests.workers import consume, eventually


@pytest.fixture(scope="module")
def blank():
    return blank_version(Settings(), first_state(Settings()))


@pytest.fixture
def topic(kafka):
    topics.create_missing(kafka, topics.own_topics(kafka))
    with closing(ModelsTopic(kafka)) as topic:
        yield topic


def version(blank, number):
    """With statistics of its own, too large for one record."""
    history = blank.statistics.history.copy()
    noise = history.reshape(-1).view(np.uint8)[: 2 << 20]
    noise[:] = np.random.default_rng(number).integers(0, 256, len(noise))
    return Version(replace(blank.model, number=number, stamp_us=number), replace(blank.statistics, history=history))


def stored(version):
    return version.model.number, codec.dumps((version.model.decider, version.statistics))


def publish(kafka, topic, versions, commit=True):
    with closing(clients.producer(kafka, transactional_id=kafka.own("test"))) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        for key, value in topic.publication(versions):
            producer.send(kafka.own(topics.MODELS), value, key.encode())
        producer.flush()
        producer.commit_transaction() if commit else producer.abort_transaction()
    eventually(lambda: topic.refresh() or not commit or versions[-1].model.number in topic.manifests)


def test_a_large_version_arrives_whole_or_not_at_all(kafka, topic, blank):
    first = version(blank, 1)
    publish(kafka, topic, [first])
    publish(kafka, topic, [version(blank, 2)], commit=False)
    with closing(ModelsTopic(kafka)) as follower:
        follower.refresh()
        assert len(follower.newest.chunks) > 2
        assert stored(follower.version(follower.newest)) == stored(first)


def test_old_versions_and_their_chunks_are_deleted_but_a_pinned_one_stays(kafka, topic, blank, monkeypatch):
    monkeypatch.setattr(models, "KEPT_STATISTICS", 2)
    first = version(blank, 1)
    publish(kafka, topic, [first])
    topic.pin(first)
    topic.switch(off=True)
    publish(kafka, topic, [version(blank, number) for number in (2, 3)])
    table = {}
    for record in consume(kafka, kafka.own(topics.MODELS)):
        chunks.apply(table, record.key.decode(), record.value)
    with closing(ModelsTopic(kafka)) as follower:
        follower.refresh()
        assert (sorted(follower.manifests), follower.control.off) == ([2, 3], True)
        assert stored(follower.version(follower.current)) == stored(first)
        needed = {key for each in (*follower.manifests.values(), follower.current) for key in each.chunks}
        assert table.keys() == needed | {"version/2", "version/3", "control"}
        follower.pin(None)
        assert follower.current.model.number == 3


def test_a_model_with_other_features_cannot_be_pinned(kafka, topic, blank):
    publish(kafka, topic, [blank])
    other = replace(blank.model, recipe=Recipe(language="german"))
    with pytest.raises(SwingError, match=r"same \[features\] settings"):
        topic.pin(Version(other, blank.statistics))


def test_a_damaged_chunk_is_noticed():
    ((key, value),) = chunks.split(b"statistics", "chunk/")
    with pytest.raises(SwingError, match="missing or damaged"):
        chunks.assemble([key], {key: value[:-1]}, "here")


def test_a_foreign_record_is_passed_over(kafka, topic):
    with closing(clients.producer(kafka)) as producer:
        producer.send(kafka.own(topics.MODELS), b"hello", b"\xff")
    topic.refresh()
    assert topic.current is None
