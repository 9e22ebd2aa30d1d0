"""Draws a row's features as a grey image: its spectrogram, divided by the same spectrogram on its side."""

from functools import cache

import numpy as np

SHORTEST_WINDOW = 4
# Silence would divide by zero. This floor also lets the image keep some of the signal's scale.
FLOOR = np.float32(0.01)
GREYS_PER_NEPER = np.float32(20)
PIXELS_AT_ONCE = 1 << 18


@cache
def transform(length: int, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each frame, the samples that it covers and their weights; and the Fourier basis, cosines then sines."""
    hop = (length - 1) / (size - 1)
    width = max(int(np.ceil(2 * hop)), SHORTEST_WINDOW)
    centres = hop * np.arange(size)[:, None]
    samples = np.floor(centres - width / 2).astype(int) + 1 + np.arange(width)
    hann = np.cos(np.pi * (samples - centres) / width) ** 2 * ((samples >= 0) & (samples < length))
    angles = np.outer(np.arange(width), np.linspace(0, np.pi, size))
    return (
        samples.clip(0, length - 1),
        hann.astype(np.float32),
        np.hstack([np.cos(angles), np.sin(angles)], dtype=np.float32),
    )


def images(scaled: np.ndarray, size: int) -> np.ndarray:
    """Rows by `size` by `size` by one channel. At 129, the frequencies are those of a 256-point FFT."""
    samples, hann, basis = transform(scaled.shape[1], size)
    drawn, step = np.empty((len(scaled), size, size, 1), np.uint8), max(PIXELS_AT_ONCE // size**2, 1)
    for start in range(0, len(scaled), step):
        frames = scaled[start : start + step, samples].astype(np.float32) * hann
        parts = np.square(frames.reshape(-1, frames.shape[2]) @ basis).reshape(-1, size, 2 * size)
        vertical = np.log(parts[..., :size] + parts[..., size:] + FLOOR)
        drawn[start : start + step, ..., 0] = (128 + GREYS_PER_NEPER * (vertical - vertical.transpose(0, 2, 1))).clip(
            0, 255
        )
    return drawn
