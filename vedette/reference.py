"""Writes the parts of docs/ that are generated from the code: `python -m vedette.reference`."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from vedette_contracts.alert import ECS, EVE
from vedette_contracts.allowance import Allowance
from vedette_contracts.features import FLOW_FEATURES, RANGES, RHYTHM_FEATURES, WINDOWS
from vedette_contracts.labels import Label
from vedette_processor.detector import Detector
from vedette_processor.detectors import DETECTORS, THRESHOLDS

INTRODUCTION = """# Features

This page is generated from `contracts/vedette_contracts/features.py`. The models never see an address, a port number,
the time of day, a TCP window or a header's size, because those would name the lab's machines.
"""
DETECTORS_INTRODUCTION = """# Classes and their limits

This page is generated from `stream_processor/vedette_processor/detectors/`. Each class lists the limits that it adds or
changes; those marked Stages are for [attacks in stages](detection.md#attacks-in-stages). To set one, give its class a
table in the [settings](commands.md#settings), such as `bot` or `port_scan`, the same on every worker:

```toml
[detectors.bot]
patience = 14400
least = [{ seconds = 600 }, { requests = 200, seconds = 60 }]
```
"""
THRESHOLDS_INTRODUCTION = """They vote beside the models, so that no label can teach them to miss a plain attack.
The `thresholds` setting changes a limit, and 0 turns one off.
"""
SECTIONS = {
    "The flow": ("Totals since its first packet.", FLOW_FEATURES),
    "Windows": (
        f"Short counts fade by e in {RANGES['short']} s, and long ones in {RANGES['long']} s. A divisor is at least 1.",
        [window.feature for window in WINDOWS],
    ),
    "Rhythm": (
        "Running means over about the last 32 events of the flow's service.",
        RHYTHM_FEATURES,
    ),
}


def features_page() -> str:
    lines = [INTRODUCTION]
    for title, (about, features) in SECTIONS.items():
        rows = ((f"`{feature.name}`", feature.unit, feature.meaning) for feature in features)
        lines += [f"## {title}", "", about, "", *table(("Name", "Unit", "Meaning"), *rows)]
    return "\n".join(lines)


def table(*rows: Iterable[object]) -> list[str]:
    head, *body = (f"| {' | '.join(map(str, row))} |" for row in rows)
    return [head, "|---" * (head.count("|") - 1) + "|", *body, ""]


def shown(limit: Any) -> str:
    if not isinstance(limit, tuple):
        return f"{limit:,.10g}"
    sizes = (" and ".join(f"{amount:,g} {unit}" for unit, amount in size._asdict().items() if amount) for size in limit)
    return ", or ".join(sizes) or "none"


def detectors_page() -> str:
    common = Detector.model_construct()
    lines = [DETECTORS_INTRODUCTION]
    lines += table(
        ("Class", "Gathers by", "Severity", "ATT&CK", "Signature"),
        *(
            (name, one.key.name.lower(), one.signature.severity, one.signature.mitre.technique_id, one.signature.id)
            for name, one in DETECTORS.items()
        ),
    )
    lines += ["## Thresholds", "", THRESHOLDS_INTRODUCTION]
    lines += table(
        ("Name", "Raises", "Limit", "Counts"),
        *((f"`{name}`", attack, shown(one.limit), one.meaning) for name, (attack, one) in THRESHOLDS.items()),
    )
    for title, detector in {"Limits of every class": common, **DETECTORS}.items():
        fields, usual = type(detector).model_fields, {} if detector is common else dict(common)
        rows = [(f"`{name}`", shown(one), fields[name].description) for name, one in detector if usual.get(name) != one]
        lines += [f"## {title}", "", *table(("Limit", "Default", "Meaning"), *rows)]
    return "\n".join(lines)


def schema(model: type[BaseModel]) -> str:
    draft = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(draft | model.model_json_schema(), indent=1) + "\n"


def generated() -> dict[str, str]:
    models: dict[str, type[BaseModel]] = {"alert": ECS.model, "alert-eve": EVE.model, "label": Label, "rule": Allowance}
    return {"features.md": features_page(), "detectors.md": detectors_page()} | {
        f"schemas/{name}.json": schema(one) for name, one in models.items()
    }


if __name__ == "__main__":
    for name, text in generated().items():
        Path("docs", name).write_text(text)
