from typing import Annotated

import typer

from vedette.commands import options as o
from vedette_runtime import upkeep


def console(
    context: typer.Context,
    offline: Annotated[bool, typer.Option("--offline", help="Use the history alone, with no broker.")] = False,
    console_address: o.ConsoleAddress = None,
    history: o.History = None,
    brokers: o.Brokers = None,
    config: o.Config = None,
) -> None:
    """Serve the triage page: follow incidents, and give verdicts and allow rules."""
    upkeep.tidy_regularly()
    from vedette.outputs import terminal

    settings = o.settings_of(context)
    with o.needing("console"):
        from vedette.web.connected import ConnectedDesk
        from vedette.web.desk import Desk
        from vedette.web.server import serving
    terminal.show_logs(timed=True)
    desk, stop = (Desk if offline else ConnectedDesk)(settings), terminal.stop_on_signals()
    with serving(desk):
        if isinstance(desk, ConnectedDesk):
            desk.follow(stop)
        stop.wait()
