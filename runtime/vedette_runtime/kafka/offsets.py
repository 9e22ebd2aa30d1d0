"""Asks the broker where partitions begin and end."""

from typing import NamedTuple

from confluent_kafka import OFFSET_BEGINNING, OFFSET_END, KafkaException, TopicPartition

from vedette_runtime.kafka.broker import TIMEOUT, Broker


class Partition(NamedTuple):
    topic: str
    number: int


def partitions_of(broker: Broker, *topics: str) -> list[Partition]:
    return [Partition(topic, number) for topic, size in broker.ensure_topics(*topics).items() for number in range(size)]


def ask(broker: Broker, question: str, partitions: list[Partition], offset: int = OFFSET_END) -> dict[Partition, int]:
    """A consumer asks. The admin client's calls for offsets can hang, or abort the process, after a broker restart."""
    try:
        answers = getattr(broker.onlooker, question)([TopicPartition(*one, offset) for one in partitions], TIMEOUT)
    except KafkaException as failure:
        raise broker.unreachable(failure.args[0]) from None
    if errors := [one.error for one in answers if one.error]:
        raise broker.unreachable(errors[0])
    return {Partition(one.topic, one.partition): one.offset for one in answers}


def earliest(broker: Broker, partitions: list[Partition]) -> dict[Partition, int]:
    return ask(broker, "offsets_for_times", partitions, OFFSET_BEGINNING)


def ends(broker: Broker, partitions: list[Partition]) -> dict[Partition, int]:
    return ask(broker, "offsets_for_times", partitions, OFFSET_END)


def committed(broker: Broker, partitions: list[Partition]) -> dict[Partition, int]:
    """Where the workers will go on from: never before the oldest message that is still kept."""
    oldest, stored = earliest(broker, partitions), ask(broker, "committed", partitions)
    return {partition: max(stored[partition], oldest[partition]) for partition in partitions}
