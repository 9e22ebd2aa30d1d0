"""Finished flows as Arrow, Parquet or CSV."""

import os
import socket
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vedette_contracts.errors import VedetteError
from vedette_contracts.features import FEATURES
from vedette_contracts.files import replacing
from vedette_contracts.rows import IPV4_PREFIX, Batch
from vedette_sensor.finished import finished_flows
from vedette_sensor.meter import Meter
from vedette_sensor.reading import Examined, PathLike, Progress, Reading

ROW_GROUP = 32_768
TRANSPOSED_AT_ONCE = 256
TIME = pa.timestamp("us", "UTC")  # the finest that Python's datetime holds
ENDPOINTS = {
    "start": TIME,
    "end": TIME,
    "src_ip": pa.string(),
    "src_port": pa.int32(),
    "dst_ip": pa.string(),
    "dst_port": pa.int32(),
    "protocol": pa.int32(),
}
SCHEMA = pa.schema(ENDPOINTS | {feature.name: pa.float32() for feature in FEATURES})
OCTETS = pa.array(map(str, range(256)))


def address_texts(high: np.ndarray, low: np.ndarray) -> pa.Array:
    texts = pc.binary_join_element_wise(*(OCTETS.take(low >> shift & 255) for shift in (24, 16, 8, 0)), ".")
    six = (high != 0) | (low >> 32 != IPV4_PREFIX >> 32)
    if not six.any():
        return texts
    packed = np.stack([high[six], low[six]], axis=1).astype(">i8")
    hosts = pa.Array.from_buffers(pa.binary(16), len(packed), [None, pa.py_buffer(packed)]).dictionary_encode()
    spelled = pa.array([socket.inet_ntop(socket.AF_INET6, host) for host in hosts.dictionary.to_pylist()])
    return pc.replace_with_mask(texts, pa.array(six), spelled.take(hosts.indices))


def by_column(features: np.ndarray) -> list[pa.Array]:
    """In Arrow's memory, which is used again. NumPy's would come fresh from the kernel each time."""
    memory, rows = pa.allocate_buffer(features.nbytes), len(features)
    columns = np.frombuffer(memory, np.float32).reshape(features.shape[::-1])
    for start in range(0, rows, TRANSPOSED_AT_ONCE):
        columns[:, start : start + TRANSPOSED_AT_ONCE] = features[start : start + TRANSPOSED_AT_ONCE].T
    whole = pa.Array.from_buffers(pa.float32(), features.size, [None, memory])
    return [whole.slice(column * rows, rows) for column in range(len(columns))]


def to_arrow(batch: Batch) -> pa.RecordBatch:
    rows = batch.rows
    columns = [rows["start"] // 1000, rows["end"] // 1000]
    for side in ("client", "server"):
        columns += [address_texts(rows[f"{side}_high"], rows[f"{side}_low"]), rows[f"{side}_port"].astype(np.int32)]
    return pa.record_batch([*columns, rows["protocol"].astype(np.int32), *by_column(batch.features)], schema=SCHEMA)


def flow_batches(
    paths: Sequence[PathLike], examined: Examined, progress: Progress | None = None
) -> Iterator[pa.RecordBatch]:
    meter = Meter(thinning=False)
    return map(to_arrow, finished_flows(Reading(paths, meter, examined, progress), meter))


def write_flows(paths: Sequence[PathLike], output: Path, progress: Progress | None = None) -> Examined:
    from pyarrow.csv import CSVWriter
    from pyarrow.parquet import ParquetWriter

    suffix = output.suffix.lower()
    if suffix not in (".parquet", ".csv"):
        raise VedetteError(f"cannot tell the format of {output}: end its name with .parquet or .csv")
    examined = Examined()
    with replacing(output) as partial:
        sink = os.fspath(partial)
        # Readers skip row groups by time and address, and statistics of the features would only cost time.
        quick = {"use_dictionary": False, "write_statistics": list(ENDPOINTS), "write_batch_size": ROW_GROUP}
        writer = CSVWriter(sink, SCHEMA) if suffix == ".csv" else ParquetWriter(sink, SCHEMA, **quick)
        with writer:
            group, rows = [], 0
            for batch in flow_batches(paths, examined, progress):
                group.append(batch)
                rows += len(batch)
                if rows >= ROW_GROUP:
                    writer.write_table(pa.Table.from_batches(group))
                    group, rows = [], 0
            writer.write_table(pa.Table.from_batches(group, SCHEMA))
    return examined
