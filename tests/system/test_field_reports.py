"""What goes wrong in peer tools. Tests elsewhere that answer a report carry its number too."""

import re
import shutil
import signal
import subprocess
import sys

import pytest
from support import CLIENT, DEMO, RECORDINGS, ROOT, SERVER, packet, pcap, trace
from support import vedette as run

import vedette
from infra import dashboards
from lab import containers
from lab.cluster import wait_for
from lab.network import SERVERS
from vedette_contracts.records import TCP

report = pytest.mark.field_report
SEND = """
import socket, sys
line = socket.socket(type=socket.SOCK_DGRAM)
for _ in range(int(sys.argv[2])):
    line.sendto(bytes(300), (sys.argv[1], 9))
"""


def found(tmp_path, packets):
    containers.write(trace(packets), tmp_path / "capture")
    return vedette.detect(tmp_path / "capture")


def probes(start, ports):
    return [packet(start + port / 100, (CLIENT, 40000 + start), (SERVER, port + 1), TCP, "S") for port in range(ports)]


def test_every_report_has_a_test(shared):
    rows = re.findall(r"^\| (\d+) \|", (shared.parent / "reference/field-reports.md").read_text(), re.MULTILINE)
    sources = "\n".join(path.read_text() for path in ROOT.glob("tests/*/*.py"))
    marks = " ".join(re.findall(r"^@\S*report\((.*)\)", sources, re.MULTILINE))
    assert set(re.findall(r"\d+", marks)) == set(rows)


@report(2, 9)
def test_thousands_of_lone_syns_are_one_scan_with_a_count_and_a_span(tmp_path):
    (scan,) = found(tmp_path, probes(0, 3000))
    assert (scan.attack, scan.flows, round((scan.end - scan.start).total_seconds())) == ("Port Scan", 3000, 30)


@report(6)
def test_a_capture_is_read_with_no_other_program_at_hand(tmp_path):
    assert run("flows", DEMO, "-o", tmp_path / "out.csv", PATH="").returncode == 0
    assert len((tmp_path / "out.csv").read_text().splitlines()) == 1 + 1702


@report(10)
def test_the_same_hundred_ports_each_minute_keep_one_incident_growing(tmp_path):
    (scan,) = found(tmp_path, [probe for minute in range(6) for probe in probes(60 * minute, 100)])
    assert (scan.flows, (scan.end - scan.start).seconds) == (600, 300)


@report(12)
def test_the_dashboard_shows_the_recent_share_of_lost_packets():
    (panel,) = (one for one in dashboards.PIPELINE.build().panels if one.title == "Packet loss")
    assert re.search(
        r"rate\(vedette_sensor_kernel_drops_total.* / .*rate\(vedette_sensor_packets_total", panel.targets[0].expr
    )


@report(14)
def test_a_merged_pcapng_is_read_whole_and_a_damaged_one_says_where_it_stopped(tmp_path, need):
    need(shutil.which("mergecap"), "this needs mergecap")
    (tmp_path / "raw").write_bytes(pcap([bytes.fromhex("450000140000000040fd00000a0000010a000002")], 101))
    parts = tmp_path / "raw", DEMO, RECORDINGS / "port-scan/nmap-tcp-0.pcap.gz"
    subprocess.run(["mergecap", "-a", "-I", "none", "-w", tmp_path / "merged", *parts], check=True)
    whole = run("detect", tmp_path / "merged")
    assert (whole.returncode, "5 incidents" in whole.stdout) == (0, True)
    data = (tmp_path / "merged").read_bytes()
    done = run("detect", "-", stdin=data[: len(data) // 8 * 4] + b"\xff" * 999 + data[len(data) // 2 :])
    assert (done.returncode, "Port Scan" in done.stdout, "analysed up to there" in done.stderr) == (3, True, True)


@report(16)
@pytest.mark.parametrize("gap", [0.02, 0.2, 0.9])
def test_a_burst_of_failed_connections_is_not_a_bot(gap, tmp_path):
    ends = [((CLIENT, 40000 + number), (SERVER, 8443)) for number in range(60)]
    tries = [packet(number * gap, *pair, TCP, "S") for number, pair in enumerate(ends)]
    refusals = [packet(number * gap + 0.001, *reversed(pair), TCP, "RA") for number, pair in enumerate(ends)]
    assert "Bot" not in [one.attack for one in found(tmp_path, tries + refusals)]
    assert len(set(vedette.flows(tmp_path / "capture")["start"].to_pylist())) == 60


@report(23)
@pytest.mark.parametrize("runtime", ["ai_edge_litert", "onnxruntime"])
def test_a_broken_runtime_gives_one_line(runtime, tmp_path):
    (tmp_path / f"{runtime}.py").write_text("raise ImportError('numpy.core.multiarray failed\\nto import')")
    done = run("detect", DEMO, PYTHONPATH=str(tmp_path))
    assert (done.returncode, done.stderr.count("\n"), "multiarray failed to import" in done.stderr) == (1, 1, True)


@report(12, 24)
def test_a_burst_is_captured_whole_and_what_overflows_the_ring_is_counted(local, tap):
    def counts():
        return [sensor.metric(f"vedette_sensor_{name}_total") for name in ("packets", "kernel_drops")]

    options = "--interface", tap.interface, "--filter", "udp port 9"
    sensor = local.vedette("sensor", *options).says("capturing on")
    tap.send(sys.executable, "-c", SEND, SERVERS.address(0), 125)
    wait_for(lambda: counts() == [125, 0], "the burst", 20)
    sensor.send(signal.SIGSTOP)
    tap.send(sys.executable, "-c", SEND, SERVERS.address(0), 100_000)
    sensor.send(signal.SIGCONT)
    wait_for(lambda: sum(counts()) == 100_125, "each packet to be read or counted", 20)
    assert min(counts()) > 125
