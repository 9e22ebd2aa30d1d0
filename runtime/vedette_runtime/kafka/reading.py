"""Reads topics directly, outside any consumer group."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any, NamedTuple

from confluent_kafka import Consumer, KafkaError, TopicPartition

from vedette_runtime.kafka.broker import Broker, BrokerAwayError
from vedette_runtime.kafka.offsets import Partition, ends, partitions_of

PATIENCE_SECONDS = 15


class Record(NamedTuple):
    partition: Partition
    offset: int
    key: bytes
    value: bytes
    headers: dict[str, bytes]
    time: float


def record_of(message: Any) -> Record:
    contents = message.key() or b"", message.value() or b"", dict(message.headers() or ())
    return Record(
        Partition(message.topic(), message.partition()), message.offset(), *contents, message.timestamp()[1] / 1000
    )


def reader(broker: Broker, starts: dict[Partition, int], **options: Any) -> Consumer:
    """A start that retention has removed means the oldest that is left."""
    consumer = broker.client(
        Consumer, group_id="vedette-readers", enable_auto_commit=False, auto_offset_reset="earliest", **options
    )
    consumer.assign([TopicPartition(*partition, start) for partition, start in starts.items()])
    return consumer


def read(broker: Broker, starts: dict[Partition, int], stop: int | None = None) -> Iterator[Record]:
    """From each start up to `stop`, or to the partition's end."""
    with closing(reader(broker, starts, enable_partition_eof=True, fetch_wait_max_ms=10)) as consumer:
        unfinished, heard = set(starts), time.monotonic()
        while unfinished:
            message = consumer.poll(0.5)
            if message is None or (message.error() and message.error().code() != KafkaError._PARTITION_EOF):
                if time.monotonic() - heard > PATIENCE_SECONDS:
                    cause = message.error().str() if message is not None else "no answer"
                    raise BrokerAwayError(f"cannot read {next(iter(unfinished)).topic}: {cause}")
                continue
            partition, heard = Partition(message.topic(), message.partition()), time.monotonic()
            if message.error() or (stop is not None and message.offset() >= stop):
                unfinished.discard(partition)
            else:
                yield record_of(message)


def read_all(broker: Broker, *topics: str) -> Iterator[Record]:
    return read(broker, dict.fromkeys(partitions_of(broker, *topics), 0))


def follow(broker: Broker, topic: str, take: Callable[[list[Record]], None]) -> None:
    """Give `take` what the topic holds, and from then on, in a thread, whatever arrives."""
    starts = ends(broker, partitions_of(broker, topic))
    take(list(read_all(broker, topic)))

    def keep_taking() -> None:
        consumer = reader(broker, starts)
        while True:
            if (first := consumer.poll(60)) is not None:  # a message with no value is falsy
                take([record_of(one) for one in (first, *consumer.consume(1000, 0)) if not one.error()])

    threading.Thread(target=keep_taking, daemon=True).start()
