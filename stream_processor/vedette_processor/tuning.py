"""The limits that the settings give to detectors and thresholds."""

from typing import NamedTuple

from pydantic import ValidationError

from vedette_contracts.errors import VedetteError, cause_of
from vedette_contracts.policy import attack_of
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
    detectors = dict(DETECTORS)
    for name, limits in settings.detectors.items():
        try:
            given = detectors[attack := attack_of(name)]
            detectors[attack] = type(given).model_validate(dict(given) | limits)
        except ValidationError as invalid:
            first = invalid.errors()[0]
            where = " ".join(part for part in first["loc"] if isinstance(part, str))
            raise VedetteError(f"setting detectors {name} {where}: {cause_of(first)}") from None
        except ValueError as error:
            raise VedetteError(f"setting detectors: {error}") from None
    return Tuning(detectors, settings.thresholds)
