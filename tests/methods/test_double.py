"""The double bootstrap: its shortcuts against full loops, and its coverage against a study."""

import itertools
import os
import runpy
import subprocess
import sys

import numpy as np
import pytest

import coverlab
from coverlab.core.parts import definition_of
from coverlab.core.samples import Samples
from coverlab.errors import NotApplicableError
from coverlab.methods.double import exact_shares
from coverlab.trials.batch import Batch
from coverlab.trials.trials import SharedTrials
from support import ROOT, build, intervals, limits, setting_of, trials_of, words_of, z_score

OUTER, INNER = 199, 77
SKEWED = np.array([0.3, 1.9, 0.1, 7.4, 0.8, 2.2, 0.5, 13.0, 1.1, 3.6, 0.2, 0.9, 4.8, 1.4])
POISSON = {"name": "poisson", "mu": 1}


@coverlab.estimand(batched=True)
def often_undefined(samples):
    return np.where(samples[:, 0] > 1.5, np.nan, samples.mean(axis=1))


@coverlab.estimand(batched=True)
def needs_variety(samples):
    distinct = np.count_nonzero(np.diff(np.sort(samples)), axis=1) + 1
    return np.where(distinct < 9, np.nan, samples.mean(axis=1))


def prepared(family, n, estimand, count=6, scheme="iid"):
    population = build("population", family)
    part = definition_of(estimand).build() if callable(estimand) else build("estimand", estimand)
    entry = {"name": "double", "inner": INNER, "scheme": scheme}
    setting = setting_of(population, part, n)
    method = build("method", entry).bind(setting, OUTER)
    batch = Batch(population.replications(0, n, range(count)), setting, (0,), range(count))
    return method, method.trials(SharedTrials(batch))


def inner_replicates(trials):
    """Every inner loop in full: (replications, outer, inner)."""
    outer, pieces = trials.resampling(), []

    def of_tile(tile):
        nested = outer.within(tile, trials.streams("double"), INNER)
        pieces.append(nested.replicates(trials.estimator).values)
        return pieces[-1][:, 0]

    outer.each(of_tile)
    return np.concatenate(pieces).reshape(-1, OUTER, INNER)


def outer_resamples(trials):
    outer = trials.resampling()
    return outer.scheme.draw(outer.samples, outer.streams, outer.span).as_samples()


def moment_replicates(trials):
    """The same from the draws that the kernel for means and variances documents."""
    resamples, n = outer_resamples(trials), sum(trials.samples.sizes)
    words = words_of(trials.streams("double").children(range(OUTER)).keys, 3 * n * 8)
    pieces = words.view(np.uint16).reshape(-1, 3, n, 8, 4).transpose(0, 1, 4, 3, 2)
    pieces, drawn = pieces.reshape(-1, 96, n)[:, :INNER].astype(int), []
    for group, own in zip(resamples.groups, resamples.by_group(pieces), strict=True):
        picked = group[np.arange(len(group))[:, None, None], own * group.shape[1] >> 16]
        drawn.append(picked.reshape(-1, *group.shape[1:]))
    return trials.estimator.estimate(Samples.of(*drawn)).reshape(-1, OUTER, INNER)


def by_definition(replicates, inner, centre, level):
    ties = np.isclose(inner, centre, rtol=1e-11, atol=1e-13)
    u = ((inner < centre) & ~ties).sum(axis=1) + ties.sum(axis=1) / 2
    u = np.sort(u / np.isfinite(inner).sum(axis=1) + 0 * replicates)
    u, replicates = u[~np.isnan(u)], np.sort(replicates[~np.isnan(replicates)])
    k = int((len(u) + 1) * (1 - level) / 2 + 1e-9)
    if k == 0 or np.isnan(centre):
        return np.nan, np.nan
    shares = np.array([u[k - 1], 1 - u[-k]])
    low, high = np.clip(((len(replicates) + 1) * shares + 1e-9).astype(int), 1, len(replicates))
    return replicates[low - 1], replicates[-high]


def assert_same_as_full_loops(method, trials, full_loops):
    with np.errstate(all="ignore"):
        inner = full_loops(trials)
        for level in (0.9, 0.95, 0.6):  # the second reuses the first's loops; the third needs more
            found = method.apply(trials, level)
            rows = zip(trials.replicates, inner, trials.raw_centre, strict=True)
            expected = np.array([by_definition(*row, level) for row in rows])
            assert np.isfinite(expected).any()
            np.testing.assert_array_equal(np.transpose(found[:2]), expected)


