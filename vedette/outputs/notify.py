"""Sends alerts to a webhook or to syslog, from a thread each, so that no receiver can hold up detection."""

import http.client
import json
import logging
import queue
import socket
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from contextlib import closing
from typing import Any
from urllib.parse import urlsplit

from vedette_contracts.classes import SEVERITIES
from vedette_contracts.errors import VedetteError
from vedette_contracts.settings import Settings
from vedette_contracts.wording import count

log = logging.getLogger(__name__)

Alert = dict[str, Any]
Send = Callable[[Alert], None]

MOST_WAITING = 1000
MOST_REMEMBERED = 100_000
TIMEOUT = 5
RETRY_SECONDS = (1, 2, 4, 8, 15, 30)
PARTING_SECONDS = 3
LOCAL0 = 16
SYSLOG_LEVELS = dict(zip(SEVERITIES.values(), (5, 4, 3, 2), strict=True))


class RejectedError(Exception):
    """The receiver will never take this alert, so trying again is no use."""


def webhook(url: str) -> Send:
    """The URL often holds a token, so it appears in no message. Redirects are not followed."""
    try:
        parts = urlsplit(url)
        kind: Any = {"http": http.client.HTTPConnection, "https": http.client.HTTPSConnection}[parts.scheme]
        host, port = parts.hostname or "", parts.port
        kind(host, port)
    except (KeyError, ValueError, http.client.InvalidURL):
        host = ""
    if not host or parts.username or not url.isascii() or " " in url or not url.isprintable():
        raise VedetteError("setting webhook: give an http or https URL, with no user name or spaces in it")

    def send(alert: Alert) -> None:
        with closing(kind(host, port or kind.default_port, timeout=TIMEOUT)) as connection:
            target = (parts.path or "/") + f"?{parts.query}" * bool(parts.query)
            connection.request("POST", target, json.dumps(alert).encode(), {"Content-Type": "application/json"})
            status = connection.getresponse().status
        if status >= 300:
            raise (OSError if status >= 500 or status in (408, 429) else RejectedError)(f"it answered {status}")

    return send


def syslog(address: str) -> Send:
    """RFC 5424 with the alert as its message, over UDP, TCP or a local socket."""
    try:
        parts = urlsplit(address if "://" in address else f"udp://{address}")
        target = (parts.hostname or "", parts.port or 514)
    except ValueError:
        target = ("", 0)
    if not address.startswith("/") and (not target[0] or parts.scheme not in ("udp", "tcp")):
        raise VedetteError(f"setting syslog: {address!r} is not HOST[:PORT], tcp://HOST[:PORT] or a socket's path")

    def send(alert: Alert) -> None:
        priority = LOCAL0 * 8 + SYSLOG_LEVELS.get(alert["event"]["severity"], 5)
        # Receivers cut long lines, and could not draw the picture anyway.
        brief = alert | {"vedette": {name: value for name, value in alert["vedette"].items() if name != "picture"}}
        header = f"<{priority}>1 {alert['event']['end']} {socket.gethostname()} vedette - - -"
        line = f"{header} {json.dumps(brief)}".encode()
        if address.startswith("/"):
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as local:
                local.settimeout(TIMEOUT)
                local.sendto(line, address)
        elif parts.scheme == "tcp":
            with socket.create_connection(target, TIMEOUT) as stream:
                stream.sendall(line + b"\n")
        else:
            family, kind, _, _, resolved = socket.getaddrinfo(*target, type=socket.SOCK_DGRAM)[0]
            with socket.socket(family, kind) as datagrams:
                datagrams.sendto(line, resolved)

    return send


class Receiver:
    def __init__(self, name: str, send: Send) -> None:
        self.name, self.offered, self.delivered = name, 0, 0
        self.waiting: queue.Queue[Alert] = queue.Queue(MOST_WAITING)
        self._send, self._failing = send, False
        threading.Thread(target=self._work, daemon=True).start()

    def offer(self, alert: Alert) -> None:
        self.offered += 1
        if self.waiting.full():
            self._complain("its queue is full, so alerts are dropped")
        else:
            self.waiting.put(alert)

    def _complain(self, cause: object) -> None:
        if not self._failing:
            log.warning("the %s is not taking alerts: %s", self.name, cause)
        self._failing = True

    def _work(self) -> None:
        while True:
            alert = self.waiting.get()
            for wait in (0, *RETRY_SECONDS):
                time.sleep(wait)
                try:
                    self._send(alert)
                except (OSError, UnicodeError, http.client.HTTPException, RejectedError) as error:
                    self._complain(error)
                    if isinstance(error, RejectedError):
                        break
                else:
                    self.delivered += 1
                    self._failing = False
                    break
            self.waiting.task_done()


class News:
    """People want to hear when an incident opens, changes class or closes, and not of every update."""

    def __init__(self) -> None:
        self._told: OrderedDict[str, tuple[str, bool]] = OrderedDict()

    def __call__(self, alert: Alert) -> bool:
        state = alert["rule"]["name"], alert["event"]["action"] == "closed"
        before = self._told.pop(alert["event"]["id"], None)
        self._told[alert["event"]["id"]] = state
        if len(self._told) > MOST_REMEMBERED:
            self._told.popitem(last=False)
        return state != before


class Notifier:
    def __init__(self, settings: Settings) -> None:
        self._least, self._is_news = SEVERITIES[settings.min_severity], News()
        self._receivers = (
            [Receiver("webhook", webhook(settings.webhook.get_secret_value()))] if settings.webhook else []
        )
        self._receivers += [Receiver("syslog receiver", syslog(settings.syslog))] if settings.syslog else []

    def notify(self, alert: Alert) -> None:
        if self._receivers and alert["event"]["severity"] >= self._least and self._is_news(alert):
            for receiver in self._receivers:
                receiver.offer(alert)

    def close(self) -> None:
        """Wait while the receivers keep taking alerts, and count those that they never got."""
        delivered, deadline = -1, 0.0
        while any(receiver.waiting.unfinished_tasks for receiver in self._receivers):
            if (now := sum(receiver.delivered for receiver in self._receivers)) > delivered:
                delivered, deadline = now, time.monotonic() + PARTING_SECONDS
            if time.monotonic() > deadline:
                break
            time.sleep(0.01)
        for receiver in self._receivers:
            if missed := receiver.offered - receiver.delivered:
                log.warning("%s did not reach the %s", count(missed, "alert"), receiver.name)
