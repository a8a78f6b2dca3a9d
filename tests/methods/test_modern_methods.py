"""The small-sample methods against their sources, SciPy and their known coverage."""

import numpy as np
import pytest
from scipy import optimize, stats

import coverlab
from coverlab.core.samples import Samples
from coverlab.core.streams import Streams
from coverlab.errors import NotApplicableError
from coverlab.kernels.variates import GRID, fill_weights
from support import build, intervals, limits, trials_of, z_score

SKEWED = np.array([0.3, 1.9, 0.1, 7.4, 0.8, 2.2, 0.5, 13.0, 1.1, 3.6, 0.2, 0.9, 4.8, 1.4])
BONETT = [15.83, 16.01, 16.24, 16.42, 15.33, 15.44, 16.88, 16.31]  # Bonett (2006), example 1
EQUIVARIANT = [
    ("expanded_percentile", "mean"),
    ("beta_t", "mean"),
    ("hall_t", "mean"),
    ("cheap", "mean"),
    ("hulc", "mean"),
    ("order_statistic", "median"),
    ("nyblom", "median"),
]


def draws(family, count, n):
    return build("population", family).replications(0, n, range(count))


def coverage(found, truth):
    return np.mean((found.lower <= truth) & (truth <= found.upper))


@pytest.mark.parametrize(
    ("level", "published"), [(0.95, (0.3263, 1.0841)), (0.9, (0.3592, 0.9359))]
)
def test_bonett_gives_the_limits_of_his_example(level, published):
    found = limits(BONETT, "bonett", "sd", level)
    assert found == pytest.approx(published, abs=5e-5)
    assert limits(BONETT, "bonett", "variance", level) == pytest.approx(np.square(found))


def test_bonett_at_its_edges():
    assert limits([3.0] * 8, "bonett", "sd") == (0, 0)
    assert np.isfinite(limits(BONETT[:5], "bonett", "sd")).all()
    assert "too small" in intervals(BONETT[:5], "bonett", "sd", 1 - 1e-8).note[0]
    with pytest.raises(NotApplicableError, match="at least 5"):
        limits(BONETT[:4], "bonett", "sd")


def test_hall_t_solves_his_cubic():
    n, skewness = len(SKEWED), stats.skew(SKEWED)

    def transformed(mu, quantile):
        w = (SKEWED.mean() - mu) / SKEWED.std(ddof=1)
        cubic = w + skewness * w**2 / 3 + skewness**2 * w**3 / 27 + skewness / (6 * n)
        return np.sqrt(n) * cubic - quantile

    quantiles = stats.t.ppf([0.975, 0.025], n - 1)
    roots = [optimize.brentq(transformed, -99, 99, args=(q,)) for q in quantiles]
    assert limits(SKEWED, "hall_t") == pytest.approx(roots)


def test_hall_t_without_skewness_is_students():
    assert limits([1, 2, 3, 4, 5], "hall_t") == pytest.approx(limits([1, 2, 3, 4, 5], "student_t"))


@pytest.mark.parametrize("ones", [0, 1, 7, 20])
def test_wilson_matches_scipy(ones):
    expected = stats.binomtest(ones, 20).proportion_ci(0.9, "wilson")
    found = limits(np.arange(20) < ones, "wilson", level=0.9, family="bernoulli")
    assert found == pytest.approx(tuple(expected), abs=1e-14)
    assert 0 <= found[0] < found[1] <= 1


@pytest.mark.parametrize("name", ["wald", "wilson"])
def test_proportions_need_zeros_and_ones(name):
    for family in ("uniform", "normal"):
        with pytest.raises(NotApplicableError, match="zeros and ones"):
            limits([0, 1, 1], name, family=family)
    found = intervals([0, 0.5, 1], name, family="bernoulli")
    assert np.isnan(found.lower[0])
    assert found.note[0] == "a value is neither 0 nor 1"


def test_order_statistic_takes_the_fourth_of_sixteen_from_each_end():
    assert limits(np.arange(16, 0, -1), "order_statistic", "median") == (4, 13)
    found = intervals(draws("exponential", 40_000, 16), "order_statistic", "median")
    assert abs(z_score(coverage(found, np.log(2)), 40_000, 0.97873)) < 3


@pytest.mark.parametrize(("n", "p"), [(5, 0.5), (6, 0.5), (14, 0.1), (14, 0.75), (300, 0.9)])
def test_order_statistic_matches_scipy(n, p):
    (sample,) = draws("normal", 1, n).values
    low, high = stats.quantile_test(sample, p=p).confidence_interval(0.95)
    expected = np.nan_to_num(low, nan=-np.inf), np.nan_to_num(high, nan=np.inf)
    assert limits(sample, "order_statistic", {"name": "quantile", "p": p}) == expected


@pytest.mark.parametrize("name", ["order_statistic", "nyblom"])
def test_a_level_that_order_statistics_attain_exactly(name):
    assert limits([1, 2, 3, 4, 5], name, "median", 1 - 2 / 32) == pytest.approx((1, 5))
    assert limits([1, 2, 3, 4, 5], name, "median") == (-np.inf, np.inf)


def test_nyblom_at_the_median_is_hettmansperger_and_sheathers():
    x, n, d = np.sort(SKEWED), 14, 3
    outer, inner = 1 - 2 * stats.binom.cdf([d - 1, d], n, 0.5)
    share = (outer - 0.95) / (outer - inner)
    weight = (n - d) * share / (d + (n - 2 * d) * share)
    expected = (1 - weight) * x[[d - 1, n - d]] + weight * x[[d, n - d - 1]]
    assert limits(SKEWED, "nyblom", "median") == pytest.approx(expected)


