"""A user's parts, one of each form that a plugin can take."""

import math

import numpy as np
import pandas as pd

import coverlab


@coverlab.population(
    truth={
        "mean": 0.0,
        "spread": 1.1,
        "looped_spread": 1.1,
        "second_moment": lambda share: 1 + 8 * share,
        "weighted_second_moment": lambda share: 1 + 8 * share,
        "quartiles": [-0.73, 0.73],
    }
)
def contaminated(rng, n, *, share=0.1):
    return rng.normal(scale=np.where(rng.random(n) < share, 3, 1))


@coverlab.population(truth={"mean_difference": 1.0, "mean_gap": 1.0})
def two_arms(rng, n):
    return rng.exponential(size=n), rng.normal(size=n + 3)


@coverlab.population(truth={"mean_product": 1.0, "second_moment": 2.0})
def pairs(rng, n):
    x = rng.normal(size=n)
    return np.column_stack([x, x + rng.normal(size=n)])


@coverlab.population(cluster="room", truth={"mean_product": 1.0})
def classes(rng, n):
    room = np.repeat(np.arange(n), rng.integers(2, 5, n))
    shared = rng.normal(size=n)[room]
    x, y = shared + rng.normal(size=(2, len(room)))
    return pd.DataFrame({"x": x, "y": y, "room": room})


@coverlab.estimand
def spread(x):
    return np.mean(np.abs(x - np.mean(x)))


@coverlab.estimand
def looped_spread(x):
    """`math.fsum` takes no stack, so this one runs on one resample at a time."""
    return math.fsum(np.abs(x - np.mean(x))) / len(x)


@coverlab.estimand(se=lambda x: np.std(x**2, ddof=1) / np.sqrt(len(x)), valid_range=(0, math.inf))
def second_moment(x):
    return np.mean(x**2)


@coverlab.estimand(batched=True, weighted=lambda x, weights: np.sum(weights * x**2, axis=1))
def weighted_second_moment(x):
    return np.mean(x**2, axis=1)


@coverlab.estimand
def mean_gap(groups):
    return np.mean(groups[0]) - np.mean(groups[1])


@coverlab.estimand
def mean_product(rows):
    return np.mean(rows[:, 0] * rows[:, 1])


@coverlab.estimand
def quartiles(x):
    return np.quantile(x, [0.25, 0.75])


@coverlab.scheme
def symmetrised(rng, sample):
    if isinstance(sample, tuple):
        return tuple(reflected(rng, group) for group in sample)
    return reflected(rng, sample)


def reflected(rng, values):
    centre = values.mean(axis=0)
    both = np.concatenate([values, 2 * centre - values])
    return both[rng.integers(len(both), size=len(values))]


@coverlab.method
def stretched(trial, level, *, factor=1.1):
    low, high = trial.cut((1 - level) / 2, (1 - level) / 2)
    return trial.centre + factor * (low - trial.centre), trial.centre + factor * (
        high - trial.centre
    )


@coverlab.method(resampling=False)
def fitted_mean(trial, level):
    x = trial.sample
    return coverlab.Fit(x.mean(), se=x.std(ddof=1) / math.sqrt(len(x)), df=len(x) - 1)


@coverlab.method(resampling=False)
def fragile_median(trial, level):
    x = trial.sample
    if x.max() > 3:
        raise ValueError("an outlier")
    return coverlab.Fit(np.median(x), lower=np.quantile(x, 0.25), upper=np.quantile(x, 0.75))


@coverlab.hypothesis_test(null_true=True, resampling=False)
def sign_flip(trial):
    x = trial.sample
    flipped = trial.rng.choice([-1, 1], (99, len(x))) * x
    return (1 + np.sum(np.abs(flipped.mean(axis=1)) >= abs(x.mean()))) / 100


@coverlab.band
def constant_width(trial, level):
    largest = np.abs(trial.replicates - trial.estimate).max(axis=1)
    margin = np.nanquantile(largest, level)
    return trial.estimate - margin, trial.estimate + margin