@pytest.mark.parametrize(
    ("family", "n", "estimand"),
    [
        ("exponential", 16, "mean"),
        ("exponential", 3, "mean"),
        (POISSON, 17, "mean"),
        ("t3", 70, "exp_mean"),
        ("lognormal", 36, "variance"),
        (POISSON, 9, {"name": "variance", "ddof": 1}),
        ("normal", 33, {"name": "sd", "ddof": 1}),
        ("bivariate_normal", 6, "correlation"),
        ("bivariate_normal", 19, "correlation"),
        ({"name": "groups", "of": ["normal", "exponential"], "ratio": 3}, 7, "mean_difference"),
        ({"name": "groups", "of": [POISSON, POISSON]}, 5, "mean_difference"),
    ],
)
def test_stopping_early_changes_no_limit_of_a_moment(family, n, estimand):
    assert_same_as_full_loops(*prepared(family, n, estimand), moment_replicates)


@pytest.mark.parametrize(
    ("family", "n", "estimand"),
    [
        (POISSON, 12, "trimmed_mean"),
        ("exponential", 12, often_undefined),
        ("exponential", 16, needs_variety),
        ("bivariate_normal", 6, "spearman"),
        ({"name": "groups", "of": ["normal", "exponential"]}, 7, "median_difference"),
    ],
)
def test_stopping_early_changes_no_limit_of_any_estimand(family, n, estimand):
    assert_same_as_full_loops(*prepared(family, n, estimand), inner_replicates)


@pytest.mark.parametrize(
    ("family", "estimand", "scheme"),
    [
        ("exponential", "median", "parametric"),
        ("normal", "mean", "smoothed"),
        ("normal", "mean", {"name": "moving_block", "length": 3}),
        ("normal", "mean", {"name": "stationary", "length": 3}),
        ("regression", "coefficient", "wild"),
    ],
)
def test_stopping_early_changes_no_limit_under_other_schemes(family, estimand, scheme):
    assert_same_as_full_loops(*prepared(family, 14, estimand, 3, scheme), inner_replicates)


def test_calibration_makes_a_parametric_interval_exact():
    # u is a pivot here. Uncalibrated limits would miss 28% on the left and 12% on the right.
    samples = build("population", "exponential").replications(0, 10, range(600))
    entry = {"name": "double", "inner": 49, "scheme": "parametric"}
    found = intervals(samples, entry, level=0.6, resamples=99, family="exponential")
    for missed in (found.upper < 1, found.lower > 1):
        assert abs(z_score(missed.mean(), 600, 0.2)) < 3


@pytest.mark.parametrize("scheme", ["bayesian", {"name": "m_out_of_n", "m": 5}])
def test_schemes_whose_resamples_cannot_stand_for_samples_are_refused(scheme):
    with pytest.raises(NotApplicableError, match="full size"):
        prepared("normal", 14, "mean", scheme=scheme)


def test_stopping_early_across_the_tiles_of_a_large_sample():
    assert_same_as_full_loops(*prepared("exponential", 6000, "mean", count=1), inner_replicates)


def test_most_inner_replicates_are_never_computed():
    counted = []

    @coverlab.estimand(batched=True)
    def counting_mean(samples):
        counted.append(len(samples))
        return samples.mean(axis=1)

    method, trials = prepared("normal", 16, counting_mean)
    method.apply(trials, 0.95)
    assert sum(counted) < 0.4 * 6 * OUTER * INNER


KERNEL_ALONE = """
import numpy as np
from coverlab.kernels.inner import moment_shares

rng = np.random.default_rng(0)
keys = rng.integers(2**63, size=(9, 2), dtype=np.uint64) | np.uint64(1)
for n in (7, 16, 17, 40):
    values, indices = rng.normal(size=(1, n)), rng.integers(n, size=(1, 9, n), dtype=np.uint32)
    both = values, rng.normal(size=(1, n))
    for kind, point in enumerate((values.mean(), values.var(), 0.1, 0.1)):
        ties, fences = np.full((1, 2), point), np.full((1, 2), np.nan)
        print(moment_shares(both, (indices, indices), keys, np.arange(9), ties, fences, 999, kind))
"""


