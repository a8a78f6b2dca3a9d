"""Effect sizes, estimands of named columns, and their classical intervals."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.stats.proportion import confint_proportions_2indep

from coverlab.core.samples import Samples, leaving_out
from coverlab.core.streams import Streams
from coverlab.estimands.estimator import replicates_of
from coverlab.estimands.expansion import numerical_expansion
from support import build, on_samples, plainly, run, setting_of, z_score


def groups(first, second, **options):
    return {"name": "groups", "of": [first, second], **options}


COUNTS = groups({"name": "poisson", "mu": 4}, {"name": "poisson", "mu": 3}, ratio=1.5)
BINARY = groups({"name": "bernoulli", "p": 0.6}, {"name": "bernoulli", "p": 0.4}, ratio=1.5)
TIED = {"name": "regression", "x": {"name": "poisson", "mu": 2}, "noise": "bernoulli"}
MEDIATION = {"name": "mediation", "a": 0.4, "b": 0.7, "direct": 0.2}
LINEAR = {"name": "regression", "predictors": ["exponential", "uniform"], "coefficients": [1, 2, 3]}


def cohens_d(x, y):
    return stats.ttest_ind(x, y).statistic * np.sqrt(1 / len(x) + 1 / len(y))


def paths(rows):
    ones = sm.add_constant(rows)
    return sm.OLS(rows[:, 1], ones[:, :2]).fit(), sm.OLS(rows[:, 2], ones[:, :3]).fit()


CASES = [
    ("cohens_d", COUNTS, cohens_d),
    ("auc", COUNTS, lambda x, y: stats.mannwhitneyu(x, y).statistic / len(x) / len(y)),
    ("odds_ratio", BINARY, lambda x, y: x.mean() / (1 - x.mean()) * (1 - y.mean()) / y.mean()),
    (
        {"name": "quantile_difference", "p": 0.8},
        COUNTS,
        lambda x, y: np.quantile(x, 0.8) - np.quantile(y, 0.8),
    ),
    ("spearman", TIED, lambda x: stats.spearmanr(x).statistic),
    ("indirect_effect", MEDIATION, lambda x: paths(x)[0].params[1] * paths(x)[1].params[2]),
    ("paired_difference", TIED, lambda x: np.mean(x[:, 0] - x[:, 1])),
    ({"name": "sd", "column": "M"}, MEDIATION, lambda x: np.std(x[:, 1])),
]
each_case = pytest.mark.parametrize(
    ("entry", "population", "plain"), CASES, ids=lambda x: str(x)[:20]
)


def parts(entry, population, n=30, count=3):
    samples = build("population", population).replications(0, n, range(count))
    return setting_of(population, entry, n).estimator, samples


@each_case
def test_the_estimate_its_replicates_and_its_jackknife(entry, population, plain):
    estimand, samples = parts(entry, population)
    assert estimand.estimate(samples)[0] == pytest.approx(plain(*(x[0] for x in samples.groups)))
    drawn = build("scheme", "iid").draw(samples, Streams.named(1).children(range(3)), range(70))
    found, expected = (
        f(estimand, drawn, estimand.se is not None) for f in (replicates_of, plainly)
    )
    np.testing.assert_allclose(found.values, expected.values, rtol=1e-9, atol=1e-12)
    if estimand.se is not None:
        np.testing.assert_allclose(found.errors, expected.errors, rtol=1e-8)
    without = (leaving_out(samples, g, range(n)) for g, n in enumerate(samples.sizes))
    expected = np.hstack([plainly(estimand, each).values for each in without])
    np.testing.assert_allclose(estimand.jackknife(samples), expected, rtol=1e-9, atol=1e-12)


@each_case
def test_weights_and_derivatives(entry, population, plain):
    estimand, samples = parts(entry, population)
    equal = np.tile(np.repeat(1 / np.array(samples.sizes), samples.sizes), (3, 1, 1))
    if "quantile" not in str(entry):
        np.testing.assert_allclose(
            estimand.weighted(samples, equal)[:, 0], estimand.estimate(samples)
        )
    if estimand.expansion:
        found, expected = (
            estimand.expansion(samples),
            numerical_expansion(estimand.weighted, samples),
        )
        for name in ("effects", "bias", "curvature"):
            np.testing.assert_allclose(getattr(found, name), getattr(expected, name), 1e-4, 1e-8)


@pytest.mark.parametrize(
    ("entry", "population"),
    [
        *(case[:2] for case in CASES if case[0] != "spearman"),
        ("auc", groups("lognormal", "exponential")),
        ("auc", groups({"name": "uniform", "high": 3}, {"name": "poisson", "mu": 1})),
        ("auc", groups("normal", {"name": "mixture", "of": ["exponential", "bernoulli"]})),
        ("cohens_d", groups({"name": "normal", "mean": 3, "sd": 3}, "exponential", ratio=2)),
        ("spearman", {"name": "clustered", "slope": 0.7, "size": 2}),
        ({"name": "indirect_effect", "columns": ["y", "m", "x"]}, MEDIATION),
        ({"name": "coefficient", "term": "x2"}, LINEAR | {"power": 1}),
        ({"name": "coefficient", "term": "intercept", "columns": ["x1", "y"]}, LINEAR),
        ({"name": "coefficient", "term": "y", "response": "m"}, MEDIATION),
        ({"name": "median", "column": "x1"}, LINEAR),
        ({"name": "variance", "column": "y"}, LINEAR | {"growth": 1}),
    ],
    ids=str,
)
def test_true_values_are_the_limits_of_the_estimates(entry, population):
    estimand, samples = parts(entry, population, 4000, 60)
    estimates, truth = estimand.estimate(samples), setting_of(population, entry, 4000).exact_truth()
    assert abs(estimates.mean() - truth) <= 4 * stats.sem(estimates) + 1e-12


def classical(method, entry, population, *values):
    samples = Samples.of(*(np.array(each)[None] for each in values))
    found, _ = on_samples(samples, build("population", population), entry, method)
    return [found.lower[0], found.upper[0]]


@pytest.mark.parametrize("counts", [(56, 70, 48, 80), (9, 10, 3, 10), (10, 10, 0, 20)])
def test_two_proportions_as_in_statsmodels(counts):
    values = [np.arange(n) < k for k, n in (counts[:2], counts[2:])]
    for ours, theirs in (("newcombe", "newcomb"), ("agresti_caffo", "agresti-caffo")):
        expected = confint_proportions_2indep(*counts, method=theirs)
        assert classical(ours, "mean_difference", BINARY, *values) == pytest.approx(expected)
    woolf = classical("woolf", "odds_ratio", BINARY, *values)
    if counts[2]:
        expected = confint_proportions_2indep(*counts, method="logit", compare="odds-ratio")
        assert woolf == pytest.approx(expected)
    else:
        assert np.isnan(woolf).all()


def test_delong_sobel_and_the_noncentral_t():
    x, y = (each[0] for each in parts("auc", COUNTS)[1].groups)
    wins = (np.sign(x[:, None] - y) + 1) / 2
    error = np.sqrt(wins.mean(1).var(ddof=1) / len(x) + wins.mean(0).var(ddof=1) / len(y))
    assert classical("delong", "auc", COUNTS, x, y) == pytest.approx(
        stats.norm.interval(0.95, wins.mean(), error), rel=1e-10
    )
    for shift in (0, 40):
        centres = np.divide(
            classical("noncentral_t", "cohens_d", COUNTS, x + shift, y), 1 / 18**0.5
        )
        below = stats.nct.cdf(stats.ttest_ind(x + shift, y).statistic, 73, centres)
        assert below == pytest.approx([0.975, 0.025], abs=1e-10)
    rows = parts("indirect_effect", MEDIATION)[1].values[0]
    a, b = paths(rows)
    error = np.hypot(a.params[1] * b.bse[2], b.params[2] * a.bse[1])
    assert classical("sobel", "indirect_effect", MEDIATION, rows) == pytest.approx(
        stats.norm.interval(0.95, a.params[1] * b.params[2], error), rel=1e-10
    )


def test_exact_coverage_of_two_proportions_and_counted_failures_of_the_odds_ratio():
    population = groups({"name": "bernoulli", "p": 0.3}, {"name": "bernoulli", "p": 0.1})
    study = {"population": population, "n": 10, "estimand": ["mean_difference", "odds_ratio"]}
    resampled = [{"name": "percentile", "scheme": ["iid", "bayesian", "parametric"]}]
    study |= {"methods": ["agresti_caffo", "newcombe", "woolf", *resampled], "resamples": 199}
    summary = run(study | {"replications": 2000}).summary
    assert summary.exact_coverage[:2].tolist() == pytest.approx([0.96834, 0.95292], abs=5e-6)
    (failed,) = summary[summary.estimand == "odds_ratio"].failed.unique()
    assert abs(z_score(failed, 2000, 1 - (1 - 0.3**10 - 0.7**10) * (1 - 0.9**10))) < 3.5


def test_a_paired_difference_takes_the_methods_of_a_mean():
    study = {"population": {"name": "bivariate_normal", "rho": 0.8}, "n": 6, "replications": 8000}
    methods = ["student_t", "exact", "robust_t", "hall_t", {"name": "beta_t", "resamples": 39}]
    summary = run(study | {"estimand": "paired_difference", "methods": methods}).summary
    assert abs(z_score(summary.coverage[0], 8000, 0.95)) < 3.5
    assert summary.width_mean[:3].tolist() == pytest.approx([summary.width_mean[0]] * 3)


@pytest.mark.parametrize(("entry", "population"), [("auc", COUNTS), ("spearman", TIED)])
def test_ties_are_not_taken_for_rounding(entry, population):
    population = population | ({"truth": {"spearman": 0.9}} if entry == "spearman" else {})
    study = {"population": population, "n": 20, "estimand": entry, "methods": "percentile"}
    assert run(study | {"replications": 20}).summary.failed[0] == 0
