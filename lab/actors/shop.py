"""A small web application for the lab's tools to work on: a login form and an injectable query."""

import contextlib
import os
import random
import socket
import sqlite3
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

rng = random.Random(os.environ["seed"] + os.environ["port"] + os.environ["talk"])
LAYOUT = "<html><body>{}<p>" + "shop " * int(rng.lognormvariate(5, 1.1)) + "</body></html>"
FORM = '<form action="/login" method="post"><input name="user"><input name="password"></form>'
LINKS = '<a href="/item?id=1">item</a> <a href="/search?q=tea">search</a>'
ITEMS = [(number, f"item{number} " * rng.randint(1, 30)) for number in range(30)]


def find_item(number: str) -> str:
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.execute("create table items (id integer, name text)")
        database.executemany("insert into items values (?, ?)", ITEMS)
        try:
            # Injectable on purpose: sqlmap needs something to find.
            return str(database.execute(f"select name from items where id = {number}").fetchall())
        except (sqlite3.Error, ValueError):
            return "error"


class Shop(BaseHTTPRequestHandler):
    protocol_version = rng.choice(["HTTP/1.0", "HTTP/1.1", "HTTP/1.1"])
    wbufsize = -1

    def do_GET(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url = urlsplit(self.path)
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        pages = {
            "/": lambda: FORM + LINKS,
            "/login": lambda: "Wrong password" + FORM,
            "/search": lambda: f"Nothing like {query.get('q')}",
            "/item": lambda: find_item(query.get("id", "1")),
        }
        page = pages.get(url.path)
        body = (LAYOUT.format(page()) if page else f"{url.path} was not found").encode()
        self.send_response(200 if page else 404)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, format: str, *args: object) -> None:
        """The recording is the log."""


class Server(ThreadingHTTPServer):
    address_family = socket.AF_INET6
    request_queue_size = 512


if __name__ == "__main__":
    Server(("::", int(os.environ["port"])), Shop).serve_forever()
