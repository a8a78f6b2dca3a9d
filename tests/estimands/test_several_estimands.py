"""The fast paths of estimands of rows and groups against the plain ones, and their edges."""

import numpy as np
import pytest

from coverlab.core.samples import Indexed, Samples
from coverlab.estimands.estimator import Estimator, replicates_of
from coverlab.estimands.expansion import numerical_expansion
from support import build, intervals, limits, plainly, trials_of

CONTRAST = {"name": "curve_contrast", "at": [0.5, 1, 2], "weights": [1, -2, 1.5]}
LOESS = {"name": "curve_value", "at": 1, "fit": "loess", "span": 0.6}
SMOOTH = [  # with the number of variables; 0 for two groups
    ("correlation", 2),
    ({"name": "correlation", "columns": [3, 1]}, 4),
    ("ratio", 2),
    ("ratio", 0),
    ("eigenvalue_share", 5),
    ({"name": "eigenvector", "variable": 2}, 3),
    ({"name": "eigenvector", "component": 2}, 3),
    ("coefficient", 2),
    ({"name": "coefficient", "term": 0}, 4),
    ({"name": "coefficient", "term": 1, "degree": 3}, 2),
    ({"name": "curve_value", "at": 1.5, "degree": 2}, 2),
    (CONTRAST | {"degree": 2}, 2),
    ("mean_difference", 0),
]
ALL = [*SMOOTH, (LOESS, 2), (CONTRAST | {"fit": "loess"}, 2), ("median_difference", 0)]
every = pytest.mark.parametrize(("entry", "width"), ALL, ids=str)
every_smooth = pytest.mark.parametrize(("entry", "width"), SMOOTH, ids=str)


@pytest.fixture(autouse=True)
def quiet_arithmetic():
    with np.errstate(all="ignore"):
        yield


def skewed(width, count=3, n=24):
    rng = np.random.default_rng(1)
    if not width:
        return Samples.of(rng.exponential(size=(count, n)), rng.exponential(size=(count, n - 9)))
    spreads = 2.0 ** np.arange(width)  # so that no two eigenvalues are close
    return Samples.of(rng.exponential(size=(count, n, width)).cumsum(axis=2) * spreads)


def resamples_of(samples, count=70, fewer=0):
    rng = np.random.default_rng(2)
    shapes = [(n, (len(samples), count, n - fewer)) for n in samples.sizes]
    return Indexed(samples, tuple(rng.integers(n, size=s, dtype=np.uint32) for n, s in shapes))


def assert_fast_is_plain(estimand, resamples):
    fast = replicates_of(estimand, resamples, estimand.se is not None)
    plain = plainly(estimand, resamples, estimand.se is not None)
    np.testing.assert_allclose(fast.values, plain.values, rtol=1e-7, atol=1e-11)
    np.testing.assert_array_equal(fast.values, replicates_of(estimand, resamples).values)
    if estimand.se is not None:
        np.testing.assert_allclose(fast.errors, plain.errors, rtol=1e-6, atol=1e-9)
    return fast


@every
@pytest.mark.parametrize("fewer", [0, 5])
def test_resampling_from_indices_equals_writing_out(entry, width, fewer):
    found = assert_fast_is_plain(
        build("estimand", entry).estimator, resamples_of(skewed(width), fewer=fewer)
    )
    assert np.isfinite(found.values).all()


@every
def test_a_result_does_not_depend_on_its_batch_or_tile(entry, width):
    estimand, samples = build("estimand", entry).estimator, skewed(width)
    resamples = resamples_of(samples)
    one = Indexed(samples[1:2], tuple(each[1:2, 66:67] for each in resamples.indices))
    whole, alone = (
        replicates_of(estimand, each, estimand.se is not None) for each in (resamples, one)
    )
    assert whole.values[1, 66] == alone.values.item()
    functions = [estimand.estimate, estimand.jackknife]
    if estimand.expansion:
        assert whole.errors[1, 66] == alone.errors.item()
        functions += [estimand.se, lambda each: estimand.expansion(each).curvature]
    for function in functions:
        np.testing.assert_array_equal(function(samples)[1:2], function(samples[1:2]))


@every
def test_jackknife_leaves_out_each_row_even_beside_an_outlier(entry, width):
    estimand, samples = build("estimand", entry).estimator, skewed(width)
    samples.groups[0][0, 3] *= 1e9 if isinstance(entry, str) else 1e4  # or the fit is singular
    np.testing.assert_allclose(
        estimand.jackknife(samples), Estimator.jackknife(estimand, samples), rtol=1e-6, atol=1e-6
    )


