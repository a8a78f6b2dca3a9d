"""Wide supports, huge samples and parameters beyond a sampler: bounded memory, or a message."""

import tracemalloc

import numpy as np
import pytest
from scipy import stats

import coverlab
from coverlab.core.tiles import tiles
from coverlab.spec.plan import plan_of
from support import build

WIDE = {"name": "randint", "low": 0, "high": 10**9}
GROUPS = {"name": "groups", "of": ["normal", "normal"]}
# The 10% trimmed mean of the standard exponential, which a geometric of tiny p nearly is.
EXPONENTIAL = 1 + (0.1 * np.log(0.1) - 0.9 * np.log(0.9)) / 0.8


def planned(population, estimand="mean", n=20, method="percentile"):
    return plan_of({"population": population, "n": n, "estimand": estimand, "methods": [method]})


@pytest.mark.parametrize(
    ("population", "expected"),
    [
        (WIDE, (10**9 - 1) / 2),
        ({**WIDE, "high": 10**15, "loc": 0.5}, 10**15 / 2),
        ({"name": "geom", "p": 1e-9}, 1e9 * EXPONENTIAL),
        ({"name": "dlaplace", "a": 1e-9, "loc": 1e9}, 1e9),
        ({"name": "mixture", "of": [WIDE, {"name": "uniform", "high": 1e9}]}, 5e8),
        ({"name": "mixture", "of": [{"name": "bernoulli"}, {**WIDE, "loc": 10**9}]}, 7e8 + 3 / 16),
    ],
    ids=range(6),
)
def test_the_trimmed_mean_of_a_wide_support_takes_little_memory(population, expected):
    tracemalloc.start()
    try:
        (cell,) = planned(population, "trimmed_mean").cells
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert cell.truth.value == pytest.approx(expected, rel=2e-9)
    assert peak < 200e6


@pytest.mark.parametrize(
    ("name", "options"),
    [("yulesimon", {"alpha": 0.17}), ("poisson", {"mu": 3.5}), ("zipf", {"a": 1.5})],
)
def test_a_discrete_trimmed_mean_is_the_sum_over_its_values(name, options):
    law = getattr(stats, name)(**options)
    values = np.arange(law.ppf(0.9) + 1)
    shares = np.diff(np.clip(law.cdf(values), 0.1, 0.9), prepend=0.1)
    alone = {"name": name, **options}
    for population in (alone, {"name": "mixture", "of": [alone, alone]}):
        trimmed_mean = build("population", population).true_trimmed_mean(0.1)
        assert trimmed_mean == pytest.approx(np.sum(values * shares) / 0.8, rel=1e-9)


def test_a_mixtures_quantile_sees_the_steps_of_a_discrete_part():
    """F is 1/3 from 1 up to 2, and the uniform part then adds 1/6 by 1 + 1/3."""
    parts = [{"name": "yulesimon", "alpha": 2}, {"name": "uniform", "low": 1, "high": 2}]
    assert build("population", {"name": "mixture", "of": parts}).true_quantile(0.5) == (
        pytest.approx(4 / 3)
    )


@pytest.mark.parametrize(
    ("population", "estimand"),
    [
        ({"name": "betabinom", "n": 10**10, "a": 2, "b": 3}, "median"),
        ({"name": "logser", "p": 1 - 1e-12}, "trimmed_mean"),
        ({"name": "mixture", "of": [{"name": "zipf", "a": 2}, {**WIDE, "loc": 1e10}]}, "median"),
    ],
    ids=range(3),
)
def test_a_wide_support_that_scipy_would_write_out_is_refused(population, estimand):
    with pytest.raises(coverlab.InputError, match="too many values"):
        planned(population, estimand)


@pytest.mark.parametrize(
    ("population", "estimand", "method"),
    [
        (
            "bivariate_normal",
            "correlation",
            {"name": "cheap", "scheme": "smoothed", "resamples": 1},
        ),
        ("normal", "median", {"name": "basic", "scheme": "smoothed"}),
        (GROUPS, "mean_difference", {"name": "basic", "scheme": "parametric"}),
        ({**GROUPS, "ratio": 100}, "mean_difference", "basic"),
        ("regression", {"name": "coefficient", "degree": 10}, "basic"),
        ({"name": "multivariate_normal", "mean": [0] * 30}, "eigenvalue_share", "basic"),
    ],
    ids=range(6),
)
def test_a_sample_that_would_fill_memory_is_refused(population, estimand, method):
    assert planned(population, estimand, 100, method).cells[0].rows
    with pytest.raises(coverlab.InputError, match="in memory"):
        planned(population, estimand, 10**7, method)


def test_a_tile_of_a_huge_sample_holds_one_resample():
    assert [len(span) for _, span in tiles(1, 3, 8 * 10**7)] == [1, 1, 1]


@pytest.mark.parametrize(
    "population",
    [
        {"name": "poisson", "mu": 1e19},
        {"name": "binom", "n": 1e19, "p": 0.5},
        {"name": "nbinom", "n": 5, "p": 1e-19},
        {"name": "skellam", "mu1": 1, "mu2": 1e19},
        {"name": "randint", "low": 0, "high": 1e19},
        {"name": "hypergeom", "M": 1e10, "n": 5e9, "N": 10},
        {"name": "nhypergeom", "M": 2e9, "n": 1e9, "r": 10},
        {"name": "geom", "p": 1e-19},  # whose draws NumPy would clip
        {"name": "zipf", "a": 1.05},  # and here redraw
        {
            "name": "mixture",
            "of": ["normal", {"name": "poisson", "mu": 1e19}],
            "weights": [1, 1e-6],
        },
    ],
    ids=lambda population: population["name"],
)
def test_parameters_beyond_the_sampler_are_bad_input(population):
    with pytest.raises(
        coverlab.InputError, match=r"cannot draw from .* Choose less extreme parameters"
    ):
        planned(population)


@pytest.mark.parametrize(
    ("population", "estimand"),
    [
        ({"name": "uniform", "low": -1e308, "high": 1e308}, "mean"),
        ({"name": "lognormal", "sigma": 1e200}, "mean"),
        ({"name": "gamma", "a": 2, "scale": 1e200}, "variance"),
        ({"name": "regression", "x": {"name": "normal", "mean": 1e200}}, "correlation"),
    ],
    ids=range(4),
)
def test_parameters_that_overflow_are_bad_input(population, estimand):
    with pytest.raises(coverlab.InputError, match="Rescale"):
        planned(population, estimand)
