"""Sandwich standard errors and the restricted wild bootstrap, against their definitions."""

import itertools

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from coverlab.core.samples import Names, Samples
from coverlab.populations.data import finite
from support import on_samples, run, z_score

RNG = np.random.default_rng(17)
UNITS = RNG.permutation(np.repeat(np.arange(8), [3, 4, 5, 6, 7, 9, 12, 14]))
X = np.column_stack([np.ones(60), RNG.lognormal(size=60), RNG.normal(size=8)[UNITS]])
Y = X @ [1, 2, 0.5] + RNG.normal(size=8)[UNITS] + X[:, 1] * RNG.normal(size=60)
FIT = sm.OLS(Y, X).fit()


def apply(method, clustered=True, x=X, term=1, **options):
    columns = tuple(f"x{j}" for j in range(1, x.shape[1]))
    rows, names = np.column_stack([x[:, 1:], Y]), Names((*columns, "y"))
    if clustered:
        rows, names = np.column_stack([UNITS, rows]), Names(("unit", *names.columns), "unit")
    estimand = {"name": "coefficient", "term": term}
    samples = Samples.of(rows[None], names=names)
    return on_samples(samples, finite(rows, names), estimand, method, **options)[0]


def robust(clustered=True, x=X, term=1, **options):
    return apply({"name": "robust_t", **options}, clustered, x, term)


def by_matrices(units, power, x=X):
    """Return the standard error and Satterthwaite's df of the first slope, from n × n matrices."""
    inverse = np.linalg.inv(x.T @ x)
    left, columns = np.eye(len(x)) - x @ inverse @ x.T, []
    for rows in (units == g for g in np.unique(units)):
        values, vectors = np.linalg.eigh(left[rows][:, rows])
        root = vectors * np.where(values > 1e-9, np.abs(values) ** -power, 0) @ vectors.T
        columns.append(left[:, rows] @ root @ x[rows] @ inverse[1])
    q = np.array(columns) @ np.array(columns).T
    return np.linalg.norm(np.array(columns) @ Y), np.trace(q) ** 2 / np.trace(q @ q)


@pytest.mark.parametrize("errors", ["hc0", "hc1", "hc2", "hc3"])
@pytest.mark.parametrize("clustered", [False, True])
def test_heteroscedastic_errors_are_those_of_statsmodels(errors, clustered):
    found, expected = robust(clustered, errors=errors, df="residual"), FIT.get_robustcov_results
    limits = expected(errors.upper(), use_t=True).conf_int()[1]
    assert [found.lower[0], found.upper[0]] == pytest.approx(limits, rel=1e-10)


def test_classical_errors_and_hc4():
    found = robust(errors="classical")
    assert [found.lower[0], found.upper[0]] == pytest.approx(FIT.conf_int()[1], rel=1e-10)
    h = FIT.get_influence().hat_matrix_diag
    terms = np.linalg.pinv(X)[1] ** 2 * FIT.resid**2 / (1 - h) ** np.minimum(4, 60 * h / 3)
    assert robust(errors="hc4").se == pytest.approx(np.sqrt(terms.sum()), rel=1e-10)


def test_clustered_errors_are_those_of_statsmodels():
    stata = FIT.get_robustcov_results("cluster", groups=UNITS)
    found = robust(errors="cr1s", df="clusters")
    assert [found.lower[0], found.upper[0]] == pytest.approx(stata.conf_int()[1], rel=1e-10)
    cr0 = FIT.get_robustcov_results("cluster", groups=UNITS, use_correction=False).bse[1]
    assert robust(errors="cr0").se == pytest.approx(cr0, rel=1e-10)
    assert robust(errors="cr1").se == pytest.approx(cr0 * np.sqrt(8 / 7), rel=1e-10)
    others = [sm.OLS(Y[g != UNITS], X[g != UNITS]).fit().params[1] for g in range(8)]
    jackknife = np.sqrt(7 / 8 * np.sum((others - FIT.params[1]) ** 2))
    assert robust(errors="jackknife").se == pytest.approx(jackknife, rel=1e-10)


@pytest.mark.parametrize(
    ("options", "units", "power"),
    [
        ({}, UNITS, 0.5),
        ({"errors": "cr3"}, UNITS, 1),
        ({"errors": "cr0"}, UNITS, 0),
        ({"clustered": False}, np.arange(60), 0.5),
        ({"x": np.column_stack([X[:, :2], np.eye(8)[UNITS, 1:]])}, UNITS, 0.5),  # fixed effects
    ],
)
def test_satterthwaites_interval_is_that_of_the_full_matrices(options, units, power):
    found, (error, df) = robust(**options), by_matrices(units, power, options.get("x", X))
    assert (found.upper - found.lower) / 2 == pytest.approx(stats.t.ppf(0.975, df) * error, 1e-9)


