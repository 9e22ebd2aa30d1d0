import json
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vedette.commands import options as o
from vedette_contracts.errors import VedetteError
from vedette_runtime import upkeep

if TYPE_CHECKING:
    from vedette.detection import Detection, Detector
    from vedette.outputs.notify import Notifier
    from vedette.web.local import LocalDesk


def detect(
    context: typer.Context,
    files: Annotated[list[str] | None, o.CAPTURES] = None,
    interface: o.Interface = None,
    filter: o.Filter = None,
    format: o.Format = None,
    report: Annotated[Path | None, o.option("OUT.html", "Also write a self-contained report.")] = None,
    console: Annotated[bool, typer.Option("--console", help="Keep a history, and serve the triage page.")] = False,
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
    history: o.History = None,
    console_address: o.ConsoleAddress = None,
    config: o.Config = None,
) -> None:
    """Find the incidents in captures, or on an interface. It needs no broker."""
    if bool(files) == bool(interface) or (filter and files):
        raise VedetteError("give either capture files, or --interface with an optional --filter")
    # `--report *.pcap` would otherwise write over the first capture.
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise VedetteError(f"the report {report} must have a name that ends in .html")
    if interface or console:
        upkeep.tidy_regularly()
    from vedette.detection import Detector, load_scorer
    from vedette.outputs import summaries, tables, terminal
    from vedette.outputs.notify import Notifier
    from vedette.precompile import compile_aside
    from vedette_contracts.files import check_writable, replacing
    from vedette_sensor.inputs.capture import check_readable
    from vedette_sensor.inputs.reading import unreadable

    settings = o.settings_of(context)
    check_readable(files or [])
    if report:
        check_writable(report)
    terminal.announce_compiling(compile_aside if files else None)
    terminal.show_logs(timed=bool(interface))
    screen = terminal.console(errors=settings.format != "table")
    with ExitStack() as stack:
        notifier = stack.enter_context(closing(Notifier(settings)))
        detector = Detector(load_scorer(settings), settings, illustrated=bool(report or (console and files)))
        desk = open_desk(stack, detector, live=bool(interface)) if console else None
        if interface:
            from vedette.watching import watch

            detection = watch(detector, interface, filter, notifier, desk, terminal.stop_on_signals())
        else:
            with terminal.progress("Reading", terminal.total_size(files or [])) as advance:
                detection = detector.files(files or [], separately=separately, progress=advance)
        if report:
            from vedette.web.report import write_report

            with replacing(report) as partial:
                write_report(partial, detection, files or [f"Interface {interface}"], detector.scorer.bundle.id)
        if files:
            pass_on(detection, settings.format, notifier, desk)
        if settings.format == "table":
            tables.show_detection(screen, detection, by_file=separately)
        screen.print(summaries.verdict(detection), summaries.summary(detection.examined))
        if desk and files:
            stop = terminal.stop_on_signals()
            terminal.say("the triage page stays open until Ctrl-C")
            stop.wait()
    o.finish(detection.examined.problems + unreadable(detection.examined))


def open_desk(stack: ExitStack, detector: "Detector", *, live: bool) -> "LocalDesk":
    with o.needing("console"):
        from vedette.web.local import LocalDesk
        from vedette.web.server import serving

    desk = stack.enter_context(closing(LocalDesk(detector, live=live)))
    stack.enter_context(serving(desk))
    return desk


def pass_on(detection: "Detection", format: str, notifier: "Notifier", desk: "LocalDesk | None") -> None:
    for incident in detection:
        notifier.notify(incident.ecs())
        if format != "table":
            print(json.dumps(getattr(incident, format)()), flush=True)
        if desk:
            desk.add_alert(incident)
            for batch in detection.evidence.get(incident.id, ()):
                desk.add_evidence(incident.id, batch)
