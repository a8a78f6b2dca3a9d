"""Populations of rows and groups: what they draw, their true values, and what is refused."""

import math

import pytest

import coverlab
from coverlab.core.parts import definition_of
from coverlab.errors import InputError
from coverlab.populations.regression import Regression
from support import build, run, z_score

COV = [[4, 1, -1], [1, 2, 0.5], [-1, 0.5, 1]]
NORMAL = {"name": "multivariate_normal", "mean": [1, 2, 3], "cov": COV}
CURVED = {
    "name": "regression",
    "coefficients": [1, -2, 0.5],
    "x": {"name": "gamma", "a": 6},
    "noise": "exponential",
    "growth": 0.7,
}
GROUPS = {"name": "groups", "of": ["lognormal", {"name": "exponential", "mean": 2}], "ratio": 0.5}


@pytest.mark.parametrize(
    ("population", "estimand"),
    [
        ({"name": "bivariate_normal", "rho": -0.6}, "correlation"),
        (NORMAL, {"name": "correlation", "columns": [3, 1]}),
        (NORMAL, {"name": "ratio", "columns": [3, 2]}),
        (NORMAL, "eigenvalue_share"),
        (NORMAL, {"name": "eigenvector", "variable": 3}),
        (NORMAL, {"name": "eigenvector", "component": 2, "variable": 2}),
        (NORMAL, {"name": "coefficient", "term": 2}),
        (NORMAL, {"name": "coefficient", "term": 0, "columns": [3, 1]}),
        (NORMAL, {"name": "curve_value", "at": 2, "columns": [1, 2], "fit": "loess"}),
        (CURVED, "correlation"),
        (CURVED, "ratio"),
        (CURVED, "eigenvalue_share"),
        (CURVED, {"name": "coefficient", "term": 0, "degree": 2}),
        (CURVED, {"name": "coefficient", "term": 3, "degree": 3}),
        (CURVED, {"name": "curve_contrast", "at": [4, 7], "weights": [-1, 2], "degree": 2}),
        (GROUPS, "mean_difference"),
        (GROUPS, "median_difference"),
        (GROUPS, "ratio"),
    ],
    ids=str,
)
def test_large_samples_close_in_on_the_exact_value(population, estimand):
    population, estimand = build("population", population), build("estimand", estimand)
    estimand.check(population, 10_000)
    estimates = estimand.estimator.estimate(population.replications(0, 10_000, range(40)))
    error = estimates.std(ddof=1) / math.sqrt(40)
    assert estimates.mean() == pytest.approx(estimand.truth(population), abs=4 * error)


def test_a_wrong_model_shows_as_bias():
    population, line = (
        build("population", CURVED),
        build("estimand", {"name": "curve_value", "at": 6}),
    )
    assert line.truth(population) == 7
    # The best line passes through the means: 7 + 0.5 × var(x) at x = 6.
    assert line.estimator.estimate(population.replications(0, 100_000, range(1))) == pytest.approx(
        10, 0.01
    )


@pytest.mark.parametrize(("ratio", "sizes"), [(1, (15, 15)), (0.5, (15, 8)), (0.01, (15, 2))])
def test_group_sizes(ratio, sizes):
    population = build("population", GROUPS | {"ratio": ratio})
    assert population.replications(0, 15, range(1)).sizes == sizes


def test_a_default_draws_the_same_as_its_value():
    written = {"name": "multivariate_normal", "mean": [0, 0], "cov": [[1, 0], [0, 1]]}
    assert build("population", written).identity == build("population", written["name"]).identity


@coverlab.population(truth={"mean": lambda shift: shift})
def shifted(rng, n, *, shift=5.0):
    return rng.normal(shift, size=n)


@coverlab.population(truth={"correlation": math.sqrt(0.5)})
def pairs(rng, n):
    return rng.normal(size=(n, 2)).cumsum(axis=1)


@coverlab.population(truth={"mean_difference": -1.0})
def arms(rng, n):
    return rng.normal(size=n), rng.normal(1, 3, size=2 * n)


