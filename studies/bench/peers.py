"""The peers in the benchmark, each written as its own documentation recommends.

Every function here returns the seconds that one replication takes.
"""

import os
import shutil
import subprocess
import time
from pathlib import Path

import numba
import numpy as np
import tsbootstrap
from foostrap import foostrap
from peers_double import numpy_double
from peers_kinds import numpy_sup_t, scipy_silverman
from peers_models import hc3_interval, indirect_effect, wild_p_value
from scipy import stats

from coverlab.core.memory import reuse_freed_blocks

RESAMPLES = 1999
RANKS = [49, RESAMPLES - 50]
# The glibc settings that `reuse_freed_blocks` results in, for a program that cannot call it.
REUSING = {"MALLOC_MMAP_THRESHOLD_": str(30 * 2**20), "MALLOC_TRIM_THRESHOLD_": str(60 * 2**20)}
rng = np.random.default_rng(0)


def seconds_each(replicate, count):
    reuse_freed_blocks()  # as coverlab does
    replicate()
    began = time.perf_counter()
    for _ in range(count):
        replicate()
    return (time.perf_counter() - began) / count


def _both_intervals(data, statistic, **options):
    """BCa, then the percentile interval from the same resamples."""
    bca = stats.bootstrap(data, statistic, n_resamples=RESAMPLES, rng=rng, **options)
    again = {"n_resamples": 0, "method": "percentile", "bootstrap_result": bca}
    return bca, stats.bootstrap(data, statistic, **again, **options)


def scipy_loop(statistic, n):
    return seconds_each(lambda: _both_intervals((rng.exponential(size=n),), statistic), 200)


def scipy_stacked(n, stack=200):
    """One call on a stack of samples. They share their resamples, which a study must not do."""

    def call():
        return _both_intervals((rng.exponential(size=(stack, n)),), np.mean, axis=-1)

    return seconds_each(call, 5) / stack


def numpy_loop(statistic, n):
    """The percentile interval alone."""

    def replicate():
        resamples = rng.exponential(size=n).take(rng.integers(n, size=(RESAMPLES, n)))
        return np.sort(statistic(resamples, axis=1))[RANKS]

    return seconds_each(replicate, 300)


def tsbootstrap_loop(statistic, n):
    """The percentile interval alone. A call for each sample is faster than one for a panel."""
    numba.set_num_threads(1)
    options = {"method": tsbootstrap.IID(), "n_bootstraps": RESAMPLES, "backend": "compiled"}

    def replicate():
        reduced = tsbootstrap.bootstrap_reduce(
            rng.exponential(size=n),
            statistic=statistic,
            random_state=int(rng.integers(2**31)),
            **options,
        )
        return np.sort(reduced.statistics, axis=0)[RANKS]

    return seconds_each(replicate, 200)


def foostrap_loop(statistic, n):
    """BCa alone."""

    def replicate():
        sample = rng.exponential(size=n)
        return foostrap(sample, statistic=statistic, boot_samples=RESAMPLES, parallel=False)

    return seconds_each(replicate, 200)


def silverman_loop(n):
    return seconds_each(lambda: scipy_silverman(rng, n, 199), 3)


def numpy_band(n):
    return seconds_each(lambda: numpy_sup_t(rng, n, RESAMPLES), 20)


def skewness(samples, axis=-1):
    return stats.skew(samples, axis=axis)


def interquartile_range(samples, axis=-1):
    return np.subtract(*np.quantile(samples, [0.75, 0.25], axis=axis))


def _correlation(x, y, axis=-1):
    x, y = x - x.mean(axis, keepdims=True), y - y.mean(axis, keepdims=True)
    return (x * y).sum(axis) / np.sqrt((x * x).sum(axis) * (y * y).sum(axis))


def scipy_correlation(n):
    """With a plain NumPy statistic, which is faster than `stats.pearsonr`."""

    def replicate():
        x, noise = rng.normal(size=(2, n))
        return _both_intervals((x, 0.5 * x + 0.75**0.5 * noise), _correlation, paired=True)

    return seconds_each(replicate, 150)


def variation(samples, axis=-1):
    return np.std(samples, axis) / np.mean(samples, axis)


def scipy_mediation(n):
    def replicate():
        x, first, second = rng.normal(size=(3, n))
        m = 0.39 * x + first
        return _both_intervals((x, m, 0.39 * m + second), indirect_effect, paired=True)

    return seconds_each(replicate, 80)


def statsmodels_hc3(n):
    return seconds_each(lambda: hc3_interval(rng, n), 1000)


def wildboottest_loop():
    return seconds_each(lambda: wild_p_value(rng, 30, 30, 399), 3)


def numpy_nested(n, inner=25):
    def replicate():
        sample = rng.exponential(size=n)
        resamples = sample[rng.integers(n, size=(RESAMPLES, n))]
        indices = rng.integers(n, size=(RESAMPLES, inner * n))
        nested = np.take_along_axis(resamples, indices, axis=1).reshape(RESAMPLES, inner, n)
        replicates = resamples.mean(axis=1)
        pivots = np.sort((replicates - sample.mean()) / nested.mean(axis=2).std(axis=1, ddof=1))
        return sample.mean() - replicates.std(ddof=1) * pivots[[-50, 49]]

    return seconds_each(replicate, 50)


def numpy_double_bootstrap(n):
    return seconds_each(lambda: numpy_double(rng.exponential(size=n), rng, 999, 999, 0.95), 5)


def r_boot(n):
    """None where R is not installed."""
    if not shutil.which("Rscript"):
        return None
    arguments = ["Rscript", Path(__file__).with_name("peer_boot.R"), str(n), str(RESAMPLES)]
    return float(subprocess.check_output(arguments, env=os.environ | REUSING))
