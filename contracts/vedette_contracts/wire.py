"""Batches of rows as Kafka messages: an Arrow stream, compressed whole with zstd, described by headers."""

import struct
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from vedette_contracts.errors import VedetteError
from vedette_contracts.features import COLUMN, FEATURES, SCHEMA, names_in
from vedette_contracts.records import LATEST_TIME, ROW, Batch

ROWS_PER_MESSAGE = 1000
LARGEST_UNPACKED = 16 << 20
LARGEST_VALUE = 1e15
LONGEST_NAME = 256
# Fields in Arrow's Message.fbs
MESSAGE_HEADER, BATCH_COMPRESSION = 2, 3
ZSTD = pa.Codec("zstd", compression_level=3)
QUICK_ZSTD = pa.Codec("zstd", compression_level=-1)  # for what never crosses a sensor's uplink
FIELDS = ROW.names or ()
FIRST_FIELDS = FIELDS[: FIELDS.index("offset")]
TIMES = ("clock", "start", "end", "service_since", "pair_since", "service_until", "pair_until")
DEFAULTS = np.array([feature.default for feature in FEATURES], np.float32)

Headers = list[tuple[str, bytes]]


class UnreadableError(VedetteError):
    """A message that is not what its topic should hold."""


class Envelope(NamedTuple):
    """A run is one start of a sensor. Its sequence counts from 1, and `final` marks the end of a replay."""

    site: str
    sensor: str
    run: str
    sequence: int
    clock: int
    began: int = 0  # the time of the run's first packet
    final: int = 0


class Message(NamedTuple):
    value: bytes
    headers: Headers


def column_of(values: np.ndarray) -> pa.Array:
    flat = np.ascontiguousarray(values).ravel()
    array = pa.Array.from_buffers(pa.from_numpy_dtype(flat.dtype), len(flat), [None, pa.py_buffer(flat)])
    return array if values.ndim == 1 else pa.FixedSizeListArray.from_arrays(array, int(np.prod(values.shape[1:])))


def encode(batch: Batch, headers: dict[str, object], codec: pa.Codec = ZSTD, **matrices: np.ndarray) -> Message:
    """A batch with no rows has an empty value."""
    value, size = b"", 0
    if len(batch.rows):
        columns = {name: batch.rows[name] for name in FIELDS} | {"features": batch.features} | matrices
        table = pa.RecordBatch.from_arrays(list(map(column_of, columns.values())), list(columns))
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as stream:
            stream.write_batch(table)
        plain = sink.getvalue()
        value, size = codec.compress(plain, asbytes=True), plain.size
    return Message(
        value, [(name, str(item).encode()) for name, item in (headers | {"schema": SCHEMA, "size": size}).items()]
    )


def header(headers: dict[str, bytes], name: str) -> str:
    if not 0 < len(headers.get(name) or b"") <= LONGEST_NAME:
        raise UnreadableError(f"its {name} header is missing or too long")
    return headers[name].decode(errors="replace")


def number(headers: dict[str, bytes], name: str, most: int = LATEST_TIME) -> int:
    text = header(headers, name)
    if not text.isdecimal() or int(text) > most:
        raise UnreadableError(f"its {name} header is not a number from 0 to {most:,}")
    return int(text)


def envelope_of(headers: dict[str, bytes]) -> Envelope:
    site, sensor, run = (header(headers, name) for name in ("site", "sensor", "run"))
    sequence, clock, began, final = (number(headers, name) for name in ("sequence", "clock", "began", "final"))
    return Envelope(site, sensor, run, sequence, clock, began, final)


def values_of(table: pa.RecordBatch, name: str, dtype: np.dtype, width: int = 0) -> np.ndarray:
    """Read straight from the buffer: `to_numpy` would import pandas wherever that is installed."""
    column = table.column(name)
    if column.type != arrow_type(dtype, width):
        raise UnreadableError(f"its column {name} is {column.type}, not {arrow_type(dtype, width)}")
    flat = column.values if width else column
    if flat.null_count or column.null_count:
        raise UnreadableError(f"its column {name} has nulls")
    values = np.frombuffer(flat.buffers()[1], dtype, len(table) * (width or 1))
    return values.reshape(-1, width) if width else values


