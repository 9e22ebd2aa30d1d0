"""One stage of an attack must not hide the next."""

import numpy as np
import pytest
from support import CLIENT, RECORDINGS, SERVER, metered, packet

import vedette
from lab import chains, containers, traces
from vedette_contracts.features import COLUMN
from vedette_contracts.records import SECOND, UDP
from vedette_processor.scoring.stages import focused


def stage(name):
    path = RECORDINGS / f"{name}-0.pcap.gz"
    return chains.stage(traces.read(path), vedette.detect(path))


def attacks(packets, folder):
    containers.write(packets, folder / "capture")
    return [incident.attack for incident in vedette.detect(folder / "capture")]


@pytest.mark.parametrize("scan", ["port-scan/nmap-range", "port-scan/hping-scan"])
@pytest.mark.parametrize("other", ["brute-force/hydra-ssh", "web-attack/sqlmap", "dos/hping-tcp", "dos/slowhttptest"])
def test_a_scan_and_another_attack_on_the_same_host_are_both_named(scan, other, tmp_path):
    scan, other = stage(scan), stage(other)
    assert attacks(chains.chained(scan, other, 2), tmp_path) == ["Port Scan", other.attack]
    assert attacks(chains.chained(scan, other, 60), tmp_path) == ["Port Scan", other.attack]
    assert attacks(chains.chained(other, scan, 2), tmp_path) == [other.attack, "Port Scan"]


def test_a_flood_right_after_a_sweep_is_named(tmp_path):
    chain = chains.chained(stage("port-scan/port-sweep"), stage("dos/ab-flood"), 2)
    assert attacks(chain, tmp_path) == ["Port Scan", "DoS"]


@pytest.mark.parametrize("ports", [100, 1024, 65_535])
def test_a_flood_of_random_ports_has_no_stages(ports, tmp_path):
    rng, flood = np.random.default_rng(ports), np.repeat(packet(0, (CLIENT, 1), (SERVER, 1), UDP, "", 500), 50_000)
    flood["time"] += np.linspace(0, 30 * SECOND, len(flood)).astype(int)
    flood["source_port"], flood["destination_port"] = rng.integers([[1024], [1]], [[65_535], [ports]], (2, len(flood)))
    assert attacks(flood, tmp_path) == ["DoS"]


def test_rows_after_a_scan_are_described_as_they_would_be_alone_and_the_sensors_are_untouched():
    scan, guessing = stage("port-scan/nmap-range"), stage("brute-force/hydra-ssh")
    scan = scan._replace(trace=scan.trace[(scan.trace["source_port"] != 22) & (scan.trace["destination_port"] != 22)])
    features, alone = metered(chains.chained(scan, guessing, 2))[1], metered(guessing.trace)[1]
    as_sent, seen = features.copy(), focused(features)
    assert as_sent[-1, COLUMN["pair_long_ports"]] > 1000
    assert np.array_equal(features, as_sent)
    assert np.log1p(seen[-1]) == pytest.approx(np.log1p(alone[-1]), abs=0.15)
    assert np.array_equal(focused(seen), seen)
