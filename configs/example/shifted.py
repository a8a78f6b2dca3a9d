"""A new interval, to be compared with BCa."""

import numpy as np
from scipy.special import stdtrit

import coverlab


@coverlab.method(batched=True)
def shifted_t(trial, level, *, strength=1.0):
    """Student's interval, shifted toward the long tail of the bootstrap distribution."""
    deviations = trial.replicates - trial.replicates.mean(axis=-1, keepdims=True)
    squares = deviations**2
    skewness = np.mean(squares * deviations, axis=-1) / np.mean(squares, axis=-1) ** 1.5
    t = stdtrit(trial.sample.shape[-1] - 1, (1 + level) / 2)
    centre = trial.estimate + strength * skewness * (2 * t**2 + 1) / 6 * trial.se
    return centre - t * trial.se, centre + t * trial.se
