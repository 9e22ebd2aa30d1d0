"""Floods, full disks and closed pipes."""

import os
import subprocess
import sys
from contextlib import closing

import pytest
from support import DEMO, vedette

from lab import overload
from lab.cluster import Cluster
from vedette.detection import Detection, Detector
from vedette_contracts.incident import final_states
from vedette_contracts.settings import Settings
from vedette_sensor.inputs.live import live_meter

COMMAND = [sys.executable, "-m", "vedette"]
OUTPUTS = [["detect", DEMO], ["detect", DEMO, "--format", "ecs"], ["bundle", "show"], ["--help"]]


def lines(done):
    return [line for line in done.stderr.splitlines() if "compiling" not in line]


@pytest.mark.field_report(8)
@pytest.mark.parametrize("answered", [False, True])
def test_a_flood_from_ten_million_sources_is_one_incident_and_hides_nothing(answered, scorer):
    meter = live_meter(None)

    def batches():
        for packets in overload.traffic(10_000_000, answered=answered):
            yield from meter.feed(packets)
        yield from meter.finish()

    found = final_states(Detector(scorer, Settings()).alerts(batches(), Detection()))
    assert (len(found), {(one.attack, one.source, one.destination) for one in found}) == (5, overload.ATTACKS)
    assert max(one.sources for one in found) == pytest.approx(10_000_000, rel=0.01)
    assert meter.counters["flows evicted"] > 9_000_000


@pytest.mark.parametrize("arguments", OUTPUTS, ids=lambda arguments: str(arguments[-1])[-12:])
def test_a_closed_pipe_and_a_full_disk_each_end_with_one_line(arguments):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed, open("/dev/full", "wb") as full:
        for output, cause in ((closed, "its reader has gone"), (full, "No space left on device")):
            done = subprocess.run([*COMMAND, *arguments], stdout=output, stderr=subprocess.PIPE, text=True)
            assert (done.returncode, lines(done)) == (1, [f"vedette: cannot write the output: {cause}"])


@pytest.fixture
def small_disk(tmp_path, need):
    mounted = subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", tmp_path], capture_output=True)
    need(mounted.returncode == 0, "a small disk needs root")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def fill(folder):
    with pytest.raises(OSError, match="No space"):
        (folder / "filler").write_bytes(bytes(1 << 20))


@pytest.mark.parametrize("name", ["out.parquet", "out.csv", "out.html"])
def test_a_full_disk_leaves_the_old_file_and_no_part_of_the_new(name, small_disk):
    (small_disk / name).write_text("old")
    fill(small_disk)
    done = vedette(*(["detect", DEMO, "--report"] if "html" in name else ["flows", DEMO, "-o"]), small_disk / name)
    assert (done.returncode, lines(done)) == (
        1,
        [f"vedette: cannot write {small_disk / name}: No space left on device"],
    )
    assert ({path.name for path in small_disk.iterdir()}, (small_disk / name).read_text()) == ({name, "filler"}, "old")


def test_detection_goes_on_when_the_cache_cannot_be_written(small_disk):
    fill(small_disk)
    assert "4 incidents" in vedette("detect", DEMO, NUMBA_CACHE_DIR=str(small_disk)).stdout


@pytest.mark.field_report(11)
def test_live_detection_goes_on_when_the_history_cannot_be_written(small_disk, tmp_path_factory, tap):
    with closing(Cluster(tmp_path_factory.mktemp("logs"))) as local:
        options = "--console", "--history", small_disk / "history", "--console-address", 0
        detector = local.vedette("detect", "--interface", tap.interface, *options).says("capturing on")
        fill(small_disk)
        tap.scan()
        assert detector.says("disk is full; detection goes on").stop() == 0
        assert "1 incident." in detector.output
        assert "did not reach the history" in detector.log
        assert "Traceback" not in detector.log
