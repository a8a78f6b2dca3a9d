"""The parametric bootstrap's fits, draws, centres and accelerations."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import linalg, optimize, special, stats

import coverlab
from coverlab.core.samples import Samples
from coverlab.populations.autoregressive import Ar1Fit
from support import build, intervals, limits, run, shared_trials, trials_of, z_score

X = np.array([0.3, 0.1, 0.9, 4.0, 2.5, 0.2, 0.4, 1.1, 7.0, 0.6, 0.8])
BINARY = (X > 1).astype(float)


def trials_under(population, data, estimand="mean", resamples=4000, **options):
    shared = shared_trials(data, estimand)
    setting = replace(shared.batch.setting, population=build("population", population))
    scheme = build("scheme", {"name": "parametric", **options}).bind(setting)
    return shared.using(scheme, resamples)


def drawn(trials):
    streams = trials.resampling().streams
    return trials.scheme.draw(trials.samples, streams, range(trials.count)).as_samples().values


FITS = [
    ("normal", X, {}, stats.norm(*stats.norm.fit(X))),
    ("exponential", X, {}, stats.expon(*stats.expon.fit(X, floc=0))),
    ("lognormal", X, {}, stats.lognorm(*stats.lognorm.fit(X, floc=0))),
    ({"name": "uniform", "low": -1, "high": 9}, X, {}, stats.uniform(-1, 8)),
    ("exponential", X, {"family": "uniform"}, stats.uniform(0, 7)),
    ("exponential", X, {"family": "uniform", "low": -2}, stats.uniform(-2, 9)),
    ("exponential", X, {"family": "gamma"}, stats.gamma(*stats.gamma.fit(X, floc=0))),
    ({"name": "gamma", "a": 2, "loc": -1}, X, {}, stats.gamma(*stats.gamma.fit(X, floc=-1))),
    ({"name": "pareto", "b": 3}, X / 9 + 1, {}, stats.pareto(1 / np.log(X / 9 + 1).mean())),
    ("laplace", X, {}, stats.laplace(*stats.laplace.fit(X))),
    ("bernoulli", BINARY, {}, stats.bernoulli(4 / 11)),
    ({"name": "poisson", "mu": 2}, np.rint(X), {}, stats.poisson(np.rint(X).mean())),
]


@pytest.mark.parametrize(("population", "data", "options", "model"), FITS, ids=range(len(FITS)))
def test_draws_and_centres_are_the_fitted_models(population, data, options, model):
    values = drawn(trials_under(population, data, resamples=2000, **options)).ravel()
    points = model.ppf([0.02, 0.2, 0.5, 0.8, 0.98])
    shares = (values[:, None] <= points).mean(axis=0)
    assert shares == pytest.approx(model.cdf(points), abs=4 * 0.5 / np.sqrt(values.size))
    for estimand in ("mean", "median"):
        centre = trials_under(population, data, estimand, **options).centre
        assert centre == pytest.approx(getattr(model, estimand)())


@pytest.mark.parametrize("values", [X, X[:3], X[:4], np.cumsum(X), X * (-1) ** np.arange(11)])
def test_the_ar1_fit_maximises_the_likelihood_about_the_mean(values):
    def loss(point):
        phi, sd = np.tanh(point[0]), np.exp(point[1])
        covariance = linalg.toeplitz(phi ** np.arange(len(values))) * sd**2 / (1 - phi**2)
        return -stats.multivariate_normal.logpdf(values - values.mean(), cov=covariance)

    best = optimize.minimize(loss, [0, np.log(values.std())]).x
    expected = [values.mean(), np.exp(best[1]), np.tanh(best[0])]
    assert Ar1Fit().fit(values[None])[0] == pytest.approx(expected, rel=1e-4)


def test_ar1_resamples_are_stationary():
    data = np.cumsum(X)
    ((_, sd, phi),) = Ar1Fit().fit(data[None])
    values = drawn(trials_under({"name": "ar1", "phi": 0.5}, data, resamples=20_000))
    expected = linalg.toeplitz(phi ** np.arange(11)) * sd**2 / (1 - phi**2)
    assert np.cov(values.T) == pytest.approx(expected, abs=4 * 0.01 * expected[0, 0])


def test_the_normal_bootstrap_t_is_students():
    found = limits(X, {"name": "bootstrap_t", "scheme": "parametric"}, resamples=199_999)
    assert found == pytest.approx(limits(X, "student_t"), abs=0.02)


def test_pivots_are_centred_on_the_models_value():
    """A normal fit's median is the mean, so pivots about the sample's median would be far off."""
    trials = trials_under("normal", X, "median", resamples=1999)
    low, high = np.sort(trials.replicates[0])[[49, -50]]
    basic = limits(X, {"name": "basic", "scheme": "parametric"}, "median")
    assert basic == pytest.approx((0.8 - (high - X.mean()), 0.8 - (low - X.mean())))
    assert limits(X, {"name": "percentile", "scheme": "parametric"}, "median") == (low, high)


def test_bc_finds_the_estimate_where_the_models_value_differs():
    """The normal median's replicates are nearly normal and unbiased, so BC is nearly basic."""
    x = np.array([-1.5, -1.0, -0.6, -0.4, -0.3, -0.2, 0.3, 0.6, 0.9, 1.0, 1.2])
    bc, basic = (
        limits(x, {"name": name, "scheme": "parametric"}, "median", level=0.8, resamples=99_999)
        for name in ("bc", "basic")
    )
    assert bc == pytest.approx(basic, abs=0.015)


