"""The two networks that read spectrograms."""

from collections.abc import Callable

from vedette_trainer.data.examples import Examples
from vedette_trainer.models import neural
from vedette_trainer.models.neural import keras

STEPS, EPOCHS, BATCH = 2400, 3, 64
CALIBRATION_ROWS = 100


def grey(size: int) -> list[keras.Layer]:
    return [keras.Input((size, size, 1)), keras.layers.Rescaling(1 / 64, -2)]


def cnn(size: int, classes: int) -> keras.Model:
    convolutions = [keras.layers.Conv2D(8, 3, strides=3, activation="relu") for _ in range(2)]
    # A positive bias keeps so few units from dying in the first steps.
    hidden = keras.layers.Dense(5 if classes == 2 else 16, "relu", bias_initializer=keras.initializers.Constant(0.5))
    return keras.Sequential(
        [*grey(size), *convolutions, keras.layers.Flatten(), hidden, keras.layers.Dense(classes, "softmax")]
    )


def ann(size: int, classes: int) -> keras.Model:
    return keras.Sequential(
        [*grey(size), keras.layers.Flatten(), keras.layers.Dense(15, "relu"), keras.layers.Dense(classes, "softmax")]
    )


def fit(
    build: Callable[[int, int], keras.Model], train: Examples, validation: Examples, classes: int, seed: int
) -> keras.Model:
    neural.seed_all(seed)
    model = build(train.features.shape[1], classes)
    steps = min(STEPS, 100 * len(train) // BATCH + 100)
    # Each of the ANN's units sums 16,641 pixels, so it needs far smaller steps.
    rate = keras.optimizers.schedules.CosineDecay(
        0.0, steps, warmup_target=5e-3 if build is cnn else 2e-4, warmup_steps=steps // 20
    )
    neural.fit(
        model,
        keras.optimizers.Adam(rate),
        train,
        validation,
        neural.Schedule(steps, EPOCHS, BATCH),
        seed,
        lambda _: None,
    )
    return model
