"""The `vedette` command. Each subcommand imports what it needs, so that start-up stays short."""

import json
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from vedette_contracts.errors import VedetteError

CUT_SHORT = 3

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)

Captures = Annotated[
    list[str], typer.Argument(metavar="FILE...", help="pcap or pcapng, plain or gzipped; - is standard input.")
]
BundleOption = Annotated[
    Path | None, typer.Option("--bundle", metavar="FILE", help="Models to use, not the shipped ones.")
]
ConfigOption = Annotated[Path | None, typer.Option("--config", metavar="FILE", help="A TOML file of settings.")]


def show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"vedette {version('vedette')}")
        raise typer.Exit


@app.callback()
def vedette(
    version: Annotated[bool, typer.Option("--version", callback=show_version, help="Show the version.")] = False,
) -> None:
    """A network intrusion detector: a capture in, incidents out."""


def finish(problems: list[str]) -> None:
    from vedette.terminal import say

    sys.stdout.flush()
    for problem in problems:
        say(problem)
    raise typer.Exit(CUT_SHORT if problems else 0)


@app.command()
def detect(
    files: Captures,
    format: Annotated[
        str | None, typer.Option(metavar="table|ecs|eve", help="A table, or one JSON alert a line.")
    ] = None,
    separately: Annotated[bool, typer.Option("--separately", help="The files are not one rotated capture.")] = False,
    sensor: Annotated[str | None, typer.Option(metavar="NAME", help="The sensor's name in alerts.")] = None,
    bundle: BundleOption = None,
    config: ConfigOption = None,
) -> None:
    """Find the incidents in captures."""
    from vedette import tables, terminal
    from vedette.detection import detect_files, load_scorer
    from vedette_contracts.settings import Format, load
    from vedette_sensor.capture import check_readable

    settings = load(config, bundle=bundle, format=format, sensor=sensor)
    check_readable(files)
    terminal.announce_compiling()
    scorer = load_scorer(settings.bundle)
    with terminal.progress("Reading", terminal.total_size(files)) as advance:
        detection = detect_files(files, scorer, separately=separately, sensor=settings.sensor, progress=advance)
    console = terminal.console(errors=settings.format != Format.TABLE)
    if settings.format == Format.TABLE:
        tables.show_detection(console, detection, by_file=separately)
    else:
        for incident in detection:
            print(json.dumps(incident.ecs() if settings.format == Format.ECS else incident.eve()), flush=True)
    console.print(tables.verdict(detection, detection.examined), tables.summary(detection.examined))
    finish(detection.examined.problems)


@app.command()
def flows(
    files: Captures,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="OUT.parquet|.csv", help="The file to write.")],
) -> None:
    """Write one row for each flow, with its features."""
    from vedette import tables, terminal
    from vedette.export import write_flows
    from vedette_sensor.capture import check_readable

    check_readable(files)
    terminal.announce_compiling()
    with terminal.progress("Reading", terminal.total_size(files)) as advance:
        examined = write_flows(files, output, advance)
    terminal.console().print(f"Wrote {terminal.printable(str(output))}.", tables.summary(examined))
    finish(examined.problems)


@app.command()
def evaluate(
    manifest: Annotated[Path, typer.Argument(metavar="MANIFEST.csv", help="Lists the captures and their labels.")],
    bundle: BundleOption = None,
    config: ConfigOption = None,
) -> None:
    """Score a bundle on labelled captures."""
    from vedette import evaluation, tables, terminal
    from vedette.detection import load_scorer
    from vedette_contracts.manifest import read
    from vedette_contracts.settings import load
    from vedette_sensor.capture import check_readable

    settings, entries = load(config, bundle=bundle), read(manifest)
    check_readable([entry.path for entry in entries])
    terminal.announce_compiling()
    scorer = load_scorer(settings.bundle)
    with terminal.progress("Evaluating", len(entries)) as advance:
        results = evaluation.evaluate(entries, scorer, advance)
    tables.show_evaluation(terminal.console(), results)
    finish(results.problems)


@app.command()
def train(
    captures: Annotated[list[Path], typer.Option(metavar="MANIFEST.csv", help="Labelled captures. May be repeated.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Gets the bundle and its metrics.")],
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Decides the split and the models.")] = 0,
) -> None:
    """Build a bundle from labelled captures. Those marked evaluate are left out."""
    from vedette import terminal
    from vedette_contracts.manifest import read

    entries = [entry for manifest in captures for entry in read(manifest)]
    try:
        from vedette_trainer.train import train_bundle
    except ModuleNotFoundError as missing:
        raise VedetteError(f"training needs {missing.name}: install Vedette with its [trainer] extra") from None
    terminal.announce_compiling()
    print(terminal.printable(train_bundle(entries, output, seed, terminal.say)))


def main() -> None:
    # NumPy's BLAS would start a spinning thread on every core, and detection never uses it.
    if sys.argv[1:2] != ["train"]:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app(prog_name="vedette")
    except VedetteError as error:
        from vedette.terminal import say

        say(str(error))
        sys.exit(1)
