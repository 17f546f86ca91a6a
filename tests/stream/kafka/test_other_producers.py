"""librdkafka partitions keys by CRC32, where Java and kafka-python use murmur2."""

import json

from confluent_kafka import Producer

from stream.kafka import topics

CODECS = ("none", "gzip", "snappy", "lz4", "zstd")


def test_confluent_kafka_with_each_codec_and_aborted_transactions(fleet, sample, kafka):
    partitions = {kafka.impressions[0]: 5, kafka.clicks[0]: 2, kafka.ads[0]: 1, kafka.outcomes[0]: 1}
    topics.create_missing(kafka, [topics.Topic(name, "", count, 3600) for name, count in partitions.items()])
    fleet.start()
    size = len(sample.lines) // len(CODECS) + 1
    for number, codec in enumerate(CODECS):
        lines = sample.lines[number * size : (number + 1) * size]
        producer = Producer(
            {"bootstrap.servers": kafka.brokers[0], "compression.type": codec, "transactional.id": kafka.own(codec)}
        )
        producer.init_transactions()
        never = [line.replace(b'"request_id":"', b'"request_id":"aborted-') for line in lines[:300]]
        for batch, end in ((lines, producer.commit_transaction), (never, producer.abort_transaction)):
            producer.begin_transaction()
            for line in batch:
                event = json.loads(line)
                key = event.get("request_id" if event["type"] == "click" else "user_id")
                producer.produce(getattr(kafka, event["type"] + "s")[0], line, key)
            producer.flush()
            end()
    fleet.reaches(sample.totals[:3])
