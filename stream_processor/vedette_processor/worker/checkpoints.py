"""A site's state as a Kafka message: JSON, compressed whole with zstd."""

from dataclasses import dataclass, field
from typing import TypeVar

import pyarrow as pa
from pydantic import TypeAdapter, ValidationError

from vedette_contracts import wire
from vedette_contracts.errors import VedetteError
from vedette_contracts.wire import ZSTD, Message, UnreadableError
from vedette_processor.pipeline import SiteState

FORMAT = 1
LARGEST_UNPACKED = 1 << 30
REMEMBERED_RUNS = 16


class NewerCheckpointError(VedetteError):
    """Reading on without it would lose or double incidents."""


@dataclass
class Heard:
    """What has come from one sensor."""

    runs: dict[str, int] = field(default_factory=dict)  # the highest sequence of each, latest run last
    clock: int = 0
    time: float = 0  # by the broker's clock


@dataclass
class Checkpoint:
    site: SiteState
    sensors: dict[str, Heard]
    # The state holds every message of this partition of the suspects before this offset.
    partition: int
    offset: int


@dataclass
class Sensors:
    sensors: dict[str, Heard]


Part = TypeVar("Part")
ADAPTER, SENSORS_ONLY = TypeAdapter(Checkpoint), TypeAdapter(Sensors)


def encode(checkpoint: Checkpoint) -> Message:
    text = ADAPTER.dump_json(checkpoint)
    headers = {"format": FORMAT, "size": len(text), "partition": checkpoint.partition, "offset": checkpoint.offset}
    return Message(ZSTD.compress(text, asbytes=True), [(name, str(value).encode()) for name, value in headers.items()])


def decode(value: bytes, headers: dict[str, bytes]) -> Checkpoint:
    return unpack(ADAPTER, value, headers)


def last_heard(value: bytes, headers: dict[str, bytes]) -> dict[str, float]:
    return {sensor: heard.time for sensor, heard in unpack(SENSORS_ONLY, value, headers).sensors.items()}


def unpack(adapter: TypeAdapter[Part], value: bytes, headers: dict[str, bytes]) -> Part:
    if (version := wire.number(headers, "format")) > FORMAT:
        raise NewerCheckpointError(f"a checkpoint has format {version}, and this version reads up to {FORMAT}: upgrade")
    try:
        return adapter.validate_json(
            ZSTD.decompress(value, wire.number(headers, "size", LARGEST_UNPACKED), asbytes=True)
        )
    except (pa.ArrowException, OSError, ValidationError) as error:
        raise UnreadableError(f"it is not a checkpoint: {str(error).splitlines()[0]}") from None
