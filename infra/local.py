"""`make lab`: the services of docker-compose.yml as local processes, until Ctrl-C. Grafana is left out."""

import argparse
import json
import os
import re
import socket
import subprocess
import sys
import threading
from pathlib import Path

from infra.compose import ROOT, LocalLab, Service
from lab.cluster import DIRECT, free_port
from vedette.outputs.terminal import stop_on_signals

KAFKA_PORT, PROMETHEUS_PORT = 9092, 9090


class Supervised:
    def __init__(self, service: Service, log: Path) -> None:
        self.service, self.log = service, log
        log.write_text("")
        self.start()

    def start(self) -> None:
        # The shell's settings are for another deployment. Ctrl-C must not reach the broker before its clients.
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("VEDETTE_")}
        with self.log.open("a") as output:
            self.process = subprocess.Popen(
                self.service.command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=inherited | self.service.environment,
                process_group=0,
            )

    def is_healthy(self, otherwise_port: int) -> bool:
        if self.process.poll() is not None:
            sys.exit(f"{self.log.stem} did not start:\n{self.log.read_text()[-2000:]}")
        try:
            url = self.service.health
            (DIRECT.open(url, timeout=2) if url else socket.create_connection(("127.0.0.1", otherwise_port), 2)).close()
        except OSError:
            return False
        return True


def stop_all(running: list[Supervised]) -> None:
    for one in running:
        one.process.terminate()
    for one in running:
        try:
            one.process.wait(15)
        except subprocess.TimeoutExpired:
            one.process.kill()


def check_free(port: int) -> int:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        sys.exit(f"Port {port}: {os.strerror(error.errno or 0)}. Try: make lab OPTIONS=--free-ports")
    return port


def run(lab: LocalLab, stop: threading.Event) -> None:
    services = {name: lab.service(name) for name, declared in lab.declared.items() if "command" in declared}
    running: dict[str, Supervised] = {}
    kafka = lab.port_for(KAFKA_PORT)
    try:
        for names in (["kafka"], [name for name in services if name != "kafka"]):
            print(f"Starting {', '.join(names)}", flush=True)
            for name in names:
                running[name] = Supervised(services[name], lab.folder / f"{name}.log")
            while not all(running[name].is_healthy(kafka) for name in names):
                if stop.wait(0.3):
                    return
        addresses = {
            "Triage page": re.findall(r"http://\S+", running["console"].log.read_text())[-1],
            "Prometheus": f"http://127.0.0.1:{lab.port_for(PROMETHEUS_PORT)}",
            "Kafka": f"127.0.0.1:{kafka}",
            "Logs and data": str(lab.folder),
        }
        processes = {name: {"pid": one.process.pid, "health": one.service.health} for name, one in running.items()}
        (lab.folder / "running.json").write_text(json.dumps(addresses | {"processes": processes}))
        print(
            *(f"{name:15}{value}" for name, value in addresses.items()),
            "The lab is up. Ctrl-C stops it.",
            sep="\n",
            flush=True,
        )
        while not stop.wait(2):
            for name, one in running.items():
                if (status := one.process.poll()) is not None:
                    print(f"{name} ended with status {status}, and starts again; see {one.log}", flush=True)
                    one.start()
    finally:
        stop_all(list(running.values())[1:])
        stop_all(list(running.values())[:1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("build/lab"), help="for logs and data")
    parser.add_argument("--free-ports", action="store_true", help="take any free ports, not the usual ones")
    options = parser.parse_args()
    options.folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # the console's log holds its token
    port_for = (lambda _: free_port()) if options.free_ports else check_free
    run(LocalLab([ROOT / "docker-compose.yml"], options.folder, port_for), stop_on_signals())


if __name__ == "__main__":
    main()
