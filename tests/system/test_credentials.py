"""The overlay for real sensors, on a real broker with the overlay's own settings."""

import shutil
import subprocess
import sys
import tomllib
from contextlib import closing

import pytest
from confluent_kafka import Consumer, KafkaError, TopicPartition
from confluent_kafka.admin import NewTopic
from support import DEMO, ROOT

from infra.compose import LocalLab
from lab.cluster import Cluster, free_port, wait_for
from vedette_contracts.settings import Settings
from vedette_contracts.topics import FLOWS, TOPICS
from vedette_runtime.kafka.broker import Broker


def credentials(folder, *arguments):
    command = [sys.executable, "-m", "infra.credentials", *map(str, arguments)]
    options = ["--folder", str(folder / "secrets")] * (arguments[0] != "revoke")
    return subprocess.run([*command, *options], cwd=ROOT, capture_output=True, text=True)


@pytest.fixture(scope="module")
def secured(tmp_path_factory, need):
    need(all(map(shutil.which, ("java", "mvn", "openssl"))), "this needs Java, Maven and OpenSSL")
    folder = tmp_path_factory.mktemp("overlay")
    assert credentials(folder, "broker", "127.0.0.1").returncode == 0
    files = [ROOT / "docker-compose.yml", ROOT / "docker-compose.sensors.yml"]
    lab = LocalLab(files, folder / "lab", lambda _: free_port(), folder)
    with closing(Cluster(folder, lab.port_for(9092))) as cluster:
        kafka = lab.service("kafka")
        cluster.start_broker(kafka.command, **kafka.environment)
        cluster.client.ensure_topics(*TOPICS)
        cluster.lab = lab
        yield cluster


def enrol(cluster, name):
    """The settings that the script wrote, as they would be on the sensor."""
    assert credentials(cluster.folder, "sensor", name, "--site", name, "--brokers", cluster.address).returncode == 0
    own = cluster.folder / f"secrets/sensor-{name}"
    settings = tomllib.loads(cluster.lab.on_loopback((own / "sensor.toml").read_text()))
    password = (own / "password.env").read_text().strip().removeprefix("VEDETTE_SASL_PASSWORD=")
    return settings | {"tls_ca": str(own / "ca.pem"), "sasl_password": password}


def variables(settings):
    return {f"VEDETTE_{name.upper()}": value for name, value in settings.items()}


def write(broker, topic):
    producer, errors = broker.producer(), []
    producer.produce(topic, b"", partition=0, on_delivery=lambda error, _: errors.append(error and error.code()))
    producer.flush(20)
    return errors


def test_a_sensor_passes_the_doctor_and_its_rows_become_incidents(secured):
    settings = enrol(secured, "pi-1")
    assert (secured.folder / "secrets").stat().st_mode & 0o077 == 0
    doctor = secured.vedette("doctor", **variables(settings))
    doctor.wait()
    assert "answers over TLS" in doctor.output
    assert "may be written" in doctor.output
    secured.workers(1)
    assert secured.vedette("sensor", "--replay", DEMO, **variables(settings)).wait() == 0
    secured.settle()
    assert len(secured.incidents("pi-1")) == 4


def test_a_sensor_may_do_nothing_else(secured):
    broker = Broker(Settings(**enrol(secured, "ANONYMOUS")))  # the name of the broker's super user
    assert wait_for(lambda: list(broker.metadata().topics), "its rights") == [FLOWS]
    for topic in TOPICS.keys() - {FLOWS}:
        assert write(broker, topic) == [KafkaError.TOPIC_AUTHORIZATION_FAILED]
    with closing(broker.client(Consumer, group_id="any", enable_auto_commit=False)) as consumer:
        consumer.assign([TopicPartition(FLOWS, 0, 0)])
        refused = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED)
        assert consumer.poll(20).error().code() in refused
    for request in (broker.admin.create_topics([NewTopic("mine", 1)]), broker.admin.delete_topics([FLOWS])):
        assert [one.exception().args[0].code() for one in request.values()] == [KafkaError.TOPIC_AUTHORIZATION_FAILED]


def test_a_revoked_sensor_is_shut_out_and_the_doctor_says_why(secured):
    settings = enrol(secured, "stolen")
    assert credentials(secured.folder, "revoke", "stolen", "--brokers", secured.address).returncode == 0
    doctor = secured.vedette("doctor", **variables(settings))
    assert doctor.wait() == 1
    assert "cannot log in" in doctor.output
    assert settings["sasl_password"] not in doctor.output


def test_the_script_refuses_a_second_certificate_and_a_name_that_is_a_path(secured):
    assert "remove it first" in credentials(secured.folder, "broker", "kafka.example.org").stderr
    assert "is not a name" in credentials(secured.folder, "sensor", "../x", "--brokers", secured.address).stderr
