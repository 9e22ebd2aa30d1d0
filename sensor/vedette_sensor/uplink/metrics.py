"""The sensor's Prometheus metrics. Counts are read from the stages at each scrape, off the hot path."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from vedette_sensor.decode.packets import Skip
from vedette_sensor.inputs.live import KERNEL_DROPS, OWN_TRAFFIC, REOPENS

if TYPE_CHECKING:
    from vedette_sensor.uplink.publish import Publisher

COUNTERS = {
    "kernel_drops": KERNEL_DROPS,
    "own_packets": OWN_TRAFFIC,
    "interface_reopenings": REOPENS,
    "thinned_rows": "rows thinned",
    "clock_steps": "clock steps",
    "stray_timestamps": "stray timestamps mended",
}


def labelled(name: str, meaning: str, label: str, counts: dict[str, int]) -> Metric:
    family = CounterMetricFamily(f"vedette_sensor_{name}", meaning, labels=[label])
    for value, count in counts.items():
        family.add_metric([value], count)
    return family


class SensorMetrics(Collector):
    def __init__(self, publisher: "Publisher") -> None:
        self._publisher = publisher

    def collect(self) -> Iterator[Metric]:
        publisher = self._publisher
        examined, outbox = publisher.source.examined, publisher.outbox
        counters = {
            "packets": ("Packets received, skipped ones included", examined.packets),
            "flows": ("Flows begun", examined.flows),
            "rows": ("Rows made, after thinning", publisher.rows),
            "messages": ("Messages made", publisher.sequence),
            "delivered_messages": ("Messages that the broker acknowledged", outbox.delivered),
            "delivered_bytes": ("Size of their values", outbox.delivered_bytes),
        } | {name: (meaning.capitalize(), examined.counters[meaning]) for name, meaning in COUNTERS.items()}
        for name, (meaning, value) in counters.items():
            yield CounterMetricFamily(f"vedette_sensor_{name}", meaning, value)

        skipped = {
            reason.name.lower(): sum(
                count for name, count in dict(examined.skipped).items() if name.startswith(str(reason))
            )
            for reason in Skip
        }
        evicted = {table: examined.counters[f"{table} evicted"] for table in ("flows", "neighbourhoods", "rhythms")}
        yield labelled("skipped_packets", "Packets that could not be decoded", "reason", skipped)
        yield labelled("evictions", "Live entries pushed out of a full table", "table", evicted)
        yield labelled("dropped_messages", "Messages lost before delivery", "reason", dict(outbox.spool.dropped))

        gauges = {
            "spool_bytes": ("Disk that the spool takes", outbox.spool.bytes),
            "spool_limit_bytes": ("The spool's cap", outbox.spool.cap),
            "waiting_messages": ("Messages not yet acknowledged", len(outbox)),
            "broker_up": ("Whether the broker answers", not publisher.broker.is_away),
            "capturing": ("Whether the interface is open", not publisher.source.problem),
        }
        for name, (meaning, value) in gauges.items():
            yield GaugeMetricFamily(f"vedette_sensor_{name}", meaning, value)
