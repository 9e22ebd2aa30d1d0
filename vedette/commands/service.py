"""The commands that talk to a broker."""

import logging
import os
import sys
import time
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from vedette.commands import options as o
from vedette_contracts.errors import VedetteError
from vedette_runtime import upkeep

log = logging.getLogger(__name__)


def sensor(
    context: typer.Context,
    files: Annotated[list[str] | None, o.CAPTURES] = None,
    interface: o.Interface = None,
    filter: o.Filter = None,
    replay: Annotated[
        bool, typer.Option("--replay", help="Publish from the files, and exit when all is delivered.")
    ] = False,
    speed: Annotated[
        float | None, typer.Option(min=0, help="Pace a replay: 1 is real time, 0 (the default) flat out.")
    ] = None,
    now: Annotated[bool, typer.Option("--now", help="Replay in real time, as of now.")] = False,
    loop: Annotated[bool, typer.Option("--loop", help="Repeat the replay, with time advancing.")] = False,
    brokers: o.Brokers = None,
    sensor: o.Sensor = None,
    site: o.Site = None,
    spool: Annotated[Path | None, o.option("DIR", "Where rows wait while the broker is away.")] = None,
    spool_megabytes: Annotated[float | None, o.option("N", "The spool's cap. The default is 256.")] = None,
    max_flows: o.MaxFlows = None,
    metrics: o.Metrics = None,
    config: o.Config = None,
) -> None:
    """Publish rows of flow features to Kafka, from an interface or from files."""
    live_only, replay_only = bool(interface or filter), bool(replay or files or now or loop or speed is not None)
    if live_only == replay_only or not (interface or (replay and files)):
        raise VedetteError(
            "give either --interface IF [--filter BPF], or --replay FILE... [--speed X] [--now] [--loop]"
        )
    upkeep.one_allocator()
    from vedette.outputs import summaries, terminal
    from vedette_sensor.inputs.capture import check_readable, is_pipe
    from vedette_sensor.inputs.live import Live, live_meter
    from vedette_sensor.inputs.replay import Replay
    from vedette_sensor.meter import Meter, Sizes
    from vedette_sensor.uplink.publish import Publisher

    settings = o.settings_of(context)
    check_readable(files or [])
    if loop and any(map(is_pipe, files or [])):
        raise VedetteError("--loop needs files: a pipe can be read only once")
    terminal.announce_compiling()
    terminal.show_logs(timed=True)
    stop = terminal.stop_on_signals()
    publisher = Publisher(settings, stop)
    if interface:
        publisher.run(Live(interface, filter, live_meter(settings.max_flows), stop, publisher.uplink.leave_out_own))
    else:
        meter, pace = Meter(sizes=Sizes.holding(settings.max_flows)), float(now) if speed is None else speed
        publisher.run(Replay(files or [], meter.reserved() if loop else meter, stop, speed=pace, now=now, loop=loop))
    examined = publisher.source.examined
    log.info("%s Delivered %s messages.", summaries.summary(examined), f"{publisher.outbox.delivered:,}")
    o.finish(examined.problems)


def worker(
    context: typer.Context,
    brokers: o.Brokers = None,
    policy: o.Policy = None,
    notices: o.Notices = None,
    bundle: o.Bundle = None,
    partitions: Annotated[int | None, o.option("N", "Of the topics that it creates. The default is 6.")] = None,
    metrics: o.Metrics = None,
    config: o.Config = None,
) -> None:
    """Score the sensors' rows and keep incidents. More workers share the load."""
    upkeep.tidy_regularly()
    from vedette.detection import load_scorer
    from vedette.outputs import terminal

    settings = o.settings_of(context)
    with o.needing("worker"):
        from vedette_processor.worker.app import RestartError, run_worker
    terminal.announce_compiling()
    terminal.show_logs(timed=True)
    try:
        run_worker(settings, lambda: load_scorer(settings))
    except RestartError as error:
        log.warning("starting again: %s", error)
        time.sleep(1)
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
    except VedetteError as error:
        terminal.say(str(error))
        os._exit(1)
    except Exception:
        log.exception("the worker failed")
        os._exit(1)
    log.info("stopped")
    os._exit(0)


def alerts(
    context: typer.Context,
    from_start: Annotated[bool, typer.Option("--from-start", help="Begin with the oldest alert that is kept.")] = False,
    until_idle: Annotated[
        float | None, typer.Option(min=0, metavar="SECONDS", help="Exit after this long with no alert.")
    ] = None,
    format: o.Format = None,
    webhook: o.Webhook = None,
    syslog: o.Syslog = None,
    min_severity: o.MinSeverity = None,
    brokers: o.Brokers = None,
    config: o.Config = None,
) -> None:
    """Follow the workers' alerts, and pass them on."""
    from vedette.outputs import terminal
    from vedette.outputs.follow import follow
    from vedette.outputs.notify import Notifier
    from vedette.outputs.printing import AlertPrinter
    from vedette_contracts.topics import ALERTS, EVE_ALERTS
    from vedette_runtime.kafka.broker import Broker

    settings = o.settings_of(context)
    terminal.show_logs(timed=True)
    printer, shown = AlertPrinter(settings.format), EVE_ALERTS if settings.format == "eve" else ALERTS
    topics = sorted({shown, ALERTS if settings.webhook or settings.syslog else shown})
    with closing(Notifier(settings)) as notifier:
        stop = terminal.stop_on_signals()
        for topic, alert in follow(Broker(settings), topics, stop, from_start=from_start, until_idle=until_idle):
            if topic == shown:
                printer.show(alert)
            if topic == ALERTS:
                notifier.notify(alert)
