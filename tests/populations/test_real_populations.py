"""The benchmark's tables against their sources' moments and their own draws, and its sweep."""

import numpy as np
import pandas as pd
import pytest

import coverlab
from coverlab.populations.real import TABLES
from support import ROOT, build, run

LISTED = pd.read_csv(ROOT / "studies/data/real_populations.csv", dtype={"column": str})
LISTED.index = LISTED.package + "/" + LISTED["item"] + ":" + LISTED.column
BENCHMARK = LISTED[LISTED.set == "benchmark"]
SOME = ["AER/CPSSW8:earnings", "AER/NMES1988:emergency", "openintro/email_test:num_char"]
STUDY = {"n": 10, "estimand": "mean", "methods": "student_t", "replications": 20}


def real(name):
    return build("population", {"name": "real", "data": name})


def test_every_table_has_the_moments_of_its_column():
    for name, column in BENCHMARK.iterrows():
        population = real(name)
        assert population.true_mean() == pytest.approx(column["mean"], 1e-5, 1e-5 * column.sd)
        assert population.true_variance() == pytest.approx(column.sd**2, 2e-3)
    assert TABLES.stat().st_size < 300_000


def test_the_set_is_swept_in_bands_of_absolute_skewness():
    summary = run(STUDY | {"population": {"name": "real", "set": "benchmark"}}).summary
    bands = ["0 to 0.5", "0.5 to 2", "2 to 5", "above 5"]
    expected = pd.cut(BENCHMARK.skewness.abs(), [0, 0.5, 2, 5, np.inf], labels=bands)
    found = summary.set_index("population.data")["population.skewness"]
    assert found.to_dict() == expected.to_dict()
    assert list(found.unique()) == bands
    alone = run(STUDY | {"population": {"name": "real", "data": SOME[0]}}, name="one").summary
    same = summary[summary["population.data"] == SOME[0]].reset_index(drop=True)
    pd.testing.assert_frame_equal(alone, same)


@pytest.mark.parametrize("name", SOME)
def test_true_values_are_those_of_the_quantile_function(name):
    population, count = real(name), BENCHMARK.rows[name] * 20
    values = population._quantiles((np.arange(count) + 0.5) / count)
    trimmed = values[count // 10 : -(count // 10)]
    assert population.true_mean() == pytest.approx(values.mean(), 1e-12)
    assert population.true_variance() == pytest.approx(values.var(), 1e-6)
    assert population.true_trimmed_mean(0.1) == pytest.approx(trimmed.mean(), 1e-12)
    assert population.support() == pytest.approx((values[0], values[-1]), 1e-3)


@pytest.mark.parametrize("name", SOME)
def test_draws_follow_the_distribution_function_with_its_ties(name):
    population = real(name)
    drawn = np.sort(population.draw(np.random.default_rng(27), 1000, 400).values, axis=None)
    points = np.array([population.true_quantile(p) for p in (0.01, 0.3, 0.5, 0.9, 0.999)])
    for x in (points, np.nextafter(points, -np.inf)):
        shares = population.true_cdf(x)
        errors = np.sqrt(shares * (1 - shares) / drawn.size)
        found = np.searchsorted(drawn, x, "right") / drawn.size
        assert (np.abs(found - shares) <= 4 * errors).all()


def test_counts_stay_whole_numbers():
    """Of the 4,406 people in Deb and Trivedi (1997), 3,602 made no emergency visit."""
    population = real("AER/NMES1988:emergency")
    assert not (population.draw(np.random.default_rng(0), 100, 100).values % 1).any()
    assert population.true_cdf(np.array([-1e-9, 0, 0.5])).tolist() == [0, *[3602 / 4406] * 2]
    assert [population.true_quantile(x / 4406) for x in (3602, 3603)] == [0, 1]
    assert not population.is_regular_at(0.5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "give `set: benchmark`"),
        ({"set": "fitting"}, "must be one of benchmark"),
        ({"set": "benchmark", "data": SOME[0]}, "not both"),
        ({"data": "AER/CPSSW8:earning"}, 'Did you mean "AER/CPSSW8:earnings"'),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(coverlab.InputError, match=message):
        run(STUDY | {"population": {"name": "real", **options}})