@every_smooth
def test_whole_weights_are_a_resample(entry, width):
    estimand, samples = build("estimand", entry).estimator, skewed(width)
    resamples = resamples_of(samples, 5)
    shares = [(each[..., None] == np.arange(each.shape[2])).mean(2) for each in resamples.indices]
    found = estimand.weighted(samples, np.concatenate(shares, axis=2))
    np.testing.assert_allclose(found, plainly(estimand, resamples).values, rtol=1e-8)


@every_smooth
def test_expansion_differentiates_the_weighted_form(entry, width):
    estimand, samples = build("estimand", entry).estimator, skewed(width, n=60)
    found, expected = estimand.expansion(samples), numerical_expansion(estimand.weighted, samples)
    scale = expected.sigma.max()
    np.testing.assert_allclose(found.effects, expected.effects, atol=1e-4 * scale)
    np.testing.assert_allclose(found.bias, expected.bias, atol=1e-4 * scale)
    np.testing.assert_allclose(found.curvature, expected.curvature, atol=1e-4)
    if entry != "mean_difference":  # whose variances have divisor n - 1
        np.testing.assert_allclose(estimand.se(samples), found.sigma, rtol=1e-9)


@pytest.mark.parametrize("method", ["percentile", "bca", "abc", "bootstrap_t"])
@pytest.mark.parametrize(("shift", "factor"), [(1e9, 1), (0, 1e30), (0, 1e-30)])
@pytest.mark.parametrize(
    ("entry", "width", "power"),
    [
        ("correlation", 2, 0),
        ("eigenvalue_share", 3, 0),
        ("eigenvector", 3, 0),
        ("coefficient", 3, 0),
        ({"name": "coefficient", "term": 2, "degree": 2}, 2, -1),
        (CONTRAST | {"degree": 3, "weights": [1, -3, 2]}, 2, 1),
        ("mean_difference", 0, 1),
    ],
    ids=str,
)
def test_intervals_follow_shifts_and_factors(entry, width, power, shift, factor, method):
    data = Samples.of(*(np.round(each * 1024) / 1024 for each in skewed(width, 1).groups))
    moved = Samples.of(*(each * factor + shift for each in data.groups))
    at = {"at": [x * factor + shift for x in entry["at"]]} if "weights" in entry else {}
    expected = limits(data, method, entry, resamples=199)
    found = np.array(limits(moved, method, entry | at if at else entry, resamples=199))
    np.testing.assert_allclose(found / factor**power, expected, atol=1e-5 * np.ptp(expected))


@pytest.mark.parametrize(("shift", "factor"), [(1e9, 1), (0, 1e30), (0, 1e-30)])
def test_loess_follows_shifts_and_factors(shift, factor):
    data = Samples.of(np.round(skewed(2, 1).values * 1024) / 1024)
    moved, entry = Samples.of(data.values * factor + shift), LOESS | {"at": factor + shift}
    found = np.array(limits(moved, "bca", entry, resamples=199))
    expected = limits(data, "bca", LOESS, resamples=199)
    np.testing.assert_allclose((found - shift) / factor, expected, atol=1e-6)


@pytest.mark.parametrize(("shift", "factor"), [(0, 1), (1e9, 0.1), (0, 1e30), (0, 1e-30)])
@pytest.mark.parametrize(
    ("entry", "needed"),
    [("correlation", 2), ("coefficient", 2), ({"name": "coefficient", "degree": 2}, 3)],
    ids=str,
)
def test_exactly_the_resamples_with_too_few_distinct_x_are_nan(entry, needed, shift, factor):
    x, y = np.array([0.1, 0.1, 0.1, 0.7, 0.7, 2.3]), np.array([0.3, 1.1, 0.2, 0.9, 2.1, 1.7])
    resamples = resamples_of(Samples.of(np.stack([x, y], 1)[None] * factor + shift), 2000)
    distinct = np.array([len(set(x[each])) for each in resamples.indices[0][0]])
    estimand = build("estimand", entry).estimator
    for found in (replicates_of(estimand, resamples, True), plainly(estimand, resamples, True)):
        np.testing.assert_array_equal(np.isnan(found.values[0]), distinct < needed)
        np.testing.assert_array_equal(np.isnan(found.errors[0]), distinct < needed)


