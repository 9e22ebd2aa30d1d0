"""Sensors, workers and consumers on a real broker."""

import json
import random
import re
import signal
import subprocess
import time

import pytest
from confluent_kafka.admin import ConfigResource
from support import DEMO, RECORDINGS

from lab import containers, crowds, traces
from lab.cluster import wait_for
from lab.faults import FAULTS, differences, embedded
from vedette_contracts import topics, wire
from vedette_contracts.records import SECOND
from vedette_processor.worker.checkpoints import is_head

FLOOD = RECORDINGS / "dos/hping-tcp-0.pcap.gz"


def replay(cluster, site, *options, capture=DEMO, sensor=None):
    return cluster.vedette("sensor", "--replay", capture, "--sensor", sensor or site, "--site", site, *options)


def replayed(cluster, site, *options, **named):
    assert replay(cluster, site, *options, **named).wait() == 0
    cluster.settle()
    return cluster.incidents(site)


def ends(incidents):
    return sorted(
        (one["rule"]["name"], one["source"].get("ip", ""), one["destination"]["ip"]) for one in incidents.values()
    )


@pytest.mark.parametrize("count", [1, 2])
def test_a_replay_equals_detect_at_any_speed(count, cluster):
    workers = cluster.workers(count)
    plays = {f"fast{count}": (DEMO, 0), f"paced{count}": (DEMO, 100), f"flood{count}": (FLOOD, 0)}
    sensors = [replay(cluster, site, "--speed", speed, capture=capture) for site, (capture, speed) in plays.items()]
    assert [sensor.wait() for sensor in sensors] == [0, 0, 0]
    cluster.settle()
    for site, (capture, _) in plays.items():
        assert cluster.incidents(site) == embedded(capture, site, site) != {}
    assert [worker.metric("vedette_worker_partitions") for worker in workers] == [12 / count] * count


def test_several_sensors_give_one_incident_that_lists_them(cluster, tmp_path):
    cluster.workers(2)
    late = traces.read(DEMO)
    late["time"] += 400 * 86_400 * SECOND
    containers.write(late, tmp_path / "wrong-clock")
    sensors = [replay(cluster, "several", "--speed", 100, sensor=name) for name in "ab"]
    sensors.append(replay(cluster, "several", "--speed", 100, sensor="c", capture=tmp_path / "wrong-clock"))
    assert [sensor.wait() for sensor in sensors] == [0, 0, 0]
    found, alone = replayed(cluster, "several", sensor="d"), embedded(DEMO, "a", "several")
    assert ends(found) == ends(alone)
    assert [sorted(one["vedette"]["sensors"]) for one in found.values()] == [list("abcd")] * 4
    assert sorted(one["network"]["packets"] for one in found.values()) == sorted(
        one["network"]["packets"] for one in alone.values()
    )


@pytest.mark.parametrize("fault", FAULTS)
def test_no_incident_is_lost_and_no_count_doubled(fault, cluster):
    workers = cluster.workers(2)
    assert differences(fault, cluster, workers, random.Random(fault)) == []
    assert max(len(process.log.splitlines()) for process in cluster.processes) < 20


def checkpoints_of(cluster, site):
    return [record for record in cluster.records(topics.CHECKPOINTS) if record.headers.get("site") == site.encode()]


def heads_of(cluster, site):
    return list(filter(is_head, checkpoints_of(cluster, site)))


def go_back_to(cluster, site, head):
    """Leave the topic as if nothing had been stored after this head."""
    for record in checkpoints_of(cluster, site):
        if record.offset <= head.offset:
            cluster.produce(
                topics.CHECKPOINTS, record.key.decode(), record.value, record.headers, head.partition.number
            )


def test_an_old_checkpoint_over_a_newer_one_loses_nothing(cluster):
    (worker,) = cluster.workers(1)
    sensor = replay(cluster, "stale", "--speed", 20)
    wait_for(lambda: len(heads_of(cluster, "stale")) >= 3, "three checkpoints")
    worker.stop()
    go_back_to(cluster, "stale", heads_of(cluster, "stale")[0])
    cluster.workers(1)
    sensor.wait()
    cluster.settle()
    assert cluster.incidents("stale") == embedded(DEMO, "stale", "stale")


def test_an_old_checkpoint_is_replaced_even_if_no_message_follows(cluster):
    (worker,) = cluster.workers(1)
    assert replay(cluster, "thawed", "--speed", 40).wait() == 0
    cluster.settle()
    worker.stop()
    old, *_, whole = heads_of(cluster, "thawed")
    go_back_to(cluster, "thawed", old)
    (mender,) = cluster.workers(1)
    assert mender.metric("vedette_worker_messages_total", topic=topics.SUSPECTS) > 0
    assert mender.stop() == 0
    assert heads_of(cluster, "thawed")[-1].headers["offset"] == whole.headers["offset"] != old.headers["offset"]
    assert {record.key: record.value for record in cluster.records(topics.CHECKPOINTS)}[old.key] == b""
    (later,) = cluster.workers(1)
    assert later.metric("vedette_worker_messages_total") == later.metric("vedette_worker_alerts_total") == 0
    assert cluster.incidents("thawed") == embedded(DEMO, "thawed", "thawed")


