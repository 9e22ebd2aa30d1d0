"""One file for each class of attack. Every detector in this folder is found and used."""

import pkgutil
from importlib import import_module

from vedette_contracts.classes import BENIGN
from vedette_processor.detector import Detector, Threshold

for module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{module.name}")


def descendants(parent: type[Detector]) -> list[type[Detector]]:
    return [one for child in parent.__subclasses__() for one in (child, *descendants(child))]


DETECTORS = {one.name: one.model_construct() for one in sorted(descendants(Detector), key=lambda one: one.signature.id)}
# What a new bundle's models learn, in the order of their outputs.
CLASSES = (BENIGN, *(name for name, detector in DETECTORS.items() if detector.evident))
THRESHOLDS: dict[str, tuple[str, Threshold]] = {
    name: (attack, threshold) for attack, one in DETECTORS.items() for name, threshold in one.thresholds.items()
}