@pytest.mark.parametrize(
    "method",
    [
        *({"name": "robust_t", "errors": x} for x in ("hc0", "hc3", "cr1", "cr2", "jackknife")),
        "wild_restricted",
        {"name": "percentile", "scheme": "wild"},
        {"name": "bootstrap_t", "scheme": "wild_cluster"},
    ],
    ids=str,
)
def test_an_estimate_that_rests_on_one_row_is_a_failure(method):
    found = apply(method, x=np.column_stack([X, np.arange(60) == 0]), term=3)
    assert np.isnan(found.lower[0])
    assert found.note[0]


@pytest.mark.parametrize("method", ["robust_t", "wild_restricted"])
def test_one_treated_cluster_and_collinear_predictors_are_failures(method):
    assert (
        "of leverage 1" in apply(method, x=np.column_stack([X[:, :2], UNITS == 3]), term=2).note[0]
    )
    found = apply(method, x=np.column_stack([X, X[:, 1] + X[:, 2]]))
    assert np.isnan(found.lower[0])
    assert "no value" in found.note[0]


def restricted_p_value(null):
    """Refit under each of the 256 patterns of signs."""

    def t(y):
        fit = sm.OLS(y, X).fit(cov_type="cluster", cov_kwds={"groups": UNITS})
        return abs(fit.params[1] - null) / fit.bse[1]

    residuals = sm.OLS(Y - null * X[:, 1], X[:, [0, 2]]).fit().resid
    signs = np.array(list(itertools.product([-1, 1], repeat=8)))[
        :128, UNITS
    ]  # the rest mirror them
    return np.mean([t(Y + (each - 1) * residuals) for each in signs] >= t(Y) * (1 - 1e-10))


def test_the_restricted_limits_are_where_the_enumerated_p_value_falls():
    found = apply({"name": "wild_restricted", "weights": "rademacher"}, level=0.9)
    for limit, outward in ((found.lower[0], -1e-6), (found.upper[0], 1e-6)):
        assert restricted_p_value(limit - outward) > 0.1 >= restricted_p_value(limit + outward)


def test_five_clusters_need_webbs_weights():
    study = {"population": {"name": "clustered", "icc": 0.5, "x_icc": 0.5}, "n": 5}
    methods = ["wild_restricted", {"name": "wild_restricted", "weights": "rademacher"}]
    study |= {"estimand": "coefficient", "methods": methods, "replications": 300, "resamples": 399}
    webb, signs = run(study).summary.width_median
    assert np.isfinite(webb)
    assert signs == np.inf  # two of the 32 patterns tie with the sample


def test_few_clusters_miss_as_in_an_independent_simulation():
    """The design of Cameron, Gelbach and Miller (2008); the rates are from 10,000 replications."""
    population = {"name": "clustered", "size": 30, "icc": 0.5, "x_icc": 0.5}
    kinds = {"name": "robust_t", "errors": ["classical", "cr1s", "jackknife"], "df": "normal"}
    study = {"population": population, "n": 10, "estimand": "coefficient", "resamples": 399}
    study |= {
        "methods": [kinds, "wild_restricted"],
        "tests": {"name": "wild_restricted", "value": 1},
    }
    results = run(study | {"replications": 6000})
    for rate, expected in zip(
        1 - results.summary.coverage, [0.492, 0.139, 0.088, 0.057], strict=True
    ):
        assert abs(z_score(rate, 6000, expected, 10_000)) < 3.5
    assert results.tests.rejection[0] == pytest.approx(rate, abs=0.002)
    assert results.tests.null_true[0]


def test_two_groups_cover_as_exact_theory_says():
    """27 controls of sd 0.5 and 3 treated of sd 1 (Imbens and Kolesár 2016)."""
    population = {"name": "groups", "of": [{"name": "normal", "sd": 0.5}, "normal"], "ratio": 0.111}
    methods = [{"name": "robust_t", "errors": ["hc0", "hc3"], "df": "normal"}, "robust_t"]
    study = {"population": population, "n": 27, "estimand": "mean_difference", "methods": methods}
    found = run(study | {"replications": 40_000}).summary.coverage
    for rate, exact in zip(found, [0.76836, 0.87176, 0.94678], strict=True):
        assert abs(z_score(rate, 40_000, exact)) < 3.5
