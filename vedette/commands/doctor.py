from typing import Annotated

import typer

from vedette.commands import options as o

STYLES = {"ok": "green", "warning": "yellow", "failed": "bold red", "skipped": "dim"}


def doctor(
    context: typer.Context,
    interface: Annotated[str | None, o.option("IF", "The interface to capture from.", "--interface", "-i")] = None,
    offline: Annotated[bool, typer.Option("--offline", help="Leave out the broker, as `detect` does.")] = False,
    brokers: o.Brokers = None,
    bundle: o.Bundle = None,
    config: o.Config = None,
) -> None:
    """Check that this machine can be a sensor, and say how to mend what is wrong."""
    from rich.text import Text

    from vedette.checkup import findings
    from vedette.outputs import terminal

    settings, screen, failed = o.settings_of(context), terminal.console(), False
    terminal.announce_compiling()
    for check, state, found, mend in findings(settings, interface, with_broker=not offline):
        screen.print(
            Text.assemble((f"{state:9}", STYLES[state]), f"{check:12}{terminal.printable(found)}"), soft_wrap=True
        )
        if mend:
            screen.print(f"{'':21}{terminal.printable(mend)}", soft_wrap=True)
        failed |= state == "failed"
    raise typer.Exit(failed)
