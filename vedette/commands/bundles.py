"""`vedette bundle`: inspects and moves bundles."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vedette.commands import options as o
from vedette_contracts.errors import VedetteError

if TYPE_CHECKING:
    from vedette_contracts.bundle import Bundle
    from vedette_contracts.settings import Settings

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Show, promote and roll back bundles.")
Which = typer.Argument(metavar="FILE|ID", help="A bundle's file, or the id of one in the trainer's history.")


def checked(packed: bytes, name: str) -> "Bundle":
    from vedette_contracts.bundle import unpack
    from vedette_processor.scoring.scorer import Scorer

    return Scorer(unpack(packed, name)).bundle


def found(which: str, settings: "Settings") -> "Bundle":
    from vedette_contracts.bundle import read
    from vedette_store.history import History

    if Path(which).exists() or not re.fullmatch("[0-9a-f]{12}", which):
        return checked(read(which).packed, which)
    history = History(settings.history)
    if not (packed := history.one("select packed from bundles where id = ?", which)):
        raise VedetteError(f"there is no bundle {which} in {history.path}")
    return checked(packed, which)


def named(packed: bytes) -> str:
    return f"bundle {checked(packed, 'on the broker').id}" if packed else "their own bundle"


@app.command()
def show(
    context: typer.Context,
    which: Annotated[str | None, Which] = None,
    brokers: o.Brokers = None,
    history: o.History = None,
    config: o.Config = None,
) -> None:
    """Check and describe a bundle: the one named, else the promoted one if a broker is set, else the shipped one."""
    from vedette.detection import load_scorer
    from vedette.outputs import tables, terminal
    from vedette_runtime.kafka import channel
    from vedette_runtime.kafka.broker import Broker

    settings, console = o.settings_of(context), terminal.console()
    current = b""
    if not which and "brokers" in settings.model_fields_set:
        current, _ = channel.promoted(Broker(settings))
        console.print(f"Workers on channel {settings.channel} use {named(current)}.")
    shown = (
        found(which, settings)
        if which
        else checked(current, "on the broker")
        if current
        else load_scorer(settings).bundle
    )
    tables.show_bundle(console, shown)


@app.command()
def promote(
    context: typer.Context,
    which: Annotated[str, Which],
    brokers: o.Brokers = None,
    history: o.History = None,
    config: o.Config = None,
) -> None:
    """Have the workers use a bundle. It is checked, but does not go through the gate."""
    from vedette_processor.scoring.scorer import first_sound
    from vedette_runtime.kafka import channel
    from vedette_runtime.kafka.broker import Broker

    settings = o.settings_of(context)
    chosen, broker = found(which, settings), Broker(settings)
    if (current := first_sound(channel.stored_choices(broker))) != chosen.packed:
        channel.promote(broker, chosen.packed, current)
    print(f"Workers now use bundle {chosen.id}.")


@app.command()
def rollback(context: typer.Context, brokers: o.Brokers = None, config: o.Config = None) -> None:
    """Go back to the bundle before the last promotion. A second rollback undoes the first."""
    from vedette_runtime.kafka import channel
    from vedette_runtime.kafka.broker import Broker

    broker = Broker(o.settings_of(context))
    current, previous = channel.promoted(broker)
    if current == previous:
        raise VedetteError("there is nothing to roll back: no bundle has been promoted")
    name = named(previous)
    channel.promote(broker, previous, current)
    print(f"Workers now use {name}.")
