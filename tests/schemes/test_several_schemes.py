"""Every scheme on rows and groups, and the fit of the multivariate normal."""

import numpy as np
import pytest

from coverlab.core.samples import Samples
from coverlab.core.streams import Streams
from coverlab.spec.cells import Cell
from coverlab.spec.plan import plan_of
from coverlab.trials.trials import SharedTrials
from support import build, intervals, limits, setting_of, shared_trials

ROWS = {
    "name": "multivariate_normal",
    "mean": [3, 5, 1],
    "cov": [[4, 1.5, 1], [1.5, 2, 0.5], [1, 0.5, 1]],
}
GROUPS = {
    "name": "groups",
    "of": [{"name": "normal", "mean": 4}, {"name": "exponential", "mean": 3}],
    "ratio": 2,
}
ANYWHERE = [
    "iid",
    "parametric",
    "smoothed",
    "bayesian",
    {"name": "m_out_of_n", "m": 60},
    {"name": "subsampling", "m": 40},
    *({"name": name, "length": 2} for name in ("moving_block", "circular_block", "stationary")),
]
CELLS = [
    (ROWS, {"name": "correlation", "columns": [1, 2]}),
    (ROWS, "eigenvector"),
    (ROWS, "coefficient"),
    (GROUPS, "ratio"),
    (GROUPS, "mean_difference"),
    (GROUPS, "median_difference"),
]


def prepared(scheme, population, estimand, n):
    setting = setting_of(population, estimand, n)
    return build("scheme", scheme).bind(setting), Cell(0, setting, n)


@pytest.mark.parametrize(("population", "estimand"), CELLS, ids=lambda x: str(x)[:25])
@pytest.mark.parametrize("scheme", ANYWHERE, ids=str)
def test_a_scheme_s_replicates_have_the_estimator_s_spread(scheme, population, estimand):
    scheme, cell = prepared(scheme, population, estimand, 300)
    true_se = cell.batch(range(1000)).estimate.std()
    trials = SharedTrials(cell.batch(range(24))).using(scheme, 60)
    moved = trials.replicates - trials.centre[:, None]
    # Each side has a Monte Carlo error of 2 to 4%, and subsampling is 7% short at m/n = 0.13.
    assert np.sqrt(np.mean(moved**2)) == pytest.approx(true_se, rel=0.15)


def test_parametric_draws_have_the_sample_s_mean_and_covariance():
    scheme, cell = prepared("parametric", ROWS, "eigenvalue_share", 8)
    samples = cell.batch(range(1)).samples
    rows = scheme.draw(samples, Streams.named(0), range(20_000)).as_samples().values.reshape(-1, 3)
    covariance = np.cov(samples.values[0].T, ddof=0)
    sds = np.sqrt(np.diag(covariance))
    assert (np.abs(rows.mean(axis=0) - samples.values[0].mean(axis=0)) < 4 * sds / 400).all()
    assert (np.abs(np.cov(rows.T) - covariance) < 4 * np.sqrt(2) * np.outer(sds, sds) / 400).all()
    assert scheme.centre(samples, cell.setting) == pytest.approx(cell.estimand.estimate(samples))


def test_parametric_bootstrap_finds_the_standard_error_of_fisher_s_z():
    scheme, cell = prepared(
        "parametric", {"name": "bivariate_normal", "rho": 0.707}, "correlation", 100
    )
    z = np.arctanh(SharedTrials(cell.batch(range(20))).using(scheme, 2000).replicates)
    assert z.std(axis=1, ddof=1).mean() == pytest.approx(97**-0.5, rel=4 / np.sqrt(2 * 40_000))


@pytest.mark.parametrize(("shift", "factor"), [(1e9, 1), (0, 1e30), (0, 1e-30)])
def test_parametric_follows_shifts_and_factors(shift, factor):
    scheme, cell = prepared("parametric", ROWS, "coefficient", 20)
    data = np.round(cell.batch(range(1)).samples.values * 1024) / 1024
    expected, found = (
        shared_trials(Samples.of(each), "coefficient").using(scheme, 50)
        for each in (data, data * factor + shift)
    )
    np.testing.assert_allclose(found.deviations, expected.deviations, atol=1e-6)


def test_rows_on_a_line_have_no_normal_fit():
    line = Samples.of(np.arange(10.0)[None, :, None] * [1, 0.3])
    method = {"name": "basic", "scheme": "parametric"}
    found = intervals(line, method, "coefficient", family="bivariate_normal", resamples=39)
    assert np.isnan(found.lower[0])
    assert found.note[0]


@pytest.mark.parametrize("scheme", ["parametric", "smoothed", "bayesian"])
def test_every_scheme_keeps_an_eigenvector_s_sign(scheme):
    scheme, cell = prepared(scheme, {"name": "bivariate_normal", "rho": -0.9}, "eigenvector", 60)
    trials = SharedTrials(cell.batch(range(10))).using(scheme, 100)
    assert np.abs(trials.replicates - trials.estimate[:, None]).max() < 0.25
    assert trials.centre == pytest.approx(trials.estimate, abs=0.01)


@pytest.mark.parametrize("method", ["percentile", {"name": "double", "inner": 49}, "hulc"], ids=str)
def test_an_eigenvectors_interval_does_not_depend_on_the_direction_that_fixes_its_sign(method):
    rows = np.random.default_rng(1).multivariate_normal([0, 0], [[1, -0.8], [-0.8, 1]], (1, 60))
    estimands = [{"name": "eigenvector", "toward": toward} for toward in ([1, 1], [-1, 1])]
    samples, family = Samples.of(rows), "bivariate_normal"
    found = [limits(samples, method, each, resamples=199, family=family) for each in estimands]
    assert found[0] == pytest.approx(found[1])
    assert found[0][0] < build("estimand", estimands[0]).estimate(samples) < found[0][1] < 0


def test_exact_is_refused_for_a_regression_of_x_on_y():
    population = {"name": "regression", "x": "exponential", "noise": "norm"}
    estimands = ["coefficient", {"name": "coefficient", "columns": [2, 1]}]
    plan = plan_of({"population": population, "n": 9, "estimand": estimands, "methods": "exact"})
    assert [len(cell.rows) for cell in plan.cells] == [1, 0]