def test_nyblom_is_near_nominal_in_both_tails_of_a_quartile():
    found = intervals(draws("uniform", 40_000, 30), "nyblom", {"name": "quantile", "p": 0.25})
    for missed in (found.upper < 0.25, found.lower > 0.25):
        assert abs(z_score(missed.mean(), 40_000, 0.025)) < 3


def test_expanded_percentile_cuts_hesterbergs_share():
    # At n = 20 the 2.5% tail becomes 1.59%: the 31st of 1,999 replicates, and not the 50th.
    (sample,) = draws("exponential", 1, 20).values
    ordered = np.sort(trials_of(sample).replicates[0])
    assert limits(sample, "expanded_percentile") == (ordered[30], ordered[-31])
    assert "last replicate" in intervals(sample[:4], "expanded_percentile").note[0]


def test_beta_weights_have_their_distribution():
    weights = np.empty(200_000)
    fill_weights(Streams.named(1).indices(range(1), 2 * weights.size, GRID).ravel(), weights)
    assert stats.kstest(weights, stats.beta(0.5, 1.5).cdf).pvalue > 0.01


def test_beta_t_is_the_plain_computation_on_the_same_weights():
    streams = trials_of(SKEWED).batch.streams("beta weights")
    u, v = (streams.indices(range(1999), 28, GRID).reshape(1999, 14, 2).T + 0.5) / GRID
    weights = u * np.sin(np.pi * v / 2) ** 2
    weights /= weights.sum(axis=0)
    means = SKEWED @ weights
    pivots = np.sort((means - SKEWED.mean()) / np.sqrt(SKEWED**2 @ weights - means**2))
    expected = SKEWED.mean() - SKEWED.std() * pivots[[-50, 49]]
    assert limits(SKEWED, "beta_t") == pytest.approx(expected, rel=1e-9)


def test_beta_t_on_exponential_samples():
    # A separate NumPy simulation gave 0.051 ± 0.003, 0.009 ± 0.001 and a median width of 1.04.
    found = intervals(draws("exponential", 8000, 16), "beta_t")
    assert abs(z_score(np.mean(found.upper < 1), 8000, 0.051, 6000)) < 3
    assert abs(z_score(np.mean(found.lower > 1), 8000, 0.009, 6000)) < 3
    assert np.median(found.upper - found.lower) == pytest.approx(1.04, abs=0.025)


def test_beta_t_is_finite_where_bootstrap_t_is_not():
    assert np.isfinite(limits([1, 2, 4], "beta_t")).all()


def test_cheap_centres_its_spread_on_the_estimate():
    replicates = trials_of(SKEWED, resamples=5).replicates[0]
    margin = stats.t.ppf(0.975, 5) * np.sqrt(np.mean((replicates - SKEWED.mean()) ** 2))
    assert limits(SKEWED, "cheap") == pytest.approx(SKEWED.mean() + np.array([-margin, margin]))


def test_cheap_covers_with_one_resample():
    cheap = {"name": "cheap", "resamples": 1}
    coverlab.assert_covers(cheap, population="normal", n=200, at_most=0.95, detect=0.008)


@pytest.mark.parametrize(("family", "level"), [("t3", 0.95), ("normal", 0.8)])
def test_hulc_is_exact_for_a_symmetric_mean_even_on_sorted_data(family, level):
    ordered = np.sort(draws(family, 40_000, 16).values, axis=1)
    assert abs(z_score(coverage(intervals(ordered, "hulc", level=level), 0), 40_000, level)) < 3


def test_hulc_allows_for_a_median_bias():
    # With 7 or 8 parts of 8 values, most parts are one value, whose median bias is 1/2 - 1/e.
    samples, entry = draws("exponential", 20_000, 8), {"name": "hulc", "median_bias": 0.132}
    assert coverage(intervals(samples, "hulc"), 1) < 0.94
    assert abs(z_score(coverage(intervals(samples, entry), 1), 20_000, 0.95)) < 3


def test_hulc_says_when_the_sample_is_too_small():
    assert intervals([1, 2, 3, 4, 5], "hulc").note[0] == "this level needs at least 6 observations"


@pytest.mark.parametrize(("name", "estimand"), EQUIVARIANT)
def test_limits_shift_and_scale_with_the_data(name, estimand):
    plain = np.array(limits(SKEWED, name, estimand))
    for factor in (1e-30, 1e30):
        assert np.divide(limits(SKEWED * factor, name, estimand), factor) == pytest.approx(plain)
    assert np.subtract(limits(SKEWED + 1e9, name, estimand), 1e9) == pytest.approx(plain, abs=1e-5)
    assert limits([0.1] * 7, name, estimand) == (0.1, 0.1)


@pytest.mark.parametrize(("name", "estimand"), [*EQUIVARIANT, ("bonett", "sd")])
def test_limits_do_not_depend_on_the_batch(name, estimand):
    values = draws("lognormal", 40, 13).values
    whole, first = (intervals(Samples.of(x), name, estimand) for x in (values, values[:1]))
    assert (whole.lower[0], whole.upper[0]) == (first.lower[0], first.upper[0])


def test_a_table_of_zeros_and_ones_has_a_proportion(tmp_path):
    def on(column):
        (tmp_path / "table.csv").write_text("\n".join(["y", *map(str, column)]))
        return limits([0, 1, 1], "wilson", family={"name": "data", "file": "table.csv"})

    assert on([0, 1, 1, 0]) == limits([0, 1, 1], "wilson", family="bernoulli")
    with pytest.raises(NotApplicableError, match="zeros and ones"):
        on([0, 0.5, 1])
