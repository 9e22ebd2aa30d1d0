"""ECS and EVE, as their readers expect them."""

import json
import re
import shutil
import subprocess
from datetime import datetime
from ipaddress import ip_address

import pytest
from support import DEMO

import vedette
from vedette_contracts.community_id import community_id
from vedette_contracts.incident import read_alert

# The keys that Suricata's schema allows, of those that we have a use for.
EVE_KEYS = "timestamp event_type flow_id host src_ip dest_ip dest_port proto community_id pcap_filename alert flow"
EVE_ALERT_KEYS = "action gid signature_id rev signature category severity metadata"


@pytest.fixture(scope="module")
def found():
    return {incident.attack: incident for incident in vedette.detect(DEMO)}


@pytest.mark.parametrize(
    ("protocol", "source", "destination", "ports", "expected"),
    [
        (6, "128.232.110.120", "66.35.250.204", (34855, 80), "1:LQU9qZlK+B5F3KDmev6m5PMibrg="),
        (6, "66.35.250.204", "128.232.110.120", (80, 34855), "1:LQU9qZlK+B5F3KDmev6m5PMibrg="),
        (17, "192.168.1.52", "8.8.8.8", (54585, 53), "1:d/FP5EW3wiY1vCndhwleRRKHowQ="),
        (1, "1.2.3.4", "5.6.7.8", (8, 0), "1:crodRHL2FEsHjbv3UkRrfbs4bZ0="),
        (
            6,
            "2001:470:e5bf:dead:4957:2174:e82c:4887",
            "2607:f8b0:400c:c03::1a",
            (63943, 25),
            "1:/qFaeAR+gFe1KYjMzVDsMv+wgU4=",
        ),
        (58, "3ffe:501:1800:2345::2", "3ffe:507:0:1:200:86ff:fe05:80da", (3, 0), "1:2ObVBgIn28oZvibYZhZMBgh7WdQ="),
    ],
)
def test_community_ids_are_those_of_the_specification(protocol, source, destination, ports, expected):
    assert community_id(protocol, ip_address(source), ports[0], ip_address(destination), ports[1]) == expected


def test_ecs(found):
    alert = found["Brute Force"].ecs()
    event = alert["event"]
    assert (event["kind"], event["type"], event["severity"]) == ("alert", ["info"], 73)
    assert (alert["rule"]["name"], alert["threat"]["technique"]["id"]) == ("Brute Force", ["T1110"])
    assert (alert["source"]["ip"], alert["destination"]["ip"], alert["destination"]["port"]) == (
        "10.20.0.66",
        "10.30.0.5",
        22,
    )
    assert (alert["network"]["transport"], alert["network"]["iana_number"]) == ("tcp", "6")
    assert alert["network"]["packets"] == alert["source"]["packets"] + alert["destination"]["packets"]
    lasted = datetime.fromisoformat(event["end"]) - datetime.fromisoformat(event["start"])
    assert event["duration"] == pytest.approx(lasted.total_seconds() * 1e9)
    assert alert["log"]["file"]["path"] == str(DEMO)
    assert set(alert["vedette"]["votes"]) == {"network", "forest", "mlp"}  # XGBoost could have changed nothing
    assert not re.search(r'null|"[^"]*\.[^"]*":', json.dumps(alert)), "no nulls and no dotted keys"


def test_ecs_leaves_out_an_end_that_is_many(found):
    alert = found["DDoS"].ecs()
    assert "ip" not in alert["source"]
    assert alert["destination"]["ip"] in alert["related"]["ip"]
    assert len(alert["related"]["ip"]) == 6


def test_a_scan_from_outside_is_reconnaissance(found, tmp_path):
    (tmp_path / "policy").write_text('home = "10.30.0.0/16"')
    assert found["Port Scan"].ecs()["threat"]["tactic"]["id"] == ["TA0007"]
    assert vedette.detect(DEMO, policy=tmp_path / "policy")[1].ecs()["threat"]["tactic"]["id"] == ["TA0043"]


def test_an_alert_reads_back_as_the_incident_that_it_was(found):
    for incident in found.values():
        assert read_alert(json.dumps(incident.ecs())).ecs() == incident.ecs()


def test_eve(found):
    for incident in found.values():
        alert = incident.eve()
        assert set(alert) <= set(EVE_KEYS.split())
        assert set(alert["alert"]) == set(EVE_ALERT_KEYS.split())
        assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}\+0000", alert["timestamp"])
        assert 0 <= alert["flow_id"] < 2**51
        assert all(isinstance(value, str) for values in alert["alert"]["metadata"].values() for value in values)
    gravest_first = sorted(found.values(), key=lambda one: -one.ecs()["event"]["severity"])
    assert [one.eve()["alert"]["severity"] for one in gravest_first] == [1, 1, 1, 3]
    scan, guessing = found["Port Scan"].eve(), found["Brute Force"].eve()
    assert (scan["alert"]["severity"], scan["alert"]["category"]) == (3, "Detection of a Network Scan")
    assert (guessing["alert"]["severity"], guessing["proto"], guessing["dest_port"]) == (1, "TCP", 22)


def test_the_filter_finds_the_packets_and_the_community_id_in_tshark(found, need):
    need(shutil.which("tshark"), "tshark is not installed")
    for incident in found.values():
        command = [
            "tshark",
            "-nr",
            DEMO,
            "--enable-protocol",
            "communityid",
            "-Y",
            incident.filter,
            "-Tfields",
            "-ecommunityid",
        ]
        ids = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
        assert incident.community_id in ids
        assert 0.6 * len(ids) <= incident.source_packets + incident.destination_packets <= len(ids)
