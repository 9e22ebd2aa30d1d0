"""Writes the parts of docs/ that are generated from the code: `python -m vedette.reference`."""

import json
from pathlib import Path

from pydantic import BaseModel

from vedette_contracts.alert import ECS, EVE
from vedette_contracts.allowance import Allowance
from vedette_contracts.features import FLOW_FEATURES, RANGES, RHYTHM_FEATURES, WINDOWS
from vedette_contracts.labels import Label

INTRODUCTION = """# Features

This page is generated from `contracts/vedette_contracts/features.py`. The models never see an address, a port number,
the time of day, a TCP window or a header's size, because those would name the lab's machines.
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
        lines += [f"## {title}", "", about, "", "| Name | Unit | Meaning |", "|---|---|---|"]
        lines += [*(f"| `{feature.name}` | {feature.unit} | {feature.meaning} |" for feature in features), ""]
    return "\n".join(lines)


def schema(model: type[BaseModel]) -> str:
    draft = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(draft | model.model_json_schema(), indent=1) + "\n"


def generated() -> dict[str, str]:
    models: dict[str, type[BaseModel]] = {"alert": ECS.model, "alert-eve": EVE.model, "label": Label, "rule": Allowance}
    return {"features.md": features_page()} | {f"schemas/{name}.json": schema(one) for name, one in models.items()}


if __name__ == "__main__":
    for name, text in generated().items():
        Path("docs", name).write_text(text)
