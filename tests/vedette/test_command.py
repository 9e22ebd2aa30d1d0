"""The command and the Python API, as a user meets them."""

import gzip
import io
import json
import os
import pty
import subprocess
import sys

import numpy as np
import pyarrow.csv
import pyarrow.parquet
import pytest
from support import DEMO, RECORDINGS, pcap
from support import vedette as run

import vedette
from lab import containers, traces
from vedette.outputs import terminal

DEMO_INCIDENTS = [
    ("Bot", "10.20.0.23", "10.30.0.200"),
    ("Port Scan", "10.20.0.66", "10.30.0.5"),
    ("Brute Force", "10.20.0.66", "10.30.0.5"),
    ("DDoS", None, "10.30.0.80"),
]


def ends(incidents):
    return [(incident.attack, incident.source, incident.destination) for incident in incidents]


@pytest.mark.field_report(15)
def test_the_demo_holds_four_attacks_among_ordinary_traffic():
    assert ends(vedette.detect(DEMO)) == DEMO_INCIDENTS


def test_the_table_says_who_whom_and_why_and_ends_with_what_was_examined():
    done = run("detect", DEMO)
    header, *rows, _, summary = done.stdout.splitlines()
    assert (done.returncode, done.stderr) == (0, "")
    assert header.split() == ["Time", "(UTC)", "Severity", "Class", "Who", "Whom", "Why"]
    for row, incident in zip(rows, vedette.detect(DEMO), strict=True):
        assert all(part in row for part in (incident.severity, incident.attack, incident.who, incident.reason))
    assert summary.startswith(f"4 incidents. Examined {len(traces.read(DEMO)):,} packets in ")


def test_a_narrow_terminal_cuts_nothing_off():
    ours, theirs = pty.openpty()
    variables = os.environ | {"COLUMNS": "80", "NO_COLOR": "1", "TERM": "dumb"}
    subprocess.run([sys.executable, "-m", "vedette", "detect", DEMO], stdout=theirs, env=variables, check=True)
    shown = os.read(ours, 65_536).decode()
    assert max(map(len, shown.splitlines())) <= 80
    assert all(incident.reason in " ".join(shown.split()) for incident in vedette.detect(DEMO))


@pytest.mark.field_report(15)
def test_finding_nothing_is_said_too():
    done = run("detect", RECORDINGS / "benign/browsing-0.pcap.gz")
    assert done.returncode == 0
    assert done.stdout.startswith("No incidents. Examined ")


def test_a_capture_with_no_ip_does_not_look_clean():
    done = run("detect", "-", stdin=pcap([bytes(12) + b"\x08\x06" + bytes(28)]))
    assert done.stdout.startswith("Nothing could be judged")
    assert "1 not IP" in done.stdout


@pytest.mark.parametrize("format", ["ecs", "eve"])
def test_json_formats_equal_the_python_api(format):
    done = run("detect", DEMO, "--format", format)
    assert list(map(json.loads, done.stdout.splitlines())) == [getattr(one, format)() for one in vedette.detect(DEMO)]
    assert "Examined" in done.stderr


@pytest.mark.parametrize("pack", [bytes, gzip.decompress])
def test_standard_input(pack):
    assert run("detect", "-", stdin=pack(DEMO.read_bytes())).stdout == run("detect", DEMO).stdout


def test_rotated_files_are_one_capture_in_any_order(tmp_path):
    paths = [tmp_path / f"part{number}" for number in range(12)]
    for path, part in zip(paths, np.array_split(traces.read(DEMO), 12), strict=True):
        containers.write(part, path)
    whole, rotated = vedette.detect(DEMO), vedette.detect(sorted(paths))
    assert [(one.id, one.reason) for one in rotated] == [(one.id, one.reason) for one in whole]
    assert len({one.file for one in rotated}) > 1
    assert ends(vedette.detect([DEMO, DEMO], separately=True)) == DEMO_INCIDENTS * 2


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "No such file"), (b"", "is empty"), (b"hello, world", "is not a capture")]
)
@pytest.mark.field_report(6)
def test_a_wrong_file_gets_one_line(content, cause, tmp_path):
    path = tmp_path / "[bold]odd\x1b\nname.pcap"
    if content is not None:
        path.write_bytes(content)
    done = run("detect", DEMO, path)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (1, "")
    assert cause in line
    assert r"[bold]odd\x1b\nname.pcap" in line
    with pytest.raises(vedette.VedetteError, match=cause):
        vedette.flows(path)


