"""What holds under every scheme, and what each of the others draws."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import ndtri

import coverlab
from coverlab.core import tiles
from coverlab.core.samples import Samples
from coverlab.core.streams import Streams
from coverlab.errors import InputError, NotApplicableError
from coverlab.estimands.estimator import replicates_of
from coverlab.kernels.variates import normal_quantiles
from coverlab.trials.trials import SharedTrials
from support import build, intervals, limits, plainly, run, setting_of, shared_trials, trials_of

PICKING = ["iid", "m_out_of_n", "subsampling", "moving_block", "circular_block", "stationary"]
AR1 = {"name": "parametric", "family": "ar1"}
SCHEMES = [*PICKING[1:], "parametric", AR1, "smoothed", "bayesian"]
RULES = [
    *({"name": name} for name in ("standard", "basic", "percentile", "bc", "bca", "bootstrap_t")),
    {"name": "bootstrap_t", "se": "jackknife"},
    {"name": "bootstrap_t", "inner": 5},
    {"name": "bootstrap_t", "stabilize": True, "inner": 5},
]
DATA = np.random.default_rng(5).exponential(size=(5, 21)).cumsum(axis=1) % 4
ESTIMANDS = ["mean", "exp_mean", {"name": "variance", "ddof": 1}, "sd", "median", "trimmed_mean"]


def prepared(scheme, population="normal", n=21, estimand="mean"):
    setting = setting_of(population, estimand, n)
    return build("scheme", scheme).bind(setting)


def trials_under(scheme, data, estimand="mean", resamples=1999, population="normal"):
    shared = shared_trials(data, estimand)
    return shared.using(prepared(scheme, population, shared.batch.setting.n, estimand), resamples)


def resamples_of(trials):
    return trials.scheme.draw(trials.samples, trials.resampling().streams, range(trials.count))


def rules_for(scheme):
    setting = setting_of("normal", "mean", 21)
    for rule in RULES:
        try:
            build("method", {**rule, "scheme": scheme}).bind(setting, 99)
        except NotApplicableError:
            continue
        yield {**rule, "scheme": scheme}


@pytest.mark.parametrize("scheme", [*PICKING, {"name": "smoothed", "bandwidth": 1e-6}], ids=str)
def test_every_observation_can_be_drawn(scheme):
    values = resamples_of(trials_under(scheme, np.arange(21.0))).as_samples().values
    counts = np.bincount(np.rint(values).astype(int).ravel())
    assert len(counts) == 21
    assert counts.min() > 0
    if scheme != "moving_block":
        assert np.abs(counts - counts.mean()).max() < 4 * np.sqrt(counts.mean())


def test_subsamples_are_all_equally_likely_sets():
    trials = trials_under({"name": "subsampling", "m": 3}, 2.0 ** np.arange(6), resamples=20_000)
    values = resamples_of(trials).as_samples().values
    assert (np.diff(np.sort(values), axis=1) > 0).all()
    _, counts = np.unique(values.sum(axis=1), return_counts=True)
    assert len(counts) == 20
    assert stats.chisquare(counts).pvalue > 1e-3


@pytest.mark.parametrize("name", ["m_out_of_n", "subsampling"])
def test_small_resamples_are_rescaled_for_unstudentised_rules_only(name):
    slow, own = ({"name": name, "m": 5, **rate} for rate in ({"rate": 0.25}, {}))
    trials = trials_under(slow, DATA[0])
    raw, t = resamples_of(trials).as_samples().values.mean(axis=1), DATA[0].mean()
    assert trials.replicates[0] == pytest.approx(t + (5 / 21) ** 0.25 * (raw - t))
    assert trials.bootstrap_se == pytest.approx((5 / 21) ** 0.25 * raw.std(ddof=1))
    for se in ("formula", "nested"):
        rule = {"name": "bootstrap_t", "se": se}
        assert limits(DATA[0], {**rule, "scheme": slow}) == limits(DATA[0], {**rule, "scheme": own})


@pytest.mark.parametrize(("m", "n", "expected"), [(0.5, 500, 22), (1 / 3, 1000, 10), (7, 50, 7)])
def test_m_is_a_number_or_a_power(m, n, expected):
    assert prepared({"name": "m_out_of_n", "m": m}, n=n).m == expected


def test_bayesian_weights_are_flat_dirichlet():
    trials = trials_under("bayesian", DATA[0], resamples=20_000)
    weights = resamples_of(trials).weights[0]
    assert weights.sum(axis=1) == pytest.approx(1)
    assert weights.min() > 0
    for column in (0, 20):
        assert stats.kstest(weights[:, column], stats.beta(1, 20).cdf).pvalue > 1e-3
    assert trials.bootstrap_se == pytest.approx(DATA[0].std() / np.sqrt(22), rel=4 / 200)


def test_weighted_order_statistics_are_those_of_repeated_values():
    counts = np.random.default_rng(0).multinomial(79, np.ones(21) / 21, size=(5, 3)) + 1
    for i, k in np.ndindex(5, 3):
        repeated = np.sort(np.repeat(DATA[i], counts[i, k]))
        sample, weights = Samples.of(DATA[[i], :]), counts[None, None, i, k] / 100
        quantile = build("estimand", {"name": "quantile", "p": 0.305})
        assert quantile.weighted(sample, weights) == repeated[30]
        # Trimming 2 of 21 values is trimming 200 of 2,100 equal shares.
        trimmed = build("estimand", "trimmed_mean").weighted(sample, weights)
        assert trimmed == pytest.approx(np.repeat(repeated, 21)[200:-200].mean())


def test_smoothing_keeps_the_mean_and_covariance():
    rows = np.stack([DATA[0], 100 * (DATA[0] + DATA[1])], axis=1)
    scheme = build("scheme", {"name": "smoothed", "bandwidth": 1})
    drawn = scheme.draw(Samples.of(rows[None]), Streams.named(0), range(10_000)).as_samples().values
    points = drawn.reshape(-1, 2)
    assert len(np.unique(points[:, 0])) == len(points)
    assert points.mean(axis=0) == pytest.approx(rows.mean(axis=0), rel=0.006)
    assert np.cov(points.T) == pytest.approx(np.cov(rows.T, ddof=0), rel=0.015)


def test_smoothed_pivots_are_centred_on_the_smoothed_distribution():
    x, h = DATA[0], (4 / 3 / 21) ** 0.2
    assert trials_under("smoothed", x, "variance").centre == pytest.approx(x.var())
    median = trials_under("smoothed", x, "median").centre
    centres, sd = x.mean() + (x - x.mean()) / np.hypot(1, h), x.std() * h / np.hypot(1, h)
    assert stats.norm.cdf(median, centres, sd).mean() == pytest.approx(0.5, abs=0.005)


def test_normal_quantiles():
    u = np.concatenate([np.linspace(0, 1, 200_001)[1:-1], [2.0**-53, 1 - 2.0**-53]])
    assert np.abs(normal_quantiles(u) - ndtri(u)).max() < 1e-11


@pytest.mark.parametrize("estimand", ESTIMANDS, ids=str)
@pytest.mark.parametrize("scheme", SCHEMES[:-1], ids=str)
def test_compiled_agrees_with_plain(scheme, estimand):
    trials = trials_under(scheme, DATA, estimand, resamples=70)
    part, resamples = trials.estimator, resamples_of(trials)
    fast, plain = (each(part, resamples, part.se is not None) for each in (replicates_of, plainly))
    np.testing.assert_allclose(fast.values, plain.values, rtol=1e-10, atol=1e-13)
    if part.se is not None:
        np.testing.assert_allclose(fast.errors, plain.errors, rtol=1e-8, atol=1e-7)


@pytest.mark.parametrize("estimand", ["median", "trimmed_mean"])
def test_few_draws_from_many_are_sorted_and_not_counted(estimand):
    x = np.random.default_rng(0).normal(size=400)
    trials = trials_under({"name": "subsampling", "m": 10}, x, estimand, resamples=50)
    ordered = np.sort(resamples_of(trials).as_samples().values)
    kept = ordered[:, 4:6] if estimand == "median" else ordered[:, 1:9]
    assert trials.raw_replicates[0] == pytest.approx(kept.mean(axis=1))


@pytest.mark.parametrize("scheme", SCHEMES, ids=str)
def test_results_do_not_depend_on_batch_or_tile(scheme, monkeypatch):
    batch = shared_trials(DATA).batch
    setting = replace(batch.setting, population=build("population", "normal"))
    methods = [build("method", each).bind(setting, 39) for each in rules_for(scheme)]

    def ends(shared):
        with np.errstate(all="ignore"):
            return np.array([each.apply(each.trials(shared), 0.9)[:2] for each in methods])

    together = ends(SharedTrials(batch))
    monkeypatch.setattr(tiles, "TILE_DRAWS", 300)
    alone = ends(SharedTrials(replace(batch, samples=batch.samples[3:4], span=range(3, 4))))
    assert not np.isnan(together).any()
    assert np.array_equal(alone, together[:, :, 3:4])


@pytest.mark.parametrize("scheme", SCHEMES, ids=str)
@pytest.mark.parametrize("estimand", ["mean", "median"])
def test_the_first_replicates_do_not_depend_on_their_number(scheme, estimand):
    few, many = (trials_under(scheme, DATA, estimand, count).replicates for count in (7, 100))
    assert np.array_equal(few, many[:, :7])


@pytest.mark.parametrize("scheme", SCHEMES, ids=str)
@pytest.mark.parametrize(("shift", "factor"), [(1e9, 1.0), (0.0, 1e30), (0.0, 1e-30)])
def test_intervals_shift_and_scale(scheme, shift, factor):
    x = np.round(DATA * 2**20) / 2**20  # so that the shift loses nothing
    for method in rules_for(scheme):
        for estimand in ("mean", "median") if method["name"] == "basic" else ("mean",):
            plain = np.array(intervals(x, method, estimand, resamples=99)[:2])
            moved = np.array(intervals(x * factor + shift, method, estimand, resamples=99)[:2])
            tolerance = 1e-4 if shift else 1e-9
            np.testing.assert_allclose((moved - shift) / factor, plain, atol=tolerance, rtol=0)


@pytest.mark.parametrize("scheme", SCHEMES, ids=str)
@pytest.mark.parametrize("value", [0.0, 0.1])
def test_a_constant_sample_gives_a_point(scheme, value):
    for method in rules_for(scheme):
        found = intervals(np.full(21, value), method, resamples=99)
        assert (found.lower, found.upper, *found.note) == (value, value, "the sample is constant")


def test_atom_is_the_share_of_raw_ties():
    x = np.random.default_rng(0).random((40, 50))
    error = 4 * np.sqrt(0.25 / (40 * 1999))
    assert trials_of(x, "maximum").tied_fraction.mean() == pytest.approx(0.63583, abs=error)
    small = trials_under("subsampling", x, "maximum", population="uniform")
    assert small.tied_fraction.mean() == pytest.approx(7 / 50, abs=error)
    assert not trials_under("parametric", x, "maximum", population="uniform").tied_fraction.any()


STABLE = {"name": "stable", "alpha": 1.5}
REFUSED = [
    ("normal", "mean", {"name": "bca", "scheme": "m_out_of_n"}, "of the full size"),
    ("normal", "mean", {"name": "bc", "scheme": "bayesian"}, "of the full size"),
    ("normal", "mean", {"name": "bootstrap_t", "scheme": "bayesian"}, "samples themselves"),
    (
        "normal",
        "mean",
        {"name": "bootstrap_t", "stabilize": True, "scheme": "subsampling"},
        "full",
    ),
    ("normal", "mean", {"name": "subsampling", "m": 30}, "m below n"),
    ("normal", "mean", {"name": "m_out_of_n", "m": 31}, "m at most n"),
    ("normal", "mean", {"name": "m_out_of_n", "m": 1}, "whole number of at least 2"),
    ("normal", "mean", {"name": "stationary", "length": 30}, "not below n = 30"),
    ("normal", "mean", {"name": "moving_block", "length": 2.5}, "whole number"),
    (STABLE, "mean", "m_out_of_n", "no variance.*needs a `rate`"),
    ({"name": "mixture", "of": ["normal", STABLE]}, "mean", "subsampling", "needs a `rate`"),
    ({"name": "t", "df": 4}, "sd", "m_out_of_n", "no fourth moment"),
    ("bernoulli", "variance", "m_out_of_n", "two equally likely values"),
    ({"name": "poisson", "mu": 3}, "median", "m_out_of_n", "no positive, finite density"),
    ({"name": "beta", "a": 2, "b": 2}, "maximum", "m_out_of_n", "no positive, finite density"),
    ("uniform", "maximum", "bayesian", "never changes"),
    ("uniform", "maximum", "smoothed", "no upper end"),
    ("uniform", "maximum", {"name": "parametric", "family": "normal"}, "no upper end"),
    ("normal", "mean", {"name": "parametric", "family": "gamma"}, "has values below 0"),
    ("uniform", "mean", {"name": "parametric", "family": "bernoulli"}, "zeros and ones"),
    ("normal", "mean", {"name": "parametric", "family": "nromal"}, 'Did you mean "normal"'),
    ("normal", "mean", {"name": "parametric", "low": 0}, "cannot start at"),
    (STABLE, "mean", "parametric", "needs a `family`"),
    ({"name": "binom", "n": 3, "p": 0.5}, "mean", "parametric", "no fit for the discrete"),
    ("bivariate_normal", "correlation", {"name": "m_out_of_n", "m": 2}, "with m = 2"),
    ("bivariate_normal", "correlation", AR1, "fits a single variable"),
]


@pytest.mark.parametrize(("population", "estimand", "entry", "reason"), REFUSED, ids=str)
def test_a_pair_that_cannot_work_is_refused(population, estimand, entry, reason):
    method = entry if "scheme" in entry else {"name": "basic", "scheme": entry}
    with pytest.raises(InputError, match=reason):
        run({"population": population, "n": 30, "estimand": estimand, "methods": [method]})


@pytest.mark.parametrize(
    ("population", "estimand", "rate"),
    [
        ("t3", "mean", 0.5),
        ({"name": "t", "df": 5}, "variance", 0.5),
        ("cauchy", "median", 0.5),
        (STABLE, "trimmed_mean", 0.5),
        ("uniform", "maximum", 1),
        ({"name": "beta", "a": 2, "b": 1}, "maximum", 1),
    ],
    ids=str,
)
def test_the_default_rate_is_the_estimands_own(population, estimand, rate):
    assert prepared("m_out_of_n", population, estimand=estimand).rate == rate


@coverlab.estimand(
    batched=True,
    truth={"normal": 0.0},
    weighted=lambda sample, weights: np.sum(sample * weights, axis=1),
    se=lambda sample: sample.std(axis=1, ddof=1) / np.sqrt(sample.shape[1]),
)
def average(sample):
    return sample.mean(axis=1)


@coverlab.estimand(truth={"normal": 0.0})
def middle(sample):
    return np.sort(sample)[len(sample) // 2]


@coverlab.method(batched=True)
def own_t(trial, level):
    errors = np.maximum(trial.replicate_se, 1e-9)  # a resample may be constant, or one block
    pivots = np.sort((trial.replicates - trial.centre[:, None]) / errors, axis=1)
    return trial.estimate - trial.se * pivots[:, -5], trial.estimate - trial.se * pivots[:, 4]


@pytest.mark.parametrize("scheme", SCHEMES, ids=str)
def test_a_users_estimand_gets_the_built_in_ones_intervals(scheme):
    method = {"name": "basic", "scheme": scheme}
    own, built_in = (intervals(DATA, method, each, resamples=99)[:2] for each in (average, "mean"))
    np.testing.assert_allclose(own, built_in, atol=1e-3 if scheme == AR1 else 1e-12)


@pytest.mark.parametrize("scheme", SCHEMES[:-1], ids=str)
def test_a_users_method_sees_the_built_in_pivots(scheme):
    own, built_in = (
        intervals(DATA, {"name": name, "scheme": scheme}, level=0.9, resamples=99)[:2]
        for name in (own_t, "bootstrap_t")
    )
    np.testing.assert_allclose(own, built_in, rtol=1e-9)


def test_users_parts_are_refused_with_a_reason():
    with pytest.raises(NotApplicableError, match="middle has none"):
        limits(DATA[0], {"name": "basic", "scheme": "bayesian"}, middle)
    with pytest.raises(NotApplicableError, match="does not hold under stationary"):
        limits(DATA[0], {"name": "bootstrap_t", "se": "formula", "scheme": "stationary"}, average)
    note = intervals(DATA[0], {"name": own_t, "scheme": "bayesian"}).note.item()
    assert "which bayesian does not provide" in note


@pytest.mark.parametrize("scheme", [*PICKING[1:], "parametric", "smoothed", "bayesian"])
@pytest.mark.parametrize(
    ("population", "estimand"),
    [
        ({"name": "bivariate_normal", "rho": 0.5}, "correlation"),
        ({"name": "groups", "of": ["normal", "exponential"], "ratio": 2}, "mean_difference"),
    ],
    ids=["rows", "groups"],
)
def test_rows_and_groups_have_about_the_iid_standard_error(scheme, population, estimand):
    part = build("population", population)
    shared = shared_trials(part.replications(0, 400, range(10)), estimand)
    setting = replace(shared.batch.setting, population=part)
    method = build("method", {"name": "basic", "scheme": scheme}).bind(setting, 199)
    trials = method.trials(shared)
    ratio = trials.bootstrap_se / shared.batch.formula_se
    assert ratio.mean() == pytest.approx(1, abs=0.1)
    assert trials.centre == pytest.approx(trials.estimate, abs=1e-3)
