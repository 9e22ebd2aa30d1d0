"""Every number in an alert agrees with what its own filter selects in Wireshark, or is marked as an estimate."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from support import RECORDINGS

import vedette
from lab import containers, effects, synthetic, traces
from vedette_contracts import manifest
from vedette_contracts.records import SECOND

# The last packets of other flows of the service may not have been reported yet.
CLOSE = {"rel": 0.02, "abs": 4}


@pytest.fixture(autouse=True)
def tshark(need):
    need(shutil.which("tshark"), "tshark is not installed")


def has(address, end="addr"):
    return f"{'ipv6' if ':' in address else 'ip'}.{end} == {address}"


def selected(capture, filters):
    """Frames and bytes for each filter, in one pass."""
    command = [
        "tshark",
        "-nqr",
        capture,
        "-o",
        "ip.defragment:false",
        "-z",
        "io,stat,0," + ",".join(filters),
    ]
    (line,) = re.findall(r".*<>.*", subprocess.run(command, capture_output=True, text=True, check=True).stdout)
    numbers = [int(cell) for cell in line.split("|")[2:] if cell.strip()]
    return dict(zip(filters, zip(numbers[::2], numbers[1::2], strict=True), strict=True))


def questions(one):
    sent = has(one.source, "src") if one.source else has(one.destination, "dst")
    return [one.filter, f"{one.filter} && {sent}", *(f"{one.filter} && {has(address)}" for address in one.related)]


def check(capture):
    """Return the incidents."""
    found = vedette.detect(capture, notices=True)
    truth = (
        selected(capture, list(dict.fromkeys(question for one in found for question in questions(one))))
        if found
        else {}
    )
    for one in found:
        (packets, octets), (sent, sent_octets), *related = map(truth.get, questions(one))
        assert all(frames for frames, _ in related), (one.reason, one.filter, packets, sent)
        assert one.flows <= one.packets, (one.reason, one.filter, packets, sent)
        if "source.packets" not in one.estimated:
            assert (one.source_packets, one.source_bytes / 100) == pytest.approx((sent, sent_octets / 100), **CLOSE), (
                one
            )
        if "network.packets" not in one.estimated:
            assert (one.packets, one.bytes / 100) == pytest.approx((packets, octets / 100), **CLOSE), (
                one.reason,
                one.filter,
                packets,
                sent,
            )
        if "at least" in one.reason:
            assert (one.source_packets <= sent, one.packets <= packets) == (True, True), (
                one.reason,
                one.filter,
                packets,
                sent,
            )
        assert one.source_packets <= 1.25 * sent, (one.reason, one.filter, packets, sent)
        assert bool(re.search(r"(at least|about) [\d,]+ (?!m?s\b|min)", one.reason)) >= (
            "source.packets" in one.estimated
        ), (one.reason, one.filter, packets, sent)
        for number, noun in re.findall(r"([\d,]+) (?:TCP |UDP |ICMP )?(packet|connection|probe)", one.reason):
            assert int(number.replace(",", "")) == (one.source_packets if noun == "packet" else one.flows), (
                one.reason,
                one.filter,
                packets,
                sent,
            )
        assert sum(one.votes[name] * one.weights[name] for name in one.votes) == pytest.approx(
            one.confidence, abs=0.005
        )
    return found


def mix(rng):
    """Recordings at once, some on the same network, so that they share hosts and services."""
    entries, parts = manifest.read(RECORDINGS / "manifest.csv"), []
    for label in rng.choice(sorted({entry.label for entry in entries}), 10):
        kin = [entry for entry in entries if entry.label == label]
        trace = effects.stretched(traces.read(kin[rng.integers(len(kin))].path), rng.choice([1, 1, 5, 30]))
        traces.relocate(trace, int(rng.integers(1, 12)))
        trace["time"] += synthetic.START + rng.integers(200 * SECOND) - trace["time"][0]
        parts.append(trace)
    return traces.merged(*parts)


@pytest.mark.parametrize("seed", range(6))
def test_random_mixes_of_recordings(seed, tmp_path):
    containers.write(mix(np.random.default_rng(seed)), tmp_path / "capture")
    found = check(tmp_path / "capture")
    assert len(found) >= 3
    assert any(not one.estimated for one in found)


@pytest.mark.parametrize("hosts", [4, 254])
def test_spoofed_syns_over_a_subnet(hosts, tmp_path):
    rng, rate = np.random.default_rng(0), 6000
    sources, targets = (
        synthetic.hosts("64.0.0.0", rng.integers(1 << 30, size=(3, rate))),
        rng.integers(hosts, size=rate),
    )
    seconds = [
        synthetic.openers(at, rate, sources[at], synthetic.hosts("10.9.0.1", targets), 80, rng) for at in range(3)
    ]
    containers.write(traces.merged(*seconds), tmp_path / "capture")
    assert len(check(tmp_path / "capture")) >= (hosts == 4)


def test_public_beacons_and_scans(shared):
    entries = [
        one for one in manifest.read(shared / "captures/manifest.csv") if one.label == "Bot" or "ppa-p" in one.file
    ]
    found = [incident for entry in entries for incident in check(entry.path)]
    assert sum(not one.estimated for one in found) >= 0.7 * len(found) > 5


def test_a_reflection_counts_all_that_reaches_its_victim_as_sent_to_it(shared):
    (flood,) = vedette.detect(shared / "captures/attack/ddos/StopDDoS--snmp-amplification.pcap.gz")
    assert (flood.source_packets, flood.destination_packets) == (4373, 0)