def test_a_processor_without_avx512_counts_the_same(capsys):
    exec(KERNEL_ALONE, {})
    generic = os.environ | {"NUMBA_CPU_NAME": "generic"}
    printed = subprocess.check_output([sys.executable, "-c", KERNEL_ALONE], env=generic, text=True)
    assert printed == capsys.readouterr().out


@pytest.mark.parametrize("sample", [[3, 1, 4, 9, 5], [0.1, 0.7, 0.2, 0.6], [2, 1, 2, 0, 3, 5]])
@pytest.mark.parametrize("p", [0.1, 0.5, 0.9, 1])
def test_a_quantiles_u_is_the_share_among_all_inner_resamples(sample, p):
    trials = trials_of(sample, "maximum" if p == 1 else {"name": "quantile", "p": p}, resamples=25)
    n = len(sample)
    every = np.array(list(itertools.product(range(n), repeat=n)))
    inner = np.quantile(outer_resamples(trials).values[:, every], p, axis=2) - np.quantile(
        sample, p
    )
    expected = (np.mean(inner < -1e-12, axis=1) + np.mean(inner <= 1e-12, axis=1)) / 2
    np.testing.assert_allclose(exact_shares(trials)[0], expected, atol=1e-12)


def test_a_medians_u_in_a_large_sample():
    _, trials = prepared("exponential", 3000, "median", count=1)
    exact, simulated = (
        exact_shares(trials)[0],
        np.mean(inner_replicates(trials)[0] < trials.estimate, axis=1),
    )
    errors = np.sqrt(np.sum(exact * (1 - exact)) / INNER)
    assert abs(np.sum(simulated - exact)) < 3 * errors
    assert np.sqrt(np.sum((simulated - exact) ** 2)) < 1.25 * errors


# Zrimšek and Štrumbelj, the repository zrimseku/bootstrap-simulation, app/coverage.csv: one-sided
# coverage at 0.025 and 0.975, from 10,000 replications of 1,000 × 1,000 resamples.
@pytest.mark.parametrize(
    ("family", "n", "estimand", "truth", "published"),
    [
        ("exponential", 8, "mean", 1, (0.0122, 0.9288)),
        ("uniform", 4, "sd", 12**-0.5, (0.0436, 0.5686)),
        ("uniform", 16, "median", 0.5, (0.0234, 0.9735)),
    ],
)
def test_published_coverage(family, n, estimand, truth, published):
    samples = build("population", family).replications(0, n, range(2000))
    found = intervals(samples, "double", estimand, resamples=999)
    for ends, rate in zip(found[:2], published, strict=True):
        assert abs(z_score(np.mean(truth <= ends), 2000, rate, 10_000)) < 3


def test_the_numpy_peer_computes_the_same_interval():
    peer = runpy.run_path(ROOT / "studies" / "bench" / "peers_double.py")["numpy_double"]
    rng, entry = np.random.default_rng(0), {"name": "double", "inner": 199}
    theirs = np.array([peer(SKEWED, rng, 399, 199, 0.8) for _ in range(40)])
    ours = np.transpose(intervals([SKEWED] * 400, entry, level=0.8, resamples=399)[:2])
    errors = ours.std(axis=0) * np.sqrt(1 / 40 + 1 / 400)
    assert np.all(np.abs(ours.mean(axis=0) - theirs.mean(axis=0)) < 3 * errors)


@pytest.mark.parametrize("estimand", ["mean", "sd", "median", "trimmed_mean"])
def test_limits_move_with_the_data_and_not_with_the_batch(estimand):
    def of(data):
        return np.array(intervals(data, "double", estimand, resamples=199)[:2])[:, 0]

    plain = of(SKEWED)
    assert np.array_equal(of([SKEWED, *np.random.default_rng(0).random((9, 14))]), plain)
    for factor in (1e-30, 0.1, 1e30):
        assert of(SKEWED * factor) / factor == pytest.approx(plain)
    shift = 0 if estimand == "sd" else 1e9
    assert of(SKEWED + 1e9) - shift == pytest.approx(plain, abs=1e-5)
    assert of([0.1] * 7).tolist() == [0.1 if shift else 0] * 2


def test_limits_respect_increasing_maps():
    assert limits(SKEWED, "double", "exp_mean") == pytest.approx(np.exp(limits(SKEWED, "double")))
    assert limits(SKEWED, "double", "sd") == pytest.approx(
        np.sqrt(limits(SKEWED, "double", "variance"))
    )
