"""The classic intervals on small inputs that have broken other bootstrap software."""

import itertools
import math
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from coverlab.core.samples import Indexed, Samples
from coverlab.estimands.estimator import replicates_of
from coverlab.kernels.summaries import shares_below
from coverlab.methods.simple import basic, percentile
from coverlab.methods.studentized import invert_pivots
from coverlab.trials.ranks import Ranked, Studentized, fewest_for_tails, tie_tolerance
from support import build, intervals, limits, trials_of

BOOTSTRAP_T = [
    "bootstrap_t",
    {"name": "bootstrap_t", "se": "jackknife"},
    {"name": "bootstrap_t", "se": "nested"},
    {"name": "bootstrap_t", "stabilize": True},
]
CLASSIC = ["student_t", "standard", "basic", "percentile", "bc", "bca", "abc", *BOOTSTRAP_T]
SKEWED = np.array([1.0, 2, 3, 4, 10])


@pytest.mark.parametrize("data", [[3.0] * 8, [0.1] * 7, [0.0] * 5])
@pytest.mark.parametrize("method", [*CLASSIC, {"name": "bootstrap_t", "transform": "log"}], ids=str)
def test_a_constant_sample_gives_a_point_and_a_note(method, data):
    found = intervals(data, method, resamples=99)
    assert (found.lower[0], found.upper[0], found.note[0]) == (
        data[0],
        data[0],
        "the sample is constant",
    )


@pytest.mark.parametrize("shift", [0, -3, 1e9])
@pytest.mark.parametrize("scale", [1, 0.1])
def test_all_resamples_of_symmetric_data_give_no_bias_correction(scale, shift):
    samples, mean = Samples.of((np.arange(1.0, 6)[None] + shift) * scale), build("estimand", "mean")
    every = np.array([list(itertools.product(range(5), repeat=5))], np.uint32)
    replicates = replicates_of(mean, Indexed(samples, (every,))).values
    estimate = mean.estimate(samples)
    tolerance = tie_tolerance(samples, estimate, replicates)
    assert shares_below(replicates, estimate, tolerance) == 0.5


@pytest.mark.parametrize(
    ("data", "estimand", "expected"),
    [
        ([0.1, 0.7, 0.7, 0.7, 0.7, 0.9], "median", 0),
        ([0.1, 0.3, 0.1, 0.3, 0.3, 0.1], "variance", 0),
        (SKEWED, "mean", 0.0848528),
        (-SKEWED, "mean", -0.0848528),
        (SKEWED * 1e-30, "mean", 0.0848528),
    ],
)
def test_acceleration(data, estimand, expected):
    assert trials_of(data, estimand).acceleration == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("seed", range(5))
def test_acceleration_does_not_depend_on_the_resamples(seed):
    trials = trials_of([0.0] * 99 + [1.0], resamples=39, seed=seed)
    assert trials.acceleration == pytest.approx(0.164156, abs=1e-6)


@pytest.mark.parametrize("shift", [0, 1e6, 1e9])
def test_abc_keeps_its_digits_far_from_zero(shift):
    assert np.subtract(limits(SKEWED + shift, "abc"), shift) == pytest.approx(
        [2.02624, 8.23343], abs=1e-5
    )


def given_replicates(estimate, replicates):
    ranked, estimate = Ranked(np.array([replicates], float)), np.array([float(estimate)])
    return SimpleNamespace(estimate=estimate, centre=estimate, cut=ranked.cut, bootstrap_se=None)


def test_limits_worked_by_hand():
    replicates, zero = np.arange(-9.0, 30)[None], np.zeros(1)
    trials = given_replicates(0, replicates[0])
    assert percentile(trials, 0.95)[:2] == (-9, 29)
    assert basic(trials, 0.95)[:2] == (-29, 9)
    pivots = Studentized(replicates, np.full((1, 39), 4.0), zero, zero)
    assert invert_pivots(zero, zero + 2, pivots, 0.95)[:2] == (-14.5, 4.5)


@pytest.mark.parametrize(
    ("level", "expected"), [(0.9, (50, 950)), (0.95, (25, 975)), (0.99, (5, 995))]
)
def test_ranks_survive_rounding(level, expected):
    assert percentile(given_replicates(500, range(1, 1000)), level)[:2] == expected


def test_fewest_resamples():
    assert [fewest_for_tails(x) for x in (0.5, 0.8, 0.9, 0.95, 0.97, 0.99)] == [
        3,
        9,
        19,
        39,
        66,
        199,
    ]


@pytest.mark.parametrize("method", BOOTSTRAP_T[:3], ids=str)
def test_resamples_without_spread_give_infinite_limits(method):
    assert limits([1.0, 2, 4], method, resamples=9999) == (-math.inf, math.inf)


def test_bca_saturates_past_the_pole():
    # With a = 0.164 the pole is at z = 6.09, and this level's z is 6.47.
    found = intervals([0.0] * 99 + [1.0], "bca", level=1 - 1e-10)
    assert found.upper == trials_of([0.0] * 99 + [1.0]).replicates.max()
    assert (found.lower[0], found.note[0]) == (0, "a limit is at the last replicate")


def test_an_infinite_bias_correction_is_a_failure():
    # With one resample, half of these samples have it on one side of the estimate.
    trials = trials_of(np.tile(SKEWED, (50, 1)), resamples=1)
    found = intervals(trials.samples, "bca", resamples=1)
    assert np.array_equal(np.isnan(found.lower), trials.replicates[:, 0] != 4)
    assert "all replicates lie on one side of the estimate" in found.note


def test_bootstrap_t_under_a_transform_follows_its_definition():
    data = np.random.default_rng(0).exponential(size=12)
    trials = trials_of(data)
    t, se = data.mean(), stats.sem(data)
    replicates, errors = trials.replicates[0], trials.replicate_errors("formula")[0]
    pivots = np.sort((np.log(replicates) - np.log(t)) * replicates / errors)
    expected = np.exp(np.log(t) - se / t * pivots[[-50, 49]])
    assert limits(data, {"name": "bootstrap_t", "transform": "log"}) == pytest.approx(expected)


def test_a_transform_outside_its_domain_fails_with_the_reason():
    found = intervals([-1.0, 0.5, 2, 0.1], {"name": "bootstrap_t", "transform": "log"})
    assert np.isnan(found.lower[0])
    assert found.note[0] == "a value is outside the domain of log"


def test_jackknife_errors_are_the_formula_for_a_mean():
    data = np.random.default_rng(0).exponential(size=12)
    assert limits(data, BOOTSTRAP_T[1]) == pytest.approx(limits(data, "bootstrap_t"))


@pytest.mark.parametrize("ones", [0, 3, 10])
def test_the_exact_bernoulli_interval_is_clopper_and_pearsons(ones):
    found = limits(np.arange(10) < ones, "exact", level=0.9, family="bernoulli")
    assert found == pytest.approx(tuple(stats.binomtest(ones, 10).proportion_ci(0.9)))
