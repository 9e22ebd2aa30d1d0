"""The commands that teach the models: train, trainer and label."""

import re
import signal
from enum import StrEnum
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from vedette.commands import options as o
from vedette_contracts.errors import VedetteError
from vedette_runtime import upkeep

Flows = Annotated[
    list[Path] | None, o.option("PATH...", "Files or folders of CIC-IDS2017, CSE-CIC-IDS2018 or NSL-KDD.")
]
Captures = Annotated[list[Path] | None, o.option("MANIFEST.csv", "Labelled captures. May be repeated.")]
# An option takes one value, so what a shell expands after `--flows` arrives as arguments.
MoreFlows = Annotated[list[Path] | None, typer.Argument(hidden=True)]
WITHDRAW = "withdraw"


class Recipe(StrEnum):
    ANN = "ann"
    ENSEMBLE = "ensemble"
    SPECTROGRAM = "spectrogram"


def all_flows(flows: list[Path] | None, more: list[Path] | None) -> list[Path]:
    if more and not flows:
        raise VedetteError(f"{more[0]} needs an option before it: --flows or --captures")
    return list(dict.fromkeys([*(flows or []), *(more or [])]))


def train(
    context: typer.Context,
    output: Annotated[Path, o.option("DIR", "Gets the model, its metrics and its card.", "--output", "-o")],
    more: MoreFlows = None,
    captures: Captures = None,
    flows: Flows = None,
    recipe: Annotated[Recipe | None, typer.Option(help="Run a published method on the flow files instead.")] = None,
    adapt: Annotated[
        bool, typer.Option("--adapt", help="Add to the shipped bundle, even with captures of attacks.")
    ] = False,
    history: Annotated[Path | None, o.option("FILE", "Adapt to the verdicts in this history.")] = None,
    bundle: o.Bundle = None,
    seed: Annotated[int, typer.Option(min=0, max=2**31, help="Decides the split and the models.")] = 0,
    config: o.Config = None,
) -> None:
    """Build a bundle from labelled captures. Given only benign ones, or only flow files, adapt the shipped bundle."""
    paths = all_flows(flows, more)
    if not (paths or captures or history) or (recipe and (captures or adapt or history)):
        raise VedetteError("give --captures, --flows or --history; a --recipe takes --flows alone")
    if history and not history.is_file():
        raise VedetteError(f"there is no history {history}")
    from vedette.detection import SHIPPED_REPLAY_SET, load_scorer
    from vedette.outputs import terminal
    from vedette_contracts.manifest import read

    settings, entries = o.settings_of(context), [entry for manifest in captures or [] for entry in read(manifest)]
    terminal.announce_compiling()
    with o.needing("trainer"):
        from vedette_trainer.data.captures import trainable
        from vedette_trainer.data.datasets.files import load
        from vedette_trainer.outputs import prepare

        entries, tables = trainable(entries, terminal.say), load(paths, terminal.say)
        prepare(output)
        if recipe:
            summary = import_module(f"vedette_trainer.recipes.{recipe}").run(tables, output, seed, terminal.say)
        else:
            from vedette_store.history import History
            from vedette_trainer.train import Job, train

            job = Job(entries, tables, output, seed, terminal.say, History(history) if history else None)
            summary = train(job, lambda: load_scorer(settings), SHIPPED_REPLAY_SET, adapting=adapt)
    print(terminal.printable(summary))


def trainer(
    context: typer.Context,
    more: MoreFlows = None,
    once: Annotated[
        bool, typer.Option("--once", help="Retrain now and exit. A running trainer does so on SIGUSR1.")
    ] = False,
    history: o.History = None,
    captures: Captures = None,
    flows: Flows = None,
    bundle: o.Bundle = None,
    brokers: o.Brokers = None,
    metrics: o.Metrics = None,
    config: o.Config = None,
) -> None:
    """Keep the history, learn from its labels, and promote the bundles that pass the gate."""
    upkeep.tidy_regularly()
    from vedette.detection import SHIPPED_REPLAY_SET, load_scorer
    from vedette.outputs import terminal
    from vedette_contracts.manifest import read
    from vedette_processor.tuning import tuning_of
    from vedette_runtime.kafka.broker import Broker

    settings, paths = o.settings_of(context), all_flows(flows, more)
    with o.needing("trainer"):
        from vedette_store.history import History
        from vedette_trainer.data.captures import trainable
        from vedette_trainer.feedback.gate import FAILED, REFUSED
        from vedette_trainer.feedback.retraining import Sources
        from vedette_trainer.feedback.service import Trainer
    if missing := [path for path in paths if not path.exists()]:
        raise VedetteError(f"cannot read {missing[0]}: No such file or directory")
    terminal.show_logs(timed=True)
    entries = trainable([entry for manifest in captures or [] for entry in read(manifest)], terminal.say)
    kept, base = History(settings.history), load_scorer(settings).bundle
    kept.add_bundle(base)
    service = Trainer(
        Broker(settings), kept, Sources(base.packed, SHIPPED_REPLAY_SET, kept.path, tuning_of(settings), paths, entries)
    )
    signal.signal(signal.SIGUSR1, lambda *_: service.asked.set())
    raise typer.Exit(service.run(terminal.stop_on_signals(), once=once) in (FAILED, REFUSED))


def label(
    context: typer.Context,
    id: Annotated[str, typer.Argument(metavar="ID", help="The incident: an alert's event.id.")],
    verdict: Annotated[list[str], typer.Argument(metavar="benign|CLASS|withdraw")],
    force: Annotated[bool, typer.Option("--force", help="Label it even if Kafka no longer has its alerts.")] = False,
    brokers: o.Brokers = None,
    config: o.Config = None,
) -> None:
    """Give a verdict on an incident. The latest counts."""
    from vedette_contracts.classes import letters, parse_class
    from vedette_contracts.labels import INCIDENT_ID, Label
    from vedette_contracts.topics import ALERTS, LABELS
    from vedette_runtime.kafka.broker import Broker
    from vedette_runtime.kafka.reading import read_all

    id, words = id.strip().lower(), " ".join(verdict)
    if not re.fullmatch(INCIDENT_ID, id):
        raise VedetteError(f"{id!r} is not an incident's id, which is 16 hexadecimal digits")
    try:
        given = Label(incident=id, verdict=None if letters(words) == WITHDRAW else parse_class(words))
    except ValueError as error:
        raise VedetteError(f"{error}, or {WITHDRAW}") from None
    broker = Broker(o.settings_of(context))
    if not force and all(record.key != id.encode() for record in read_all(broker, ALERTS)):
        raise VedetteError(f"there is no incident {id} on {ALERTS}; if it is only old, pass --force")
    broker.deliver(LABELS, (id, given.model_dump_json().encode()))
    print(
        f"Incident {id} is labelled {given.verdict}."
        if given.verdict
        else f"The verdict on incident {id} is withdrawn."
    )
