"""What mirror ports, network cards and clocks do to a capture must change no verdict."""

from datetime import timedelta
from itertools import islice

import numpy as np
import pytest
from support import CLIENT, DEMO, EPOCH, RECORDINGS, ROOT, SERVER, Connection, packet, poller, trace

import vedette
from lab import containers, effects, synthetic, traces
from vedette_contracts.rows import SECOND
from vedette_sensor import capture
from vedette_sensor.meter import Meter
from vedette_sensor.packets import STEPPED

HOUR, YEAR = 3600, 365 * 86_400
CAPTURES = [DEMO, ROOT / "examples/branch.pcap.gz"] + [
    RECORDINGS / f"{name}-0.pcap.gz"
    for name in ("benign/browsing", "benign/health-check", "benign/package-install", "bot/beacon-curl", "dos/hping-udp")
]


def half_way(seconds, packets=None):
    return lambda whole: effects.with_clock_set(whole, len(whole) // 2, seconds, packets)


def jittered(whole):
    return effects.with_gaps(
        whole, np.diff(whole["time"], prepend=whole["time"][0]) + np.resize([2e6, -2e6], len(whole))
    )


def two_interfaces(whole):
    """They take turns in the file, and one has a clock that is a day behind."""
    whole = whole.copy()
    whole["time"] -= np.arange(len(whole)) // 50 % 2 * 86_400 * SECOND
    return whole


FAULTS = {
    "zero checksums": lambda whole: whole,  # as all that `containers` writes
    "duplicates": effects.mirrored,
    "offload": effects.offloaded,
    "reordering": jittered,
    "back 5 s": half_way(-5),
    "back an hour": half_way(-HOUR),
    "on a year": half_way(YEAR),
    "a stray from the future": half_way(HOUR, 1),
    "strays from 1970": half_way(-56 * YEAR, 3),
    "a wild first stamp": lambda whole: effects.with_clock_set(whole, 0, YEAR, 1),
}


@pytest.fixture
def found(tmp_path):
    def detect(packets):
        containers.write(packets, tmp_path / "capture")
        return vedette.detect(tmp_path / "capture")

    return detect


def verdicts(incidents):
    return sorted((one.attack, one.source or "", one.destination or "") for one in incidents)


@pytest.mark.parametrize("path", CAPTURES, ids=lambda path: path.name)
def test_no_fault_changes_a_verdict(path, found):
    whole, expected = traces.read(path), verdicts(vedette.detect(path))
    assert {name: verdicts(found(fault(whole))) for name, fault in FAULTS.items()} == dict.fromkeys(FAULTS, expected)


def test_two_interfaces_with_different_clocks(found):
    guessing = traces.read(RECORDINGS / "brute-force/ssh-loop-0.pcap.gz")
    (incident,), (plain,) = found(two_interfaces(guessing)), found(guessing)
    assert (incident.attack, incident.reason[:30]) == (plain.attack, plain.reason[:30])


@pytest.mark.parametrize("seconds", [-HOUR, 60, HOUR, YEAR])
def test_a_clock_set_inside_an_exchange_leaves_one_incident_with_its_true_length(seconds, found):
    whole = poller(1)
    (plain,), stepped = found(whole), found(effects.with_clock_set(whole, 181, seconds))  # before a SYN-ACK
    assert [(one.id, one.reason, one.end) for one in stepped] == [
        (plain.id, plain.reason, plain.end + timedelta(seconds=seconds))
    ]
    assert stepped.examined.counters["clock steps"] == 1


def test_a_real_pause_is_not_taken_for_a_step(found):
    scan, kept_alive = traces.read(RECORDINGS / "port-scan/nmap-tcp-0.pcap.gz"), Connection().open(0)
    for minute in range(30):
        kept_alive.exchange(1 + 60 * minute, 200, 100)
    assert "clock steps" not in found(trace(kept_alive)).examined.counters
    assert len(found(traces.merged(scan, effects.with_clock_set(scan, 0, 5 * HOUR)))) == 2


@pytest.mark.parametrize("size", [200, 333, 8192])
def test_stamps_are_mended_the_same_wherever_reads_end(size, tmp_path, monkeypatch):
    whole = poller(1, 300)
    wild = whole.copy()
    wild["time"][5::37] += YEAR * SECOND
    containers.write(effects.with_clock_set(wild, 1000, -HOUR), tmp_path / "capture")
    monkeypatch.setattr(capture, "PACKETS_PER_ARRAY", size)
    read = traces.read(tmp_path / "capture")
    assert (len(read), np.flatnonzero(read["stamp"] == STEPPED).tolist()) == (len(whole), [1000])
    assert np.abs(read["time"] - effects.with_clock_set(whole, 1000, -HOUR)["time"]).max() < 32 * SECOND


@pytest.mark.parametrize("seconds", [-YEAR, 30, YEAR])
def test_a_live_sensor_steps_over_a_change_of_the_wall_clock(seconds):
    meter, packets = Meter(), trace([packet(at / 10, (CLIENT, 40000), (SERVER, 53)) for at in range(6)])
    late = effects.with_clock_set(packets, 4, seconds)
    list(meter.feed(late[:2]))
    meter.clock_was_set(seconds * SECOND)
    list(meter.feed(late[2:]))  # two were stamped before the change
    list(meter.advance((EPOCH + seconds + 1) * SECOND))
    assert (meter.flows, meter.take().clock) == (1, (EPOCH + 1) * SECOND)


@pytest.mark.field_report(17)
def test_bulk_transfers_are_no_attack_with_or_without_offload(found):
    downloads = traces.merged(*islice(synthetic.bulk(np.random.default_rng(0)), 5))
    giants = effects.offloaded(downloads)
    assert len(giants) < 0.7 * len(downloads)
    assert found(downloads) == found(giants) == []
