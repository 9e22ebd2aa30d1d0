"""Makes the broker's certificate, and gives each real sensor a login that may write rows and nothing else."""

import json
import re
import secrets
import subprocess
import sys
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any

import typer
from confluent_kafka import KafkaException
from confluent_kafka import admin as kafka

from vedette_contracts.errors import VedetteError
from vedette_contracts.settings import Settings
from vedette_contracts.topics import FLOWS
from vedette_runtime.kafka.broker import Broker

PORT, YEARS, ITERATIONS = 9093, 10, 8192
SCRAM = kafka.ScramMechanism.SCRAM_SHA_512

app = typer.Typer(help=__doc__, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
Folder = Annotated[Path, typer.Option(help="Holds the secrets. Only its owner can enter it.")]
Brokers = Annotated[str, typer.Option(help="The broker's plain listener.")]


def checked(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,252}", name):
        raise VedetteError(f"{name!r} is not a name of letters, digits, dots, dashes and underscores")
    return name


def user_of(sensor: str) -> str:
    """With a prefix, no sensor can take the name of the broker's super user."""
    return f"sensor-{checked(sensor)}"


def right_to_write(user: str, kind: Any = kafka.AclBinding) -> Any:
    topic = kafka.ResourceType.TOPIC, FLOWS, kafka.ResourcePatternType.LITERAL
    return kind(*topic, f"User:{user}", "*", kafka.AclOperation.WRITE, kafka.AclPermissionType.ALLOW)


def wait(futures: dict[Any, Any]) -> None:
    try:
        for future in futures.values():
            future.result()
    except KafkaException as failure:
        raise VedetteError(f"the broker refused: {failure.args[0].str()}. Does it run with the overlay?") from None


@app.command()
def broker(
    host: Annotated[str, typer.Argument(help="The name or address that sensors use.")], folder: Folder = Path("secrets")
) -> None:
    """Make the broker's key and certificate."""
    try:
        name, address = f"IP:{ip_address(host)}", f"[{host}]:{PORT}" if ":" in host else f"{host}:{PORT}"
    except ValueError:
        name, address = f"DNS:{checked(host)}", f"{host}:{PORT}"
    store = folder / "kafka/store.pem"
    if store.exists():
        raise VedetteError(f"{store} exists, and sensors trust it; to replace it, remove it first")
    folder.mkdir(exist_ok=True)
    folder.chmod(0o700)
    request = ["-x509", "-newkey", "rsa:3072", "-nodes", "-days", str(365 * YEARS), "-subj", "/CN=Vedette broker"]
    both = ["-addext", f"subjectAltName={name}", "-keyout", "-", "-out", "-"]
    pem = subprocess.run(["openssl", "req", *request, *both], check=True, capture_output=True, text=True).stdout
    (folder / "ca.pem").write_text(pem[pem.index("-----BEGIN CERTIFICATE") :])
    (folder / "address").write_text(address)
    listeners = f"advertised.listeners=INTERNAL://kafka:19092,CLIENT://127.0.0.1:9092,SENSORS://{address}\n"
    # The container's user must read these. The folder above keeps this machine's other users out.
    store.parent.mkdir(exist_ok=True)
    store.parent.chmod(0o755)
    for path, text in ((store, pem), (store.with_name("host.properties"), listeners)):
        path.write_text(text)
        path.chmod(0o644)
    print(f"Wrote {store.parent}. Now run: docker compose -f docker-compose.yml -f docker-compose.sensors.yml up -d")


@app.command()
def sensor(
    name: str, site: str = "default", folder: Folder = Path("secrets"), brokers: Brokers = "127.0.0.1:9092"
) -> None:
    """Give a sensor a new password, and write the files that it needs."""
    user, password = user_of(name), secrets.token_urlsafe(32)
    if not (folder / "ca.pem").exists():
        raise VedetteError(f"{folder} has no certificate: run the broker command first")
    client = Broker(Settings(brokers=brokers))
    client.ensure_topics(FLOWS)
    wait(client.admin.create_acls([right_to_write(user)]))
    login = kafka.UserScramCredentialUpsertion(user, kafka.ScramCredentialInfo(SCRAM, ITERATIONS), password.encode())
    wait(client.admin.alter_user_scram_credentials([login]))
    settings = {
        "brokers": (folder / "address").read_text(),
        "site": site,
        "sensor": name,
        "tls_ca": "/etc/vedette/ca.pem",
        "sasl_username": user,
    }
    own = folder / user
    own.mkdir(exist_ok=True)
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in settings.items())
    (own / "sensor.toml").write_text("".join(lines), encoding="utf-8")
    (own / "ca.pem").write_bytes((folder / "ca.pem").read_bytes())
    (own / "password.env").touch(0o600)
    (own / "password.env").write_text(f"VEDETTE_SASL_PASSWORD={password}\n")
    print(f"Wrote {own}. Copy its files to /etc/vedette on the sensor.")


@app.command()
def revoke(name: str, brokers: Brokers = "127.0.0.1:9092") -> None:
    """Shut a sensor out, even one that is connected."""
    user, client = user_of(name), Broker(Settings(brokers=brokers))
    client.metadata()
    wait(client.admin.delete_acls([right_to_write(user, kafka.AclBindingFilter)]))
    wait(client.admin.alter_user_scram_credentials([kafka.UserScramCredentialDeletion(user, SCRAM)]))
    print(f"{name} can no longer log in or write.")


if __name__ == "__main__":
    try:
        app(prog_name="python -m infra.credentials")
    except VedetteError as error:
        sys.exit(str(error))
