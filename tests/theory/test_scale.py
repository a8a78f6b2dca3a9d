"""Cells that overflow, underflow or rounding would decide are refused, and no others."""

import numpy as np
import pytest

import coverlab
from coverlab.spec.plan import plan_of
from support import command


def study(population, estimand, n=20, **others):
    return {"population": population, "n": n, "estimand": estimand, "methods": ["basic"], **others}


def normal(**options):
    return {"name": "normal", **options}


def groups(*of, **options):
    return {"name": "groups", "of": list(of), **options}


def rows(**options):
    return {"name": "multivariate_normal", **options}


def regression(**options):
    return {"name": "regression", **options}


@coverlab.population(truth={"mean": lambda shift: shift, "variance": lambda sd: sd**2})
def designed(rng, n, *, shift=0.0, sd=1.0):
    assert n == 16
    return shift + sd * rng.normal(size=n)


@coverlab.population(truth={"mean": 0.55})
def shuffled(rng, n):
    return rng.permutation(np.linspace(0.1, 1, n))


@coverlab.estimand(truth={"normal": lambda shift: shift})
def shifted_mean(x, *, shift=0.0):
    return shift + x.mean()


EXTREME = [
    ("underflow", normal(sd=1e-100), "variance"),
    ("underflow", normal(sd=1e-170), "mean"),
    ("underflow", normal(mean=-400), "exp_mean"),
    ("underflow", {"name": "lognormal", "mu": -800}, "median"),
    ("underflow", {"name": "gamma", "a": 0.0005}, {"name": "quantile", "p": 0.2}),
    ("underflow", rows(cov=[[1e-170, 0], [0, 1]]), "correlation"),
    ("underflow", {"name": designed, "sd": 1e-100}, "variance"),
    ("overflow", normal(sd=1e100), "sd"),
    ("overflow", normal(mean=400), "exp_mean"),
    ("overflow", {"name": "t", "df": 0.001}, "median"),
    ("overflow", groups("normal", normal(sd=1e200)), "mean_difference"),
    ("overflow", regression(x=normal(sd=1e-30)), {"name": "coefficient", "degree": 6, "term": 6}),
    ("rounding", normal(mean=1e13), "mean"),
    ("rounding", normal(mean=1e20), "variance"),
    ("rounding", normal(mean=1, sd=1e-20), "median"),
    ("rounding", normal(sd=1e-14), "exp_mean"),
    ("rounding", normal(sd=1e-20), "exp_mean"),
    ("rounding", {"name": "ar1", "phi": 0.5, "mean": -1e14}, "trimmed_mean"),
    ("rounding", {"name": "poisson", "mu": 3, "loc": 1e15}, "median"),
    ("rounding", {"name": "poisson", "mu": 3, "loc": 1e20}, "mean"),
    ("rounding", groups(normal(mean=1e15), normal(mean=1e15)), "mean_difference"),
    ("rounding", rows(mean=[1e16, 0]), "correlation"),
    ("rounding", rows(cov=[[1, 0], [0, 1e-20]]), "eigenvalue_share"),
    ("rounding", {"name": "bivariate_normal", "rho": 1 - 1e-14}, "correlation"),
    ("rounding", regression(noise=normal(sd=1e-15)), "coefficient"),
    ("rounding", regression(noise=normal(sd=1e-20)), {"name": "coefficient", "term": 0}),
    ("rounding", {"name": designed, "shift": 1e13}, "mean"),
    ("rounding", {"name": designed, "shift": 1e25}, "mean"),
    ("rounding", "normal", {"name": shifted_mean, "shift": 1e14}),
]


@pytest.mark.parametrize(("cause", "population", "estimand"), EXTREME, ids=range(len(EXTREME)))
def test_an_extreme_scale_is_refused_with_its_cause(cause, population, estimand):
    with pytest.raises(coverlab.InputError, match=f"so {cause} could distort the results"):
        plan_of(study(population, estimand, n=16))


@pytest.mark.parametrize(
    ("population", "estimand"),
    [(normal(mean=1e9), "mean"), ({"name": "uniform", "low": 1e6, "high": 1e6 + 1}, "maximum")],
)
def test_rounding_matters_sooner_in_a_larger_sample(population, estimand):
    assert plan_of(study(population, estimand, n=100)).cells
    with pytest.raises(coverlab.InputError, match="rounding"):
        plan_of(study(population, estimand, n=10**6))


ORDINARY = [
    (normal(mean=1e6), ["mean", "variance", "median"]),
    (normal(sd=[1e-30, 1e-6, 1e9, 1e30]), ["mean", "variance", "sd", "trimmed_mean"]),
    (normal(mean=[-200, 1e-300, 200]), "exp_mean"),
    (["cauchy", {"name": "stable", "alpha": 0.1}], ["median", {"name": "quantile", "p": 0.99}]),
    ({"name": "lognormal", "sigma": [5, 15]}, ["mean", "variance", "median"]),
    ({"name": "gamma", "a": 0.01}, ["mean", "median"]),
    ({"name": "bernoulli", "p": [1e-12, 0.003, 0.5, 0.999]}, ["mean", "variance", "maximum"]),
    ({"name": "randint", "low": 7, "high": 8}, ["mean", "sd", "exp_mean"]),
    (groups({"name": "bernoulli", "p": 1e-6}, "normal"), "mean_difference"),
    (rows(mean=[0, 0, 1e20]), {"name": "correlation", "columns": [1, 2]}),
    (regression(x="cauchy"), {"name": "coefficient", "degree": [1, 5]}),
    (regression(x={"name": "bernoulli", "p": 0.001}), "coefficient"),
    (shuffled, "mean"),
]


@pytest.mark.parametrize(("population", "estimand"), ORDINARY, ids=range(len(ORDINARY)))
def test_an_ordinary_scale_is_planned(population, estimand):
    assert {each.cell.n for each in plan_of(study(population, estimand, [8, 10**5])).cells} == {
        8,
        10**5,
    }


@pytest.mark.parametrize(
    ("population", "estimand"),
    [(normal(mean=1e10), "mean"), (normal(sd=1e-35), "variance"), (normal(mean=220), "exp_mean")],
)
def test_just_within_the_limits_the_rates_are_right(population, estimand):
    cell = {"population": population, "n": study(population, estimand)["n"], "estimand": estimand}
    coverlab.assert_covers("exact", **cell, at_most=0.95, detect=0.008)


def test_the_refusal_names_the_line_and_the_fix(tmp_path):
    text = "n: 20\npopulation: {name: normal, mean: 1e13}\nestimand: mean\nmethods: [basic]"
    (tmp_path / "far.yaml").write_text(text)
    ran = command("run", "far.yaml")
    assert ran.status == 2
    assert "far.yaml:2" in ran.err
    assert "Move the population toward 0" in ran.err
