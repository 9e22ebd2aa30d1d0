import contextlib
import json
import os
import shutil
import signal
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from lab import cluster as clusters
from lab.browser import chromium
from lab.tap import Tap
from vedette.detection import load_scorer
from vedette_contracts.settings import Settings


def pytest_collection_modifyitems(items):
    for item in items:
        if {"kafka", "secured", "browser", "tap", "small_disk", "trained", "home"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


def unavailable(reason):
    """A developer's machine may lack something. CI may not."""
    if os.environ.get("CI"):
        pytest.fail(f"{reason}, and CI may not skip")
    pytest.skip(reason)


@pytest.fixture(scope="session")
def need():
    return lambda present, reason: present or unavailable(reason)


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared/data"
    if not folder.is_dir():
        unavailable("the public data in ../shared is absent")
    return folder


@pytest.fixture(scope="session")
def scorer():
    return load_scorer(Settings())


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    if not (shutil.which("java") and shutil.which("mvn")):
        unavailable("the broker needs Java and Maven")
    with clusters.running(tmp_path_factory.mktemp("cluster")) as running:
        yield running


@pytest.fixture
def cluster(kafka):
    """One broker serves all tests, so each test uses a site name of its own."""
    yield kafka
    for process in kafka.processes:
        process.send(signal.SIGCONT)
        process.send(signal.SIGTERM)
    for process in kafka.processes:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(10)
    kafka.stop_processes()


@pytest.fixture
def tap():
    if os.geteuid() or not all(map(shutil.which, ("ip", "nmap", "ethtool", "setpriv"))):
        unavailable("live capture needs root, iproute2, ethtool, setpriv and nmap")
    with contextlib.closing(Tap()) as made:
        yield made


@pytest.fixture(autouse=True)
def no_settings_from_the_shell(monkeypatch):
    for name in [name for name in os.environ if name.startswith("VEDETTE_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def receiver():
    """A webhook on loopback. It answers with `statuses` first, and then keeps what it is sent."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            alert = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status = server.statuses.pop() if server.statuses else 204
            server.paths.append(self.path)
            server.alerts += [alert] * (status == 204)
            self.send_response(status)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.statuses, server.paths, server.alerts = f"http://127.0.0.1:{server.server_port}", [], [], []
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def local(tmp_path):
    """Starts processes, with no broker."""
    with contextlib.closing(clusters.Cluster(tmp_path)) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def browser(need):
    need(shutil.which("chromium"), "the pages are tested in Chromium")
    with chromium() as started:
        yield started


@pytest.fixture
def page(browser):
    """It fails the test if a script fails, or if the page breaks its own content policy."""
    with browser.new_context(viewport={"width": 1400, "height": 900}) as context:
        opened, faults = context.new_page(), []
        opened.on("pageerror", lambda error: faults.append(str(error)))
        opened.on("dialog", lambda dialog: faults.append(dialog.message))
        opened.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        yield opened
    assert faults == []
