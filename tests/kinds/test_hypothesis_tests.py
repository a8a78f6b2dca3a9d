"""Tests of the number of modes, a user's tests, and their size and power."""

import io
import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import coverlab
from coverlab.kernels.smoothing import count_modes, critical_bandwidths
from coverlab.kinds.tests.kind import adjusted_power
from support import DATA, build, command, run, z_score

TWO = {"name": "mixture", "of": [{"name": "normal", "mean": x} for x in (-1.5, 1.5)]}


def modes(values, bandwidth, low=-math.inf, high=math.inf):
    return count_modes(np.sort([values]).astype(float), np.array([bandwidth]), low, high).item()


def critical(values, most=1):
    return critical_bandwidths(np.sort([values]).astype(float), most, -math.inf, math.inf).item()


def test_modes_are_those_on_a_fine_grid():
    rng, grid = np.random.default_rng(0), np.linspace(-6, 6, 12_001)
    for _ in range(60):
        x, h = rng.normal(size=15), rng.uniform(0.05, 0.6)
        u = (grid[:, None] - x) / h
        rises = np.sum(-u * np.exp((np.min(u**2, axis=1, keepdims=True) - u**2) / 2), axis=1) > 0
        places = grid[1:][rises[:-1] & ~rises[1:]]
        assert modes(x, h) == places.size
        assert modes(x, h, -0.5, 1.0) == np.count_nonzero((places > -0.5) & (places < 1))


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_two_points_merge_at_half_their_distance(scale):
    assert critical(np.array([3, 3, 3, 5, 5, 5]) * scale) == pytest.approx(scale, rel=1e-3)


def test_flat_stretches_ties_and_outliers_add_no_false_modes():
    assert [modes(np.arange(2000), h) for h in (0.3, 1.5, 3.0, 20.0)] == [2000, 1, 1, 1]
    assert modes(np.repeat([0, 1, 2], 10_000), 0.001) == 3
    x = np.random.default_rng(1).normal(size=50)
    for far in (1e3, 1e12):
        assert critical([*x, far], 2) == pytest.approx(critical(x), rel=1e-5)


def test_the_stamps_have_their_published_bandwidths_and_p_values():
    """The bandwidths are R's `multimode`'s. The p-values have errors of up to 0.008."""
    test = "{name: silverman, modes: [1, 2, 3, 4, 7]}"
    asked = "pvalue", DATA / "stamps.csv", "--test", test, "--resamples", 1999
    found = pd.read_csv(io.StringIO(command(*asked, "--format", "csv").out))
    assert list(found) == ["test", "statistic", "p_value", "note", "null_hypothesis"]
    bandwidths = [0.00672587, 0.00323245, 0.00300818, 0.00283008, 0.00148365]
    assert list(found["statistic"]) == pytest.approx(bandwidths, rel=1e-4)
    assert found["p_value"][0] < 0.004
    for p, expected in zip(found["p_value"][1:], [0.324, 0.073, 0.007, 0.492], strict=True):
        assert abs(z_score(p, 1999, expected, 4000)) < 3.5


@pytest.mark.slow
def test_size_and_power_are_those_of_an_independent_implementation():
    tests = ["silverman", {"name": "hall_york", "within": [-1.5, 1.5]}]
    study = {"population": ["normal", TWO], "n": 50, "tests": tests, "resamples": 199}
    found = run(study | {"replications": 1500}, name="s").tests
    assert list(found["null_true"]) == [True, True, False, False]
    for rate, expected in zip(found["rejection"], [0.011, 0.066, 0.230], strict=False):
        assert abs(z_score(rate, 1500, expected, 1000)) < 3.5
    assert found["verdict"][0] == "conservative"
    assert found["verdict"][2:].isna().all()
    assert found["adjusted_power"][2] > found["rejection"][2] + 0.1


@pytest.mark.parametrize(
    ("population", "places"),
    [
        ("normal", [0]),
        ("uniform", [0.5]),
        ("exponential", [0]),
        ("arcsine", [0, 1]),
        ("cauchy", [0]),
        (TWO, [-1.4632, 1.4632]),
        ({"name": "mixture", "of": [{"name": "normal", "mean": x} for x in (-1, 1)]}, [0]),
        ({"name": "mixture", "of": ["normal", {"name": "normal", "mean": 1e4}]}, [0, 1e4]),
        (
            {"name": "mixture", "of": ["uniform", {"name": "uniform", "low": 2, "high": 3}]},
            [0.5, 2.5],
        ),
    ],
)
def test_a_density_s_own_modes(population, places):
    assert build("population", population).true_modes() == pytest.approx(places, abs=0.01)


