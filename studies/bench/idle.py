"""Parts that do almost nothing."""

import numpy as np

import coverlab


@coverlab.population
def drawn(rng, n, *, targets=0):
    return coverlab.Draw(np.arange(n), {"new": np.zeros(targets) if targets else 0.0})


@coverlab.method(resampling=False)
def limits(trial, level):
    return -1.0, 1.0


@coverlab.method(resampling=False)
def fit(trial, level):
    return coverlab.Fit(0.0, 1.0, extras={"steps": 1})


@coverlab.method(resampling=False)
def joint(trial):
    return dict.fromkeys("abc", coverlab.Fit(0.0, 1.0))
