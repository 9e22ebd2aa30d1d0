"""Serves the triage page from a thread."""

import ipaddress
import logging
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote

import uvicorn

from vedette.web.app import application
from vedette.web.desk import Desk
from vedette_contracts.files import replacing
from vedette_runtime.monitoring import LOOPBACK, listen

log = logging.getLogger(__name__)

PORT = 9530


def kept_token(desk: Desk) -> str:
    """It lives beside the history, so that an open page survives a restart."""
    path = desk.path.with_name(f"{desk.path.name}.token")
    with replacing(path) as partial:
        partial.chmod(0o600)
        token = (path.read_text(errors="replace").strip() if path.exists() else "") or secrets.token_urlsafe(24)
        partial.write_text(f"{token}\n")
    return token


@contextmanager
def serving(desk: Desk) -> Iterator[None]:
    given = desk.settings.console_token
    token = given.get_secret_value() if given else kept_token(desk)
    listener = listen(desk.settings.console_address, PORT, "console_address")
    config = uvicorn.Config(
        application(desk, token),
        log_config=None,
        log_level="error",
        ws="none",
        lifespan="off",
        timeout_graceful_shutdown=2,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    host, port = listener.getsockname()[:2]
    host = LOOPBACK if ipaddress.ip_address(host).is_unspecified else f"[{host}]" if ":" in host else host
    # A browser never sends the part after #, so the token reaches no proxy's log.
    log.info("the triage page is at http://%s:%d/%s", host, port, "" if given else f"#token={quote(token)}")
    try:
        yield
    finally:
        server.should_exit = True
        thread.join(5)
