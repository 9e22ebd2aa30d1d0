"""The worker's Prometheus metrics. Known series start at zero, and no label holds an address."""

from collections.abc import Callable, Iterator, Mapping

from prometheus_client import Counter, Gauge, Histogram
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from vedette_contracts.bundle import CORE
from vedette_contracts.topics import CHECKPOINTS, FLOWS, SUSPECTS
from vedette_processor.detectors import CLASSES, DETECTORS, THRESHOLDS
from vedette_runtime.monitoring import LATENCY_BUCKETS, new_registry


class Readings(Collector):
    """What is worked out only when Prometheus asks."""

    def __init__(self) -> None:
        # By site, then by sensor, class and severity.
        self.open: dict[str, Mapping[tuple[str, str, str], int]] = {}
        self.drift: Callable[[], dict[str, float]] = dict

    def collect(self) -> Iterator[Metric]:
        incidents = GaugeMetricFamily(
            "vedette_worker_open_incidents", "Incidents that are open", labels=["site", "sensor", "class", "severity"]
        )
        for site, counts in self.open.copy().items():
            for labels, number in counts.items():
                incidents.add_metric([site, *labels], number)
        drift = GaugeMetricFamily(
            "vedette_worker_input_drift_ratio", "How far recent rows are from benign training rows", labels=["group"]
        )
        for group, distance in self.drift().items():
            drift.add_metric([group], distance)
        yield from (incidents, drift)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = new_registry()
        self.readings = Readings()
        registry.register(self.readings)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"vedette_worker_{name}", meaning, labels, registry=registry)

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(f"vedette_worker_{name}", meaning, labels, registry=registry)

        self.messages = counter("messages", "Messages taken", "topic")
        self.dead_letters = counter("dead_letters", "Messages that could not be read", "topic")
        self.rows = counter("rows", "Rows scored")
        self.suspect_rows = counter("suspect_rows", "Rows that the first stage did not clear")
        self.votes = counter("votes", "Each member's first choice on the suspect rows that it heard", "member", "class")
        self.disagreements = counter(
            "disagreements", "Suspect rows where a member differed from the consensus", "member"
        )
        self.outcomes = {
            "raised": counter("incidents", "Incidents opened, by their first class", "class"),
            "allowed": counter("allowed_incidents", "Incidents that the policy allowed", "class"),
            "notice": counter("notices", "Check-ins that may be polling", "class"),
        }
        self.alerts = counter("alerts", "Alerts sent: openings, updates and closings")
        self.repeats = counter("repeated_messages", "Messages skipped because the state already held them")
        self.gaps = counter("sequence_gaps", "Messages missing from a sensor's sequence")
        self.evicted_cases = counter("evicted_cases", "Cases pushed out because their class had too many")
        self.name_clashes = counter(
            "name_clashes", "Times that two running sensors took turns under one name", "site", "sensor"
        )
        self.policy_refusals = counter("policy_refusals", "Times that a changed policy or an allow rule was refused")
        self.allowances = gauge("allow_rules", "Allow rules from the triage page that hold")
        self.lag = gauge("lag_messages", "Messages waiting in this worker's partitions", "topic")
        self.partitions = gauge("partitions", "Partitions assigned to this worker")
        self.broker_up = gauge("broker_up", "Whether the broker answers")
        self.last_progress = gauge("last_progress_timestamp_seconds", "When a message was last taken")
        self.last_heard = gauge(
            "sensor_last_heard_timestamp_seconds", "When a sensor's last batch was scored", "site", "sensor"
        )
        self.bundle = gauge("bundle_info", "The bundle in use", "bundle")
        self.refused_bundles = counter("refused_bundles", "Promoted bundles that failed their check")
        self.stage_seconds = Histogram(
            "vedette_worker_stage_seconds",
            "Time that a message spends in each stage; `queue` is from the broker taking rows to scoring them",
            ["stage"],
            buckets=LATENCY_BUCKETS,
            registry=registry,
        )
        for topic in (FLOWS, SUSPECTS):
            self.messages.labels(topic)
            self.lag.labels(topic)
        for topic in (FLOWS, SUSPECTS, CHECKPOINTS):
            self.dead_letters.labels(topic)
        for stage in ("queue", "score", "keep", "checkpoint"):
            self.stage_seconds.labels(stage)
        for attack in DETECTORS:
            for outcome in self.outcomes.values():
                outcome.labels(attack)
        for member in (*CORE, *THRESHOLDS):
            self.disagreements.labels(member)
            for name in CLASSES:
                self.votes.labels(member, name)
