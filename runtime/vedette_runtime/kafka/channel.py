"""The models topic. A channel's key holds its promoted bundle, and a second key holds the one before."""

from collections.abc import Iterable

from vedette_contracts.topics import MODELS
from vedette_runtime.kafka.broker import Broker
from vedette_runtime.kafka.reading import Record, read_all


def previous_key(channel: str) -> str:
    return f"{channel}/previous"


def promoted(broker: Broker) -> tuple[bytes, bytes]:
    """The current bundle and the one before. Empty means that the worker's own is in use."""
    latest = {record.key: record.value for record in read_all(broker, MODELS)}
    channel = broker.settings.channel
    return latest.get(channel.encode(), b""), latest.get(previous_key(channel).encode(), b"")


def choices(records: Iterable[Record], channel: str, *, starting: bool = True) -> list[bytes]:
    """The bundles that a worker may use, best first: the latest promoted and, as it starts, the one before."""
    newest_first = list(records)[::-1]
    keys = [channel, previous_key(channel)] if starting else [channel]
    return [record.value for key in keys for record in newest_first if record.key == key.encode()]


def stored_choices(broker: Broker) -> list[bytes]:
    return choices(read_all(broker, MODELS), broker.settings.channel)


def promote(broker: Broker, packed: bytes, replaced: bytes) -> None:
    channel = broker.settings.channel
    broker.deliver(MODELS, (previous_key(channel), replaced), (channel, packed))
