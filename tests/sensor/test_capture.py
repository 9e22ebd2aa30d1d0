"""Files as they arrive: packed, joined, cut short, or not captures at all."""

import gzip
import random
import struct

import pytest
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether
from support import EPOCH, pcap

from lab import traces
from vedette_contracts.errors import VedetteError
from vedette_contracts.records import SECOND
from vedette_sensor.inputs import capture
from vedette_sensor.inputs.capture import Capture

ETHER = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
FRAMES = [bytes(ETHER / IP(src="10.0.0.1", dst="10.0.0.2") / UDP(sport=port) / bytes(port)) for port in range(1, 41)]


def pcapng(frames, order="<", options=b"", first_stamp=EPOCH * 10**6):
    def block(kind, body):
        body += bytes(-len(body) % 4)
        return struct.pack(order + "II", kind, len(body) + 12) + body + struct.pack(order + "I", len(body) + 12)

    blocks = [
        block(0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1)),
        block(1, struct.pack(order + "HHI", 1, 0, 0) + options),
        block(0xBAD, b"a custom block"),
    ]
    for stamp, frame in enumerate(frames, first_stamp):
        blocks.append(block(6, struct.pack(order + "5I", 0, *divmod(stamp, 2**32), len(frame), len(frame)) + frame))
    return b"".join(blocks)


@pytest.fixture
def saved(tmp_path):
    def save(data):
        (tmp_path / "capture").write_bytes(data)
        return tmp_path / "capture"

    return save


@pytest.mark.parametrize("read_size", [7, 1 << 20])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("write", [pcap, pcapng])
def test_every_form_gives_the_same_packets(write, order, pack, read_size, saved, monkeypatch):
    monkeypatch.setattr(capture, "READ_SIZE", read_size)
    packets = traces.read(saved(pack(write(FRAMES, order=order))))
    assert packets["source_port"].tolist() == list(range(1, 41))
    assert packets["time"].tolist() == [EPOCH * SECOND + 1000 * number for number in range(40)]


def test_pcapng_time_resolution_and_offset(saved):
    options = struct.pack("<HHB3x", 9, 1, 0x80 | 10) + struct.pack("<HHq", 14, 8, 100) + bytes(4)
    assert traces.read(saved(pcapng(FRAMES[:1], options=options, first_stamp=1536)))["time"][0] == 101.5 * SECOND


def test_files_joined_with_cat_are_read_through(saved):
    joined = pcap(FRAMES) + pcap(FRAMES, order=">") + pcapng(FRAMES) + pcapng(FRAMES, ">") + pcap(FRAMES)
    assert traces.read(saved(joined))["source_port"].tolist() == list(range(1, 41)) * 5


@pytest.mark.parametrize("write", [pcap, pcapng])
def test_a_cut_anywhere_keeps_the_whole_packets_before_it(write, saved):
    ends = [len(write(FRAMES[:count])) for count in range(1, 41)]
    for size in random.Random(1).sample(range(ends[0], ends[-1]), 100):
        reader = Capture(saved(write(FRAMES)[:size]))
        assert sum(map(len, reader)) == sum(end <= size for end in ends)
        assert ("cut short" in reader.problem) == (size not in ends)


def test_a_cut_gzip_file_keeps_what_unpacks(saved):
    reader = Capture(saved(gzip.compress(pcap(FRAMES), compresslevel=0)[:-100]))
    assert sum(map(len, reader)) == 39
    assert "cut short after packet 39" in reader.problem


@pytest.mark.parametrize("tail", [b"\xff" * 64, bytes(64)])
@pytest.mark.parametrize("write", [pcap, pcapng])
def test_damage_stops_the_reading_and_is_named(write, tail, saved):
    reader = Capture(saved(write(FRAMES) + tail))
    assert sum(map(len, reader)) == 40
    assert "is damaged" in reader.problem


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (gzip.compress(b""), "is empty"),
        (pcap([]), "is empty"),
        (b"ab", "is not a capture"),
        (b"file,label\n" * 10, "is not a capture"),
        (gzip.compress(b"some text, packed"), "is not a capture"),
        (pcap(FRAMES)[:30], "is cut short before its first packet"),
        (pcap(FRAMES, link_type=147), "has link type 147"),
    ],
)
def test_what_cannot_be_read_is_refused_with_the_cause(data, cause, saved):
    with pytest.raises(VedetteError, match=cause):
        list(Capture(saved(data)))
