import math

import numpy as np
import pytest
from scipy import stats
from stored_rows import interval_row, scores

from coverlab.kinds.intervals.scores import Outcomes, rounding_slack
from coverlab.scoring import verdict, wilson


def scored(pairs, truth=0.0, **options):
    lower, upper = np.array(pairs, float).T
    return scores(interval_row(Outcomes(lower, upper, truth), 0.95, **options))


def test_failures_stay_in_the_denominator():
    row = scored([(-1, 1)] * 7 + [(1, 2)] + [(math.nan, math.nan)] * 2)
    assert (row["coverage"], row["failed"], row["miss_right"], row["miss_left"]) == (
        0.7,
        0.2,
        0.1,
        0,
    )
    assert row["coverage_computed"] == 0.875
    assert row["coverage_mcse"] == pytest.approx(math.sqrt(0.7 * 0.3 / 10))
    assert (row["width_median"], row["width_mean"]) == (2, 15 / 8)


def test_left_is_below_the_truth_and_endpoints_cover():
    row = scored([(-2, -1), (-1, 0), (0, 1), (0, 0)])
    assert (row["miss_left"], row["miss_right"], row["coverage"]) == (0.25, 0, 0.75)


def test_an_endpoint_that_rounding_moved_off_the_truth_still_covers():
    lower = np.array([1 - 0.7, 0.3 + 1e-12])
    outcomes = Outcomes(lower, lower + 1, 0.3, rounding_slack(0.3, lower))
    assert lower[0] > 0.3
    assert outcomes.coverage.tolist() == [True, False]


def test_unbounded_intervals_are_scored_as_they_stand():
    pairs = [(-math.inf, math.inf), (2, math.inf), (0.5, 3), (-1, 3), (0, 2)]
    row = scored(pairs, truth=1, valid_range=(0, math.inf))
    assert (row["unbounded"], row["miss_right"], row["out_of_range"]) == (0.4, 0.2, 0.4)
    assert (row["width_median"], row["width_mean"]) == (4, math.inf)


def test_a_rate_of_zero_has_wilson_limits_with_width():
    row = scored([(-1, 1)] * 100)
    assert (row["miss_left"], row["miss_left_low"]) == (0, 0)
    assert row["miss_left_high"] == pytest.approx(0.036993, abs=1e-6)
    expected = stats.binomtest(7, 200).proportion_ci(method="wilson")
    assert wilson(0.035, 200) == pytest.approx(tuple(expected))


@pytest.mark.parametrize(
    ("left", "right", "failed", "replications", "expected"),
    [
        (0.025, 0.025, 0, 10_000, "accurate"),
        (0.025, 0.025, 0, 100, "undecided"),
        (0.05, 0.0, 0, 10_000, "liberal"),
        (0.048, 0.049, 0, 1000, "liberal"),  # neither tail alone is sure
        (0.045, 0.045, 0, 1000, "undecided"),
        (0.005, 0.025, 0, 10_000, "conservative"),
        (0.005, 0.037, 0, 10_000, "undecided"),
        (0.0125, 0.025, 0, 10_000, "undecided"),
        (0.025, 0.025, 0.04, 10_000, "liberal"),
        (0.0, 0.0, 0.05, 10_000, "accurate"),
    ],
)
def test_verdict(left, right, failed, replications, expected):
    assert verdict(left, right, failed, 0.95, replications) == expected
