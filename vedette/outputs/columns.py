"""Rows as Arrow columns.

Arrays are made from buffers, since `pyarrow.array` imports pandas, which takes longer than a small capture.
"""

import socket

import numpy as np
import pyarrow as pa
from numba import uint64

from vedette_contracts.features import FEATURES
from vedette_contracts.records import IPV4_PREFIX, Batch
from vedette_runtime.kernels import kernel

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
OCTETS = np.array([f"{octet}." for octet in range(256)], "S4").view(np.uint8).reshape(256, 4)
FLOATS_PER_CACHE_LINE = 16


@kernel
def spell_ipv4(hosts: np.ndarray, text: np.ndarray, ends: np.ndarray) -> None:
    end = ends[0] = 0
    for line in range(len(hosts)):
        for shift in (24, 16, 8, 0):
            octet = hosts[line] >> shift & 255
            for place in range(4):
                text[uint64(end + place)] = OCTETS[uint64(octet), place]
            end += 2 + (octet > 9) + (octet > 99)
        end = ends[line + 1] = end - 1  # the last dot is written over


@kernel
def transpose(features: np.ndarray, columns: np.ndarray) -> None:
    for first in range(0, len(features), FLOATS_PER_CACHE_LINE):
        for column in range(len(columns)):
            for line in range(first, min(first + FLOATS_PER_CACHE_LINE, len(features))):
                columns[uint64(column), uint64(line)] = features[uint64(line), uint64(column)]


def wrapped(values: np.ndarray, kind: pa.DataType) -> pa.Array:
    return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(values)])


def address_texts(high: np.ndarray, low: np.ndarray) -> pa.Array:
    text, ends = np.empty(4 * OCTETS.shape[1] * len(low), np.uint8), np.empty(len(low) + 1, np.int32)
    spell_ipv4(low := low.copy(), text, ends)
    texts = pa.Array.from_buffers(pa.string(), len(low), [None, pa.py_buffer(ends), pa.py_buffer(text[: ends[-1]])])
    six = (high != 0) | (low >> 32 != IPV4_PREFIX >> 32)
    if not six.any():
        return texts
    hosts = wrapped(np.stack([high[six], low[six]], axis=1).astype(">i8"), pa.binary(16)).dictionary_encode()
    spelled = pa.array([socket.inet_ntop(socket.AF_INET6, host) for host in hosts.dictionary.to_pylist()])
    places = np.arange(len(low))
    places[six] = len(low) + hosts.indices.to_numpy()
    return pa.concat_arrays([texts, spelled]).take(places)


def by_column(features: np.ndarray) -> list[pa.Array]:
    """In Arrow's memory, which is used again. NumPy's would come fresh from the kernel each time."""
    columns = np.frombuffer(pa.allocate_buffer(features.nbytes), np.float32).reshape(features.shape[::-1])
    transpose(features, columns)
    return [wrapped(column, pa.float32()) for column in columns]


def to_arrow(batch: Batch) -> pa.RecordBatch:
    def integers(name: str) -> pa.Array:
        return wrapped(rows[name].astype(np.int32), pa.int32())

    rows = batch.rows
    columns = [wrapped(rows[name] // 1000, TIME) for name in ("start", "end")]
    for side in ("client", "server"):
        columns += [address_texts(rows[f"{side}_high"], rows[f"{side}_low"]), integers(f"{side}_port")]
    return pa.RecordBatch.from_arrays([*columns, integers("protocol"), *by_column(batch.features)], schema=SCHEMA)
