"""The commands that work through files: flows and evaluate."""

from pathlib import Path
from typing import Annotated

import typer

from vedette.commands import options as o


def flows(
    files: Annotated[list[str], o.CAPTURES],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="OUT.parquet|.csv", help="The file to write.")],
) -> None:
    """Write one row for each flow, with its features."""
    from vedette.outputs import summaries, terminal
    from vedette.outputs.export import write_flows
    from vedette_sensor.inputs.capture import check_readable
    from vedette_sensor.inputs.reading import unreadable

    check_readable(files)
    terminal.announce_compiling()
    with terminal.progress("Reading", terminal.total_size(files)) as advance:
        examined = write_flows(files, output, advance)
    terminal.console().print(f"Wrote {terminal.printable(str(output))}.", summaries.summary(examined))
    o.finish(examined.problems + unreadable(examined))


def evaluate(
    context: typer.Context,
    manifest: Annotated[Path, typer.Argument(metavar="MANIFEST.csv", help="Lists the captures and their labels.")],
    bundle: o.Bundle = None,
    policy: o.Policy = None,
    config: o.Config = None,
) -> None:
    """Score a bundle on labelled captures."""
    from vedette import evaluation
    from vedette.detection import Detector, load_scorer
    from vedette.outputs import tables, terminal
    from vedette_contracts.manifest import read
    from vedette_sensor.inputs.capture import check_readable

    settings, entries = o.settings_of(context), read(manifest)
    check_readable([entry.path for entry in entries])
    terminal.announce_compiling()
    detector = Detector(load_scorer(settings), settings)
    with terminal.progress("Evaluating", len(entries)) as advance:
        results = evaluation.evaluate(entries, detector, advance)
    tables.show_evaluation(terminal.console(), results)
    o.finish(results.problems)
