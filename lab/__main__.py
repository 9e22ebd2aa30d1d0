import sys
from fnmatch import fnmatch
from pathlib import Path
from typing import Annotated

import typer

from lab import record, scenarios

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


@app.command("record")
def record_scenarios(
    only: Annotated[str, typer.Option(help="Scenario names, as a glob.")] = "*",
    seed: Annotated[int | None, typer.Option(help="One recording of each scenario, from this seed.")] = None,
    output: Path = record.RECORDINGS,
    jobs: int = 6,
) -> None:
    """Make the recordings that the output folder lacks. Needs root."""
    recordings = [
        scenarios.recording(name, scenario, number)
        for name, scenario in scenarios.load().items()
        if fnmatch(name, only)
        for number in ([seed] if seed is not None else range(scenarios.recording(name, scenario, 0).takes + 1))
    ]
    if not recordings:
        sys.exit(f"No scenario is named {only}.")
    if failures := record.record_missing(recordings, output, jobs):
        sys.exit(f"{failures} recordings failed.")


@app.command()
@app.command("widen", hidden=True)
def augment(
    output: Path = Path("build/augmented"),
    public: Annotated[
        Path | None, typer.Option(help="A manifest whose benign train captures are augmented too.")
    ] = None,
    variants: Annotated[int, typer.Option(help="Captures to make from each recording.")] = 12,
) -> None:
    """Make training captures, with a manifest, from the recordings."""
    from lab.augment import augment

    print(f"Wrote {augment(public, variants, output)} captures and {output / 'manifest.csv'}")


@app.command()
def demo(output: Path = Path("examples")) -> None:
    """Make the example captures from the recordings."""
    from lab.demo import EXAMPLES, write_demo

    for name in EXAMPLES:
        write_demo(output / name)


app()
