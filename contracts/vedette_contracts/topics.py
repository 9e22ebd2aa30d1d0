"""The Kafka topics, and how each is created."""

from typing import NamedTuple

FLOWS = "vedette.flows"
SUSPECTS = "vedette.suspects"
CHECKPOINTS = "vedette.checkpoints"
ALERTS = "vedette.alerts"
EVE_ALERTS = "vedette.alerts.eve"
EVIDENCE = "vedette.evidence"
LABELS = "vedette.labels"
MODELS = "vedette.models"
RULES = "vedette.rules"
DEAD_LETTER = "vedette.dead-letter"

GROUP = "vedette-workers"
LARGEST_MESSAGE = 9 << 20
DAY = 86_400_000


class Topic(NamedTuple):
    scales: bool  # it has as many partitions as the `partitions` setting; otherwise one
    days: int | None  # None: compacted, and kept for ever

    @property
    def config(self) -> dict[str, str]:
        kept = (
            {"retention.ms": self.days * DAY} if self.days else {"cleanup.policy": "compact", "segment.bytes": 16 << 20}
        )
        # Retention goes by the broker's clock, because a sensor's may be wrong.
        common = {"max.message.bytes": LARGEST_MESSAGE, "message.timestamp.type": "LogAppendTime"}
        return {name: str(value) for name, value in (kept | common).items()}


TOPICS = {
    FLOWS: Topic(scales=True, days=2),
    SUSPECTS: Topic(scales=True, days=2),
    CHECKPOINTS: Topic(scales=True, days=None),
    ALERTS: Topic(scales=False, days=30),
    EVE_ALERTS: Topic(scales=False, days=30),
    EVIDENCE: Topic(scales=False, days=30),
    LABELS: Topic(scales=False, days=None),
    MODELS: Topic(scales=False, days=None),
    RULES: Topic(scales=False, days=None),
    DEAD_LETTER: Topic(scales=False, days=14),
}