def test_a_sample_with_no_fit_fails_with_a_note():
    scheme = {"name": "parametric", "family": "lognormal"}
    found = intervals([X, X - 0.1], {"name": "basic", "scheme": scheme}, family="exponential")
    assert np.isnan(found.lower).tolist() == [False, True]
    assert "the model could not be fitted" in found.note[1]


BCA = {"name": "bca", "scheme": "parametric"}
ROWS = np.stack([X, np.sqrt(X[::-1]) + X, np.cos(X)], axis=1)
GAMMA = {"name": "gamma", "a": 2}


def acceleration(*arguments, **options):
    with np.errstate(all="ignore"):
        return trials_under(*arguments, resamples=99, **options).acceleration


def lognormal_mean_skewness(v):
    """The score is σz + σ²(z² - 1)/2."""
    return (3 * v**2 + v**3) / (v + v**2 / 2) ** 1.5


SKEWNESSES = {
    "normal mean": ("normal", X, "mean", 0),
    "normal median": ("normal", X, "median", 0),
    "normal variance": ("normal", X, "variance", np.sqrt(8)),
    "far normal sd": ("normal", X + 1e9, "sd", np.sqrt(8)),
    "exponential mean": ("exponential", X, "mean", 2),
    "exponential quantile": ("exponential", X * 1e-9, {"name": "quantile", "p": 0.9}, 2),
    "lognormal mean": ("lognormal", X, "mean", lognormal_mean_skewness(np.log(X).var())),
    "bernoulli mean": ("bernoulli", BINARY, "mean", stats.skew(BINARY)),
    "bernoulli variance": ("bernoulli", 1 - BINARY, "variance", stats.skew(BINARY)),
    "no ones": ("bernoulli", 0 * X, "mean", 0),
    "poisson mean": ({"name": "poisson", "mu": 2}, np.rint(X), "mean", np.rint(X).mean() ** -0.5),
    "gamma mean": (GAMMA, X, "mean", 2 / np.sqrt(stats.gamma.fit(X, floc=0)[0])),
    "shifted gamma": ({**GAMMA, "loc": 5}, X + 5, "mean", 2 / stats.gamma.fit(X, floc=0)[0] ** 0.5),
    "pareto median": ({"name": "pareto", "b": 3}, X / 9 + 1, "median", 2),
    "laplace median": ("laplace", X * 1e6, "median", 0),
    "laplace sd": ("laplace", X, "sd", 2),
    "correlation": ("bivariate_normal", Samples.of(ROWS[None, :, :2]), "correlation", 0),
    "slope": ("bivariate_normal", Samples.of(ROWS[None]), "coefficient", 0),
}


@pytest.mark.parametrize("case", SKEWNESSES)
def test_the_acceleration_is_a_sixth_of_the_scores_skewness(case):
    *arguments, skewness = SKEWNESSES[case]
    assert acceleration(*arguments) == pytest.approx(skewness / (6 * np.sqrt(11)), abs=1e-4)


def gaussian_acceleration(value, moments, fit):
    """From the mean and covariance of all the data, as functions of the parameters."""

    def slopes(function):
        return np.array([function(fit + h) - function(fit - h) for h in 1e-6 * np.eye(len(fit))])

    inverse = np.linalg.inv(moments(fit)[1])
    means, matrices = slopes(lambda x: moments(x)[0]), inverse @ slopes(lambda x: moments(x)[1])
    information = means @ inverse @ means.T + np.einsum("iab,jba->ij", matrices, matrices) / 2
    direction = np.linalg.solve(information, slopes(value))
    shift, matrix = direction @ means, np.tensordot(direction, matrices, 1)
    third = 3 * shift @ matrix @ inverse @ shift + np.trace(matrix @ matrix @ matrix)
    return third / (6 * (direction @ information @ direction) ** 1.5)


@pytest.mark.parametrize("estimand", ["eigenvalue_share", {"name": "ratio", "columns": [1, 2]}])
def test_the_acceleration_of_normal_rows(estimand):
    def moments(fit):
        matrix = np.zeros((3, 3))
        matrix[np.triu_indices(3)] = fit[3:]
        return fit[:3], matrix + np.triu(matrix, 1).T

    def value(fit):
        spectrum = np.linalg.eigvalsh(moments(fit)[1])
        return spectrum[-1] / spectrum.sum() if isinstance(estimand, str) else fit[0] / fit[1]

    fit = np.r_[ROWS.mean(axis=0), np.cov(ROWS.T, ddof=0)[np.triu_indices(3)]]
    expected = gaussian_acceleration(value, moments, fit) / np.sqrt(11)
    found = acceleration("bivariate_normal", Samples.of(ROWS[None]), estimand)
    assert found == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("phi", [0.6, -0.5])