def test_a_capture_cut_short_is_analysed_up_to_the_cut(tmp_path):
    (tmp_path / "cut").write_bytes(gzip.decompress(DEMO.read_bytes())[:-11])
    done = run("detect", tmp_path / "cut")
    assert done.returncode == 3
    assert "4 incidents" in done.stdout
    assert "is cut short" in done.stderr
    with pytest.warns(vedette.CutShortWarning):
        assert ends(vedette.detect(tmp_path / "cut")) == DEMO_INCIDENTS


def test_a_damaged_bundle_gets_one_line(tmp_path):
    (tmp_path / "model").write_text("nonsense")
    done = run("detect", DEMO, "--bundle", tmp_path / "model")
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "is refused: it is damaged" in done.stderr


def test_flags_win_over_variables_and_variables_over_the_file(tmp_path):
    (config := tmp_path / "vedette.toml").write_text('format = "eve"\nsensor = "file"\n')

    def host(*flags, **variables):
        return json.loads(run("detect", DEMO, "--config", config, *flags, **variables).stdout.splitlines()[0])["host"]

    assert [host(), host(VEDETTE_SENSOR="shell"), host("--sensor", "flag", VEDETTE_SENSOR="shell")] == [
        "file",
        "shell",
        "flag",
    ]
    config.write_text("formt = 'eve'")
    assert run("detect", DEMO, "--config", config).stderr == "vedette: setting formt: there is no such setting\n"


def test_flows_are_the_same_in_parquet_csv_and_python(tmp_path):
    table = vedette.flows(DEMO)
    for name in ("flows.parquet", "flows.csv"):
        assert run("flows", DEMO, "--output", tmp_path / name).returncode == 0
    assert pyarrow.parquet.read_table(tmp_path / "flows.parquet").equals(table)
    assert pyarrow.csv.read_csv(tmp_path / "flows.csv").cast(table.schema).equals(table)
    assert len(table) == vedette.detect(DEMO).examined.flows


def test_a_failed_export_leaves_the_old_file(tmp_path):
    (output := tmp_path / "flows.csv").write_text("old")
    assert run("flows", "-", "--output", output, stdin=b"not a capture").returncode == 1
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_evaluate_prints_the_table_and_the_misses(tmp_path):
    lines = [f"{DEMO},Port Scan,10.20.0.66", f"{DEMO},Web Attack,10.20.0.23", f"{DEMO},DoS,10.9.9.9", f"{DEMO},Benign,"]
    (tmp_path / "manifest.csv").write_text("\n".join(["file,label,source", *lines]))
    shown = [" ".join(line.split()) for line in run("evaluate", tmp_path / "manifest.csv").stdout.splitlines()]
    assert {"Port Scan 1 1 1 0 2.00", "DDoS 0 0 0 1 -", "All 3 2 1 1 1.50"} <= set(shown)
    assert {f"{DEMO}: Web Attack caught, but named Bot", f"{DEMO}: DoS not caught"} <= set(shown)


def test_a_long_run_shows_progress(monkeypatch):
    monkeypatch.setattr(terminal, "LINE_EVERY_SECONDS", 0)
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    with terminal.progress("Reading", 200) as advance:
        advance(50)
        advance(100)
    assert sys.stderr.getvalue() == "vedette: reading: 25%\nvedette: reading: 75%\n"
