"""Python objects as parts of a study that is a dict."""

import functools
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import coverlab
from support import run

STUDY = {"population": "normal", "n": 12, "estimand": "mean", "methods": "student_t"}
SCORES = ["truth", "miss_left", "miss_right", "failed", "width_mean"]
VALUES = np.random.default_rng(0).gamma(2, size=150)


def summary(jobs=1, **changes):
    return run(STUDY | changes, out=None, replications=200, jobs=jobs).summary


def assert_same(one, other):
    pd.testing.assert_frame_equal(one[SCORES], other[SCORES], rtol=1e-9)


def t_interval(sample, level, *, stretch=1.0):
    half = stats.t.ppf((1 + level) / 2, len(sample) - 1) * sample.std(ddof=1) / len(sample) ** 0.5
    return sample.mean() - stretch * half, sample.mean() + stretch * half


@pytest.mark.parametrize(
    ("given", "entry"),
    [
        (stats.gamma(2), {"name": "gamma", "a": 2}),
        (stats.gamma(2, 1, scale=3), {"name": "gamma", "a": 2, "loc": 1, "scale": 3}),
        (stats.poisson(mu=4), {"name": "poisson", "mu": 4}),
        (stats.t(5), {"name": "t", "df": 5}),
        (stats.bernoulli(0.3), {"name": "bernoulli", "p": 0.3}),
        (stats.norm, "norm"),
    ],
)
def test_a_frozen_distribution_is_the_entry_of_that_name(given, entry):
    pd.testing.assert_frame_equal(summary(population=given), summary(population=entry))


@pytest.mark.parametrize(
    "given", [stats.uniform(2, 6), stats.t(5, loc=3, scale=2), stats.bernoulli(0.3, loc=2)]
)
def test_scipy_s_parameters_keep_their_meaning_where_we_have_a_family_of_that_name(given):
    found = summary(population=given)
    assert found["truth"].item() == pytest.approx(given.mean())
    assert abs(found["bias"].item()) < 4 * found["bias_mcse"].item()
    assert "exact_coverage" not in found


def test_any_other_distribution_is_drawn_from():
    rows = stats.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]])
    changes = {"population": rows, "estimand": "correlation", "methods": "percentile"}
    found = summary(**changes)
    assert abs(found["truth"].item() - 0.6) < 4 * found["truth_error"].item() < 0.02
    assert_same(found, summary(jobs=2, **changes))


def test_an_array_a_series_and_a_frame_are_the_file_of_those_values():
    frame = pd.DataFrame({"y": VALUES, "other": VALUES[::-1]})
    frame.to_csv("rows.csv", index=False)
    expected = summary(population={"name": "data", "file": "rows.csv", "column": "y"})
    assert expected["truth"].item() == pytest.approx(VALUES.mean())
    for given in (VALUES, [VALUES], frame["y"], frame[["y"]], {"name": frame, "column": "y"}):
        assert_same(summary(population=given), expected)
    whole = summary(population=frame, estimand="correlation", methods="percentile")
    assert whole["truth"].item() == pytest.approx(frame.corr().iloc[0, 1])


@pytest.mark.parametrize("options", [{}, {"cluster": "site"}])
def test_a_method_gets_the_rows_of_a_frame_as_a_frame(options):
    frame = pd.DataFrame({"y": VALUES, "arm": np.where(VALUES > 2, "high", "low")})
    frame["site"] = np.arange(150) ** 2 // 1000  # of unequal sizes
    population = {"name": frame, "column": ["y", "arm"], **options}

    def by_name(rows, level):
        assert ((rows["y"] > 2) == (rows["arm"] == "high")).all()
        return rows["y"].mean(), rows["y"].mean() + 1

    estimand = {"name": "mean", "column": "y"}
    found = summary(population=population, estimand=estimand, methods=by_name)
    assert found[["failed", "width_mean"]].to_numpy().tolist() == [[0, pytest.approx(1)]]


def test_arrays_are_told_apart_and_may_be_groups():
    found = summary(population=[VALUES, VALUES + 1])
    assert list(found["population"]) == ["data", "data 2"]
    assert np.diff(found["truth"]) == pytest.approx(1)
    groups = {"name": "groups", "of": [VALUES + 1, VALUES]}
    found = summary(population=groups, estimand="mean_difference", methods="welch_t")
    assert found["truth"].item() == pytest.approx(1)


