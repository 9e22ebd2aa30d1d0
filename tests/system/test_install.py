"""Vedette as others install it: away from the checkout, with the base dependencies alone."""

import os
import shutil
import subprocess
import sys

import pytest
from support import DEMO, ROOT

from lab.cluster import free_port


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    run(sys.executable, "-m", "venv", home / "venv")
    shutil.copy(DEMO, home)
    return home


def detect(home):
    return run(
        home / "venv/bin/vedette", "detect", DEMO.name, cwd=home, env=os.environ | {"NUMBA_CACHE_DIR": str(home)}
    )


def test_a_wheel_detects_with_its_own_bundle_and_compiles_only_once(home):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", home, ROOT)
    run(home / "venv/bin/pip", "install", *home.glob("*.whl"))
    first, second = detect(home), detect(home)
    assert "4 incidents" in first.stdout
    assert first.stderr.count("compiling") == 1
    assert (second.stdout, second.stderr) == (first.stdout, "")


def test_the_wheel_holds_the_pages_and_the_console_extra_is_enough_to_serve_them(home, local):
    program, history = str(home / "venv/bin/vedette"), str(home / "history")
    run(program, "detect", DEMO.name, "--report", "out.html", cwd=home, env=os.environ | {"NUMBA_CACHE_DIR": str(home)})
    assert "Wireshark filter" in (home / "out.html").read_text()
    assert "[console] extra" in subprocess.run([program, "console"], capture_output=True, text=True).stderr
    run(home / "venv/bin/pip", "install", f"{next(home.glob('*.whl'))}[console]")
    port = free_port()
    console = local.start([program, "console", "--offline", "--history", history, "--console-address", str(port)], port)
    assert [console.says("is at").get(path)[0] for path in ("/", "/static/console.js", "/api/state")] == [200, 200, 401]


def test_a_git_url_does_too(home, need):
    need((ROOT / ".git").exists(), "this is not a git checkout")
    run(home / "venv/bin/pip", "uninstall", "--yes", "vedette")
    run(home / "venv/bin/pip", "install", f"git+{ROOT.as_uri()}")
    assert "4 incidents" in detect(home).stdout
    command = [home / "venv/bin/vedette", "train", "--captures", ROOT / "lab/recordings/manifest.csv", "-o", home]
    worker = subprocess.run([home / "venv/bin/vedette", "worker"], capture_output=True, text=True, timeout=60)
    assert "[worker] extra" in worker.stderr
    assert "[trainer] extra" in subprocess.run(command, capture_output=True, text=True).stderr
