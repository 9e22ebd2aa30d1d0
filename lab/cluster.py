"""Runs a real broker, workers and sensors on loopback, for tests, the soak and benchmarks."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

from confluent_kafka import Producer
from prometheus_client.parser import text_string_to_metric_families

from vedette_contracts.settings import Settings
from vedette_contracts.topics import ALERTS, FLOWS, SUSPECTS
from vedette_runtime.kafka.broker import Broker, BrokerAwayError
from vedette_runtime.kafka.offsets import Partition, committed, ends, partitions_of
from vedette_runtime.kafka.reading import Record, read_all

Result = TypeVar("Result")
RUN_KAFKA = Path(__file__).parent.parent / "infra/kafka/run"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(condition: Callable[[], Result], what: str, seconds: float = 90) -> Result:
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.1)
    return result


class Process:
    def __init__(self, command: list[str], log_path: Path, port: int = 0, **variables: Any) -> None:
        self.port, self._log, self._output = port, log_path, log_path.with_suffix(".out")
        with self._log.open("w") as errors, self._output.open("w") as output:
            self._process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=errors, env=os.environ | variables
            )
        self.pid = self._process.pid

    @property
    def log(self) -> str:
        return self._log.read_text()

    @property
    def output(self) -> str:
        return self._output.read_text()

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    @property
    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    @property
    def peak_megabytes(self) -> float:
        return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())[0]) * 1024 / 1e6

    def says(self, text: str) -> "Process":
        wait_for(lambda: text in self.log or not self.running, f"{text!r} in {self._log}")
        if text not in self.log:
            raise RuntimeError(f"it ended without saying {text!r}:\n{self.log}")
        return self

    def send(self, number: int) -> None:
        self._process.send_signal(number)

    def wait(self, seconds: float = 120) -> int:
        return self._process.wait(seconds)

    def stop(self, number: int = signal.SIGTERM) -> int:
        self.send(number)
        return self.wait()

    def get(self, path: str) -> tuple[int, str]:
        try:
            with DIRECT.open(f"http://127.0.0.1:{self.port}{path}", timeout=5) as answer:
                return answer.status, answer.read().decode()
        except urllib.error.HTTPError as answer:
            return answer.code, answer.read().decode()
        except OSError as error:
            return 0, str(error)

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the series with these labels, or 0 while the process does not answer."""
        status, text = self.get("/metrics")
        samples = [
            sample for family in text_string_to_metric_families(text * (status == 200)) for sample in family.samples
        ]
        return sum(one.value for one in samples if one.name == name and labels.items() <= one.labels.items())


class Cluster:
    def __init__(self, folder: Path, port: int | None = None) -> None:
        self.folder, self.port = folder, port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.client = Broker(Settings(brokers=self.address))
        self.processes: list[Process] = []
        self._started = 0
        self._kafka: Process | None = None

    def start(self, command: list[str], port: int = 0, **variables: Any) -> Process:
        self._started += 1
        self.processes.append(Process(command, self.folder / f"{self._started}.log", port, **variables))
        return self.processes[-1]

    def vedette(self, *arguments: object, prefix: tuple[str, ...] = (), **variables: Any) -> Process:
        port = free_port()
        defaults = {
            "PYTHONFAULTHANDLER": "1",
            "VEDETTE_BROKERS": self.address,
            "VEDETTE_METRICS": str(port),
            "VEDETTE_SPOOL": str(self.folder / "spool"),
        }
        return self.start(
            [*prefix, sys.executable, "-m", "vedette", *map(str, arguments)], port, **defaults | variables
        )

    def workers(self, count: int, *arguments: object, **variables: Any) -> list[Process]:
        workers = [self.vedette("worker", *arguments, **variables) for _ in range(count)]
        for worker in workers:
            worker.says("working on")
        return workers

    def start_broker(self, command: list[str] | None = None, **variables: Any) -> None:
        def answers() -> bool:
            if not kafka.running:
                raise RuntimeError(f"Kafka did not start:\n{kafka.log}")
            try:
                return bool(self.client.metadata().brokers)
            except BrokerAwayError:
                return False

        command = command or [str(RUN_KAFKA), str(self.port), str(self.folder / "kafka")]
        kafka = self._kafka = self.start(command, **variables)
        self.processes.remove(kafka)
        wait_for(answers, "the broker", 600)  # the first start fetches it

    def stop_broker(self, number: int = signal.SIGTERM) -> None:
        if self._kafka:
            self._kafka.stop(number)
            self._kafka = None

    def stop_processes(self) -> None:
        while self.processes:
            self.processes.pop().stop(signal.SIGKILL)

    def close(self) -> None:
        self.stop_processes()
        self.stop_broker(signal.SIGKILL)

    def partitions(self, *topics: str) -> list[Partition]:
        return partitions_of(self.client, *topics)

    def records(self, topic: str) -> list[Record]:
        return list(read_all(self.client, topic))

    def produce(
        self, topic: str, key: str | None, value: bytes | None, headers: Any = None, partition: int = -1
    ) -> None:
        self.client.ensure_topics(topic)
        producer: Producer = self.client.producer()
        producer.produce(topic, value, key, partition, headers=headers)
        producer.flush(30)

    def settle(self) -> None:
        """Wait until the workers have committed all that there is."""

        def settled() -> bool:
            try:
                flows, suspects = self.partitions(FLOWS), self.partitions(SUSPECTS)
                return all(committed(self.client, group) == ends(self.client, group) for group in (flows, suspects))
            except BrokerAwayError:
                return False

        wait_for(settled, "the workers to catch up", 180)

    def alerts(self, site: str) -> list[dict[str, Any]]:
        alerts = (json.loads(record.value) for record in self.records(ALERTS))
        return [alert for alert in alerts if alert["vedette"]["site"] == site]

    def incidents(self, site: str) -> dict[str, dict[str, Any]]:
        """As a consumer should: for each id, the alert with the highest sequence."""
        ordered = sorted(self.alerts(site), key=lambda alert: alert["event"]["sequence"])
        latest = {alert["event"]["id"]: alert for alert in ordered}
        return {id: alert for id, alert in latest.items() if "successor" not in alert["vedette"]}


def running(folder: Path) -> closing[Cluster]:
    cluster = Cluster(folder)
    try:
        cluster.start_broker()
    except BaseException:
        cluster.close()
        raise
    return closing(cluster)
