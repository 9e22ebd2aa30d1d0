"""TLS and SASL for every client, against a broker that requires them."""

import json
import shutil
import subprocess
from contextlib import closing

import pytest
from support import DEMO

from lab.cluster import Cluster, free_port

PASSWORD = "hush-right-9c1f"


def certificate(folder, name):
    key, cert = folder / f"{name}.key", folder / f"{name}.pem"
    subject = "-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1"
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject, "-keyout", key, "-out", cert]
    subprocess.run(request, check=True, capture_output=True)
    return str(key), str(cert)


@pytest.fixture(scope="module")
def secured(tmp_path_factory, need):
    need(all(map(shutil.which, ("java", "mvn", "openssl"))), "this needs Java, Maven and OpenSSL")
    folder, sasl, mutual = tmp_path_factory.mktemp("secured"), free_port(), free_port()
    (_, cert), (client_key, client_cert) = certificate(folder, "broker"), certificate(folder, "client")
    (folder / "store.pem").write_text((folder / "broker.key").read_text() + (folder / "broker.pem").read_text())
    with closing(Cluster(folder)) as cluster:
        controller = free_port()
        (folder / "kafka").mkdir()
        (folder / "kafka/extra.properties").write_text(f"""
controller.quorum.voters=1@127.0.0.1:{controller}
listeners=CLIENT://{cluster.address},CONTROLLER://127.0.0.1:{controller},LOGIN://127.0.0.1:{sasl},MUTUAL://127.0.0.1:{mutual}
listener.security.protocol.map=CLIENT:PLAINTEXT,CONTROLLER:PLAINTEXT,LOGIN:SASL_SSL,MUTUAL:SSL
sasl.enabled.mechanisms=SCRAM-SHA-512
listener.name.login.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.mutual.ssl.client.auth=required
ssl.keystore.type=PEM
ssl.keystore.location={folder}/store.pem
ssl.truststore.type=PEM
ssl.truststore.location={client_cert}
""")
        cluster.start_broker(KAFKA_FORMAT_OPTIONS=f"--add-scram SCRAM-SHA-512=[name=vedette,password={PASSWORD}]")
        login = {"BROKERS": f"127.0.0.1:{sasl}", "SASL_USERNAME": "vedette", "SASL_PASSWORD": PASSWORD}
        certified = {"BROKERS": f"127.0.0.1:{mutual}", "TLS_CERT": client_cert, "TLS_KEY": client_key}
        cluster.ways = {
            way: {f"VEDETTE_{name}": value for name, value in (variables | {"TLS_CA": cert}).items()}
            for way, variables in (("password", login), ("certificate", certified))
        }
        yield cluster


@pytest.mark.parametrize("way", ["password", "certificate"])
def test_sensor_worker_and_consumer_all_log_in(way, secured):
    variables = secured.ways[way]
    (worker,) = secured.workers(1, **variables)
    sensor = secured.vedette("sensor", "--replay", DEMO, "--site", way, "--sensor", way, **variables)
    assert sensor.wait() == 0
    secured.settle()
    follower = secured.vedette("alerts", "--from-start", "--until-idle", 1, "--format", "ecs", **variables)
    assert (follower.wait(), worker.stop()) == (0, 0)
    alerts = [alert for alert in map(json.loads, follower.output.splitlines()) if alert["vedette"]["site"] == way]
    assert len({alert["event"]["id"] for alert in alerts}) == 4
    assert not any(PASSWORD in process.log for process in secured.processes)


@pytest.mark.parametrize("wrong", ["password", "authority"])
def test_a_wrong_password_or_an_untrusted_broker_is_named_and_no_secret_is(wrong, secured):
    changes = {
        "password": {"VEDETTE_SASL_PASSWORD": "hush-wrong"},
        "authority": {"VEDETTE_TLS_CA": str(secured.folder / "client.pem")},
    }
    commands = ["worker"], ["sensor", "--replay", DEMO, "--sensor", wrong], ["alerts"]
    for process in [secured.vedette(*command, **secured.ways["password"] | changes[wrong]) for command in commands]:
        assert process.wait() == 1
        assert "cannot log in to the broker" in process.log
        assert "hush" not in process.log
        assert "Traceback" not in process.log
