"""The compiled code against published outputs, R, and plain NumPy on the same resamples."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from coverlab.core import tiles
from coverlab.core.samples import Samples
from coverlab.core.streams import Streams, numpy_generator
from coverlab.estimands.estimator import replicates_of
from coverlab.kernels.order import resampled_order_statistics
from coverlab.kernels.selection import select_ends
from coverlab.kernels.smoothing import lowess
from coverlab.kernels.summaries import count_numbers, standard_deviations
from coverlab.kernels.sums import resampled_sums
from coverlab.kernels.variates import normal_quantiles
from coverlab.schemes.iid import Iid
from coverlab.trials.ranks import Ranked, Studentized
from support import build, plainly, trials_of, words_of

ESTIMANDS = [
    "mean",
    "exp_mean",
    "variance",
    {"name": "variance", "ddof": 1},
    "sd",
    "median",
    {"name": "quantile", "p": 0.83},
    {"name": "trimmed_mean", "trim": 0.2},
    "maximum",
]


def test_the_generator_gives_the_known_outputs_of_splitmix64():
    # Seed 1234567 with the golden increment, as in Rosetta Code's Splitmix64 task.
    out = words_of(np.array([[1234567, 0x9E3779B97F4A7C15]], np.uint64), 5)
    assert out[0].tolist() == [
        6457827717110365317,
        3203168211198807973,
        9817491932198370423,
        4593380528125082431,
        16408922859458223821,
    ]


@pytest.mark.parametrize(
    ("span", "size"), [(range(7), 5), (range(3, 6), 5), (range(1, 2), 1), (range(1, 20), 7)]
)
def test_uniforms_are_the_words_and_indices_their_scaled_halves(span, size):
    streams = Streams.named("x").children(range(3))
    words = words_of(streams.keys, 200)
    uniforms = ((words >> 12) + 0.5)[:, span.start * size : span.stop * size] / 2**52
    assert np.array_equal(streams.uniforms(span, size).reshape(3, -1), uniforms)
    halves = np.stack([words & 0xFFFFFFFF, words >> 32], axis=2).reshape(3, -1)
    expected = (halves * 11 >> 32)[:, span.start * size : span.stop * size]
    assert np.array_equal(streams.indices(span, size, 11).reshape(3, -1), expected)


def test_indices_are_uniform_within_and_between_streams():
    indices = Streams.named(0).children(range(400)).indices(range(50), 36, 36).reshape(400, -1)
    for first, second in ((indices[:, ::2], indices[:, 1::2]), (indices[::2], indices[1::2])):
        pairs = np.bincount((first * 36 + second).ravel(), minlength=36 * 36)
        assert abs(stats.norm.isf(stats.chisquare(pairs).pvalue)) < 4


def test_keys_do_not_collide():
    keys = [(7, 1), (7, 1, 0), (71,), ("7", 1), (7 + 2**32, 1), (7 + 2**64, 1)]
    assert len({numpy_generator(*key).random() for key in keys}) == len(keys)
    children = np.concatenate([Streams.named(*key).children(range(50_000)).keys for key in keys])
    assert np.unique(children[:, 0]).size == len(children)


def awkward_samples(n):
    rng = np.random.default_rng(n)
    outlier = np.append(rng.normal(size=n - 1), 600)
    ties = rng.integers(0, 2, n) / 10
    return Samples.of(np.stack([rng.exponential(size=n), ties, outlier, np.full(n, 0.1)]))


@pytest.mark.parametrize("n", [2, 3, 16, 37, 65, 256, 300])
@pytest.mark.parametrize("entry", ESTIMANDS, ids=str)
def test_kernels_agree_with_numpy_on_the_same_resamples(entry, n):
    estimand, samples = build("estimand", entry), awkward_samples(n)
    resamples = Iid().draw(samples, Streams.named(1).children(range(4)), range(133))
    compiled, plain = (
        estimand.kernel(resamples),
        plainly(estimand, resamples, estimand.se is not None),
    )
    np.testing.assert_allclose(compiled.values, plain.values, rtol=1e-9, atol=1e-13)
    if compiled.errors is not None:
        noise = 1e-13 * np.abs(plain.values)
        assert (np.abs(compiled.errors - plain.errors) <= 1e-8 * plain.errors + noise).all()


@pytest.mark.parametrize("terms", [1, 2, 3, 4, 5, 9, 16, 19])
def test_sums_agree_with_numpy_for_every_width_of_table(terms):
    rng = np.random.default_rng(terms)
    tables = rng.integers(-99, 99, (2, 11, terms)).astype(float)
    indices = rng.integers(11, size=(2, 7, 5), dtype=np.uint32)
    expected = [table[draws].sum(axis=1).T for table, draws in zip(tables, indices, strict=True)]
    assert np.array_equal(resampled_sums(tables, indices), expected)


def test_a_huge_outlier_does_not_swamp_the_resamples_that_lack_it():
    trials = trials_of([1e-3, 2e-3, 4e-3, 1e18, 3e18, 2e18])
    resamples = Iid().draw(trials.samples, trials.resampling().streams, range(1999))
    np.testing.assert_allclose(trials.replicates[0], resamples.as_samples().values.mean(1), 1e-9)


def test_the_nested_bootstrap_agrees_with_numpy():
    trials = trials_of(np.random.default_rng(0).exponential(size=(3, 9)), "variance", resamples=40)
    outer = Iid().draw(trials.samples, trials.resampling().streams, range(40)).as_samples()
    streams = trials.batch.streams("inner", Iid().identity).children(range(40))
    inner = Iid().draw(outer, streams, range(25)).as_samples().values
    expected = inner.var(axis=1).reshape(3, 40, 25).std(axis=2, ddof=1)
    np.testing.assert_allclose(trials.replicate_errors("nested", 25), expected, rtol=1e-9)


@pytest.mark.parametrize("entry", ESTIMANDS, ids=str)
def test_replicates_depend_on_neither_their_number_nor_the_tiles(entry, monkeypatch):
    data = np.random.default_rng(1).normal(size=(5, 11))
    many = trials_of(data, entry, resamples=301).replicates
    monkeypatch.setattr(tiles, "TILE_DRAWS", 100)
    assert np.array_equal(trials_of(data, entry, resamples=99).replicates, many[:, :99])


def test_every_replication_has_its_own_resamples():
    replicates = trials_of(np.tile(np.arange(16.0) ** 2, (200, 1)), resamples=50).replicates
    assert len(np.unique(replicates, axis=0)) == 200


@given(st.lists(st.floats(width=16) | st.sampled_from([0.0, 1.0]), min_size=1, max_size=300))
def test_selection_agrees_with_sorting(values):
    ordered = np.sort([each for each in values if not np.isnan(each)])
    ranks = np.arange(len(ordered) + 2)
    rows = np.tile(np.array(values), (len(ranks), 1))
    low, high = select_ends(rows, count_numbers(rows), ranks, ranks)
    np.testing.assert_array_equal(low, [np.nan, *ordered, np.nan])
    np.testing.assert_array_equal(high, [np.nan, *ordered[::-1], np.nan])


@pytest.mark.parametrize("draw", ["normal", "standard_cauchy", "poisson"])
def test_selection_agrees_with_sorting_on_many_replicates(draw):
    rows = getattr(np.random.default_rng(2), draw)(size=(300, 1999)).astype(float)
    ranks = np.arange(1, 301) ** 2 % 1999 + 1
    low, high = select_ends(rows, count_numbers(rows), ranks, ranks[::-1].copy())
    ordered = np.sort(rows)
    assert np.array_equal(low, ordered[np.arange(300), ranks - 1])
    assert np.array_equal(high, ordered[np.arange(300), -ranks[::-1]])


@pytest.mark.parametrize(
    "view", [lambda x: x[:, ::2], np.asfortranarray], ids=["strided", "by column"]
)
def test_selection_takes_any_memory_order(view):
    rows, ranks = view(np.random.default_rng(4).normal(size=(3, 400))), np.full(3, 5)
    ends = select_ends(rows, count_numbers(rows), ranks, ranks)
    assert np.array_equal(ends, np.sort(rows)[:, [4, -5]].T)


@pytest.mark.parametrize("count", [39, 64, 1999])
@pytest.mark.parametrize("share", [0.001, 0.025, 0.3])
def test_studentized_tails_are_those_of_the_written_pivots(count, share):
    rng = np.random.default_rng(5)
    values, errors = rng.poisson(3.0, (2, 40, count)).astype(float)
    values[:20][rng.random((20, count)) < np.linspace(0, 1, 20)[:, None]] = np.nan
    centres = np.full(40, 3.0)
    with np.errstate(all="ignore"):
        written = np.where(values == 3, 0, (values - 3) / errors)
    tails = Studentized(values, errors, centres, centres * 1e-12).tails(share)
    np.testing.assert_array_equal(tails, Ranked(written).tails(share))


def test_standard_deviations_pass_over_nan_and_keep_their_digits():
    rows = np.random.default_rng(3).normal(size=(3, 77)) + np.array([[0], [1e9], [0]])
    rows[0, :5], rows[2] = np.nan, 0.1
    expected = [np.nanstd(rows[0], ddof=1), np.std(rows[1] - 1e9, ddof=1), 0]
    np.testing.assert_allclose(standard_deviations(rows), expected, rtol=1e-12)


def test_lowess_agrees_with_r():
    x = np.array([[0.1, 0.4, 0.4, 0.9, 1.3, 1.7, 2.0, 2.2, 3.1, 3.5, 4.4, 6.0, np.nan]])
    y = np.array([[1.2, 0.7, 1.1, 1.9, 9.0, 2.4, 2.2, 3.1, 2.8, 4.0, 3.6, 5.5, np.nan]])
    # From tests/data/lowess.R.
    expected = [
        0.887906479,
        1.174001915,
        1.174001915,
        1.638904998,
        2.005094983,
        2.374634020,
        2.541316402,
        2.657008967,
        3.203917058,
        3.383485682,
        4.092597973,
        5.336518930,
    ]
    np.testing.assert_allclose(lowess(x, y, np.array([12]), 2 / 3, 3)[0, :12], expected, rtol=1e-6)


@pytest.mark.parametrize("n", [2, 3, 15, 16, 17, 32, 33, 48, 49, 64, 65, 700])
@pytest.mark.parametrize("entry", ESTIMANDS[:5], ids=str)
def test_the_fused_kernel_gives_the_same_bits_as_tiles(entry, n):
    estimand, samples = build("estimand", entry), awkward_samples(n)
    streams = Streams.named(1).children(range(4))
    fused = Iid().fused(estimand, samples, streams, range(133))
    assert np.array_equal(fused, estimand.kernel(Iid().draw(samples, streams, range(133))))


@pytest.mark.parametrize("n", [128, 257, 2**16 - 1, 2**16])
@pytest.mark.parametrize("draw", ["normal", "poisson"])
def test_order_statistics_of_large_samples_agree_with_sorting(n, draw):
    values = getattr(np.random.default_rng(n), draw)(size=(1, n)).astype(float)
    indices = Streams.named(n).indices(range(5), n, n)
    places = [0, 1, n // 2, n // 2 + 1, n - 2, n - 1]
    expected = np.sort(values[0, indices[0]])[:, places].T
    assert np.array_equal(resampled_order_statistics(values, indices, places)[:, 0], expected)


@pytest.mark.parametrize("size", [1, 63, 64, 65, 1000])
def test_normal_quantiles_do_not_depend_on_their_neighbours(size):
    uniforms = np.random.default_rng(0).beta(0.3, 0.3, 1000).clip(1e-12, 1 - 1e-12)
    assert np.array_equal(normal_quantiles(uniforms[-size:]), normal_quantiles(uniforms)[-size:])
    assert (
        np.abs(normal_quantiles(uniforms[-size:]) - stats.norm.ppf(uniforms[-size:])).max() < 1e-11
    )


@pytest.mark.parametrize("width", [2, 3, 5, 12])
def test_eigenvalue_shares_agree_with_numpy(width):
    rng = np.random.default_rng(width)
    rows = rng.normal(size=(2, 30, width)) * 10.0 ** rng.integers(-1, 2, width)
    resamples = Iid().draw(Samples.of(rows), Streams.named(0).children(range(2)), range(200))
    values = np.linalg.eigvalsh([np.cov(x.T) for x in resamples.as_samples().values])
    shares = replicates_of(build("estimand", "eigenvalue_share"), resamples).values
    np.testing.assert_allclose(shares.ravel(), values[:, -1] / values.sum(axis=1), rtol=1e-11)