@pytest.mark.parametrize(
    ("population", "estimand", "method"),
    [
        (pairs, "correlation", "fisher_z"),
        (arms, "mean_difference", "welch_t"),
        (
            {"name": "regression", "x": shifted, "noise": shifted},
            {"name": "coefficient", "term": 0},
            {"name": "exact", "assume": "normal"},
        ),
        ({"name": "regression", "x": "exponential"}, {"name": "coefficient", "degree": 3}, "exact"),
    ],
)
def test_normal_theory_covers_on_normal_data_and_plugins(population, estimand, method):
    cell = {"population": population, "n": 12, "estimand": estimand}
    coverlab.assert_covers(method, **cell, at_most=0.95, detect=0.015)


@pytest.mark.parametrize(
    ("population", "estimand", "message"),
    [
        ({"name": "bivariate_normal", "rho": 1}, "correlation", "must be below 1"),
        (NORMAL | {"mean": [0, 0]}, "eigenvalue_share", "mean has 2 values and cov has 3 rows"),
        (NORMAL | {"cov": [[1, 0, 0], [0, 1, 0]]}, "eigenvalue_share", "square"),
        ({"name": NORMAL["name"], "cov": [[1, 2], [2, 1]]}, "correlation", "positive definite"),
        ({"name": NORMAL["name"], "cov": [[1, 0.5], [0, 1]]}, "correlation", "symmetric"),
        (NORMAL, "correlation", "two variables, not 3"),
        (NORMAL, {"name": "correlation", "columns": [1, 4]}, "no column 4"),
        (NORMAL, {"name": "correlation", "columns": [1, 1]}, "twice"),
        (NORMAL, {"name": "coefficient", "degree": 2}, "two variables"),
        (NORMAL, {"name": "eigenvector", "variable": 4}, "no variable 4"),
        ("normal", "correlation", "rows of several variables"),
        ("bivariate_normal", "mean", "a single variable"),
        ("bivariate_normal", "ratio", "does not exist"),
        ("bivariate_normal", "eigenvector", "tied"),
        ({"name": "bivariate_normal", "rho": -0.5}, "eigenvector", "toward"),
        ({"name": "regression", "noise": "cauchy"}, "coefficient", "needs a mean"),
        ({"name": "regression", "x": "cauchy"}, "correlation", "does not exist"),
        ({"name": "regression", "x": "bivariate_normal"}, "coefficient", "single variable"),
        ("regression", {"name": "coefficient", "term": 2}, "terms 0 to 1"),
        ("regression", {"name": "coefficient", "degree": 9}, "needs more than 10 rows"),
        ("regression", {"name": "curve_value", "at": 0, "span": 0.5}, "fit: loess"),
        ("regression", {"name": "curve_value", "at": 0, "fit": "loess", "span": 0.2}, "span"),
        ("regression", {"name": "curve_contrast", "at": [0, 1], "weights": [1]}, "length"),
        ({"name": "groups", "of": ["normal"]}, "mean_difference", "Give two"),
        ({"name": "groups", "of": ["regression"] * 2}, "mean_difference", "single variable"),
        ({"name": "groups", "of": ["cauchy"] * 2}, "mean_difference", "does not exist"),
    ],
    ids=str,
)
def test_bad_input_is_refused_with_its_cause(population, estimand, message):
    with pytest.raises(InputError, match=message):
        run({"population": population, "n": 10, "estimand": estimand, "methods": ["percentile"]})


def test_bootstrap_t_leaves_the_range_of_a_correlation_unless_transformed():
    """The expected rates are from a separate NumPy simulation; its errors are those of 23,000."""
    methods = ["bootstrap_t", {"name": "bootstrap_t", "transform": "fisher_z"}]
    study = {"population": {"name": "bivariate_normal", "rho": 0.5}, "n": 15, "methods": methods}
    plain, fisher = run(
        study | {"estimand": "correlation", "replications": 6000}
    ).summary.itertuples()
    for rate, expected in (
        (plain.coverage, 0.966),
        (plain.out_of_range, 0.297),
        (fisher.coverage, 0.946),
    ):
        assert abs(z_score(rate, 6000, expected, 23_000)) < 3
    assert fisher.out_of_range == 0


@pytest.mark.parametrize("mean", [lambda shift: shift, lambda **given: given.get("shift", 0.0)])
def test_a_plugins_noise_is_centred_at_the_mean_that_its_options_give(mean):
    @coverlab.population(truth={"mean": mean})
    def shifted(rng, n, *, shift: float = 0.0, unused: float = 1.0):
        return [shift] * n

    population = Regression(coefficients=(0.0,), noise=definition_of(shifted).build(shift=3.0))
    assert not population.example().values[:, :, 1].any()
