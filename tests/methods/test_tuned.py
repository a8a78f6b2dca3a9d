"""The tuned interval's properties, and its coverage on populations that it was not fitted on."""

import numpy as np
import pytest
import yaml
from scipy import stats

import coverlab
from coverlab.core.samples import Samples
from coverlab.methods.tuned import _l_weights
from support import ROOT, build, intervals, on_samples, run

RNG = np.random.default_rng(18)
ODD = np.array([[0.0] * 11 + [1e9], [0, 1] * 6, [-1e6, *[0] * 10, 1e6], 3.0 ** np.arange(12)])
SAMPLES = np.vstack([RNG.lognormal(size=(40, 12)), RNG.standard_cauchy((40, 12)), ODD])
LEVELS = [0.01, 0.3, 0.5, 0.6, 0.8, 0.9, 0.95, 0.99, 0.999]
each_estimand = pytest.mark.parametrize("estimand", ["mean", "variance", "sd", "mean_difference"])


def ends(values, estimand, level=0.95):
    if estimand != "mean_difference":
        return np.array(intervals(values, "tuned", estimand, level)[:2])
    population = build("population", {"name": "groups", "of": ["normal", "normal"]})
    samples = Samples.of(values[:, :5], values[:, 5:])
    return np.array(on_samples(samples, population, estimand, "tuned", level)[0][:2])


@each_estimand
def test_it_shifts_scales_and_mirrors_with_the_data(estimand):
    plain, moved = ends(SAMPLES, estimand), ends(7 - 3 * SAMPLES, estimand)
    expected = {"mean": 7 - 3 * plain[::-1], "variance": 9 * plain, "sd": 3 * plain}
    np.testing.assert_allclose(moved, expected.get(estimand, -3 * plain[::-1]), rtol=1e-7)


def test_swapping_the_groups_mirrors_it():
    population = build("population", {"name": "groups", "of": ["normal", "normal"]})
    swapped = Samples.of(SAMPLES[:, 5:], SAMPLES[:, :5])
    found = on_samples(swapped, population, "mean_difference", "tuned")[0]
    np.testing.assert_allclose([-found.upper, -found.lower], ends(SAMPLES, "mean_difference"), 1e-9)


@each_estimand
def test_intervals_nest_hold_the_estimate_and_stay_finite(estimand):
    lower, upper = np.array([ends(SAMPLES, estimand, level) for level in LEVELS]).swapaxes(0, 1)
    groups = (SAMPLES[:, :5], SAMPLES[:, 5:]) if estimand == "mean_difference" else (SAMPLES,)
    estimates = build("estimand", estimand).estimate(Samples.of(*groups))
    assert (np.diff([*lower[::-1], estimates, *upper], axis=0) > 0).all()
    assert np.isfinite(upper - lower).all()


@each_estimand
def test_it_moves_continuously_through_ties(estimand):
    tied = RNG.poisson(2, (50, 12)) + np.arange(12) % 2
    plain, nudged = ends(tied * 1.0, estimand), ends(tied + 1e-8 * RNG.random(tied.shape), estimand)
    np.testing.assert_allclose(nudged, plain, rtol=1e-5, atol=1e-5)


def test_its_l_moments_are_scipys():
    x = np.sort(SAMPLES[0])
    found = [np.mean(x * weights) for weights in _l_weights(12)]
    assert found == pytest.approx(stats.lmoment(x, order=[2, 3, 4, 5], standardize=False))


@pytest.mark.parametrize(
    ("estimand", "rival"), [("mean", "hall_t"), ("variance", "abc"), ("mean_difference", "abc")]
)
def test_it_passes_into_a_second_order_interval(estimand, rival):
    """In standard errors, two such intervals differ by 1/n, and a first-order one by 1/√n."""
    population = build("population", {"name": "groups", "of": ["normal", "normal"]})

    def gap(n):
        values = stats.gamma.ppf((np.arange(n) + 0.5) / n, 4)[None]
        samples = Samples.of(values, -values[:, ::2]) if "diff" in estimand else Samples.of(values)
        source = population if "diff" in estimand else build("population", "normal")
        ours, theirs = (
            np.array(on_samples(samples, source, estimand, x)[0][:2]) for x in ("tuned", rival)
        )
        return np.abs(ours - theirs).max() / np.ptp(theirs)

    assert gap(640_000) < gap(6400) / 30


def test_it_does_not_apply_to_two_values_or_under_five():
    for changes, reason in (({"population": "bernoulli"}, "wilson"), ({"n": 4}, "at least 5")):
        with pytest.raises(coverlab.InputError, match=reason):
            run({"population": "normal", "n": 9, "estimand": "mean", "methods": "tuned"} | changes)


RIVALS = {"mean": "bootstrap_t", "variance": {"name": "bootstrap_t", "transform": "log"}}


def against_the_bootstrap_t(study, estimand):
    """Return the ratios of the mean tail errors, and of the geometric means of median widths."""
    study |= {"estimand": estimand, "methods": ["tuned", RIVALS[estimand]], "level": 0.95}
    summary = coverlab.run(study | {"resamples": 399}, out=None, jobs=1).summary
    errors, widths = (summary[x].to_numpy().reshape(-1, 2) for x in ("tail_error", "width_median"))
    ours, theirs = widths[(widths[:, 1] > 0) & (widths[:, 1] < np.inf)].T
    return errors[:, 0].mean() / errors[:, 1].mean(), stats.gmean(ours / theirs)


@pytest.mark.parametrize(
    ("estimand", "error", "width"), [("mean", 0.7, 1.12), ("variance", 0.75, 1.05)]
)
@pytest.mark.slow
def test_it_beats_the_bootstrap_t_on_real_data(estimand, error, width):
    study = {"population": {"name": "real", "set": "benchmark"}, "n": [10, 30, 100]}
    ratios = against_the_bootstrap_t(study | {"replications": 1500}, estimand)
    assert ratios[0] < error
    assert ratios[1] < width


@pytest.mark.parametrize(
    ("estimand", "error", "width"), [("mean", 0.6, 1.15), ("variance", 0.4, 1.3)]
)
@pytest.mark.slow
def test_it_beats_the_bootstrap_t_on_the_families_set_aside(estimand, error, width):
    study = yaml.safe_load((ROOT / "configs" / "tuned" / f"{estimand}.yaml").read_text("utf-8"))
    ratios = against_the_bootstrap_t(study, estimand)
    assert ratios[0] < error
    assert ratios[1] < width


def test_on_normal_means_it_costs_under_a_tenth_of_the_width():
    study = {"population": "normal", "n": [16, 24, 50, 400], "estimand": "mean"}
    study |= {"methods": ["tuned", "student_t"], "level": [0.9, 0.95]}
    widths = run(study).summary.pivot(index=["n", "level"], columns="method", values="width_median")
    assert (widths.tuned < 1.1 * widths.student_t).all()


@pytest.mark.parametrize("estimand", ["mean", "variance"])
def test_one_outlier_counts_alike_beyond_the_sizes_of_the_fit(estimand):
    """The network saw no kurtosis near that of the larger sample, and is not extrapolated."""

    def width(n):
        values = np.append(stats.norm.ppf((np.arange(n) + 0.5) / n), 100 * n)[None]
        limits = ends(values, estimand)
        return np.ptp(limits if estimand == "mean" else np.log(limits))

    assert width(50_000) == pytest.approx(width(1000), rel=0.1)
