"""A network intrusion detector: a capture in, incidents out."""

import os
import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING

from vedette_contracts.errors import VedetteError

# Heavy packages load on first use, so that the command starts quickly.
if TYPE_CHECKING:
    import pyarrow

    from vedette.detection import Detection
    from vedette_sensor.inputs.reading import Examined

__all__ = ["CutShortWarning", "VedetteError", "detect", "flows"]

PathLike = str | os.PathLike[str]


class CutShortWarning(UserWarning):
    """A capture ended early or is damaged. The result covers what came before."""


def _listed(paths: PathLike | Iterable[PathLike]) -> list[PathLike]:
    listed: list[PathLike] = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not listed:
        raise VedetteError("no capture was given")
    return listed


def _warn(examined: "Examined") -> None:
    for problem in examined.problems:
        warnings.warn(problem, CutShortWarning, stacklevel=3)
    for file in examined.undecoded:
        warnings.warn(f"nothing could be judged in {file}: no packet was decoded", stacklevel=3)


def detect(
    paths: PathLike | Iterable[PathLike],
    *,
    bundle: PathLike | None = None,
    policy: PathLike | None = None,
    notices: bool | None = None,
    separately: bool = False,
    sensor: str | None = None,
) -> "Detection":
    """The incidents in a capture, earliest first. Several files are one rotated capture unless `separately`."""
    from vedette.detection import Detector, load_scorer
    from vedette_contracts.settings import load

    settings = load(bundle=bundle, policy=policy, notices=notices, sensor=sensor)
    detection = Detector(load_scorer(settings), settings).files(_listed(paths), separately=separately)
    _warn(detection.examined)
    return detection


def flows(paths: PathLike | Iterable[PathLike]) -> "pyarrow.Table":
    """One row for each flow of a capture, with its endpoints and features."""
    import pyarrow

    from vedette.outputs.columns import SCHEMA
    from vedette.outputs.export import flow_batches
    from vedette_sensor.inputs.reading import Examined

    examined = Examined()
    table = pyarrow.Table.from_batches(flow_batches(_listed(paths), examined), SCHEMA)
    _warn(examined)
    return table
