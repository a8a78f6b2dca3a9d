"""True standard errors and sampling distributions."""

import math

import numpy as np
import pytest
from scipy import stats

from coverlab.kinds.distributions.kind import Law
from coverlab.kinds.standard_errors.kind import true_error
from coverlab.scoring import spread_of
from coverlab.spec.cells import Cell, auxiliary_span
from support import setting_of

LOW, HIGH = ({"name": "quantile", "p": p} for p in (0.1, 0.9))
PARETO = {"name": "pareto", "b": 1}
SERIES = {"name": "ar1", "phi": 0.5, "mean": 2, "sd": 3}
LINE = {"name": "regression", "x": {"name": "normal", "sd": 2}, "noise": "laplace"}
QUADRATIC = {"name": "curve_value", "at": 1, "degree": 2}


def cell_of(population, estimand, n):
    return Cell(0, setting_of(population, estimand, n), n)


def t(df):
    return {"name": "t", "df": df}


def groups(*of):
    return {"name": "groups", "of": list(of), "ratio": 2}


def mixture(*of):
    return {"name": "mixture", "of": list(of)}


def exponential_median_of_four():
    """By Rényi's representation it is E1/4 + E2/3 + E3/4."""
    return math.sqrt(1 / 16 + 1 / 9 + 1 / 16)


@pytest.mark.parametrize(
    ("population", "estimand", "n", "expected"),
    [
        ("t3", "mean", 12, 0.5),
        ({"name": "ar1", "phi": 0.5}, "mean", 2, 1.0),
        (groups("normal", "t3"), "mean_difference", 10, 0.5),
        ("uniform", "maximum", 50, math.sqrt(50 / 52) / 51),
        ("uniform", "maximum", 10**6, math.sqrt(10**6 / (10**6 + 2)) / (10**6 + 1)),
        ("exponential", "median", 4, exponential_median_of_four()),
        ("normal", "median", 2, math.sqrt(0.5)),
        ("normal", "median", 3, math.sqrt(1 - math.sqrt(3) / math.pi)),
        ({"name": "normal", "mean": 1e9}, "median", 3, math.sqrt(1 - math.sqrt(3) / math.pi)),
        ("normal", {"name": "variance", "ddof": 1}, 9, 0.5),
        (t(5), {"name": "variance", "ddof": 1}, 3, 5 / 3 * math.sqrt(3)),
        ("normal", "sd", 16, stats.chi(15).std() / 4),
        ("normal", "sd", 1001, stats.chi(1000).std() / math.sqrt(1001)),
        ("normal", "exp_mean", 16, stats.lognorm(0.25).std()),
    ],
)
def test_exact_errors(population, estimand, n, expected):
    error = true_error(cell_of(population, estimand, n))
    assert (error["source"], error["value"]) == ("exact", pytest.approx(expected, rel=1e-6))


def test_t3_median_has_its_known_error():
    assert true_error(cell_of("t3", "median", 11))["value"] == pytest.approx(0.41895, abs=5e-6)


EXACT_LAWS = [
    ({"name": "normal", "mean": 2, "sd": 3}, "mean", 7),
    ({"name": "exponential", "mean": 2}, "mean", 7),
    ({"name": "gamma", "a": 3, "loc": 1, "scale": 2}, "mean", 7),
    ({"name": "bernoulli", "p": 0.2}, "mean", 7),
    ({"name": "normal", "mean": 1, "sd": 0.5}, "exp_mean", 7),
    ({"name": "normal", "sd": 3}, "variance", 7),
    ({"name": "normal", "sd": 3}, {"name": "sd", "ddof": 1}, 7),
    ("exponential", HIGH, 11),
    ("uniform", "maximum", 7),
    (SERIES, "mean", 7),
]


