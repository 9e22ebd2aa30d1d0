"""The compose files, Grafana's provisioning and Prometheus's rules; and the whole lab, as local processes."""

import json
import re
import shutil
import subprocess
import sys
import time
from contextlib import closing
from urllib.parse import urlencode

import pytest
import yaml
from playwright.sync_api import expect
from support import ROOT

from infra import dashboards
from lab.cluster import DIRECT, Cluster, wait_for

FILES = ["docker-compose.yml", "docker-compose.sensors.yml"]
BOARDS = [json.loads(path.read_text()) for path in sorted(dashboards.FOLDER.glob("*.json"))]
RULES = yaml.safe_load((ROOT / "infra/prometheus/rules.yml").read_text())["groups"][0]["rules"]


@pytest.fixture(scope="module")
def resolve(need):
    program = shutil.which("docker-compose", path=ROOT / "build/compose/bin") or shutil.which("docker-compose")
    need(program, "this needs docker-compose")

    def services(*files):
        command = [program, *(f"--file={ROOT / file}" for file in files), "config", "--format", "json"]
        return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)["services"]

    return services


def test_every_service_is_pinned_unprivileged_checked_and_on_loopback(resolve):
    services = resolve(FILES[0])
    assert len(services) == 9
    for name, service in services.items():
        assert (service["restart"], bool(service["healthcheck"]["test"])) == ("unless-stopped", True)
        assert "build" in service or (re.search(r":v?\d+\.\d+\.\d+$", service["image"]) and service["user"] != "root")
        assert {port["host_ip"] for port in service.get("ports", [])} <= {"127.0.0.1"}
        assert not any(re.search("PASSWORD|TOKEN", variable) for variable in service.get("environment", {}))
        assert name.startswith("worker") or any(volume["type"] == "volume" for volume in service["volumes"])
        assert all((ROOT / one["source"]).is_dir() for one in service.get("volumes", []) if one["type"] == "bind")
    assert re.findall("^USER (.*)", (ROOT / "Dockerfile").read_text(), re.MULTILINE) == ["10001"]


def test_the_overlay_opens_only_the_sensors_port(resolve):
    ports = [port for service in resolve(*FILES).values() for port in service.get("ports", [])]
    assert [port["target"] for port in ports if port.get("host_ip") != "127.0.0.1"] == [9093]


@pytest.mark.field_report(26)
def test_the_dashboards_are_current_and_name_the_provisioned_data_source():
    assert {path: path.read_text() for path in dashboards.FOLDER.iterdir()} == dashboards.generated()
    provisioning = ROOT / "infra/grafana/provisioning"
    (source,) = yaml.safe_load((provisioning / "datasources/prometheus.yml").read_text())["datasources"]
    panels = [panel for board in BOARDS for panel in board["panels"]]
    users = [*panels, *(target for panel in panels for target in panel["targets"])]
    assert {(one["datasource"]["type"], one["datasource"]["uid"]) for one in users} == {(source["type"], source["uid"])}
    assert set(re.findall(r"\$[{\w]+", json.dumps(BOARDS))) == {"$__rate_interval", "$__range"}
    (provider,) = yaml.safe_load((provisioning / "dashboards/vedette.yml").read_text())["providers"]
    assert f"./infra/grafana/dashboards:{provider['options']['path']}:" in (ROOT / FILES[0]).read_text()


def test_each_rule_fires_when_it_should_and_only_then(need):
    need(shutil.which("promtool"), "this needs promtool")
    cases = ROOT / "tests/prometheus-rules.yml"
    done = subprocess.run(["promtool", "test", "rules", cases], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert set(re.findall(r"alertname: (\w+)\n", cases.read_text())) == {rule["alert"] for rule in RULES}


def test_make_lab_fills_every_panel_and_the_triage_page(page, tmp_path, need):
    need(all(map(shutil.which, ("make", "java", "mvn", "prometheus"))), "the lab needs make, Java and Prometheus")

    def ask(path, **query):
        return json.load(DIRECT.open(f"{lab['Prometheus']}/api/v1/{path}?{urlencode(query)}"))["data"]

    def has_data(expression):
        query = expression.replace("$__rate_interval", "20s").replace("$__range", "15m")
        return any(series["value"][1] != "NaN" for series in ask("query", query=query)["result"])

    empty = {target["expr"] for board in BOARDS for panel in board["panels"] for target in panel["targets"]}
    with closing(Cluster(tmp_path)) as cluster:
        make = cluster.start(["make", "-C", str(ROOT), "lab", f"OPTIONS=--free-ports --folder {tmp_path}/lab"])
        try:
            wait_for(lambda: "The lab is up" in make.output or not make.running, "the lab", 600)
            assert make.running, make.log
            lab, deadline = json.loads((tmp_path / "lab/running.json").read_text()), time.monotonic() + 60
            while (empty := {one for one in empty if not has_data(one)}) and time.monotonic() < deadline:
                time.sleep(1)
            assert empty == set()
            assert [target["health"] for target in ask("targets")["activeTargets"]] == ["up"] * 5
            assert len(ask("rules")["groups"][0]["rules"]) == len(RULES)
            assert set(re.findall(r"vedette_\w+", str(RULES))) <= set(ask("label/__name__/values"))

            check = yaml.safe_load((ROOT / FILES[0]).read_text())["x-fetch"]
            for url in filter(None, (one["health"] for one in lab["processes"].values())):
                subprocess.run([sys.executable, "-c", check, url], check=True)
            page.goto(lab["Triage page"])
            expect(page.locator("#alive")).to_have_text("2/2", timeout=30_000)
            expect(page.locator("#rows")).to_contain_text("Port Scan")
        finally:
            make.stop()
    assert not any("Traceback" in log.read_text() for log in (tmp_path / "lab").glob("*.log"))
