"""The bundle: one zip of data only, holding the models and all that is needed to use and check them."""

import hashlib
import io
import os
import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, ValidationError

from vedette_contracts.classes import BENIGN
from vedette_contracts.errors import VedetteError
from vedette_contracts.features import COLUMN, FEATURES

FORMAT = 1
LARGEST_FILE = 8 << 20
LARGEST_UNPACKED = 128 << 20
PROFILE_BINS = 8
DESCRIPTION, CHECKSUM = "bundle.json", "bundle.json.sha256"
NETWORK = "network"
ENSEMBLE = ("forest", "mlp", "xgboost")
CORE = (NETWORK, *ENSEMBLE)
# These see one flow alone. They learn from CIC rows, and are packed only if they earn a weight.
SHAPE, SPECTROGRAM = FLOW_ONLY = ("shape", "spectrogram")
MEMBERS = (*CORE, *FLOW_ONLY)
# It has no vote. It spares the network the rows that the network would surely clear.
PREFILTER = "sieve"
FILES = {
    member: f"{member}.{'tflite' if member in (NETWORK, SPECTROGRAM, PREFILTER) else 'onnx'}"
    for member in (*MEMBERS, PREFILTER)
}


class Part(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, frozen=True)


class Input(Part):
    """A feature that the models read. Its logarithm runs from `low` to `high` in the training split."""

    name: str
    unit: str
    low: float
    high: float


class Inputs(Part):
    core: list[Input]
    flow_only: list[Input] = []
    image_size: int = Field(default=17, ge=9, le=129)


class Opening(NamedTuple):
    confidence: float
    support: float


class Consensus(Part):
    screen: float = Field(ge=0, le=1, description="The network clears a row that is less likely an attack")
    weights: dict[str, Annotated[float, Field(ge=0, le=1e6)]]
    limits: dict[str, NonNegativeFloat] = {}  # of the thresholds
    temperature: float = Field(ge=0.1, le=100)
    confidence: float = Field(ge=0, le=1, description="Rows this sure count towards opening an incident")
    support: float = Field(gt=0, description="How many such rows open one")

    @property
    def opening(self) -> Opening:
        return Opening(self.confidence, self.support)


class Probe(Part):
    """A stored row, and what each member must say of it."""

    features: dict[str, float]
    votes: dict[str, list[float]]


class Description(Part):
    format: int = FORMAT
    classes: tuple[str, ...] = Field(min_length=2, description="In the order of its models' outputs")
    inputs: Inputs
    consensus: Consensus
    probes: list[Probe] = []
    # For each input, the shares of benign training rows along its range. Drift is measured from it.
    profile: dict[str, Annotated[list[float], Field(min_length=PROFILE_BINS, max_length=PROFILE_BINS)]] = {}
    metrics: dict[str, Any] = {}
    credits: list[str] = []
    checksums: dict[str, str] = {}


class Versioned(BaseModel):
    format: int


class BundleError(VedetteError):
    def __init__(self, name: str, reason: str) -> None:
        super().__init__(f"the bundle {name} is refused: {reason}")


@dataclass(frozen=True)
class Bundle:
    name: str
    id: str
    description: Description
    models: dict[str, bytes]
    packed: bytes = field(compare=False, repr=False)

    @property
    def members(self) -> list[str]:
        """The models that have a say."""
        return [member for member in self.models if self.description.consensus.weights.get(member)]


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def pack(description: Description, models: dict[str, bytes]) -> bytes:
    """The same contents give the same bytes."""
    files = {FILES[member]: model for member, model in models.items()}
    checksums = {name: sha256(data) for name, data in files.items()}
    text = description.model_copy(update={"checksums": checksums}).model_dump_json().encode()
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in {DESCRIPTION: text, CHECKSUM: sha256(text).encode(), **files}.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def unpack(packed: bytes, name: str) -> Bundle:
    if len(packed) > LARGEST_FILE:
        raise BundleError(name, f"it is larger than the limit of {LARGEST_FILE >> 20} MB")
    try:
        with zipfile.ZipFile(io.BytesIO(packed)) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > LARGEST_UNPACKED:
                raise BundleError(name, f"it unpacks to more than the limit of {LARGEST_UNPACKED >> 20} MB")
            # zipfile unpacks the other methods in one piece, whatever size they claim.
            if any(
                entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in archive.infolist()
            ):
                raise BundleError(name, "it is packed with another method than deflate")
            files = {entry.filename: archive.open(entry).read(entry.file_size) for entry in archive.infolist()}
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError, OverflowError) as error:
        raise BundleError(name, f"it is damaged, or is not a bundle ({error})") from None

    def checked(file: str, checksum: str | None) -> bytes:
        if file not in files:
            raise BundleError(name, f"it lacks {file}")
        if sha256(files[file]) != checksum:
            raise BundleError(name, f"it is damaged ({file} does not match its checksum)")
        return files[file]

    text = checked(DESCRIPTION, files.get(CHECKSUM, b"").decode("latin-1"))
    description = describe(text, name)
    needed = {NETWORK, *(member for member in ENSEMBLE if description.consensus.weights.get(member))}
    models = {
        member: checked(file, description.checksums.get(file))
        for member, file in FILES.items()
        if member in needed or file in description.checksums
    }
    return Bundle(name, sha256(text)[:12], description, models, packed)


def describe(text: bytes, name: str) -> Description:
    try:
        if (version := Versioned.model_validate_json(text).format) != FORMAT:
            raise BundleError(name, f"it has format {version}, and this version of Vedette reads format {FORMAT}")
        description = Description.model_validate_json(text)
    except ValidationError as invalid:
        first = invalid.errors()[0]
        raise BundleError(name, f"{'.'.join(map(str, (DESCRIPTION, *first['loc'])))}: {first['msg']}") from None
    if description.classes[0] != BENIGN:
        raise BundleError(name, f"it was made for other classes ({', '.join(description.classes)})")
    foreign = [
        f"{wanted.name} in {wanted.unit}"
        for wanted in (*description.inputs.core, *description.inputs.flow_only)
        if wanted.name not in COLUMN or FEATURES[COLUMN[wanted.name]].unit != wanted.unit
    ]
    if foreign:
        raise BundleError(name, f"it was made for other features; this version lacks {', '.join(foreign[:3])}")
    if not any(description.consensus.weights.get(member) for member in CORE):
        raise BundleError(name, "it gives its models no weight")
    return description


def read(path: str | os.PathLike[str]) -> Bundle:
    try:
        with Path(path).open("rb") as file:
            return unpack(file.read(LARGEST_FILE + 1), os.fspath(path))
    except OSError as error:
        raise BundleError(os.fspath(path), f"it cannot be read ({error.strerror})") from None
