"""The `vedette` command."""

import atexit
import gc
import os
import sys
from typing import Annotated

import typer

from vedette.commands import bundles, console, detect, doctor, files, learning, service
from vedette.outputs import streams
from vedette_contracts.errors import VedetteError, in_words
from vedette_runtime.upkeep import SERVICE_GARBAGE

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    detect.detect,
    files.flows,
    files.evaluate,
    learning.train,
    service.sensor,
    service.worker,
    service.alerts,
    console.console,
    learning.trainer,
    learning.label,
    doctor.doctor,
):
    app.command()(command)
app.add_typer(bundles.app, name="bundle")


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


def main() -> None:
    # Start-up makes 200,000 objects that all stay, and collecting after every 700 of them is a fifth of its time.
    on_files = sys.argv[1:2] in (["detect"], ["flows"], ["evaluate"])
    gc.set_threshold(250_000 if on_files else SERVICE_GARBAGE)
    atexit.register(gc.freeze)
    # NumPy's BLAS would start a spinning thread on every core, and detection never uses it.
    if sys.argv[1:2] not in (["train"], ["trainer"]):
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    streams.guard_output()
    try:
        app(prog_name="vedette")
    except SystemExit as ending:
        if on_files:
            streams.exit_now(int(ending.code or 0))
        raise
    except (VedetteError, ImportError, MemoryError) as error:
        from vedette.outputs.terminal import say

        say(in_words(error))
        sys.exit(1)
