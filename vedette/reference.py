"""Writes docs/features.md from the declarations."""

from vedette_contracts.features import FLOW_FEATURES, RANGES, RHYTHM_FEATURES, WINDOWS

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


if __name__ == "__main__":
    print(features_page(), end="")