@every
def test_tiny_samples_have_the_same_degenerate_resamples_either_way(entry, width):
    estimand = build("estimand", entry).estimator
    resamples = resamples_of(skewed(width, 2, 6 if width else 12), 300)
    fast, plain = replicates_of(estimand, resamples).values, plainly(estimand, resamples).values
    np.testing.assert_allclose(fast, plain, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("entry", ["correlation", "ratio", "eigenvalue_share", "coefficient"])
def test_resamples_without_a_huge_outlier_keep_their_digits(entry):
    samples = skewed(2)
    samples.values[:, 0] *= [1e7, -3e7]
    estimand, resamples = build("estimand", entry).estimator, resamples_of(samples)
    without = (resamples.indices[0] > 0).all(axis=2)
    fast, plain = replicates_of(estimand, resamples, True), plainly(estimand, resamples, True)
    np.testing.assert_allclose(fast.values, plain.values, rtol=1e-8)
    np.testing.assert_allclose(fast.errors[without], plain.errors[without], rtol=1e-8)


def test_two_distinct_rows_have_correlation_exactly_one_and_no_error():
    resamples = resamples_of(skewed(2, 50, 3), 40)
    distinct = 1 + (np.diff(np.sort(resamples.indices[0])) > 0).sum(axis=2)
    values, errors = replicates_of(build("estimand", "correlation"), resamples, True)
    assert set(values[distinct == 2]) == {-1, 1}
    assert set(errors[distinct == 2]) == {0}


def test_a_denominator_that_sums_to_zero_gives_no_ratio():
    samples = Samples.of(np.array([[[1, 0.1], [2, 0.2], [3, -0.3], [4, 0]]]))
    indices = np.array([[[0, 1, 2, 3], [3, 3, 3, 3], [0, 0, 1, 3]]], np.uint32)
    found = replicates_of(build("estimand", "ratio"), Indexed(samples, (indices,))).values
    np.testing.assert_allclose(found, [[np.nan, np.nan, 20]])


def test_degenerate_resamples_are_left_out_and_noted():
    data = Samples.of(np.array([[[0, 1], [0, 2], [0, 4], [1, 3], [1, 5.0]]]))
    replicates = trials_of(data, "correlation").replicates[0]
    kept = np.sort(replicates[~np.isnan(replicates)])
    k = (len(kept) + 1) // 40
    found = intervals(data, "percentile", "correlation")
    assert 100 < 1999 - len(kept) < 260  # 0.6⁵ + 0.4⁵ of them
    assert (found.lower.item(), found.upper.item()) == (kept[k - 1], kept[-k])
    assert "left out" in found.note[0]


@pytest.mark.parametrize("method", ["percentile", "bca", "abc", "bootstrap_t", "standard"])
def test_a_constant_column_fails_and_a_perfect_line_has_no_width(method):
    x = np.arange(12) * 0.1
    flat, line = (
        Samples.of(np.stack(pair, 1)[None]) for pair in ((0 * x + 0.1, x), (x, 1 - 3 * x))
    )
    for entry, value in (("correlation", -1), ("coefficient", -3), ("eigenvalue_share", 1)):
        assert limits(line, method, entry, resamples=199) == pytest.approx(
            (value, value), abs=1e-12
        )
    for entry in ("correlation", "coefficient"):
        found = intervals(flat, method, entry, resamples=199)
        assert np.isnan(found.lower[0])
        assert "no value on the sample" in found.note[0]


def test_eigenvector_keeps_its_sample_s_sign_where_the_convention_would_flip_it():
    rng = np.random.default_rng(3)
    data = Samples.of(rng.normal(size=(1, 60, 1)) * [1, -1] + 0.3 * rng.normal(size=(1, 60, 2)))
    estimand, resamples = build("estimand", "eigenvector"), resamples_of(data, 200)
    assert set(np.sign(estimand.estimate(resamples.as_samples()))) == {-1, 1}
    for found in (replicates_of(estimand, resamples).values, estimand.jackknife(data)):
        assert np.abs(found - estimand.estimate(data)).max() < 0.15


@pytest.mark.parametrize(
    "fit", [{"fit": "loess", "span": 0.3}, {"fit": "kernel", "bandwidth": 0.1}]
)
@pytest.mark.parametrize("decimals", [1, 12])
def test_a_local_fits_jackknife_is_the_fit_without_each_row(fit, decimals):
    estimand = build("estimand", {"name": "curve_value", "at": 0.37, **fit}).estimator
    rows = np.random.default_rng(0).random((3, 41, 2)).round(decimals)
    refitted = [estimand.estimate(Samples.of(np.delete(rows, i, axis=1))) for i in range(41)]
    np.testing.assert_allclose(estimand.jackknife(Samples.of(rows)), np.transpose(refitted), 1e-8)