def test_data_with_too_few_values_never_reject():
    (row,) = coverlab.pvalue([2.0] * 9, quiet=True).to_dict("records")
    assert (row["statistic"], row["p_value"]) == (0, 1)
    assert "no bandwidth" in row["note"]
    outside = coverlab.pvalue([1, 2, 3], {"name": "hall_york", "within": [7, 8]}, quiet=True)
    assert math.isnan(outside["p_value"].item())


@coverlab.hypothesis_test(null_true=lambda mean: mean == 0)
def t_test(trial):
    return stats.ttest_1samp(trial.sample, 0)


@coverlab.hypothesis_test(batched=True)
def timid(trial):
    """The same test, with p-values that are too large."""
    return stats.ttest_1samp(trial.sample, 0, axis=1).pvalue ** 0.5


def test_a_user_s_tests_have_the_power_of_theory_and_are_paired():
    population = {"name": "normal", "mean": [0, 0.5]}
    tests = [t_test, {"name": timid, "null_true": ["normal(mean=0)"]}]
    study = {"population": population, "n": 16, "tests": tests, "replications": 2000}
    results = run(study, name="s", report=True)
    found, law, c = results.tests, stats.nct(15, 2), stats.t(15).ppf(0.975)
    assert list(found["test"]) == ["t_test", "timid"] * 2
    assert abs(z_score(found["rejection"][0], 2000, 0.05)) < 3.5
    assert abs(z_score(found["rejection"][2], 2000, law.sf(c) + law.cdf(-c))) < 3.5
    assert found["verdict"][1] == "conservative"
    assert found["adjusted_power"][2] == pytest.approx(found["adjusted_power"][3])
    assert results.compare("t_test", "timid")["real"].all()
    assert (results.folder / "figures/p_values.pdf").exists()
    assert results.replications["p_value"].between(0, 1).all()
    assert results.replay(3, population="normal(mean=0)").tables["tests"]["p_value"].notna().all()


@pytest.mark.parametrize("steps", [20, 10**6])
def test_adjusted_power_and_its_error_with_and_without_ties(steps):
    rng, found = np.random.default_rng(2), []
    for _ in range(600):
        null, other = (stats.norm.sf(rng.normal(mean, size=2000)) for mean in (0, 2))
        found.append(adjusted_power(*(np.ceil(x * steps) / steps / 2 for x in (other, null)), 0.1))
    values, errors = np.transpose(found)
    expected = stats.norm.sf(stats.norm.isf(0.1) - 2)
    assert abs(values.mean() - expected) < (0.006 if steps == 20 else 4 * values.std() / 600**0.5)
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(values.std(), rel=4 / 1200**0.5)


@pytest.mark.parametrize(
    ("result", "message"),
    [(1.5, "not between zero and one"), (True, "not whether it rejects"), (None, "nothing")],
)
def test_what_is_no_p_value_is_named(result, message):
    def wrong(trial, *, above):
        return result if trial.sample[0] > above else 0.5

    study = {"population": "normal", "n": 5, "replications": 50}
    test = {"name": coverlab.hypothesis_test(wrong)}
    results = run(study | {"tests": test | {"above": 0}}, name="some")
    assert message in results.notes["note"].item()
    assert results.tests["failed"].item() == results.notes["count"].item() / 50
    with pytest.raises(coverlab.RunError, match=message):
        run(study | {"tests": test | {"above": -99}}, name="all")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"resamples": 18}, "at least 19 resamples"),
        ({"population": "bivariate_normal"}, "needs a single variable"),
        ({"tests": {"name": "hall_york", "within": [1, -1]}}, "lower limit followed by"),
        ({"tests": {"name": "silverman", "null_true": ["norml"]}}, 'in quotes: "normal"'),
        (
            {"population": "t3", "tests": t_test},
            r"(?s)offers the arguments df, setting.*'mean'",
        ),
        ({"level": 0.05}, "give level 0.95"),
        ({"methods": "bca"}, "`estimand` is missing"),
    ],
)
def test_mistakes_are_named(keys, message):
    with pytest.raises(coverlab.InputError, match=message):
        run({"population": "normal", "n": 9, "tests": "silverman"} | keys, name="s")


