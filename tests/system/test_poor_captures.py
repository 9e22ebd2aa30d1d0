"""What mirror ports, network cards and clocks do to a capture must change no verdict."""

from datetime import timedelta
from itertools import islice

import numpy as np
import pytest
from support import CLIENT, DEMO, EPOCH, RECORDINGS, ROOT, SERVER, Connection, packet, poller, trace

import vedette
from lab import containers, flaws, synthetic, traces
from lab.flaws import EVIDENT, HOUR, YEAR, verdicts
from vedette_contracts.records import SECOND
from vedette_sensor.decode.packets import STEPPED
from vedette_sensor.inputs import capture
from vedette_sensor.meter import Meter

CAPTURES = [DEMO, ROOT / "examples/branch.pcap.gz"] + [
    RECORDINGS / f"{name}-0.pcap.gz"
    for name in ("benign/browsing", "benign/health-check", "benign/package-install", "bot/beacon-curl", "dos/hping-udp")
]


@pytest.fixture
def found(tmp_path):
    def detect(packets):
        containers.write(packets, tmp_path / "capture")
        return vedette.detect(tmp_path / "capture")

    return detect


@pytest.mark.parametrize("path", CAPTURES, ids=lambda path: path.name)
def test_no_flaw_changes_a_verdict(path, found):
    whole, expected = traces.read(path), verdicts(vedette.detect(path))
    assert {name: verdicts(found(flaw(whole))) for name, flaw in EVIDENT.items()} == dict.fromkeys(EVIDENT, expected)


def test_two_interfaces_with_different_clocks(found):
    guessing = traces.read(RECORDINGS / "brute-force/ssh-loop-0.pcap.gz")
    (incident,), (plain,) = found(flaws.on_two_clocks(guessing)), found(guessing)
    assert (incident.attack, incident.reason[:30]) == (plain.attack, plain.reason[:30])


@pytest.mark.parametrize("seconds", [-HOUR, 60, HOUR, YEAR])
def test_a_clock_set_inside_an_exchange_leaves_one_incident_with_its_true_length(seconds, found):
    whole = poller(1)
    (plain,), stepped = found(whole), found(flaws.with_clock_set(whole, 181, seconds))  # before a SYN-ACK
    assert [(one.id, one.reason, one.end) for one in stepped] == [
        (plain.id, plain.reason, plain.end + timedelta(seconds=seconds))
    ]
    assert stepped.examined.counters["clock steps"] == 1


@pytest.mark.parametrize("name", ["dos/hping-udp", "port-scan/nmap-udp-fast", "web-attack/sqlmap"])
@pytest.mark.parametrize("hours", [1, 9])
def test_a_change_of_time_zone_in_the_middle_of_an_attack_leaves_one_incident(name, hours, found):
    whole = traces.read(RECORDINGS / f"{name}-0.pcap.gz")
    (plain,), (stepped,) = found(whole), found(flaws.half_way(hours * HOUR)(whole))
    assert (stepped.id, stepped.reason, stepped.end) == (plain.id, plain.reason, plain.end + timedelta(hours=hours))


def test_a_beacon_that_sleeps_for_an_hour_loses_at_most_one_interval_to_that(found):
    calls = [Connection(40000 + hour, 8443).open(hour * (HOUR + 0.2)) for hour in range(24)]
    for hour, call in enumerate(calls):
        for turn in range(1, 13):
            call.exchange(hour * (HOUR + 0.2) + turn / 100, 600, 340)
        call.close(hour * (HOUR + 0.2) + 0.15)
    assert found(trace(*calls)).examined.counters["clock steps"] == 1


def test_a_real_pause_is_not_taken_for_a_step(found):
    scan, kept_alive = traces.read(RECORDINGS / "port-scan/nmap-tcp-0.pcap.gz"), Connection().open(0)
    for minute in range(30):
        kept_alive.exchange(1 + 60 * minute, 200, 100)
    assert "clock steps" not in found(trace(kept_alive)).examined.counters
    assert len(found(traces.merged(scan, flaws.with_clock_set(scan, 0, 5 * HOUR)))) == 2


@pytest.mark.parametrize("size", [200, 333, 8192])
def test_stamps_are_mended_the_same_wherever_reads_end(size, tmp_path, monkeypatch):
    whole = poller(1, 300)
    wild = whole.copy()
    wild["time"][5::37] += YEAR * SECOND
    containers.write(flaws.with_clock_set(wild, 1000, -HOUR), tmp_path / "capture")
    monkeypatch.setattr(capture, "PACKETS_PER_ARRAY", size)
    read = traces.read(tmp_path / "capture")
    assert (len(read), np.flatnonzero(read["stamp"] == STEPPED).tolist()) == (len(whole), [1000])
    assert np.abs(read["time"] - flaws.with_clock_set(whole, 1000, -HOUR)["time"]).max() < 32 * SECOND


@pytest.mark.parametrize("seconds", [-YEAR, 30, YEAR])
def test_a_live_sensor_steps_over_a_change_of_the_wall_clock(seconds):
    meter, packets = Meter(), trace([packet(at / 10, (CLIENT, 40000), (SERVER, 53)) for at in range(6)])
    late = flaws.with_clock_set(packets, 4, seconds)
    list(meter.feed(late[:2]))
    meter.clock_was_set(seconds * SECOND)
    list(meter.feed(late[2:]))  # two were stamped before the change
    list(meter.advance((EPOCH + seconds + 1) * SECOND))
    assert (meter.flows, meter.take().clock) == (1, (EPOCH + 1) * SECOND)


@pytest.mark.field_report(17)
def test_bulk_transfers_are_no_attack_with_or_without_offload(found):
    downloads = traces.merged(*islice(synthetic.bulk(np.random.default_rng(0)), 5))
    giants = flaws.offloaded(downloads)
    assert len(giants) < 0.7 * len(downloads)
    assert found(downloads) == found(giants) == []
