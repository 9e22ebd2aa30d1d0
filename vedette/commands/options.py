"""Options that several commands share. One that is a setting defaults to None, so that it can come from elsewhere."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from vedette_contracts.errors import VedetteError

if TYPE_CHECKING:
    from vedette_contracts.settings import Settings

CUT_SHORT = 3


def option(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


CAPTURES = typer.Argument(metavar="FILE...", help="pcap or pcapng, plain or gzipped; - is standard input.")
Config = Annotated[Path | None, option("FILE", "A TOML file of settings.")]
Bundle = Annotated[Path | None, option("FILE", "Models to use, not the shipped ones.")]
Policy = Annotated[Path | None, option("PATH", "The site's policy: home networks, names, allow rules.")]
Format = Annotated[str | None, option("table|ecs|eve", "A table, or one JSON alert a line.")]
Sensor = Annotated[str | None, option("NAME", "The sensor's name. The default is the host's.", "--sensor", "--name")]
Site = Annotated[str | None, option("NAME", "Sensors of one site share their incidents.")]
Interface = Annotated[str | None, option("IF", "Capture live from this interface.", "--interface", "-i")]
Filter = Annotated[str | None, option("BPF", "With --interface: capture only what this filter passes.")]
MaxFlows = Annotated[int | None, option("N", "Size of the flow table. The other tables follow it.")]
Brokers = Annotated[str | None, option("HOST:PORT,...", "Kafka. The default is 127.0.0.1:9092.")]
Metrics = Annotated[str | None, option("[HOST:]PORT|off", "Where to serve /metrics and /health.")]
History = Annotated[Path | None, option("FILE", "The SQLite history. The default is in the user's data folder.")]
ConsoleAddress = Annotated[str | None, option("[HOST:]PORT", "Where to serve the page. The default is loopback.")]
Notices = Annotated[bool | None, typer.Option("--notices", help="Also report check-ins that may be polling.")]
Webhook = Annotated[str | None, option("URL", "POST each alert there, as ECS.")]
Syslog = Annotated[str | None, option("[tcp://]HOST[:PORT]|PATH", "Send each alert to syslog, as ECS.")]
MinSeverity = Annotated[str | None, option("low|medium|high|critical", "Notify from this severity up.")]


def settings_of(context: typer.Context) -> "Settings":
    from vedette_contracts.settings import Settings, load

    flags = {name: value for name, value in context.params.items() if name in Settings.model_fields}
    return load(context.params.get("config"), **flags)


@contextmanager
def needing(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as missing:
        raise VedetteError(f"this needs {missing.name}: install Vedette with its [{extra}] extra") from None


def finish(problems: list[str]) -> None:
    from vedette.outputs.terminal import say

    sys.stdout.flush()
    for problem in problems:
        say(problem)
    raise typer.Exit(CUT_SHORT if problems else 0)
