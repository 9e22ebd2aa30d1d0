"""Serves /metrics and /health."""

import errno
import logging
import socket
import threading
from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import urlsplit
from wsgiref.simple_server import WSGIRequestHandler

from prometheus_client import CollectorRegistry, ProcessCollector, disable_created_metrics, make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer

from vedette_contracts.errors import VedetteError

log = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"
# Several processes on one machine each take the next free port, unless they were given one.
PORTS_TO_TRY = 20
LATENCY_BUCKETS = (0.0005, 0.002, 0.01, 0.05, 0.25, 1, 5, 30)

# Returns what is wrong, or nothing.
HealthCheck = Callable[[], str]


def new_registry() -> CollectorRegistry:
    disable_created_metrics()  # type: ignore[no-untyped-call]
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    return registry


class QuietHandler(WSGIRequestHandler):
    timeout = 10

    def log_message(self, format: str, *args: Any) -> None:
        """Scrapes are not news."""


def listen(address: str | None, default_port: int, setting: str) -> socket.socket:
    """On loopback, unless the address names a host."""
    try:
        parts = urlsplit(f"//:{address}" if address and address.isdecimal() else f"//{address or ''}")
        host = parts.hostname or LOOPBACK
        ports = [parts.port] if parts.port is not None else range(default_port, default_port + PORTS_TO_TRY)
    except ValueError:
        raise VedetteError(f"setting {setting}: {address!r} is not PORT or HOST:PORT") from None
    for port in ports:
        try:
            return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except OSError as error:
            failure = error
            if error.errno != errno.EADDRINUSE:
                break
    raise VedetteError(f"cannot listen on {host} port {port} ({setting}): {failure.strerror}".split(" (while")[0])


def serve(address: str | None, default_port: int, registry: CollectorRegistry, check: HealthCheck) -> None:
    if address == "off":
        return
    metrics = make_wsgi_app(registry)

    def answer(request: dict[str, Any], start: Callable[..., Any]) -> Iterable[bytes]:
        if request["PATH_INFO"] != "/health":
            return metrics(request, start)
        problem = check()
        start("503 Service Unavailable" if problem else "200 OK", [("Content-Type", "text/plain; charset=utf-8")])
        return [f"{problem or 'ok'}\n".encode()]

    # Left to bind by itself, the server would look its own name up in DNS.
    server = ThreadingWSGIServer((LOOPBACK, 0), QuietHandler, bind_and_activate=False)
    server.socket.close()
    server.socket = listen(address, default_port, "metrics")
    server.server_name, server.server_port = server.socket.getsockname()[:2]
    server.setup_environ()
    server.set_app(answer)
    threading.Thread(target=server.serve_forever, args=(3600,), daemon=True).start()
    log.info("serving /metrics and /health on %s port %d", server.server_name, server.server_port)
