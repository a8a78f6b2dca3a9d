"""Exact coverage on a Bernoulli population."""

import numpy as np
import pytest
from scipy import stats

import coverlab
from coverlab.core.parts import definition_of
from coverlab.theory.enumeration import exact_coverage
from support import build, setting_of


def exact(method, n, p):
    part = definition_of(method).build() if callable(method) else build("method", method)
    setting = setting_of(
        build("population", {"name": "bernoulli", "p": p}), build("estimand", "mean"), n
    )
    return exact_coverage(part.bind(setting, 99), setting, 0.95, p)


# Brown, Cai and DasGupta (2001) give the first three digits.
@pytest.mark.parametrize(
    ("n", "p", "expected"),
    [
        (40, 0.5, 0.91931),
        (100, 0.106, 0.95219),
        (100, 0.107, 0.91090),
        (591, 0.005, 0.94495),
        (592, 0.005, 0.79216),
    ],
)
def test_walds_erratic_coverage(n, p, expected):
    assert exact("wald", n, p) == pytest.approx(expected, abs=5e-6)


@pytest.mark.parametrize(("n", "p"), [(2, 0.5), (30, 0.97), (100_000, 0.3), (100_000, 1e-5)])
def test_wilson_covers_where_the_score_test_accepts(n, p):
    ones = np.arange(n + 1)
    accepted = np.abs(ones - n * p) <= stats.norm.ppf(0.975) * np.sqrt(n * p * (1 - p))
    expected = stats.binom.pmf(ones[accepted], n, p).sum()
    assert exact("wilson", n, p) == pytest.approx(expected, abs=1e-12)


@coverlab.method
def own_wald(trial, level):
    p, n = trial.estimate, len(trial.sample)
    return stats.norm.interval(level, p, np.sqrt(p * (1 - p) / n))  # NaN, a failure, at 0 and 1


@coverlab.method
def jittered(trial, level):
    return trial.estimate - trial.rng.random(), 1


@coverlab.method
def resampled(trial, level):
    return trial.replicates.min() * 0, 1


@coverlab.method
def by_first_half(trial, level):
    return trial.sample[:20].mean(), 1


def test_a_users_method_that_draws_nothing_is_enumerated():
    assert exact(own_wald, 100, 0.106) == pytest.approx(0.95219, abs=5e-6)
    assert exact(own_wald, 2, 0.5) == pytest.approx(0.5)


@pytest.mark.parametrize("method", ["bca", "beta_t", "hulc", jittered, resampled, by_first_half])
def test_no_exact_coverage_unless_the_number_of_ones_decides(method):
    assert exact(method, 40, 0.3) is None


def test_a_limit_that_is_the_truth_but_for_rounding_covers_as_in_a_simulation():
    @coverlab.method(resampling=False)
    def within_a_tenth(trial, level):
        return trial.estimate - 0.1, trial.estimate + 0.1  # 0.4 - 0.1 is just above 0.3

    assert exact(within_a_tenth, 10, 0.3) == pytest.approx(
        stats.binom.pmf([2, 3, 4], 10, 0.3).sum()
    )
