import os
import shutil
from ipaddress import ip_network

import numpy as np
import pytest
from support import RECORDINGS, Connection, flows, picked, trace

import vedette
from lab import containers, effects, scenarios, traces
from lab.network import CLIENTS, SERVERS
from lab.record import read_manifest, record
from vedette_contracts.records import SECOND, address
from vedette_processor.detectors import CLASSES

RNG = np.random.default_rng(0)


def two_visits():
    return trace(
        *(Connection(40000 + n).open(n).exchange(n + 0.01, 100, 200).exchange(n + 0.02, 100, 200) for n in (0, 1))
    )


def test_a_take_depends_on_its_seed_alone():
    scenario = scenarios.load()["nmap-tcp"]
    assert scenarios.recording("a", scenario, 1) == scenarios.recording("a", scenario, 1)
    rates = {scenarios.recording("a", scenario, seed).values["rate"] for seed in range(50)}
    assert len(rates) > 40
    assert 20 <= min(rates) < max(rates) <= 8000


def test_the_recordings_cover_every_scenario_and_class_within_30_megabytes():
    rows = read_manifest(RECORDINGS)
    assert {row["scenario"] for row in rows} == set(scenarios.load())
    assert {row["label"] for row in rows} == set(CLASSES)
    assert {RECORDINGS / row["file"] for row in rows} == set(RECORDINGS.glob("*/*"))
    assert sum(path.stat().st_size for path in RECORDINGS.glob("*/*")) < 30e6


def test_the_recordings_hold_only_addresses_that_the_lab_owns():
    hosts = set()
    for path in RECORDINGS.glob("*/*"):
        packets = traces.read(path)
        for end in traces.ENDS:
            hosts |= set(packets[[f"{end}_high", f"{end}_low"]].tolist())
    owned = [ip_network(side.range(ipv6)) for side in (CLIENTS, SERVERS) for ipv6 in (False, True)]
    assert [host for host in hosts if not any(address(*host) in network for network in owned)] == []


@pytest.mark.slow
def test_a_real_scan_recorded_now_is_detected(tmp_path, need):
    need(
        os.geteuid() == 0 and all(map(shutil.which, ("nmap", "tcpdump", "nft", "ethtool"))),
        "the lab needs root and its programs",
    )
    recording = scenarios.Recording("scan", 1, "Port Scan", "", run="nmap -n -Pn --send-ip -p 1-300 $server")
    assert record(recording, tmp_path)["packets"] == "600"
    (incident,) = vedette.detect(tmp_path / recording.file)
    assert (incident.attack, incident.source, incident.destination) == ("Port Scan", "10.20.0.1", "10.30.0.1")
    assert incident.reason.startswith("tried 300 ports of 10.30.0.1")


@pytest.mark.parametrize("name", ["benign/browsing-1", "dos/hping-icmp-1", "dos/ping-flood-1", "ddos/reflected-udp-1"])
def test_a_written_trace_reads_back_the_same(name, tmp_path):
    before = traces.read(RECORDINGS / f"{name}.pcap.gz")
    containers.write(before, tmp_path / "copy")
    fields = [
        "time",
        "source_low",
        "destination_low",
        "source_port",
        "destination_port",
        "protocol",
        "flags",
        "payload",
    ]
    assert traces.read(tmp_path / "copy")[fields].tolist() == before[fields].tolist()


def test_resizing_keeps_the_streams_whole():
    expected = {"client_bytes": 300, "server_bytes": 200, "turns": 2}
    changed = effects.resized(two_visits(), 1.5, 0.5)
    for view in (changed, effects.one_way(changed, forward=True)):
        assert [picked(flow, expected) for flow in flows(view)] == [expected] * 2


def test_stretching_lengthens_only_the_pauses():
    before, after = two_visits(), effects.stretched(two_visits(), 100)
    assert [flow["duration"] for flow in flows(after)] == [flow["duration"] for flow in flows(before)]
    assert np.ptp(after["time"]) > 97 * SECOND


def test_a_longer_path_adds_half_a_round_trip_for_each_change_of_speaker():
    for flow in flows(effects.delayed(two_visits(), 0.1, RNG)):
        assert flow["duration"] == pytest.approx(22 + 5 * 50, rel=0.3)
        assert flow["turns"] == 2


def test_repeats_are_new_connections():
    assert len(flows(effects.repeated(two_visits(), 5, RNG))) == 10