@cache
def arrow_type(dtype: np.dtype, width: int) -> pa.DataType:
    return pa.list_(pa.from_numpy_dtype(dtype), width) if width else pa.from_numpy_dtype(dtype)


def in_todays_columns(features: np.ndarray, names: tuple[str, ...]) -> np.ndarray:
    """Features that an older sensor lacks take their declared defaults."""
    if len(names) == len(FEATURES):
        return features.copy()
    widened = np.tile(DEFAULTS, (len(features), 1))
    widened[:, [COLUMN[name] for name in names]] = features
    return widened


def flat_field(data: pa.Buffer, table: int, number: int) -> int:
    """Where a FlatBuffers table keeps a field, or 0 if it has none."""
    layout = table - struct.unpack_from("<i", data, table)[0]
    (size,), at = struct.unpack_from("<H", data, layout), 4 + 2 * number
    offset = struct.unpack_from("<H", data, layout + at)[0] if at < size else 0
    return offset and table + offset


def only_batch(stream: pa.Buffer) -> pa.RecordBatch:
    """Arrow would unpack compressed buffers to any size, and has no way to refuse them but to read its metadata."""
    _, batch = pa.ipc.MessageReader.open_stream(stream)
    header = flat_field(batch.metadata, struct.unpack_from("<I", batch.metadata)[0], MESSAGE_HEADER)
    if flat_field(batch.metadata, header + struct.unpack_from("<I", batch.metadata, header)[0], BATCH_COMPRESSION):
        raise UnreadableError("its buffers are compressed a second time")
    (table,) = pa.ipc.open_stream(stream)  # unlike `read_schema`, it checks the kind of each message
    return table


def decode(value: bytes, headers: dict[str, bytes], **widths: int) -> tuple[Batch, dict[str, np.ndarray]]:
    """The batch, and the further matrices that are asked for by name and width."""
    schema, size, clock = number(headers, "schema"), number(headers, "size", LARGEST_UNPACKED), number(headers, "clock")
    if not 1 <= schema <= SCHEMA:
        raise UnreadableError(
            f"it has row schema {schema}, and this version reads up to {SCHEMA}: upgrade workers first"
        )
    names, float32 = names_in(schema), np.dtype(np.float32)
    if not value and not size:
        empty = Batch(np.empty(0, ROW), np.empty((0, len(FEATURES)), float32), clock)
        return empty, {name: np.empty((0, width), float32) for name, width in widths.items()}
    try:
        table = only_batch(ZSTD.decompress(value, size))
        table.validate()
        matrices = {
            name: values_of(table, name, float32, width) for name, width in (widths | {"features": len(names)}).items()
        }
        rows = np.zeros(len(table), ROW)
        for name in {*FIRST_FIELDS, *table.schema.names}.intersection(FIELDS):
            rows[name] = values_of(table, name, ROW[name].base, *ROW[name].shape)
    except (pa.ArrowException, OSError, KeyError, ValueError, TypeError, struct.error) as error:
        raise UnreadableError(f"its value is not a batch of rows: {error}") from None
    if len(rows):
        numbers = [*matrices.values(), rows["added"], rows["service_totals"], rows["pair_totals"]]
        if not all(values.min() >= 0 and values.max() <= LARGEST_VALUE for values in numbers):
            raise UnreadableError("it holds a value that is negative, huge or not a number")
        times = [*(rows[name] for name in TIMES), np.abs(rows["offset"])]
        if rows["added"][:, 0].min() < 1 or max(time.view(np.uint64).max() for time in times) > LATEST_TIME:
            raise UnreadableError("it holds a row with an impossible time or weight")
    return Batch(rows, in_todays_columns(matrices.pop("features"), names), clock), matrices