def test_two_sensors_of_one_name_keep_their_incidents_and_the_clash_is_named(cluster, tmp_path):
    (worker,) = cluster.workers(1)
    beacon = crowds.lasting(traces.read(RECORDINGS / "bot/beacon-reconnecting-0.pcap.gz"), 600)
    for number in (1, 2):
        beacon["time"] += 3 * 3600 * SECOND
        traces.relocate(beacon, 1)
        containers.write(beacon, tmp_path / str(number))
    options = {"sensor": "raspberrypi", "capture": tmp_path / "1"}, {"sensor": "raspberrypi", "capture": tmp_path / "2"}
    sensors = [replay(cluster, "clash", "--speed", 100, "--spool", f"{one['capture']}.spool", **one) for one in options]
    assert [sensor.wait() for sensor in sensors] == [0, 0]
    cluster.settle()
    first, second = (embedded(one["capture"], "raspberrypi", "clash") for one in options)
    assert (cluster.incidents("clash"), len(first | second)) == (first | second, 2)
    assert worker.log.count("are both named raspberrypi") == 1
    assert worker.metric("vedette_worker_name_clashes_total", sensor="raspberrypi") > 0


@pytest.mark.field_report(19)
def test_unreadable_messages_are_set_aside_and_the_next_is_processed(cluster):
    (worker,) = cluster.workers(1)
    headers = {
        "site": "junk",
        "sensor": "junk",
        "run": "1",
        "sequence": "1",
        "clock": "0",
        "began": "0",
        "final": "0",
        "schema": "1",
        "size": "9",
    }
    for topic in (topics.FLOWS, topics.SUSPECTS):
        cluster.produce(topic, "junk", b"no headers")
        cluster.produce(topic, "junk", b"not Arrow", headers)
        cluster.produce(topic, "junk", None, {"site": None})
    assert replayed(cluster, "junk") == embedded(DEMO, "junk", "junk")
    letters = cluster.records(topics.DEAD_LETTER)
    assert sorted(letter.value for letter in letters) == [b""] * 2 + [b"no headers"] * 2 + [b"not Arrow"] * 2
    assert all(re.search(b"header is missing|not a batch of rows", letter.headers["reason"]) for letter in letters)
    assert worker.metric("vedette_worker_dead_letters_total") == 6


@pytest.mark.field_report(21)
def test_topics_metrics_evidence_and_listeners(cluster, scorer):
    (worker,) = cluster.workers(1)
    found = replayed(cluster, "watched")
    for name, topic in topics.TOPICS.items():
        (answer,) = cluster.client.admin.describe_configs([ConfigResource("topic", name)]).values()
        assert topic.config.items() <= {key: entry.value for key, entry in answer.result().items()}.items()
        assert len(cluster.partitions(name)) == (6 if topic.scales else 1)

    assert worker.get("/health") == (200, "ok\n")
    assert "Starting..." not in worker.log
    assert worker.metric("vedette_worker_incidents_total", **{"class": "DDoS"}) == 1
    assert worker.metric("vedette_worker_bundle_info", bundle=scorer.bundle.id) == 1
    votes = [worker.metric("vedette_worker_votes_total", member=member) for member in ("xgboost", "forest")]
    assert 0 < votes[0] < votes[1] <= worker.metric("vedette_worker_suspect_rows_total")
    assert worker.metric("vedette_worker_sensor_last_heard_timestamp_seconds", sensor="watched") == pytest.approx(
        time.time(), abs=120
    )
    assert not re.search(r'="[^"]*\d+\.\d+\.\d+\.\d+', worker.get("/metrics")[1])
    sockets = subprocess.run(["ss", "-Hltunp"], capture_output=True, text=True).stdout.splitlines()
    assert [line.split()[4] for line in sockets if f"pid={worker.pid}," in line] == [f"127.0.0.1:{worker.port}"]

    evidence = [record for record in cluster.records(topics.EVIDENCE) if record.headers["site"] == b"watched"]
    assert {record.key.decode() for record in evidence} == set(found)
    assert all(len(wire.decode(record.value, record.headers)[0].rows) for record in evidence)


