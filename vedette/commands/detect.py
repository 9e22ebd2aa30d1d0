import json
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer

from vedette.commands import options as o
from vedette_contracts.errors import VedetteError

if TYPE_CHECKING:
    from vedette.detection import Detection, Detector
    from vedette.notify import Notifier
    from vedette_contracts.rows import Batch


def detect(
    context: typer.Context,
    files: Annotated[list[str] | None, o.CAPTURES] = None,
    interface: o.Interface = None,
    filter: o.Filter = None,
    format: o.Format = None,
    separately: Annotated[bool, typer.Option("--separately", help="The files are not one rotated capture.")] = False,
    policy: o.Policy = None,
    notices: o.Notices = None,
    webhook: o.Webhook = None,
    syslog: o.Syslog = None,
    min_severity: o.MinSeverity = None,
    sensor: o.Sensor = None,
    site: o.Site = None,
    max_flows: o.MaxFlows = None,
    bundle: o.Bundle = None,
    config: o.Config = None,
) -> None:
    """Find the incidents in captures, or on an interface. It needs no broker."""
    if bool(files) == bool(interface) or (filter and files):
        raise VedetteError("give either capture files, or --interface with an optional --filter")
    from vedette import tables, terminal
    from vedette.detection import Detector, load_scorer
    from vedette.notify import Notifier
    from vedette_sensor.capture import check_readable

    settings = o.settings_of(context)
    check_readable(files or [])
    terminal.announce_compiling()
    terminal.show_logs(timed=bool(interface))
    console = terminal.console(errors=settings.format != "table")
    with closing(Notifier(settings)) as notifier:
        detector = Detector(load_scorer(settings), settings)
        if interface:
            detection = watch(detector, interface, filter, notifier)
        else:
            with terminal.progress("Reading", terminal.total_size(files or [])) as advance:
                detection = detector.files(files or [], separately=separately, progress=advance)
            for incident in detection:
                notifier.notify(incident.ecs())
                if settings.format != "table":
                    print(json.dumps(getattr(incident, settings.format)()), flush=True)
        if settings.format == "table":
            tables.show_detection(console, detection, by_file=separately)
        console.print(tables.verdict(detection), tables.summary(detection.examined))
    o.finish(detection.examined.problems)


def watch(detector: "Detector", interface: str, expression: str | None, notifier: "Notifier") -> "Detection":
    """Print alerts as they come, until a signal. Return the latest incidents, for a closing table."""
    from vedette import terminal
    from vedette.detection import Detection
    from vedette.printing import LATEST_KEPT, AlertPrinter
    from vedette_contracts.incident import Incident, final_states
    from vedette_sensor.live import Live, live_meter

    live = Live(interface, expression, live_meter(detector.settings.max_flows), terminal.stop_on_signals())
    detection, printer, latest = Detection(), AlertPrinter(detector.settings.format), dict[str, Incident]()

    def following_the_policy(batches: Iterable["Batch"]) -> Iterator["Batch"]:
        due = 0.0
        for batch in batches:
            if time.monotonic() >= due:
                due = time.monotonic() + 1
                detector.policies.refresh()
            yield batch

    for alert in detector.alerts(following_the_policy(live), detection):
        printer.show(alert.eve() if detector.settings.format == "eve" else alert.ecs())
        notifier.notify(alert.ecs())
        latest[alert.id] = alert
        if len(latest) > LATEST_KEPT:
            detection.earlier += len(final_states([latest.pop(next(iter(latest)))]))
    counters, detection.examined = detection.examined.counters, live.examined
    detection.examined.counters += counters
    detection += final_states(latest.values(), notices=detector.settings.notices)
    return detection
