"""Checks what a sensor needs from its machine and its broker, and says how to mend each fault."""

import ctypes
import socket
import sys
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, NamedTuple

from confluent_kafka import KafkaException, TopicCollection
from confluent_kafka.admin import AclOperation

from vedette_contracts.errors import VedetteError, in_words
from vedette_contracts.settings import Settings
from vedette_contracts.topics import FLOWS
from vedette_contracts.wording import count
from vedette_runtime.kafka.broker import TIMEOUT, Broker, BrokerAwayError

LISTEN_SECONDS = 2
# What adjtimex(2) returns while no time service disciplines the clock.
TIME_ERROR = 5
DAY = 86_400


class Finding(NamedTuple):
    check: str
    state: Literal["ok", "warning", "failed", "skipped"]
    found: str
    mend: str = ""


def capability() -> Finding:
    try:
        socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0).close()
    except PermissionError:
        mend = "Run it with sudo, or under the systemd unit, which grants only that capability."
        return Finding("capability", "failed", "this process lacks CAP_NET_RAW", mend)
    return Finding("capability", "ok", "it may capture packets")


def interface(name: str | None) -> Finding:
    known = [one for _, one in socket.if_nameindex()]
    if name is None:
        return Finding("interface", "skipped", "none was named", f"Pass --interface with one of {', '.join(known)}.")
    if name not in known:
        return Finding("interface", "failed", f"there is no {name}", f"Use one of {', '.join(known)}.")
    device = Path("/sys/class/net", name)
    if not int((device / "flags").read_text(), 16) & 1:
        return Finding("interface", "failed", f"{name} is down", f"Run: sudo ip link set {name} up")
    if (device / "carrier").read_text().strip() != "1":
        return Finding("interface", "failed", f"{name} has no link", "Check the cable and the switch's port.")
    received = device / "statistics/rx_packets"
    before = int(received.read_text())
    time.sleep(LISTEN_SECONDS)
    if not (packets := int(received.read_text()) - before):
        found = f"{name} is up, and received nothing in {LISTEN_SECONDS} s"
        return Finding("interface", "warning", found, "Check that the switch mirrors traffic to this port.")
    return Finding("interface", "ok", f"{name} is up, and received {count(packets, 'packet')} in {LISTEN_SECONDS} s")


def broker_and_topics(settings: Settings) -> Iterator[Finding]:
    try:
        broker = Broker(settings)
        cluster = broker.metadata()
    except VedetteError as error:
        mend = (
            "Check `brokers`, that the broker runs, and that no firewall is between. A TLS listener needs `tls_ca`."
            if isinstance(error, BrokerAwayError)
            else "Check `sasl_username`, VEDETTE_SASL_PASSWORD and `tls_ca`, and that the certificate names this host."
        )
        yield Finding("broker", "failed", str(error), mend)
        yield Finding("topics", "skipped", "they need the broker")
        return
    for node in cluster.brokers.values():
        try:
            socket.create_connection((node.host, node.port), TIMEOUT).close()
        except OSError as error:
            found = f"it answers, but sends clients on to {node.host} port {node.port}: {error.strerror or error}"
            yield Finding(
                "broker", "failed", found, "Set its advertised.listeners to an address that this machine reaches."
            )
            yield Finding("topics", "skipped", "they need the broker")
            return
    yield Finding("broker", "ok", f"{settings.brokers} answers" + " over TLS" * settings.tls)
    yield topics(broker, exists=FLOWS in cluster.topics)


def topics(broker: Broker, *, exists: bool) -> Finding:
    grant = f"Give this user WRITE on {FLOWS}, as `python -m infra.credentials sensor` does."
    if not exists:
        mend = f"Start a worker once, which creates the topics. If one runs: {grant[0].lower()}{grant[1:]}"
        return Finding("topics", "failed", f"{FLOWS} is missing, or closed to this user", mend)
    asked = broker.admin.describe_topics(
        TopicCollection([FLOWS]), include_authorized_operations=True, request_timeout=TIMEOUT
    )
    try:
        described = asked[FLOWS].result()
    except KafkaException as failure:
        return Finding("topics", "failed", f"{FLOWS} cannot be described: {failure.args[0].str()}", grant)
    if AclOperation.WRITE not in described.authorized_operations:
        return Finding("topics", "failed", f"this user may not write to {FLOWS}", grant)
    return Finding("topics", "ok", f"{FLOWS} has {count(len(described.partitions), 'partition')}, and may be written")


def clock() -> Finding:
    now, mend = datetime.now(UTC), "Run: sudo timedatectl set-ntp true. A Pi has no clock battery, so it needs NTP."
    reading = f"it says {now:%Y-%m-%d %H:%M:%S} UTC"
    if now.timestamp() < Path(__file__).stat().st_mtime - DAY:
        return Finding("clock", "failed", f"{reading}, which is before Vedette was installed", mend)
    if ctypes.CDLL(None).adjtimex(ctypes.create_string_buffer(512)) == TIME_ERROR:  # zeros ask, and set nothing
        return Finding("clock", "warning", f"{reading}, and is not synchronised", mend)
    return Finding("clock", "ok", f"{reading}, and is synchronised")


def bundle(settings: Settings) -> Finding:
    try:
        from vedette.detection import load_scorer

        return Finding("bundle", "ok", f"{load_scorer(settings).bundle.id} gives its stored answers on this machine")
    except (VedetteError, ImportError) as error:
        mend = "Copy it again, or leave `bundle` unset." if settings.bundle else "Install Vedette again."
        return Finding("bundle", "failed", in_words(error), f"{mend} Only `detect` and workers need it.")


def findings(settings: Settings, interface_name: str | None, *, with_broker: bool) -> Iterator[Finding]:
    if sys.platform != "linux":
        raise VedetteError("live capture needs Linux, so there is nothing to check here")
    yield interface(interface_name)
    yield capability()
    if with_broker:
        yield from broker_and_topics(settings)
    yield clock()
    yield bundle(settings)