def test_the_alerts_command_prints_each_alert_once_and_notifies(cluster, receiver):
    cluster.workers(1)
    follower = cluster.vedette("alerts", "--webhook", receiver.url, "--min-severity", "critical")
    time.sleep(2)
    found = replayed(cluster, "followed")
    repeated = cluster.alerts("followed")[0]
    cluster.produce(topics.ALERTS, repeated["event"]["id"], json.dumps(repeated).encode())
    wait_for(lambda: follower.output.count("closed") == 4, "four closings")
    assert (follower.stop(), follower.output.count("opened")) == (0, 4)
    assert [(alert["rule"]["name"], alert["event"]["action"]) for alert in receiver.alerts] == [
        ("DDoS", "opened"),
        ("DDoS", "closed"),
    ]

    ecs, eve = (
        cluster.vedette("alerts", "--from-start", "--until-idle", 1, "--format", name) for name in ("ecs", "eve")
    )
    assert (ecs.wait(), eve.wait()) == (0, 0)
    printed = [alert for alert in map(json.loads, ecs.output.splitlines()) if alert["event"]["id"] in found]
    assert printed == cluster.alerts("followed")[:-1]
    assert len(eve.output.splitlines()) == len(ecs.output.splitlines())


def test_the_policy_is_the_same_as_embedded_and_reloads(cluster, tmp_path):
    (path := tmp_path / "policy.toml").write_text('[[allow]]\nclass = "Bot"')
    (worker,) = cluster.workers(1, "--policy", path)
    assert len(replayed(cluster, "policy1")) == 3
    path.write_text('[[allow]]\nsource = "10.20.0.66"')
    worker.says("reloaded the policy")
    path.write_text('[[allow]]\nname = "typo"\nsource = "10.20.0"')
    worker.says("allow rule 'typo'")
    assert [name for name, *_ in ends(replayed(cluster, "policy2"))] == ["Bot", "DDoS"]
    assert worker.metric("vedette_worker_allowed_incidents_total") == 3
    assert worker.metric("vedette_worker_policy_refusals_total") == 1


def test_a_silent_sensors_incidents_close(cluster):
    cluster.workers(1, VEDETTE_SILENCE_SECONDS="2")
    sensor = replay(cluster, "silent", "--speed", 20)
    wait_for(lambda: cluster.alerts("silent"), "an alert")
    sensor.stop(signal.SIGKILL)
    wait_for(
        lambda: {one["event"]["action"] for one in cluster.incidents("silent").values()} == {"closed"}, "the closing"
    )
    assert ends(cluster.incidents("silent"))[0][0] == "Bot"


def test_a_loop_as_of_now_keeps_one_incident_growing(cluster):
    cluster.workers(1)
    started, scan = time.time(), RECORDINGS / "port-scan/nmap-tcp-0.pcap.gz"
    sensor = replay(cluster, "looped", "--now", "--loop", "--speed", 10, capture=scan)
    wait_for(lambda: sensor.metric("vedette_sensor_packets_total") > 4 * len(traces.read(scan)), "four loops")
    assert sensor.stop() == 0
    cluster.settle()
    (incident,) = cluster.incidents("looped").values()
    assert incident["network"]["packets"] > 3 * len(traces.read(scan))
    assert incident["@timestamp"] >= time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(started))


@pytest.mark.field_report(22)
def test_a_spool_survives_a_restart_and_drains_in_order_and_a_gap_is_counted(cluster):
    (worker,) = cluster.workers(1, VEDETTE_STALL_SECONDS="3")
    cluster.stop_broker(signal.SIGKILL)
    try:
        sensor = replay(cluster, "spooled", "--speed", 100).says("cannot reach the broker")
        wait_for(lambda: sensor.metric("vedette_sensor_packets_total") == len(traces.read(DEMO)), "the whole replay")
        time.sleep(1.5)
        made = sensor.metric("vedette_sensor_messages_total")
        assert sensor.metric("vedette_sensor_spool_bytes") > 0
        sensor.stop(signal.SIGKILL)
        wait_for(lambda: "the broker has not answered" in worker.get("/health")[1], "bad health")
        assert cluster.vedette("alerts", "--until-idle", 1).says("cannot reach the broker").wait() == 1
        sorted((cluster.folder / "spool/spooled@spooled").glob("*.rows1"))[0].write_bytes(b"a power cut")
        again = replay(cluster, "spooled", capture=RECORDINGS / "benign/chat-0.pcap.gz").says("from an earlier run")
    finally:
        cluster.start_broker()
    assert again.wait() == 0
    cluster.settle()
    sequences = [
        int(record.headers["sequence"]) for record in cluster.records(topics.FLOWS) if record.key == b"spooled"
    ]
    assert sequences[: int(made) - 1] == list(range(2, int(made) + 1))
    assert ends(cluster.incidents("spooled")) == ends(embedded(DEMO, "spooled", "spooled"))
    assert worker.metric("vedette_worker_sequence_gaps_total") == 1
    wait_for(lambda: worker.get("/health")[0] == 200, "good health")
    assert len(worker.log.splitlines()) < 12


def test_a_replay_that_starts_over_at_another_speed_doubles_no_count(cluster):
    cluster.workers(1)
    sensor = replay(cluster, "again", "--speed", 20)
    wait_for(lambda: cluster.alerts("again"), "an alert")
    sensor.stop(signal.SIGKILL)
    found, expected = replayed(cluster, "again"), embedded(DEMO, "again", "again")
    assert {id: one["network"] for id, one in found.items()} == {id: one["network"] for id, one in expected.items()}
