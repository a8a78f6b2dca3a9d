"""The ar1, stable and mixture populations, and the closed forms of the textbook families."""

import numpy as np
import pytest
from scipy import integrate, linalg, stats

from coverlab.errors import InputError
from coverlab.populations.distribution import Distribution
from support import build

STABLE = {"name": "stable", "alpha": 1.5, "beta": 1}
CONTAMINATED = {"name": "mixture", "of": ["normal", {"name": "normal", "mean": 3, "sd": 5}]}
CONTAMINATED["weights"] = [0.9, 0.1]
INFLATED = {"name": "mixture", "of": [{"name": "poisson", "mu": 0.5}, "exponential"]}


def test_ar1_is_stationary_from_its_first_value():
    population = build("population", {"name": "ar1", "phi": 0.8, "mean": 5})
    values = population.replications(0, 4, range(40_000)).values
    variance = 1 / (1 - 0.8**2)
    assert values.mean(axis=0) == pytest.approx([5] * 4, abs=4 * np.sqrt(variance / 40_000))
    expected = variance * linalg.toeplitz(0.8 ** np.arange(4))
    assert np.cov(values.T) == pytest.approx(expected, abs=4 * variance * np.sqrt(2 / 40_000))
    assert population.true_variance() == pytest.approx(variance)
    assert population.true_quantile(0.9) == pytest.approx(stats.norm.ppf(0.9, 5, variance**0.5))


@pytest.mark.parametrize(
    ("options", "known"),
    [
        ({"alpha": 2}, stats.norm(scale=np.sqrt(2))),
        ({"alpha": 1, "loc": 2, "scale": 3}, stats.cauchy(2, 3)),
        ({"alpha": 0.5, "beta": 1, "loc": 1}, stats.levy(1)),
    ],
    ids=["normal", "cauchy", "levy"],
)
def test_stable_members_with_closed_forms(options, known):
    population = build("population", {"name": "stable", **options})
    for p in (0.1, 0.5, 0.501, 0.8):
        assert population.true_quantile(p) == pytest.approx(known.ppf(p), rel=1e-8)
    trimmed = integrate.quad(known.ppf, 0.2, 0.8)[0] / 0.6
    assert population.true_trimmed_mean(0.2) == pytest.approx(trimmed, abs=1e-8)
    assert population.support() == known.support()
    assert np.isfinite(population.true_mean()) == np.isfinite(known.mean())


@pytest.mark.parametrize("p", [0.05, 0.5, 0.667])
def test_stable_quantiles_invert_the_characteristic_function(p):
    """Gil-Pelaez's formula, in the S1 form. At p = 0.667 the quantile is within 0.005 of 0."""
    x = build("population", STABLE).true_quantile(p)
    area, _ = integrate.quad(lambda t: np.exp(-(t**1.5)) * np.sin(-(t**1.5) - t * x) / t, 0, 20)
    assert 0.5 - area / np.pi == pytest.approx(p, abs=1e-8)


@pytest.mark.parametrize(
    ("alpha", "beta"),
    [(0.1, 0), (0.3, 1), (0.999, -1), (1, 0.5), (1, -1), (1.001, 0.5), (1.99, -1)],
)
def test_stable_quantiles_are_those_of_the_draws_at_every_corner(alpha, beta):
    population = build("population", {"name": "stable", "alpha": alpha, "beta": beta, "scale": 2})
    values = population.replications(0, 100_000, range(1)).values
    for p in (0.002, 0.3, 0.6, 0.998):
        share = np.mean(values <= population.true_quantile(p))
        assert share == pytest.approx(p, abs=4 * np.sqrt(p * (1 - p) / 100_000))


@pytest.mark.parametrize("entry", [STABLE, CONTAMINATED, INFLATED], ids=str)
def test_true_values_are_those_of_the_draws(entry):
    population = build("population", entry)
    samples = population.replications(0, 4000, range(100))
    estimands = ["median", {"name": "quantile", "p": 0.9}, {"name": "trimmed_mean", "trim": 0.2}]
    for each in estimands + ([] if entry == STABLE else ["mean", "variance"]):
        estimand = build("estimand", each)
        estimates = estimand.estimate(samples)
        assert estimand.truth(population) == pytest.approx(
            estimates.mean(), abs=4 * estimates.std() / 10 + 1e-12
        )


def test_scipys_name_gives_the_same_stable_population():
    assert build("population", {**STABLE, "name": "levy_stable"}) == build("population", STABLE)


def test_mixture_values_by_hand():
    apart = [{"name": "uniform", "low": low, "high": low + 1} for low in (0, 3)]
    gapped = build("population", {"name": "mixture", "of": apart})
    assert (gapped.true_mean(), gapped.support()) == (2, (0, 4))
    assert gapped.true_variance() == pytest.approx(2.25 + 1 / 12)
    assert [gapped.true_quantile(p) for p in (0.25, 0.5, 0.6)] == pytest.approx([0.5, 1, 3.2])
    assert (gapped.is_regular_at(0.25), gapped.is_regular_at(0.5)) == (True, False)
    uneven = build("population", {"name": "mixture", "of": apart, "weights": [0.75, 0.25]})
    assert uneven.true_trimmed_mean(0.15) == pytest.approx((0.6 * 0.6 + 0.1 * 3.2) / 0.7)
    modes = [{"name": "normal", "mean": mean} for mean in (-9, 11)]
    assert build("population", {"name": "mixture", "of": modes}).true_quantile(
        0.5
    ) == pytest.approx(1)
    even = build(
        "population", {"name": "mixture", "of": [{**modes[0], "mean": m} for m in (-1, 1)]}
    )
    assert even.true_quantile(0.5) == even.true_trimmed_mean(0.1) == 0
    assert [build("population", INFLATED).true_quantile(p) for p in (0.2, 0.7)] == [0, 1]


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        ({**INFLATED, "weights": [0.9, 0.2]}, "add up to 1"),
        ({**INFLATED, "weights": [1]}, "give 2"),
        ({"name": "mixture", "of": ["normal", {"name": "ar1", "phi": 0.5}]}, "cannot be mixed"),
        ({"name": "ar1", "phi": 1}, "below 1"),
        ({"name": "stable", "alpha": 2.5}, "at most 2"),
    ],
    ids=str,
)
def test_bad_options_are_refused(entry, reason):
    with pytest.raises(InputError, match=reason):
        build("population", entry)


@pytest.mark.parametrize(
    "entry",
    [
        {"name": "normal", "mean": 2, "sd": 3},
        {"name": "exponential", "mean": 3},
        {"name": "uniform", "low": -1, "high": 4},
        {"name": "lognormal", "mu": 1, "sigma": 0.7},
        {"name": "bernoulli", "p": 0.3},
    ],
    ids=str,
)
def test_closed_forms_agree_with_scipy(entry):
    population = build("population", entry)
    calls = [("true_mean",), ("true_variance",), ("support",), ("true_trimmed_mean", 0.15)]
    for name, *arguments in calls + [("true_quantile", p) for p in (0.2, 0.7, 0.9)]:
        expected = getattr(Distribution, name)(population, *arguments)
        assert getattr(population, name)(*arguments) == pytest.approx(expected, rel=1e-10)
