"""What a Raspberry Pi needs: wheels, the systemd unit, and the doctor."""

import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from support import NO_CAPABILITIES, ONLY_NET_RAW, ROOT

from lab import network
from lab.cluster import free_port

UNIT = ROOT / "infra/pi/vedette-sensor@.service"


def states(doctor):
    doctor.wait()
    return {check: state for state, check in re.findall(r"^(\w+) +(\w+)", doctor.output, re.MULTILINE)}


@pytest.mark.parametrize("python", ["3.11", "3.13"], ids=["bookworm", "trixie"])
@pytest.mark.field_report(23)
@pytest.mark.slow
def test_the_base_install_resolves_for_aarch64_from_wheels_alone(python, tmp_path):
    command = [ROOT / "infra/pi/wheels", python, "--dry-run", "--ignore-installed", "--target", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PYTHON": sys.executable})
    assert done.returncode == 0, done.stderr
    assert re.search(r"numba-\S+aarch64", done.stdout)


def test_systemd_accepts_the_unit_and_finds_it_hardened(tmp_path, need):
    need(shutil.which("systemd-analyze"), "this needs systemd-analyze")
    unit = tmp_path / "vedette-sensor@eth0.service"
    unit.write_text(UNIT.read_text().replace("/opt/vedette", sys.prefix))
    verified = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert (verified.returncode, verified.stderr) == (0, "")
    subprocess.run(["systemd-analyze", "security", "--offline=true", "--threshold=20", unit], check=True)


def test_the_units_command_captures_with_its_one_capability(local, tap):
    (local.folder / "sensor.toml").write_text('site = "pi"')
    command = re.search(r"ExecStart=\S+ (.*)", UNIT.read_text())[1].replace("%I", tap.interface)
    command = re.sub(r"/etc/vedette|\${STATE_DIRECTORY}", str(local.folder), command)
    assert local.vedette(*shlex.split(command), prefix=ONLY_NET_RAW).says("capturing on").stop() == 0


def test_the_doctor_passes_a_sound_machine(cluster, tap):
    cluster.client.ensure_topics("vedette.flows")
    doctor = cluster.vedette("doctor", "--interface", tap.interface, prefix=ONLY_NET_RAW)
    found = states(doctor)
    assert doctor.wait() == 0
    assert list(found) == ["interface", "capability", "broker", "topics", "clock", "bundle"]
    assert {found[check] for check in ("capability", "broker", "topics", "bundle")} == {"ok"}


def test_the_doctor_says_how_to_mend_each_fault(local, tap):
    network.run(f"ip link set {tap.interface} down")
    (local.folder / "bundle").write_text("not one")
    options = "--interface", tap.interface, "--bundle", local.folder / "bundle", "--brokers", f"127.0.0.1:{free_port()}"
    doctor = local.vedette("doctor", *options, prefix=NO_CAPABILITIES)
    failed = [check for check, state in states(doctor).items() if state == "failed"]
    assert (doctor.wait(), failed) == (1, ["interface", "capability", "broker", "bundle"])
    for mend in (f"ip link set {tap.interface} up", "sudo", "firewall", "Copy it again"):
        assert mend in doctor.output
