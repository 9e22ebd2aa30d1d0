"""Asks the broker where partitions begin and end."""

from typing import NamedTuple

from confluent_kafka import KafkaException, TopicPartition
from confluent_kafka.admin import OffsetSpec

from vedette_contracts.broker import TIMEOUT, Broker


class Partition(NamedTuple):
    topic: str
    number: int


def offsets(broker: Broker, partitions: list[Partition], which: OffsetSpec) -> dict[Partition, int]:
    try:
        admin = broker.admin  # it must outlive the request, though another thread may replace it
        asked = admin.list_offsets({TopicPartition(*one): which for one in partitions}, request_timeout=TIMEOUT)
        return {Partition(one.topic, one.partition): answer.result().offset for one, answer in asked.items()}
    except KafkaException as error:
        raise broker.unreachable(error.args[0]) from None


def earliest(broker: Broker, partitions: list[Partition]) -> dict[Partition, int]:
    return offsets(broker, partitions, OffsetSpec.earliest())


def ends(broker: Broker, partitions: list[Partition]) -> dict[Partition, int]:
    return offsets(broker, partitions, OffsetSpec.latest())