@pytest.mark.parametrize(
    "case",
    [
        *EXACT_LAWS,
        ("laplace", "median", 6),
        (LINE, "coefficient", 12),
        (groups("normal", "exponential"), "median_difference", 5),
        (mixture("normal", "exponential"), "mean", 5),
        ("exponential", HIGH, 8),
        ("exponential", "variance", 8),
        ({"name": "poisson", "mu": 2}, "variance", 8),
    ],
    ids=str,
)
def test_exact_errors_agree_with_simulation(case):
    cell = cell_of(*case)
    simulated = spread_of(cell.batch(range(50_000)).estimate)
    assert true_error(cell)["value"] == pytest.approx(simulated.value, abs=4 * simulated.error)


def distance_from_simulation(cell, law, count=20_000):
    estimates = cell.batch(range(count)).estimate - law.truth
    result = stats.ks_2samp(estimates.round(9), law.values().round(9), method="asymp")
    return result.statistic * math.sqrt(count)


@pytest.mark.parametrize("case", EXACT_LAWS, ids=str)
def test_exact_laws_agree_with_simulation(case):
    law = Law(cell_of(*case), 0.25)
    assert law.simulated is None
    assert distance_from_simulation(law.cell, law) < 1.95  # Kolmogorov's 0.1% point


def test_a_stable_mean_is_drawn_as_one_value():
    cell = cell_of({"name": "stable", "alpha": 1.5, "beta": 1, "loc": 3}, "mean", 20)
    assert distance_from_simulation(cell, Law(cell, 3.0)) < 2.1


def test_simulations_share_no_sample_with_the_study():
    cell = cell_of("laplace", "mean", 5)
    scored = cell.batch(range(1000)).estimate
    assert not np.isin(scored, Law(cell, 0.0).values()).any()
    assert not np.isin(scored, cell.batch(auxiliary_span(1000)).estimate).any()


@pytest.mark.parametrize(
    ("infinite", "finite"),
    [
        tuple(({"name": "groups", "of": ["normal", "exponential"]}, "ratio", n) for n in (2, 3)),
        ((t(2), "mean", 50), (t(2.1), "mean", 50)),
        ((t(4), "variance", 50), (t(4), "sd", 50)),
        (("cauchy", "median", 4), ("cauchy", "median", 5)),
        (("cauchy", "trimmed_mean", 19), ("cauchy", "trimmed_mean", 20)),
        (
            ({"name": "stable", "alpha": 1.9}, "mean", 9),
            ({"name": "stable", "alpha": 2}, "mean", 9),
        ),
        ((mixture("normal", t(2)), "mean", 9), (mixture("normal", t(3)), "mean", 9)),
        (
            (groups("cauchy", "normal"), "median_difference", 4),
            (groups("normal", "cauchy"), "median_difference", 4),
        ),
        (
            (groups("exponential", {"name": "normal", "mean": 5}), "ratio", 9),
            (groups({"name": "normal", "mean": 5}, "exponential"), "ratio", 9),
        ),
        ((LINE, "coefficient", 3), (LINE, "coefficient", 4)),
        ((LINE, QUADRATIC, 5), (LINE, QUADRATIC, 6)),
        ((LINE | {"noise": t(2)}, "coefficient", 9), (LINE | {"noise": t(2)}, "correlation", 9)),
        ((PARETO, HIGH, 10), (PARETO, LOW, 10)),
        (("exponential", "exp_mean", 2), ("exponential", "exp_mean", 3)),
        (("lognormal", "exp_mean", 500), ("lognormal", "variance", 5)),
        (
            ({"name": "geom", "p": 0.1}, "exp_mean", 18),
            ({"name": "geom", "p": 0.1}, "exp_mean", 19),
        ),
        (({"name": "zipf", "a": 3}, "mean", 9), ({"name": "zipf", "a": 3.1}, "mean", 9)),
    ],
    ids=str,
)
def test_the_tails_decide_whether_an_error_is_infinite(infinite, finite):
    error = true_error(cell_of(*infinite))
    assert (error["source"], error["value"]) == ("infinite", math.inf)
    assert true_error(cell_of(*finite))["source"] != "infinite"


@pytest.mark.parametrize("estimand", ["variance", "median"])
def test_formulas_for_independent_values_are_not_used_on_a_series(estimand):
    cell = cell_of(SERIES, estimand, 9)
    assert true_error(cell)["source"] == "simulated"
    assert Law(cell, 0.0).simulated
