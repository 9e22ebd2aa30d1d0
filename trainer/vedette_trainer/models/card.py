"""The model card: one self-contained page, made from a bundle alone."""

import math

from jinja2 import Environment, PackageLoader

from vedette_contracts.bundle import Bundle
from vedette_trainer.models.metrics import CURVE_RATES

WIDTH, HEIGHT = 400, 200
PAGES = Environment(
    loader=PackageLoader("vedette_trainer.models", "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
)


def points(values: list[float], top: float) -> str:
    """Evenly spaced along the chart, as SVG wants them."""
    return " ".join(
        f"{WIDTH * at / max(len(values) - 1, 1):.1f},{HEIGHT * (1 - value / top):.1f}"
        for at, value in enumerate(values)
    )


def render(built: Bundle) -> str:
    return PAGES.get_template("card.html").render(
        id=built.id,
        description=built.description,
        metrics=built.description.metrics,
        classes=built.description.classes,
        points=points,
        rates=[f"{10.0**power:.2%}".replace(".00", "") for power in range(round(math.log10(CURVE_RATES[0])), 1)],
    )
