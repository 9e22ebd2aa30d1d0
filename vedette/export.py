"""Finished flows as Arrow, Parquet or CSV."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vedette_contracts.errors import VedetteError
from vedette_contracts.features import FEATURES
from vedette_contracts.files import replacing
from vedette_contracts.rows import IPV4_PREFIX, Batch, address
from vedette_sensor.finished import finished_flows
from vedette_sensor.meter import Meter
from vedette_sensor.reading import Examined, PathLike, Progress, Reading

ROW_GROUP = 65_536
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
    hosts = list(zip(high[six].tolist(), low[six].tolist(), strict=True))
    spelled = {host: str(address(*host)) for host in set(hosts)}
    return pc.replace_with_mask(texts, pa.array(six), pa.array([spelled[host] for host in hosts]))


def to_arrow(batch: Batch) -> pa.RecordBatch:
    rows = batch.rows
    columns = [rows["start"] // 1000, rows["end"] // 1000]
    for side in ("client", "server"):
        columns += [address_texts(rows[f"{side}_high"], rows[f"{side}_low"]), rows[f"{side}_port"].astype(np.int32)]
    return pa.record_batch([*columns, rows["protocol"].astype(np.int32), *batch.features.T.copy()], schema=SCHEMA)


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
        writer = CSVWriter(sink, SCHEMA) if suffix == ".csv" else ParquetWriter(sink, SCHEMA, use_dictionary=False)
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
