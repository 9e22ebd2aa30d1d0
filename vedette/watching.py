"""Detects on an interface, until a signal."""

import threading
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from vedette.detection import Detection, Detector
from vedette.outputs.notify import Notifier
from vedette.outputs.printing import AlertPrinter
from vedette_contracts.incident import Incident, final_states
from vedette_contracts.records import Batch
from vedette_processor.pipeline import warm_up
from vedette_sensor.inputs.live import Live, live_meter

if TYPE_CHECKING:
    from vedette.web.local import LocalDesk

# How many incidents are kept for the closing table and the report.
LATEST_KEPT = 1000


def watch(
    detector: Detector,
    interface: str,
    expression: str | None,
    notifier: Notifier,
    desk: "LocalDesk | None",
    stop: threading.Event,
) -> Detection:
    """Print alerts as they come, and return the latest incidents."""
    settings, detection = detector.settings, Detection()
    warm_up(detector.scorer)
    live = Live(interface, expression, detector.charted(live_meter(settings.max_flows), detection, None), stop)
    printer, latest = AlertPrinter(settings.format), dict[str, Incident]()

    def batches() -> Iterator[Batch]:
        due = 0.0
        for batch in live:
            if time.monotonic() >= due:
                due = time.monotonic() + 1
                detector.policies.refresh()
                if desk and not live.problem:
                    desk.capturing()
            yield batch

    for alert in detector.alerts(batches(), detection, desk.add_evidence if desk else None):
        printer.show(alert.eve() if settings.format == "eve" else alert.ecs())
        notifier.notify(alert.ecs())
        if desk:
            desk.add_alert(alert)
        latest[alert.id] = alert
        if len(latest) > LATEST_KEPT:
            oldest = latest.pop(next(iter(latest)))
            detection.evidence.pop(oldest.id, None)
            detection.earlier += len(final_states([oldest]))
    counters, detection.examined = detection.examined.counters, live.examined
    detection.examined.counters += counters
    detection += final_states(latest.values(), notices=settings.notices)
    return detection
