"""`coverlab.assert_covers`, its false-alarm rate and its power."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import coverlab
from coverlab.assertions import CoverageTest
from support import z_score


@pytest.mark.parametrize("rows", [1, 50])
@pytest.mark.parametrize("false_alarm", [0.001, 0.2])
@pytest.mark.parametrize(
    ("low", "high", "detect"),
    [
        (0.95, 1, 0.03),
        (0.95, 0.95, 0.03),
        (0.93, 0.98, 0.03),
        (0.5, 1, 0.1),
        (0, 0.9, 0.05),
        (1, 1, 0.01),
    ],
)
def test_the_false_alarm_rate_and_the_power_are_as_stated(rows, false_alarm, low, high, detect):
    """Sum the binomial chances of the counts that fail."""
    test = CoverageTest({0.95: (low, high)}, detect, false_alarm, rows)
    count = test.replications
    covered = np.arange(count + 1)
    fewest, most = test.passing(0.95, count)
    for edge, fails in ((fewest, False), (most, False), (fewest - 1, True), (most + 1, True)):
        assert test.fails({"level": 0.95, "coverage": edge / count, "replications": count}) == fails

    def chance(coverage):
        return stats.binom.pmf(
            covered[(covered < fewest) | (covered > most)], count, coverage
        ).sum()

    worst = max(map(chance, np.linspace(low, high, 21)))
    assert rows * worst <= false_alarm  # for any dependence between the rows
    assert low == 1 or rows * worst > false_alarm / 5  # and it is not needlessly cautious
    outside = [low - detect] * (low > 0) + [min(high + detect, 1)] * (high < 1)
    assert 0.99 <= min(map(chance, outside)) < 0.995


def covering(share):
    """Return a method that covers a uniform population's mean with exactly this chance."""

    @coverlab.method(resampling=False, batched=True)
    def by_first_value(trial, level):
        lower = np.where(trial.sample[:, 0] < share(trial.sample.shape[1]), 0, 0.9)
        return lower, np.ones_like(lower)

    return by_first_value


@pytest.mark.parametrize(("cells", "seeds"), [(1, 300), (50, 40)])
@pytest.mark.slow
def test_over_many_seeds_it_fails_as_often_as_stated(cells, seeds):
    options = {"population": "uniform", "n": range(2, 2 + cells), "detect": 0.1, "false_alarm": 0.3}

    def failures(method):
        failed = 0
        for seed in range(seeds):
            try:
                coverlab.assert_covers(method, seed=seed, **options)
            except AssertionError:
                failed += 1
        return failed / seeds

    test = CoverageTest({0.95: (0.95, 1)}, 0.1, 0.3, cells)
    fewest, _ = test.passing(0.95, test.replications)
    exact = 1 - stats.binom.sf(fewest - 1, test.replications, 0.95) ** cells
    assert abs(z_score(failures(covering(lambda n: 0.95)), seeds, exact)) < 3
    assert z_score(failures(covering(lambda n: 0.85 if n == 2 else 1)), seeds, 0.99) > -3


def test_the_error_lists_the_cells_that_fail_and_no_file_is_written():
    populations = ["normal", stats.lognorm(1)]
    with pytest.raises(AssertionError) as raised:
        coverlab.assert_covers("student_t", population=populations, n=[10, 20], level=[0.9, 0.95])
    lines = str(raised.value).splitlines()
    assert lines[0] == "coverage is outside its limits in 4 of 8 cells"
    assert [line.partition(",")[0] for line in lines[3:7]] == ["lognorm(s=1)"] * 4
    assert "at least 0.9 " in lines[3]
    assert not list(Path().iterdir())


def test_an_interval_that_is_too_wide_fails_only_an_upper_limit():
    def wide(sample, level):
        return sample.min(), sample.max()

    results = coverlab.assert_covers(wide, population="normal", n=10)
    assert results.summary["coverage"].item() > 0.99
    with pytest.raises(AssertionError, match=r"0\.95 to 0\.96"):
        coverlab.assert_covers(wide, population="normal", n=10, at_most=0.96)


def test_failures_do_not_cover():
    def fragile(sample, level):
        return (np.nan, np.nan) if sample[0] > 1 else (-9, 9)

    with pytest.raises(AssertionError, match=r"fragile failed \d+ times: "):
        coverlab.assert_covers(fragile, population="normal", n=5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"at_least": 95}, "at_least must be at most 1"),
        ({"at_most": 0.9}, "at_most is below at_least"),
        ({"at_least": 0}, "could not fail"),
        ({"detect": 0}, "detect must be above 0"),
        ({"detect": 1e-5}, "Give a larger `detect`"),
        ({"false_alarm": 1}, "false_alarm must be below 1"),
        ({"n": []}, "`n` is missing"),
        ({"estimand": ["mean", "median"]}, "student_t does not apply to normal, n = 5, median"),
        ({"method": {"name": "student_t", "replications": 9}}, "sets the `replications` itself"),
        ({"method": lambda x, draws=1000, alpha=0.05: (-9, 9)}, "never given the level"),
        ({"method": lambda x, alpha=0.05: (-9, 9)}, "never given the level"),
        ({"method": lambda sample: coverlab.Fit(0.0)}, "gives no interval"),
    ],
)
def test_a_check_that_cannot_be_made_is_refused(changes, message):
    with pytest.raises(coverlab.InputError, match=message):
        coverlab.assert_covers(**{"method": "student_t", "population": "normal", "n": 5} | changes)


def test_it_does_not_import_matplotlib():
    code = """
import sys, coverlab
try:
    coverlab.assert_covers(lambda x, level: (x[0], x[0] + 1), population="normal", n=[5, 6])
except AssertionError:
    print("matplotlib" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
