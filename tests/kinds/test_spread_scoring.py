"""The Kolmogorov distance, and the scores of standard errors and distributions."""

import math

import numpy as np
import pytest
from scipy import stats
from stored_rows import scores, stored_row

from coverlab.kernels.summaries import kolmogorov_distances


def score_errors(errors, reference, estimates=None):
    return scores(stored_row("standard_errors", {"se": errors}, reference, estimates=estimates))


def score_distances(distance, height, atom, draws):
    columns = {"distance": distance, "height": height, "atom": atom}
    return scores(stored_row("distributions", columns, {"draws": draws, "resamples": 50}))


def distances(rows, law, tolerance=0.0):
    rows = np.sort(np.atleast_2d(rows).astype(float), axis=1)
    return kolmogorov_distances(rows, np.sort(law).astype(float), np.full(len(rows), tolerance))


@pytest.mark.parametrize("decimals", [0, 1, 8])
@pytest.mark.parametrize("count", [1, 7, 300])
def test_the_distance_is_scipys_with_and_without_ties(count, decimals):
    rng = np.random.default_rng(0)
    law = rng.normal(size=500).round(decimals)
    rows = (rng.normal(size=(20, count)) * rng.uniform(0.5, 2, (20, 1))).round(decimals)
    expected = [stats.ks_2samp(row, law).statistic for row in rows]
    assert distances(rows, law)[0] == pytest.approx(expected, abs=1e-12)


def test_atoms_that_differ_by_rounding_are_one():
    law, row = [0, 0.3, 0.3, 1], [0, 0.1 + 0.2, 0.1 + 0.2, 1]
    assert distances(row, law)[0] == 0.5
    assert distances(row, law, 1e-12)[0] == 0


def test_degenerate_resamples_are_left_out_of_the_distance():
    found, _ = distances([[1, 2, np.nan], [np.nan] * 3], [1, 2])
    np.testing.assert_array_equal(found, [0, np.nan])


def test_scores_worked_by_hand():
    row = score_errors(np.array([1, 2, 6, np.nan]), {"source": "exact", "value": 2})
    expected = {
        "mean_se": 3,
        "median_se": 2,
        "relative_bias": 0.5,
        "cv": math.sqrt(7) / 3,
        "relative_rmse": math.sqrt(17 / 3) / 2,
        "failed": 0.25,
    }
    assert {name: row[name] for name in expected} == pytest.approx(expected)


def assert_errors_are_the_spread(rows, names):
    """Over 600 studies a standard deviation is known to about 3%."""
    for name in names:
        spread = np.std([row[name] for row in rows], ddof=1)
        assert np.mean([row[f"{name}_mcse"] for row in rows]) == pytest.approx(spread, rel=0.12)


@pytest.mark.parametrize("apart", [300, 20_000])
def test_monte_carlo_errors_include_that_of_a_simulated_truth(apart):
    rng = np.random.default_rng(0)
    rows = [
        score_errors(rng.gamma(6, 0.3, 1000), {"source": "simulated"}, rng.normal(size=apart))
        for _ in range(600)
    ]
    assert_errors_are_the_spread(
        rows, ["true_se", "mean_se", "relative_bias", "cv", "relative_rmse"]
    )


def test_the_distances_error_includes_that_of_a_simulated_law():
    rng, grid = np.random.default_rng(0), stats.norm.ppf((np.arange(50) + 0.5) / 50)
    rows = []
    for _ in range(600):
        found = distances(grid + rng.normal(0.8, 0.2, (100, 1)), rng.normal(size=2000))
        rows.append(score_distances(*found, np.zeros(100), 2000))
    assert_errors_are_the_spread(rows, ["ks_distance"])