def test_the_store_names_data_and_does_not_hold_them():
    run(STUDY | {"population": ["normal", VALUES]}, replications=10)
    manifest = Path("results/study/store/manifest.json").read_text()
    assert "<ndarray>" in manifest
    assert str(VALUES[0])[:8] not in manifest
    with pytest.raises(coverlab.InputError, match="replay it in Python"):
        coverlab.load("results/study").replay(1, population="normal")


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_plain_method_gets_the_sample_and_each_level(jobs):
    def by_keyword(sample, *, level):
        return t_interval(sample, level)

    def of_trial(trial, level):
        return t_interval(trial.sample, level)

    def fit(sample, ddof=1):
        return coverlab.Fit(sample.mean(), stats.sem(sample, ddof=ddof), len(sample) - 1)

    def of_scipy(x, axis=0, confidence_level=0.5):
        return stats.ttest_1samp(x, 0, axis).confidence_interval(confidence_level)

    def by_place(x, share=0.9):
        return t_interval(x, share)

    methods = [t_interval, by_keyword, of_trial, fit, of_scipy, by_place]
    found = summary(jobs, methods=methods, level=[0.8, 0.95])
    assert list(found["method"].unique()) == [each.__name__ for each in methods]
    assert_same(found, pd.concat([summary(level=[0.8, 0.95])] * 6, ignore_index=True))


def test_a_partial_s_keywords_are_options():
    methods = [t_interval, partial(t_interval, stretch=2), {"name": t_interval, "stretch": [3, 4]}]
    found = summary(methods=methods)
    assert found["method"][1] == "t_interval(stretch=2)"
    assert list(found["method.stretch"][1:]) == [2, 3, 4]
    assert list(found["width_mean"] / found["width_mean"][0]) == pytest.approx([1, 2, 3, 4])


def test_a_partial_of_a_decorated_function_keeps_its_declaration():
    @coverlab.method(cuts=True)
    def tails(trial, level, *, share=0.5):
        return trial.cut((1 - level) * share, (1 - level) * (1 - share))

    found = summary(methods=partial(tails, share=0.2, resamples=199))
    assert_same(found, summary(methods={"name": tails, "share": 0.2, "resamples": 199}))


def test_functions_that_differ_only_in_what_is_bound_give_their_own_results():
    def padded(sample, level, pads, resamples=0):
        return sample.mean() - pads[0], sample.mean() + pads[1] + resamples

    methods = [partial(padded, pads=[1, 2]), partial(padded, pads=[2, 3], resamples=1)]
    methods += [lambda x, level: (0, 7), lambda x, level: (0, 8)]
    assert list(summary(methods=methods)["width_mean"]) == pytest.approx([3, 6, 7, 8])


def test_a_parameter_rng_gets_seeded_random_numbers():
    def noisy(sample, level, rng=None):
        return 0, np.random.default_rng(rng).random()

    found = summary(methods=noisy)
    assert_same(found, summary(jobs=2, methods=noisy))
    assert found["width_mean_mcse"].item() == pytest.approx((12 * 200) ** -0.5, rel=0.15)


def test_plain_populations_estimands_schemes_and_tests():
    def draw(rng, n, mean):
        return rng.normal(mean, 1, n)

    def resample(rng, sample):
        return rng.choice(sample, len(sample))

    study = {
        "population": {"name": partial(draw, mean=3), "truth": {"mean": 3, "quantile": 3}},
        "n": 12,
        "estimand": [np.mean, {"name": partial(np.quantile, q=0.5), "label": "quantile"}],
        "methods": {"name": "percentile", "scheme": resample, "resamples": 39},
        "tests": stats.shapiro,
    }
    results = run(study, out=None, replications=200)
    assert list(results.summary["population"]) == ["draw(mean=3)"] * 2
    assert (abs(results.summary["bias"]) < 4 * results.summary["bias_mcse"]).all()
    assert (results.summary["coverage"] > 0.8).all()
    assert results.tests["rejection"].between(0.005, 0.11).all()


def test_an_edit_to_a_plain_function_recomputes_it():
    for width in (1, 2):
        results = run(STUDY | {"methods": lambda x, level, w=width: (0, w)}, replications=5)
        assert results.summary["width_mean"].item() == width


def _covered():
    decorated = coverlab.method(lambda trial, level: (0, 1))
    return functools.wraps(decorated)(lambda *given: decorated(*given))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"methods": lambda sample, alpha: (0, 1)}, "names it alpha"),
        ({"methods": partial(t_interval, level=0.9)}, "Remove the level from the partial"),
        ({"methods": _covered()}, "above the other decorators"),
        ({"methods": coverlab.estimand(lambda x: 0)}, "not a method"),
        ({"population": stats.gamma}, "gamma needs `a`"),
        ({"population": stats.gamma(-1)}, "not valid parameters"),
        ({"population": np.array([1.0])}, "at least 2 complete rows"),
        ({"population": {"name": pd.DataFrame({"y": VALUES}), "column": "z"}}, 'no column "z"'),
    ],
)
def test_mistakes_are_named(changes, message):
    with pytest.raises(coverlab.InputError, match=message):
        summary(**changes)
