import json
import socket

import pytest
from support import DEMO
from support import vedette as run

from vedette.outputs.notify import News


@pytest.mark.parametrize("failures", [0, 1])
def test_a_webhook_gets_each_incident_from_the_least_severity_up(failures, receiver):
    receiver.statuses = [503] * failures
    done = run("detect", DEMO, "--webhook", f"{receiver.url}/hook?token=hush", "--min-severity", "high")
    assert [alert["rule"]["name"] for alert in receiver.alerts] == ["Bot", "Brute Force", "DDoS"]
    assert set(receiver.paths) == {"/hook?token=hush"}
    assert "hush" not in done.stderr


def test_a_receiver_that_never_answers_does_not_hold_up_detection():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        done = run("detect", DEMO, "--webhook", f"http://127.0.0.1:{silent.getsockname()[1]}/hush")
    assert (done.returncode, "4 incidents" in done.stdout) == (0, True)
    assert done.stderr == "vedette: 4 alerts did not reach the webhook\n"


@pytest.mark.parametrize("transport", ["udp", "tcp", "local"])
def test_syslog(transport, tmp_path):
    kinds = {"udp": (socket.AF_INET, socket.SOCK_DGRAM), "tcp": (), "local": (socket.AF_UNIX, socket.SOCK_DGRAM)}
    with socket.socket(*kinds[transport]) as server:
        server.settimeout(10)
        server.bind(str(tmp_path / "log") if transport == "local" else ("127.0.0.1", 0))
        address = server.getsockname() if transport == "local" else f"{transport}://127.0.0.1:{server.getsockname()[1]}"
        if transport == "tcp":
            server.listen()
        run("detect", DEMO, "--syslog", address, "--min-severity", "critical")
        line = (server.accept()[0] if transport == "tcp" else server).recv(65_536).decode()
    header, alert = line.split(" - - - ", 1)
    assert header.startswith("<130>1 2027-01-02T09:04:")
    assert json.loads(alert)["rule"]["name"] == "DDoS"


@pytest.mark.parametrize("url", ["file:///hush", "http://", "http://user:hush@127.0.0.1/", "127.0.0.1/hush"])
def test_a_bad_url_is_refused_without_being_shown(url):
    done = run("detect", DEMO, "--webhook", url)
    assert (done.returncode, "setting webhook" in done.stderr, "hush" in done.stderr) == (1, True, False)


def test_updates_are_not_news():
    is_news = News()
    steps = [
        ("Port Scan", "opened"),
        ("Port Scan", "updated"),
        ("DoS", "updated"),
        ("DoS", "updated"),
        ("DoS", "closed"),
    ]
    told = [is_news({"rule": {"name": name}, "event": {"id": "1", "action": action}}) for name, action in steps]
    assert told == [True, False, True, False, True]
