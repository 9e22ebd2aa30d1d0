"""Public files of every format, against their published counts and against tshark."""

import csv
import shutil
import subprocess
from collections import Counter

import pytest
from support import DEMO, RECORDINGS

import vedette
from vedette_contracts.records import SECOND, TCP, UDP, address
from vedette_sensor.inputs.capture import Capture


def test_conversations_match_the_published_counts(shared):
    with (shared / "formats/counts.csv").open() as file:
        expected = {row["file"]: (int(row["flows"]), int(row["ip_packets"])) for row in csv.DictReader(file)}
    found = {}
    for name in expected:
        rows = vedette.flows(shared / "formats" / name).to_pylist()
        conversations = {
            (row["protocol"], frozenset([(row["src_ip"], row["src_port"]), (row["dst_ip"], row["dst_port"])]))
            for row in rows
            if row["protocol"] in (TCP, UDP)
        }
        found[name] = len(conversations), sum(row["client_packets"] + row["server_packets"] for row in rows)
    assert len(expected) >= 40
    assert found == expected


def by_tshark(path):
    """The innermost TCP or UDP header of each packet."""
    fields = "frame.protocols frame.len ip.src ip.dst ipv6.src ipv6.dst udp.srcport udp.dstport tcp.srcport tcp.dstport"
    fields += " tcp.len tcp.seq_raw tcp.flags"
    command = ["tshark", "-nr", path, "-oip.defragment:false", "-oipv6.defragment:false", "-Tfields", "-Eoccurrence=l"]
    output = subprocess.run([*command, *(f"-e{name}" for name in fields.split())], capture_output=True, text=True)
    seen = Counter()
    for line in output.stdout.splitlines():
        cell = dict(zip(fields.split(), line.split("\t"), strict=True))
        layers = cell["frame.protocols"].split(":")
        transports = [layer for layer in layers if layer in ("tcp", "udp")]
        if not transports or {"icmp", "icmpv6"} & set(layers):
            continue
        ip, transport = [layer for layer in layers if layer in ("ip", "ipv6")][-1], transports[-1]
        ends = (
            cell[f"{ip}.src"],
            cell[f"{ip}.dst"],
            int(cell[f"{transport}.srcport"]),
            int(cell[f"{transport}.dstport"]),
        )
        tcp = (
            (int(cell["tcp.len"]), int(cell["tcp.seq_raw"]), int(cell["tcp.flags"], 16) & 255)
            if transport == "tcp"
            else ()
        )
        seen[(int(cell["frame.len"]), *ends, *tcp)] += 1
    return seen


def by_vedette(path):
    seen = Counter()
    for packets in Capture(path):
        for one in packets:
            if one["protocol"] in (TCP, UDP) and not one["later_fragment"]:
                hosts = [
                    str(address(int(one[f"{end}_high"]), int(one[f"{end}_low"]))) for end in ("source", "destination")
                ]
                tcp = ("payload", "sequence", "flags") if one["protocol"] == TCP else ()
                numbers = [int(one[name]) for name in ("source_port", "destination_port", *tcp)]
                seen[(int(one["length"]), *hosts, *numbers)] += 1
    return seen


@pytest.fixture
def tshark(need):
    need(shutil.which("tshark"), "tshark is not installed")


def test_public_files_decode_as_in_tshark(shared, tshark):
    paths = sorted((shared / "formats").glob("*.pcap*"))
    assert {path.name: by_vedette(path) for path in paths} == {path.name: by_tshark(path) for path in paths}


@pytest.mark.parametrize(
    "path", [DEMO, RECORDINGS / "benign/browsing-1.pcap.gz", RECORDINGS / "dos/hping-udp-1.pcap.gz"]
)
def test_our_recordings_decode_as_in_tshark(path, tshark):
    ours = by_vedette(path)
    assert ours
    assert ours == by_tshark(path)


def test_timestamps_of_every_resolution_are_as_in_tshark(shared, tshark):
    for name in ("zeek--pcapng-multi-interface.pcapng", "seladb--nanosecs_big_endian.pcap", "tcpdump--pptp.pcap"):
        path = shared / "formats" / name
        theirs = subprocess.run(
            ["tshark", "-r", path, "-Tfields", "-eframe.time_epoch"], capture_output=True, text=True
        )
        ours = [time for packets in Capture(path) for time in packets["time"].tolist()]
        assert [f"{time // SECOND}.{time % SECOND:09}" for time in ours] == theirs.stdout.split()
