"""Scenarios are TOML tables. A recording is one scenario with its random values drawn from a seed."""

import math
import random
import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parent / "scenarios"
RANGE = re.compile(r"([\d.]+?)\.\.([\d.]+)")


@dataclass(frozen=True)
class Recording:
    scenario: str
    seed: int
    label: str
    what: str
    seconds: float = 12
    packets: int = 4000
    ipv6: bool = False
    port: int = 80
    megabits: float = 1000
    services: list[str] = field(default_factory=list)
    firewall: str = ""
    run: str = ""
    talk: dict[str, Any] = field(default_factory=dict)
    values: dict[str, Any] = field(default_factory=dict)
    many: str = ""
    stretch: list[float] = field(default_factory=lambda: [1, 1])
    endless: bool = True  # it could go on as recorded for much longer
    takes: int = 4

    @property
    def file(self) -> str:
        return f"{self.label.lower().replace(' ', '-')}/{self.scenario}-{self.seed}.pcap.gz"


def load() -> dict[str, dict[str, Any]]:
    scenarios: dict[str, dict[str, Any]] = {}
    for path in sorted(FOLDER.glob("*.toml")):
        tables = tomllib.loads(path.read_text())
        label = tables.pop("label")
        scenarios |= {name: {"label": label, **table} for name, table in tables.items()}
    return scenarios


def draw(value: Any, rng: random.Random) -> Any:
    """A list is a choice. "low..high" is log-uniform, or uniform when it starts at zero."""
    if isinstance(value, dict):
        return {name: draw(item, rng) for name, item in value.items()}
    if isinstance(value, list):
        return draw(rng.choice(value), rng)
    if isinstance(value, str) and (ends := RANGE.fullmatch(value)):
        low, high = map(float, ends.groups())
        number = math.exp(rng.uniform(math.log(low), math.log(high))) if low else rng.uniform(0, high)
        return round(number, 4) if "." in ends[1] + ends[2] else round(number)
    return value


def recording(name: str, scenario: dict[str, Any], seed: int) -> Recording:
    rng = random.Random(f"{name}/{seed}")
    literal = ("services", "stretch")
    fields = {key: value if key in literal else draw(value, rng) for key, value in scenario.items()}
    return Recording(scenario=name, seed=seed, **fields)
