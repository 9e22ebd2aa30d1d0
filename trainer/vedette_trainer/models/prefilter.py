"""The prefilter: a fifteenth the size of the first stage, and taught to clear only rows that it would clear."""

import numpy as np

from vedette_contracts.bundle import PREFILTER, Inputs
from vedette_processor.detectors import CLASSES
from vedette_processor.scoring.drift import GROUPS
from vedette_processor.scoring.members import Int8Model
from vedette_processor.scoring.scaling import Scaler
from vedette_processor.scoring.voters import Voters
from vedette_trainer.data.examples import Examples
from vedette_trainer.models import network, neural
from vedette_trainer.models.neural import keras

UNITS = (32, 16)
BATCH, RATE = 1024, 1e-2
ROWS_PER_STEP, FEWEST_STEPS = 100, 1000
REAL_ROWS, BLENDS = 300_000, 3
SWAPPED_SHARE, NOISE = 0.25, 0.03
# A row that the first stage finds even this likely an attack must pass.
INTERESTING, SUSPECT = 0.03, 0.1


def blended(scaled: np.ndarray, scaler: Scaler, rng: np.random.Generator) -> np.ndarray:
    """Other networks will join flows and neighbourhoods in ways that ours never did. The first stage judges those."""
    rows, groups = scaled.copy(), np.array([GROUPS[wanted.name] for wanted in scaler.inputs])
    for group in np.unique(groups):
        chosen, columns = np.flatnonzero(rng.random(len(rows)) < SWAPPED_SHARE), np.flatnonzero(groups == group)
        rows[np.ix_(chosen, columns)] = scaled[np.ix_(rng.integers(len(rows), size=len(chosen)), columns)]
    return (rows + rng.standard_normal(rows.shape, np.float32) * np.float32(NOISE) * (rows > 0)).clip(0, 1)


def distil(first_stage: bytes, train: Examples, scaler: Scaler, seed: int) -> bytes:
    """`train` is already scaled. Its labels serve only to calibrate the inputs as the first stage's are."""
    rng = np.random.default_rng(seed)
    real = train.features[rng.permutation(len(train))[:REAL_ROWS]]
    rows = np.concatenate([real, *(blended(real, scaler, rng) for _ in range(BLENDS))])
    lessons = Examples(rows, (Int8Model(first_stage).votes(rows)[:, 0] <= 1 - INTERESTING).astype(np.int64))
    schedule = neural.Schedule(max(len(rows) // ROWS_PER_STEP, FEWEST_STEPS), 4, BATCH)
    neural.seed_all(seed)
    hidden = [keras.layers.Dense(units, "relu") for units in UNITS]
    model = keras.Sequential([keras.Input(rows.shape[1:]), *hidden, keras.layers.Dense(2, "softmax")])
    optimizer = keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(RATE, schedule.steps))
    neural.fit(model, optimizer, lessons, lessons[np.arange(min(len(real), 1000))], schedule, seed, lambda _: None)
    return network.quantize(model, train, seed)


def if_lossless(prefilter: bytes, stored: dict[str, bytes], inputs: Inputs, features: np.ndarray) -> dict[str, bytes]:
    """The prefilter, as an entry for a bundle, unless it would clear one of these rows that is suspect."""
    with_it, without = (
        len(Voters(models, inputs, CLASSES).first_stage(features, SUSPECT).rows)
        for models in (stored | {PREFILTER: prefilter}, stored)
    )
    return {PREFILTER: prefilter} if with_it == without else {}
