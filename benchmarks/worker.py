"""How many rows and batches one worker handles for each second of CPU, beside two plainer Faust agents."""

import json
import sys
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from confluent_kafka.admin import NewTopic

from benchmarks import captures, mixed_capture
from benchmarks.measure import verdict
from lab import cluster
from vedette_contracts import wire
from vedette_contracts.features import COLUMN
from vedette_contracts.records import Batch
from vedette_contracts.topics import FLOWS
from vedette_contracts.wire import Envelope, Message
from vedette_sensor.inputs.reading import Examined, Reading
from vedette_sensor.meter import Meter

# For each load: rows in a batch, batches, and sensors that take turns.
LOADS = {"busy": (1000, 2000, 1), "quiet": (25, 30_000, 200), "siege": (1000, 1000, 1)}
SIEGE_PACKETS = 14_000_000
JSON_ROWS = 50_000
LEAST_ROWS, LEAST_BATCHES, LEAST_SUSPECTS = 400_000, 1000, 150_000


def batches(capture: Path, size: int) -> Iterator[Batch]:
    for batch in Reading([capture], Meter(), Examined()):
        yield from (part for part in batch.parts(size) if len(part.rows) == size)


def fill(service: cluster.Cluster, topic: str, messages: list[tuple[str, Message]]) -> None:
    if topic != FLOWS:
        service.client.admin.create_topics([NewTopic(topic, 6)])[topic].result()
    producer = service.client.producer()
    for key, message in messages:
        producer.produce(topic, message.value, key, headers=message.headers)
        producer.poll(0)
    producer.flush()


def plain_agent(service: cluster.Cluster, kind: str, topic: str, messages: list[tuple[str, Message]]) -> float:
    fill(service, topic, messages)
    command = [sys.executable, "-m", "benchmarks.plain_agents", kind, topic, str(len(messages))]
    agent = service.start(command, VEDETTE_BROKERS=service.address, OPENBLAS_NUM_THREADS="1")
    agent.wait(600)
    return float(agent.output)


def main() -> None:
    capture, rates, suspects = mixed_capture.built() / "mixed.pcap", {}, {}
    with tempfile.TemporaryDirectory() as folder, cluster.running(Path(folder)) as service:
        print(f"{'':48}{'rows per CPU s':>16}{'messages per CPU s':>20}")

        def report(name: str, messages: int, size: int, seconds: float) -> None:
            print(f"{name:48}{messages * size / seconds:16,.0f}{messages / seconds:20,.0f}", flush=True)

        for load, (size, most, sensors) in LOADS.items():
            messages, traffic = [], captures.built(load, SIEGE_PACKETS, 1) if load == "siege" else capture
            for number, batch in enumerate(islice(batches(traffic, size), most)):
                envelope = Envelope(load, f"sensor{number % sensors}", "run", number // sensors + 1, batch.clock)
                messages.append((envelope.sensor, wire.encode(batch, envelope._asdict())))
            (worker,) = service.workers(1)
            before = worker.cpu_seconds
            fill(service, FLOWS, messages)
            service.settle()
            seconds = worker.cpu_seconds - before
            assert worker.metric("vedette_worker_rows_total") == len(messages) * size
            keeping = worker.metric("vedette_worker_stage_seconds_sum", stage="keep") / len(messages)
            octets = sum(len(message.value) for _, message in messages) / len(messages)
            print(f"a message of {size:,} rows is {octets:,.0f} bytes, and takes its tracker {keeping * 1e6:.0f} µs")
            suspects[load] = worker.metric("vedette_worker_suspect_rows_total") / seconds
            worker.stop()
            rates[load] = len(messages) / seconds
            report(f"worker, {load}, {size:,} rows a message", len(messages), size, seconds)
            report(
                f"decoding only, {size:,} rows a message",
                len(messages),
                size,
                plain_agent(service, "decode", load, messages),
            )

        rows = islice((row for batch in batches(capture, 1000) for row in batch.features.tolist()), JSON_ROWS)
        flows = [
            (str(key), Message(json.dumps(dict(zip(COLUMN, row, strict=True))).encode(), []))
            for key, row in enumerate(rows)
        ]
        report("one JSON message and one model call a flow", JSON_ROWS, 1, plain_agent(service, "json", "json", flows))
    verdict(
        {
            f"{rates['busy'] * 1000:,.0f} rows per CPU s (at least {LEAST_ROWS:,})": rates["busy"] * 1000 >= LEAST_ROWS,
            f"{rates['quiet']:,.0f} quiet batches per CPU s (at least {LEAST_BATCHES:,})": rates["quiet"]
            >= LEAST_BATCHES,
            f"{suspects['siege']:,.0f} suspect rows per CPU s (at least {LEAST_SUSPECTS:,})": suspects["siege"]
            >= LEAST_SUSPECTS,
        }
    )


if __name__ == "__main__":
    main()