@coverlab.population
def rounded(rng, n, *, step, logs=False):
    values = np.round(rng.normal(5 + rng.random(), size=n) / step) * step
    return np.log(values) if logs else values


@pytest.mark.parametrize(
    "population",
    [
        {"name": rounded, "step": [0.3, 0.5, 1]},
        {"name": rounded, "step": 0.5, "logs": True},
        {"name": "binom", "n": 4, "p": 0.5},
    ],
    ids=["rounded", "logarithms", "scores"],
)
def test_tests_of_modes_keep_their_size_on_rounded_data(population):
    tests = ["silverman", {"name": "hall_york", "within": [1, 7]}]
    study = {"population": population, "n": 200, "tests": tests, "resamples": 39}
    rates = run(study | {"replications": 200}, name="s").tests["rejection"]
    assert max(z_score(rate, 200, 0.05) for rate in rates) < 3


def test_rounding_is_no_mode_but_hides_no_wide_valley():
    scores = coverlab.pvalue(np.repeat(range(5), [10, 40, 100, 40, 10]), resamples=199, quiet=True)
    assert scores["p_value"].item() == 1
    assert "rounded too coarsely" in scores["note"].item()
    split = np.repeat(range(7), [30, 50, 15, 5, 15, 50, 30])
    assert coverlab.pvalue(split, resamples=199, quiet=True)["p_value"].item() < 0.02


# Cushny and Peebles (1905), as in Student (1908): hours of sleep gained with two drugs.
SLEEP = pd.DataFrame({"patient": [*"abcdefghij"] * 2, "drug": ["one"] * 10 + ["two"] * 10})
SLEEP["extra"] = [
    *(0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0),
    *(1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4),
]


@pytest.mark.parametrize("form", ["text", "markdown", "latex", "csv"])
@pytest.mark.parametrize(
    ("options", "null"),
    [
        ([], "the density of extra has at most 1 mode"),
        (["--test={name: silverman, modes: 2}"], "the density of extra has at most 2 mode"),
        (["--by=drug", "--paired=patient"], "the mean of extra (one) minus extra (two) is 0"),
        (["--by=drug"], "of extra, one minus two is 0"),
        (["--cluster=patient"], "the mean of extra is 0"),
        (["--test={name: wild_restricted, value: 2}"], "the mean of extra is 2"),
    ],
)
def test_a_p_value_comes_with_its_null_hypothesis(options, null, form):
    SLEEP.to_csv("d.csv", index=False)
    printed = command("pvalue", "d.csv", *options, "--resamples=99", f"--format={form}").out
    assert null in " ".join(printed.replace("\\", "").split())


def test_pairs_get_a_test_of_their_difference():
    found = coverlab.pvalue(SLEEP, by="drug", paired="patient", quiet=True)
    assert found["p_value"].item() == 4 / 2**10  # nine differences of one sign, and a zero
    unpaired = coverlab.pvalue(SLEEP, by="drug", resamples=99, quiet=True)
    assert "--paired patient" in unpaired["note"].item()


@pytest.mark.parametrize(
    "design", [{"by": "drug", "paired": "patient"}, {"cluster": "patient"}, {"estimand": "median"}]
)
def test_a_test_of_modes_ignores_no_design(design):
    with pytest.raises(coverlab.InputError, match="shape of one column"):
        coverlab.pvalue(SLEEP, "silverman", **design)


def test_a_user_s_test_may_state_its_null_hypothesis():
    @coverlab.hypothesis_test(null_hypothesis="the median of $subject is $centre")
    def signs(trial, *, centre=1):
        return stats.binomtest(int(np.sum(trial.sample > centre)), len(trial.sample))

    found = coverlab.pvalue(SLEEP, [signs, t_test], resamples=99, quiet=True)
    stated = ["the median of extra is 1", "the one that your function t_test tests, on extra"]
    assert found["null_hypothesis"].tolist() == stated
