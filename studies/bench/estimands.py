"""Estimands as a user writes them: plain functions of one sample."""

import math

import numpy as np
from scipy import stats

import coverlab

# Only their time is measured, and a stated true value saves simulating one.
timed = coverlab.estimand(truth={"exponential": 1, "bivariate_normal": 1})


@timed
def variation(x):
    return np.std(x) / np.mean(x)


@timed
def gini(x):
    ordered, n = np.sort(x), len(x)
    return (2 * np.arange(1, n + 1) - n - 1) @ ordered / (n * ordered.sum())


@timed
def iqr(x):
    upper, lower = np.quantile(x, [0.75, 0.25])
    return upper - lower


@timed
def mad(x):
    return np.median(np.abs(x - np.median(x)))


@timed
def shortfall(x):
    return x[x >= np.quantile(x, 0.9)].mean()


@timed
def theil(x):
    shares = x / x.mean()
    return np.mean(shares * np.log(shares))


@timed
def geometric_mean(x):
    return math.exp(np.log(x).mean())


@timed
def winsorised_mean(x):
    x = np.asarray(x)
    return np.clip(x, *np.percentile(x, [10, 90])).mean()


@timed
def skewness(x):
    return stats.skew(x)


@timed
def kurtosis(x):
    return stats.kurtosis(x, bias=False)


@timed
def scipy_trimmed(x):
    return stats.trim_mean(x, 0.2)


@timed
def corrcoef(rows):
    return np.corrcoef(rows[:, 0], rows[:, 1])[0, 1]
