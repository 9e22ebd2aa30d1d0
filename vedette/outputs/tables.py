"""Results as people read them."""

from collections import Counter
from functools import cache
from textwrap import TextWrapper
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from vedette.outputs.terminal import STYLES, printable
from vedette_contracts.classes import known_classes
from vedette_contracts.incident import Incident
from vedette_contracts.wording import count

if TYPE_CHECKING:
    from vedette.evaluation import Evaluation, Stray
    from vedette_contracts.bundle import Bundle

# With less room than this for the reason, it goes on a line of its own.
NARROWEST_REASON = 45


def plain_table(*headers: str) -> Table:
    return Table(*headers, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))


def show_incidents(console: Console, incidents: list[Incident]) -> None:
    headers = ["Time (UTC)", "Severity", "Class", "Who", "Whom"]
    rows = [
        [
            f"{one.start:%Y-%m-%d %H:%M:%S}",
            one.severity,
            "Notice" if one.notice else one.attack,
            printable(one.who),
            printable(one.whom),
        ]
        for one in incidents
    ]
    widths = [max(map(len, column)) + 2 for column in zip(headers, *rows, strict=True)]
    room = console.width - sum(widths)
    beside = room >= NARROWEST_REASON
    indent = sum(widths) if beside else 4

    wrapper = TextWrapper(max(console.width - indent, 1), break_on_hyphens=False)

    @cache
    def styled(text: str, style: str) -> str:
        """Rich needs a third of a millisecond for a line, and a siege has tens of thousands."""
        with console.capture() as captured:
            console.print(Text(text, style), end="", soft_wrap=True)
        return captured.get()

    def line(cells: list[str], why: str) -> str:
        shown = [styled(cell, STYLES[cell]) if cell in STYLES else cell for cell in cells]
        text = "".join(one + " " * (width - len(cell)) for one, cell, width in zip(shown, cells, widths, strict=True))
        parts = [why] if len(why) <= wrapper.width else wrapper.wrap(why)
        return f"\n{' ' * indent}".join([(text + (parts.pop(0) if beside else "")).rstrip(), *filter(None, parts)])

    print(styled(line(headers, "Why" * beside), "bold"), file=console.file)
    for cells, one in zip(rows, incidents, strict=True):
        print(line(cells, f"{one.reason}; {one.notice}" if one.notice else one.reason), file=console.file)


def show_detection(console: Console, incidents: list[Incident], *, by_file: bool) -> None:
    sections: dict[str | None, list[Incident]] = {}
    for incident in incidents:
        sections.setdefault(incident.file if by_file else None, []).append(incident)
    for file, found in sections.items():
        if file:
            console.print(printable(file), style="underline")
        show_incidents(console, found)
        console.print()


def show_strays(console: Console, title: str, strays: list["Stray"]) -> None:
    if strays:
        console.print(f"\n{title}", style="bold")
    for entry, incident in strays:
        console.print(f"  {printable(entry.file)}: {incident.attack}, {incident.who} {incident.reason}")


def show_evaluation(console: Console, evaluation: "Evaluation") -> None:
    missed = [attempt for attempt in evaluation.attempts if not attempt.named]
    if missed:
        console.print("Misses", style="bold")
    for entry, matching in missed:
        found = " and ".join(sorted({incident.attack for incident in matching}))
        outcome = f"caught, but named {found}" if found else "not caught"
        console.print(printable(f"  {entry.file}: {entry.label} {outcome}" + f" ({entry.what})" * bool(entry.what)))
    show_strays(console, "False incidents", evaluation.false)
    show_strays(console, "Incidents in attack captures that match no label", evaluation.unmatched)

    table = plain_table("Class", "Attacks", "Caught", "Named", "False", "Noise")
    for column in table.columns[1:]:
        column.justify = "right"
    for attack in (*known_classes()[1:], None):
        *counts, noise = evaluation.score(attack)
        cells = [attack or "All", *map(str, counts), f"{noise:.2f}" if noise else "-"]
        table.add_row(*cells, style="" if attack else "bold")
    console.print("", table, "", sep="\n")
    for use, captures in sorted(Counter(entry.use for entry in evaluation.benign).items()):
        false = count(sum(stray.entry.use == use for stray in evaluation.false), "false incident")
        console.print(f"{false} in {count(captures, 'benign capture')}" + f" marked {use}" * bool(use) + ".")
    console.print(f"{count(len(evaluation.unmatched), 'incident')} in attack captures matched no label.")


def show_bundle(console: Console, bundle: "Bundle") -> None:
    about, consensus = bundle.description, bundle.description.consensus
    weights = {voter: consensus.weights.get(voter, 0) for voter in (*bundle.members, *consensus.limits)}
    facts = {
        "Bundle": f"{bundle.id}, format {about.format}, {len(bundle.packed) / 1e6:.1f} MB; it passes its check",
        "Adapted from": about.metrics.get("based_on"),
        "Classes": ", ".join(about.classes[1:]),
        "Features": len(about.inputs.core),
        "Weights": ", ".join(f"{voter} {weight:g}" for voter, weight in weights.items()),
        "Thresholds": ", ".join(f"{name} {limit:g}" for name, limit in consensus.limits.items()),
        "Opens at": f"{consensus.support:g} rows of confidence {consensus.confidence:g}",
        "Macro F1": about.metrics.get("macro_f1"),
        "Credits": "; ".join(about.credits),
    }
    for name, value in facts.items():
        if value:
            console.print(printable(f"{name:14}{value}"))
