import sys
from fnmatch import fnmatch
from pathlib import Path
from typing import Annotated

import typer

from lab import record, scenarios

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


@app.command("record")
def record_takes(
    only: Annotated[str, typer.Option(help="Scenario names, as a glob.")] = "*",
    seed: Annotated[int | None, typer.Option(help="One take of each scenario, from this seed.")] = None,
    output: Path = record.RECORDINGS,
    jobs: int = 6,
) -> None:
    """Record the takes that the output folder lacks. Needs root."""
    takes = [
        scenarios.take(name, scenario, number)
        for name, scenario in scenarios.load().items()
        if fnmatch(name, only)
        for number in ([seed] if seed is not None else range(scenarios.take(name, scenario, 0).takes + 1))
    ]
    if not takes:
        sys.exit(f"No scenario is named {only}.")
    if failures := record.record_missing(takes, output, jobs):
        sys.exit(f"{failures} takes failed.")


@app.command()
def widen(
    output: Path = Path("build/widened"),
    public: Annotated[Path | None, typer.Option(help="A manifest whose benign train captures are widened too.")] = None,
    variants: Annotated[int, typer.Option(help="Captures to make from each recording.")] = 12,
) -> None:
    """Make training captures, with a manifest, from the recordings."""
    from lab.widen import widen

    print(f"Wrote {widen(public, variants, output)} captures and {output / 'manifest.csv'}")


@app.command()
def demo(output: Path = Path("examples")) -> None:
    """Make the example captures from the recordings."""
    from lab.demo import EXAMPLES, write_demo

    for name in EXAMPLES:
        write_demo(output / name)


app()
