"""Each stated limit refuses its input by name, in a process with a cap on memory and on CPU time."""

import gzip
import io
import resource
import struct
import subprocess
import sys
import zipfile

import numpy as np
import pyarrow as pa
import pytest
from scapy.all import GRE, IP, TCP, Ether
from sensor.test_capture import pcapng
from support import DEMO, pcap, vedette

from vedette_contracts.wire import ZSTD

# The libraries reserve most of this without using it. Each bomb below would unpack to more.
MEMORY, SECONDS = 1 << 30, 20
FRAME = bytes(Ether(dst="02:00:00:00:00:01", src="02:00:00:00:00:02") / IP(src="10.0.0.1", dst="10.0.0.2") / TCP())
MEGABYTE = bytes(1 << 20)
DECODE = """
import sys
from vedette_contracts import wire
try:
    wire.decode(sys.stdin.buffer.read(), {"schema": b"1", "clock": b"0", "size": sys.argv[1].encode()})
except wire.UnreadableError as error:
    sys.exit(str(error))
"""


def capped(*arguments, stdin=b""):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
        resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))

    done = subprocess.run([sys.executable, *map(str, arguments)], input=stdin, capture_output=True, preexec_fn=cap)
    assert b"Traceback" not in done.stderr
    return done.returncode, (done.stdout + done.stderr).decode()


@pytest.fixture(scope="module", autouse=True)
def compiled():
    vedette("detect", DEMO)


def nested(depth):
    layers = IP(src="10.0.0.1", dst="10.0.0.2") / TCP()
    for _ in range(depth):
        layers = IP(bytes(IP(src="10.0.0.1", dst="10.0.0.2") / GRE(proto=0x800) / bytes(layers)))
    return FRAME[:14] + bytes(layers)


def zip_bomb(method, megabytes, claimed=None):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", method, compresslevel=1 if claimed else 6) as archive:
        with archive.open("bundle.json", "w") as file:
            for _ in range(megabytes):
                file.write(MEGABYTE)
        archive.infolist()[0].file_size = claimed or megabytes << 20
    return packed.getvalue()


CAPTURES = {
    "a long packet": (lambda: pcap([FRAME]) + struct.pack("<4I", 1, 1, 2**31, 2**31), 3, "limit of 1 MB for a packet"),
    "a long block": (lambda: pcapng([FRAME]) + struct.pack("<3I", 6, 2**31, 0), 3, "limit of 16 MB for a block"),
    "many interfaces": (lambda: pcapng([FRAME]) + struct.pack("<5I", 1, 20, 1, 0, 20) * 10**5, 3, "4,096 interfaces"),
    "deep tunnels": (lambda: pcap([nested(40)]), 3, "no packet could be decoded (nested too deep)"),
    "a gzip bomb": (lambda: gzip.compress(pcap([FRAME])) + gzip.compress(MEGABYTE) * 20_000, 3, "is damaged"),
    "gzip in gzip": (lambda: gzip.compress(gzip.compress(pcap([FRAME]))), 1, "is not a capture"),
    "an unknown link": (lambda: pcap([FRAME], 147), 1, "link type 147"),
}
FILES = {
    "a large bundle": ("--bundle", lambda: MEGABYTE * 9, "limit of 8 MB"),
    "a deflate bomb": ("--bundle", lambda: zip_bomb(zipfile.ZIP_DEFLATED, 200), "limit of 128 MB"),
    "one that lies": ("--bundle", lambda: zip_bomb(zipfile.ZIP_DEFLATED, 1100, claimed=10), "is damaged"),
    "a bzip2 bomb": ("--bundle", lambda: zip_bomb(zipfile.ZIP_BZIP2, 10, claimed=10), "another method"),
    "a large policy": ("--policy", lambda: b"#" * (2 << 20), "limit of 1 MB"),
    "deep settings": ("--config", lambda: b"a = " + b"[" * 100_000, "not valid TOML"),
}


@pytest.mark.parametrize("name", CAPTURES)
def test_captures(name):
    make, expected, cause = CAPTURES[name]
    status, said = capped("-m", "vedette", "detect", "-", stdin=make())
    assert (status, cause in said) == (expected, True), said


@pytest.mark.parametrize("name", FILES)
def test_files(name, tmp_path):
    option, make, cause = FILES[name]
    (tmp_path / "file").write_bytes(make())
    status, said = capped("-m", "vedette", "detect", DEMO, option, tmp_path / "file")
    assert (status, said.count("\n"), cause in said) == (1, 1, True), said


@pytest.mark.parametrize("option", ["--bundle", "--policy", "--config"])
def test_an_endless_file(option):
    assert "larger than the limit" in capped("-m", "vedette", "detect", DEMO, option, "/dev/zero")[1]


def test_an_endless_manifest():
    assert "larger than the limit" in capped("-m", "vedette", "evaluate", "/dev/zero")[1]


def test_messages():
    bomb = ZSTD.compress(MEGABYTE, asbytes=True) * 2000
    assert "size header" in capped("-c", DECODE, 2000 << 20, stdin=bomb)[1]
    assert "not a batch of rows" in capped("-c", DECODE, 1 << 20, stdin=bomb)[1]
    table, sink = pa.record_batch([np.zeros(1 << 28, np.int64)], ["clock"]), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as stream:
        stream.write_batch(table)
    inner = sink.getvalue()
    assert "compressed a second time" in capped("-c", DECODE, inner.size, stdin=ZSTD.compress(inner, asbytes=True))[1]


@pytest.mark.field_report(3)
def test_a_capture_larger_than_the_memory_cap_is_streamed():
    part = pcap([FRAME + bytes(60_000)] * 100)
    packed = gzip.compress(part) + gzip.compress(part[24:]) * 299
    status, said = capped("-m", "vedette", "detect", "-", stdin=packed)
    assert (status, "Examined 30,000 packets" in said) == (0, True), said
