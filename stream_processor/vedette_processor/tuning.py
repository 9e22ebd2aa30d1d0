"""The limits that the settings give to detectors and thresholds."""

from typing import NamedTuple

from pydantic import ValidationError

from vedette_contracts.classes import letters
from vedette_contracts.errors import VedetteError, cause_of
from vedette_contracts.settings import Settings
from vedette_processor.detector import Detector
from vedette_processor.detectors import DETECTORS, THRESHOLDS


class Tuning(NamedTuple):
    detectors: dict[str, Detector]
    thresholds: dict[str, float]


UNTUNED = Tuning(DETECTORS, {})


def tuning_of(settings: Settings) -> Tuning:
    if unknown := settings.thresholds.keys() - THRESHOLDS:
        raise VedetteError(f"settings: there is no threshold {min(unknown)}; there are {', '.join(THRESHOLDS)}")
    detectors, spelled = dict(DETECTORS), {letters(attack): attack for attack in DETECTORS}
    for name, limits in settings.detectors.items():
        if not (attack := spelled.get(letters(name))):
            raise VedetteError(f"setting detectors: {name!r} is not a class; use one of {', '.join(DETECTORS)}")
        if misplaced := limits.keys() & THRESHOLDS:
            raise VedetteError(f"setting detectors {name}: {min(misplaced)} belongs in the thresholds setting")
        try:
            detectors[attack] = type(detectors[attack]).model_validate(dict(detectors[attack]) | limits)
        except ValidationError as invalid:
            first = invalid.errors()[0]
            where = " ".join(part for part in first["loc"] if isinstance(part, str))
            cause = "give a list, such as [{ seconds = 60 }]" if first["type"] == "tuple_type" else cause_of(first)
            raise VedetteError(f"setting detectors {name} {where}: {cause}") from None
    return Tuning(detectors, settings.thresholds)