@pytest.mark.parametrize("estimand", ["variance", {"name": "quantile", "p": 0.8}], ids=str)
def test_the_acceleration_of_a_series_is_nearly_that_of_its_exact_likelihood(estimand, phi):
    def moments(fit):
        lags = np.arange(300)
        return np.full(300, fit[0]), linalg.toeplitz(fit[2] ** lags) * fit[1] ** 2 / (
            1 - fit[2] ** 2
        )

    def value(fit):
        sd = np.sqrt(moments(fit)[1][0, 0])
        return sd if estimand == "variance" else fit[0] + sd * special.ndtri(0.8)

    population = {"name": "ar1", "phi": phi}
    data = build("population", population).replications(0, 300, range(1))
    expected = gaussian_acceleration(value, moments, Ar1Fit().fit(data.values)[0])
    assert acceleration(population, data, estimand) == pytest.approx(expected, rel=5 / 300)


def test_the_cumulants_of_groups_add_up():
    population = {"name": "groups", "of": ["exponential", "normal"]}
    variance, third = X.mean() ** 2 / 11 + X[:5].var() / 5, 2 * X.mean() ** 3 / 11**2
    found = acceleration(population, Samples.of(X[None], X[None, :5]), "mean_difference")
    assert found == pytest.approx(third / variance**1.5 / 6)


def test_a_plugins_estimand_has_the_models_acceleration():
    @coverlab.estimand
    def share_above_two(x):
        return np.mean(x > 2)

    @coverlab.estimand
    def log_odds(x):
        return -special.logit(np.mean(x))

    @coverlab.estimand
    def skewness(x):
        return stats.skew(x)

    found = [
        acceleration("exponential", X, share_above_two),
        acceleration("bernoulli", BINARY, log_odds),
        acceleration("normal", X, skewness),  # which no parameter moves
    ]
    assert np.ravel(found) * 6 * np.sqrt(11) == pytest.approx([2, -stats.skew(BINARY), 0])


@pytest.mark.parametrize("family", ["uniform", "powerlaw", "beta"])
def test_where_the_support_ends_at_a_parameter_the_jackknife_stands_in_and_says_so(family):
    data = np.linspace(0.05, 1, 20) ** 1.5
    found = acceleration("exponential", data, family=family)
    assert found == pytest.approx(trials_of(data).acceleration)
    scheme = {"name": "parametric", "family": family}
    notes = intervals(data, {**BCA, "scheme": scheme}, family="exponential").note
    assert notes[0] == "the fitted model has no score, so the acceleration is the jackknife's"


def test_a_uniforms_maximum_has_no_bca_interval():
    found = intervals(X, BCA, "maximum", family="uniform")
    assert np.isnan(found.lower[0])
    assert found.note[0] == "all replicates lie on one side of the estimate"


@pytest.mark.parametrize(
    ("population", "estimand"),
    [
        ("lognormal", "mean"),
        (GAMMA, "sd"),
        ({"name": "ar1", "phi": 0.5}, "variance"),
        ({"name": "multivariate_normal", "mean": [0, 0, 0, 0]}, "eigenvalue_share"),
        ({"name": "groups", "of": ["uniform", "normal"]}, "median_difference"),
    ],
    ids=str,
)
def test_an_acceleration_is_the_same_in_any_batch(population, estimand):
    samples = build("population", population).replications(0, 12, range(9))
    alone = [acceleration(population, samples[i : i + 1], estimand).item() for i in range(9)]
    assert acceleration(population, samples, estimand).tolist() == alone


@pytest.mark.parametrize(
    ("population", "n", "estimand", "law", "expected"),
    [
        ("exponential", 16, "mean", stats.gamma(16, scale=1 / 16), [0.0250, 0.0250]),
        ("normal", 20, "variance", stats.chi2(19, scale=1 / 20), [0.0255, 0.0247]),
    ],
    ids=["exponential", "normal"],
)
def test_bca_misses_as_with_infinitely_many_resamples(population, n, estimand, law, expected):
    """In these scale families a limit is a multiple of the estimate, whose law gives its rate."""
    samples = build("population", population).replications(0, n, range(25))
    lower, upper, *_ = intervals(samples, BCA, estimand, resamples=199_999, family=population)
    estimates = build("estimand", estimand).estimate(samples)
    rates = np.array([law.cdf(estimates / upper), law.sf(estimates / lower)])
    assert stats.sem(rates, axis=1).max() < 0.0002
    # The expected rates are rounded.
    assert (np.abs(rates.mean(axis=1) - expected) < 3 * stats.sem(rates, axis=1) + 5e-5).all()


def test_bca_balances_the_tails_of_an_exponential_mean():
    """With the jackknife's acceleration it misses 0.034 and 0.019."""
    study = {"population": "exponential", "n": 16, "estimand": "mean", "methods": [BCA]}
    (row,) = run({**study, "replications": 8000}).summary.itertuples()
    assert abs(z_score(row.miss_left, 8000, 0.025)) < 3
    assert abs(z_score(row.miss_right, 8000, 0.025)) < 3
