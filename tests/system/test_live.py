"""Capture from a real interface, between two namespaces."""

import json
import signal

import numpy as np
import pytest
from confluent_kafka import Consumer
from support import NO_CAPABILITIES, ONLY_NET_RAW, packet, trace
from support import vedette as run

from lab.cluster import wait_for
from vedette_contracts.records import TCP
from vedette_contracts.settings import Settings
from vedette_runtime.kafka.broker import Broker
from vedette_sensor.uplink.link import Uplink


@pytest.mark.field_report(7)
def test_a_real_scan_reaches_a_plain_consumer_as_one_incident(cluster, tap):
    cluster.workers(1)
    sensor = cluster.vedette("sensor", "--interface", tap.interface, "--site", "live", prefix=ONLY_NET_RAW).says(
        "capturing on"
    )
    consumer = Consumer({"bootstrap.servers": cluster.address, "group.id": "plain", "auto.offset.reset": "earliest"})
    consumer.subscribe(["vedette.alerts"])
    tap.scan(1000)

    def ours():
        alerts = [json.loads(message.value()) for message in consumer.consume(1000, 0.5)]
        return [alert for alert in alerts if alert["vedette"]["site"] == "live"]

    alert = wait_for(ours, "the alert")[0]  # the link is silent by now, so the clock has to bring it
    consumer.close()
    assert (alert["rule"]["name"], alert["source"]["ip"], alert["destination"]["ip"]) == (
        "Port Scan",
        "10.20.0.1",
        "10.30.0.1",
    )
    assert sensor.metric("vedette_sensor_packets_total") >= 2000
    assert sensor.metric("vedette_sensor_kernel_drops_total") == 0
    assert sensor.stop() == 0
    cluster.settle()
    assert list(cluster.incidents("live")) == [alert["event"]["id"]]


@pytest.mark.field_report(7, 25)
def test_detect_on_an_interface_needs_no_broker_and_reopens_it(local, tap):
    detector = local.vedette("detect", "--interface", tap.interface, "--format", "ecs").says("capturing on")
    tap.scan(source=1)
    wait_for(lambda: detector.output, "the first alert")
    tap.unplug()
    detector.says("went away")
    tap.plug()
    detector.says("again")
    tap.scan(source=2)
    assert detector.stop(signal.SIGINT) == 0
    final = {alert["source"]["ip"]: alert for alert in map(json.loads, detector.output.splitlines())}
    assert {source: alert["event"]["action"] for source, alert in final.items()} == {
        "10.20.0.2": "closed",
        "10.20.0.3": "closed",
    }
    assert all(alert["event"]["reason"].startswith("tried 300 ports") for alert in final.values())
    assert "2 incidents. Examined" in detector.log


def test_a_filter_keeps_other_packets_out(local, tap):
    detector = local.vedette("detect", "--interface", tap.interface, "--filter", "tcp portrange 1-100").says(
        "capturing on"
    )
    tap.scan(300)
    detector.stop()
    assert "tried 100 ports" in detector.output
    assert "Examined 200 packets in 100 flows" in detector.output


def test_what_stops_a_capture_gets_one_line(local, tap):
    denied = local.vedette("detect", "--interface", tap.interface, prefix=NO_CAPABILITIES)
    assert (denied.wait(), denied.log) == (
        1,
        f"vedette: capturing on {tap.interface} needs the CAP_NET_RAW capability, or root\n",
    )
    assert "there is no interface nope0; this machine has" in run("detect", "--interface", "nope0").stderr
    assert "the filter is not valid" in run("detect", "--interface", tap.interface, "--filter", "tcp prot 1").stderr


def test_a_sensor_leaves_out_its_own_traffic(cluster, tap):
    sensor = cluster.vedette("sensor", "--interface", "lo", "--filter", f"port {cluster.port}", "--site", "own").says(
        "capturing on"
    )
    wait_for(lambda: sensor.metric("vedette_sensor_delivered_messages_total"), "a heartbeat")
    wait_for(lambda: sensor.metric("vedette_sensor_own_packets_total"), "its packets")
    assert sensor.metric("vedette_sensor_flows_total") == 0


def test_other_hosts_traffic_to_the_broker_is_kept(cluster):
    uplink = Uplink(Broker(Settings(brokers=cluster.address)))
    uplink.ready.wait(30)
    broker, ours, theirs = ("127.0.0.1", cluster.port), ("127.0.0.1", 40000), ("10.0.0.1", 40000)
    packets = trace(
        [packet(at, *ends, TCP) for at, ends in enumerate([(ours, broker), (broker, ours), (theirs, broker)])]
    )
    assert np.array_equal(uplink.leave_out_own(packets), packets[2:])
