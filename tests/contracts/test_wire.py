"""Rows as messages, and the spool that holds them."""

import hashlib
import random

import numpy as np
import pyarrow as pa
import pytest
from support import DEMO, metered

from lab import traces
from vedette_contracts import wire
from vedette_contracts.errors import VedetteError
from vedette_contracts.features import FEATURES, names_in
from vedette_contracts.records import Batch
from vedette_contracts.wire import Message, UnreadableError
from vedette_sensor.uplink.spool import Spool


@pytest.fixture(scope="module")
def batch():
    rows, features = metered(traces.read(DEMO))
    return Batch(rows[:200], features[:200], 7)


def encoded(batch):
    message = wire.encode(batch, {"clock": batch.clock})
    return message.value, dict(message.headers)


@pytest.mark.parametrize("rows", [0, 1, 200])
def test_a_batch_comes_back_the_same(rows, batch):
    decoded, _ = wire.decode(*encoded(batch.only(slice(rows))))
    assert (decoded.rows == batch.rows[:rows]).all()
    assert (decoded.features == batch.features[:rows]).all()
    assert decoded.clock == 7


def test_any_arrow_reader_can_open_a_message(batch):
    table = pa.ipc.open_stream(pa.CompressedInputStream(pa.BufferReader(encoded(batch)[0]), "zstd")).read_all()
    assert table["features"].to_pylist() == batch.features.tolist()


def test_the_columns_of_a_released_schema_never_change():
    assert hashlib.sha256(" ".join(names_in(1)).encode()).hexdigest()[:12] == "73a69de61c9e"


def test_features_that_an_older_sensor_lacks_take_their_defaults():
    widened = wire.in_todays_columns(np.array([[5, 6]], np.float32), (FEATURES[0].name, FEATURES[2].name))
    assert widened[0, :4].tolist() == [5, FEATURES[1].default, 6, FEATURES[3].default]


@pytest.mark.parametrize(
    ("headers", "cause"),
    [
        ({"schema": b"99"}, "upgrade workers first"),
        ({"size": b"99999999999"}, "size header"),
        ({"clock": None}, "clock header"),
    ],
)
def test_bad_headers_are_refused_with_the_cause(headers, cause, batch):
    value, good = encoded(batch)
    with pytest.raises(UnreadableError, match=cause):
        wire.decode(value, good | headers)


@pytest.mark.parametrize("value", [np.nan, np.inf, -1])
def test_impossible_features_are_refused(value, batch):
    with pytest.raises(UnreadableError, match="negative, huge or not a number"):
        wire.decode(*encoded(Batch(batch.rows, np.full_like(batch.features, value), 0)))


def test_damaged_bytes_are_refused_or_read_but_never_crash(batch):
    rng, (value, headers), refused = random.Random(0), encoded(batch.only(slice(3))), 0
    plain = wire.ZSTD.decompress(value, int(headers["size"]), asbytes=True)
    for _ in range(2000):
        damaged = bytearray(plain)
        for _ in range(rng.randrange(1, 4)):
            damaged[rng.randrange(len(damaged))] = rng.randrange(256)
        try:
            wire.decode(wire.ZSTD.compress(bytes(damaged), asbytes=True), headers)
        except UnreadableError:
            refused += 1
    assert 200 < refused < 2000


def message(number):
    return Message(bytes([number]) * 3000, [("sequence", str(number).encode())])


@pytest.mark.field_report(11)
def test_the_spool_drops_the_oldest_at_its_cap_and_reopens_in_order(tmp_path):
    spool = Spool(tmp_path, 5 * 4096)
    for number in range(1, 13):
        spool.add(number, message(number))
    assert spool.dropped["spool_full"] == 7
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= spool.cap
    with pytest.raises(VedetteError, match="another sensor is using the spool"):
        Spool(tmp_path, 4096)
    del spool
    spool = Spool(tmp_path, 5 * 4096)
    assert [spool.read(number) for number in spool.sizes] == [message(number) for number in range(8, 13)]


@pytest.mark.field_report(11)
def test_a_damaged_file_and_a_full_disk_are_counted(tmp_path):
    spool = Spool(tmp_path, 1 << 20)
    spool.add(1, message(1))
    next(tmp_path.glob("*.rows1")).write_bytes(b"")
    (tmp_path / "partial").symlink_to("/dev/full")
    spool.add(2, message(2))
    assert spool.read(1) is None
    assert (spool.dropped["damaged"], spool.dropped["disk_error"], spool.bytes) == (1, 1, 0)
