"""Reads a stretch of a partition directly, outside the consumer group."""

import time
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

from confluent_kafka import Consumer, ConsumerGroupTopicPartitions, KafkaError, KafkaException, TopicPartition

from vedette_contracts.broker import TIMEOUT, Broker, BrokerAwayError
from vedette_contracts.offsets import Partition, earliest

GROUP = "vedette-workers"
PATIENCE_SECONDS = 15


class Record(NamedTuple):
    partition: Partition
    offset: int
    key: bytes
    value: bytes
    headers: dict[str, bytes]
    time: float


def committed(broker: Broker, partitions: list[Partition]) -> dict[Partition, int]:
    """Where the group will go on from: never before the oldest message that is still kept."""
    oldest = earliest(broker, partitions)
    request = ConsumerGroupTopicPartitions(GROUP, [TopicPartition(*one) for one in partitions])
    try:
        admin = broker.admin
        answer = admin.list_consumer_group_offsets([request], request_timeout=TIMEOUT)[GROUP].result()
    except KafkaException as error:
        raise broker.unreachable(error.args[0]) from None
    stored = {Partition(one.topic, one.partition): one.offset for one in answer.topic_partitions}
    return {partition: max(stored[partition], oldest[partition]) for partition in partitions}


def read(broker: Broker, starts: dict[Partition, int], stop: int | None = None) -> Iterator[Record]:
    """From each start up to `stop`, or to the partition's end."""
    options = {"enable_auto_commit": False, "enable_partition_eof": True, "auto_offset_reset": "earliest"}
    with closing(broker.client(Consumer, group_id=f"{GROUP}-reader", fetch_wait_max_ms=10, **options)) as consumer:
        consumer.assign([TopicPartition(*partition, start) for partition, start in starts.items()])
        unfinished, heard = set(starts), time.monotonic()
        while unfinished:
            message = consumer.poll(0.5)
            if message is None or (message.error() and message.error().code() != KafkaError._PARTITION_EOF):
                if time.monotonic() - heard > PATIENCE_SECONDS:
                    cause = message.error().str() if message else "no answer"
                    raise BrokerAwayError(f"cannot read {next(iter(unfinished)).topic}: {cause}")
                continue
            partition, heard = Partition(message.topic(), message.partition()), time.monotonic()
            if message.error() or (stop is not None and message.offset() >= stop):
                unfinished.discard(partition)
            else:
                contents = message.key() or b"", message.value() or b"", dict(message.headers() or ())
                yield Record(partition, message.offset(), *contents, message.timestamp()[1] / 1000)
