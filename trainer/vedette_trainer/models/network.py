"""The first stage: a 250-100-50 network, stored as INT8."""

from collections.abc import Callable

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from vedette_processor.detectors import CLASSES
from vedette_trainer.data.balance import equal_sample
from vedette_trainer.data.examples import Examples
from vedette_trainer.models import neural
from vedette_trainer.models.neural import FUNNEL, keras

EPOCHS, BATCH, RATE = 16, 512, 3e-3
# Small sets get more passes, so that they still converge.
FEWEST_STEPS = 1500
TUNING = neural.Schedule(steps=1200, epochs=3, batch=BATCH)
TUNING_RATE = 7e-4
CALIBRATION_ROWS = 300


def architecture(width: int, seed: int) -> keras.Model:
    neural.seed_all(seed)
    # Noise and dropout on the inputs stop any one feature, or its exact value, from deciding.
    layers = [keras.Input((width,)), keras.layers.GaussianNoise(0.02), keras.layers.Dropout(0.03)]
    for units in FUNNEL:
        # A bounded activation keeps the 256 steps of INT8 fine.
        layers += [keras.layers.Dense(units, "relu6"), keras.layers.Dropout(0.1)]
    return keras.Sequential([*layers, keras.layers.Dense(len(CLASSES), "softmax")])


def optimizer(rate: float, steps: int) -> keras.Optimizer:
    return keras.optimizers.AdamW(keras.optimizers.schedules.CosineDecay(rate, steps), weight_decay=0.05)


def fit(
    train: Examples, validation: Examples, seed: int, report: Callable[[str], None]
) -> tuple[keras.Model, dict[str, list[float]]]:
    """Both sets are already scaled."""
    model = architecture(train.features.shape[1], seed)
    schedule = neural.Schedule(max(EPOCHS * len(train) // BATCH, FEWEST_STEPS), EPOCHS, BATCH)
    losses = neural.fit(
        model,
        optimizer(RATE, schedule.steps),
        train,
        validation,
        schedule,
        seed,
        lambda line: report(f"network: {line}"),
    )
    return model, losses


def tune(stored: bytes, train: Examples, validation: Examples, seed: int) -> keras.Model:
    """Go on from a stored network's weights, so that what it knows beyond these rows stays."""
    model, interpreter = architecture(train.features.shape[1], seed), Interpreter(model_content=stored)
    weights = {}
    for tensor in interpreter.get_tensor_details():
        scales, shape = tensor["quantization_parameters"]["scales"], tuple(tensor["shape"])
        if len(scales) and tensor["shape_signature"][0] != -1:  # the others hold a batch
            weights[shape[::-1]] = interpreter.get_tensor(tensor["index"]).T * scales
    model.set_weights([weights.get(own.shape, np.zeros_like(own)) for own in model.get_weights()])
    neural.fit(model, optimizer(TUNING_RATE, TUNING.steps), train, validation, TUNING, seed, lambda _: None)
    return model


def quantize(model: keras.Model, train: Examples, seed: int) -> bytes:
    return neural.quantize(model, equal_sample(train, CALIBRATION_ROWS, seed).features)
