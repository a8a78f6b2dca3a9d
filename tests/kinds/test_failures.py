"""Methods that fail, or give only part of a result, are scored and compared fairly."""

import html
import io
import math
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import coverlab
from coverlab import Fit
from support import command, run

NORMAL = {"population": "normal", "n": 10, "estimand": "mean", "replications": 1000}
PARAMETER = NORMAL | {"estimand": {"name": "parameter", "truth": 0}}


def methods(**functions):
    """Make methods of functions of the sample."""

    def entry(label, function):
        def own(trial, level):
            return function(trial.sample)

        own.__name__ = label
        return coverlab.method(resampling=False)(own)

    return [entry(*each) for each in functions.items()]


def student(x):
    return Fit(x.mean(), x.std(ddof=1) / len(x) ** 0.5, len(x) - 1)


def rows(study, name="study", **functions):
    return run(study | {"methods": methods(**functions)}, name=name).summary.set_index("method")


def page_text(results):
    return html.unescape(results._repr_html_())


@pytest.mark.parametrize("study", [NORMAL, PARAMETER], ids=["mean", "parameter"])
def test_widths_have_one_scale(study):
    own = methods(
        first=lambda x: Fit(x[0], 1), t=student, bare=lambda x: (x[1] - 1.96, x[1] + 1.96)
    )
    results = run(study | {"methods": own})
    summary = results.summary
    assert summary["width_oracle"].nunique() == 1
    assert summary["width_oracle"][0] == pytest.approx(3.92 / 10**0.5, rel=0.1)
    assert list(summary["width_ratio"]) == list(summary["width_median"] / summary["width_oracle"])
    assert results.ranking["method"][0] == "t"


def easy_only(x):
    """Less precise than its rival, but it fails where both do badly."""
    return Fit(x[0] * 1.15 if abs(x[0]) < 0.8 else math.nan, 1)


def rival(x):
    return Fit(x[0] if x[1] < 1.28 else math.nan, 1)


FAILING = PARAMETER | {"methods": methods(easy_only=easy_only, rival=rival)}


def test_the_page_compares_means_as_compare_does():
    results = run(FAILING)
    assert results.summary["mse"].idxmin() == 0
    found = results.compare("easy_only", "rival").set_index("measure").loc["mse"]
    assert (found["difference"] > 0, found["real"]) == (True, True)
    assert "lowest MSE is that of rival" in page_text(results)


def test_the_ranking_compares_widths_as_compare_does():
    def interval(x, factor):
        half = factor * 1.96 * math.exp(x[1])
        return x[0] * math.exp(x[1]) - half, x[0] * math.exp(x[1]) + half

    own = methods(
        wider=lambda x: interval(x, 1.02) if x[1] < 0.5 else (math.nan, math.nan),
        narrower=lambda x: interval(x, 1) if x[1] > -0.5 else (math.nan, math.nan),
    )
    results = run(PARAMETER | {"methods": own, "among": "common"})
    assert list(results.ranking["method"]) == ["narrower", "wider"]
    results = run(PARAMETER | {"methods": own, "among": "successful"})
    assert results.summary["width_median"].idxmin() == 0
    assert list(results.ranking["tier"]) == [1, 1]
    assert list(results.ranking["method"]) == ["narrower", "wider"]


def test_among_chooses_the_replications():
    results = run(FAILING)
    estimates = results.replications.pivot(index="rep", columns="method", values="estimate")
    covers = estimates.abs() <= 1.959964
    common, succeeded = estimates.notna().all(axis=1), estimates.notna()
    expected = {
        "all": (covers.mean(), (estimates**2).mean()),
        "successful": (covers.sum() / succeeded.sum(), (estimates**2).mean()),
        "common": (covers[common].mean(), (estimates[common] ** 2).mean()),
    }
    before = Path("results/study/summary.csv").read_bytes()
    for among, (coverage, mse) in expected.items():
        printed = command("report", "results/study", "--among", among, "--format", "csv").out
        for found in (
            results.table(["coverage", "mse", "failed"], rows="method", among=among),
            run(FAILING | {"among": among}, name=among).summary,
            pd.read_csv(io.StringIO(printed)),
        ):
            assert list(found["coverage"]) == pytest.approx(list(coverage))
            assert list(found["mse"]) == pytest.approx(list(mse))
            assert list(found["failed"]) == pytest.approx(list(1 - succeeded.mean()))
    assert Path("results/study/summary.csv").read_bytes() == before
    paired = coverlab.load("results/common").compare("easy_only", "rival").set_index("measure")
    assert paired.loc["coverage", "b"] == pytest.approx(expected["common"][0]["rival"])
    (line, _) = results.plot("mse", among="common").axes[0].lines[-2:]
    assert line.get_ydata()[0] == pytest.approx(expected["common"][1]["easy_only"])
    assert "successful" in command("report", "results/study", "--among", "some").err


@pytest.mark.parametrize("among", ["successful", "common"])
def test_every_kind_reports_when_no_replication_is_left(among):
    @coverlab.hypothesis_test(resampling=False, null_true=True)
    def never(trial):
        return math.nan

    @coverlab.hypothesis_test(resampling=False, null_true=True)
    def sometimes(trial):
        return trial.rng.random() if trial.sample[0] > 0 else math.nan

    study = NORMAL | {"n": [5, 6], "replications": 40, "resamples": 39, "among": among}
    study |= {"tests": [never, sometimes], "standard_errors": "jackknife", "distributions": "iid"}
    own = methods(never=lambda x: (math.nan, 0), rival=rival)
    results = run(study | {"methods": [*own, "bca"]}, report=True)
    for frame, measure in ((results.summary, "coverage"), (results.tests, "rejection")):
        assert list(frame["replications"] == 0) == list(frame[measure].isna())
        assert list(frame["replications"][:2] > 0) == [False, among == "successful"]
    assert command("compare", "results/study", "never", "rival").status == 0


def test_a_paper_s_table_has_each_row_s_failure_rate():
    results = run(FAILING | {"tables": {"measure": ["mse", "bias"]}})
    lines = Path("results/study/tables/1_mse.tex").read_text().splitlines()
    for label, rate in zip(("easy", "rival"), results.summary["failed"], strict=True):
        (line,) = (each for each in lines if each.startswith(label))
        assert f"{100 * rate:.3g}" in line
    saved = pd.read_csv("results/study/tables/1_mse.csv")
    assert list(saved["mse failed"]) == list(results.summary["failed"])


def test_limits_are_scored_whatever_else_is_missing():
    def limits(x):
        return x.mean() - 0.5, math.inf if x[0] > 0.5 else x.mean() + 0.5

    def fit(**missing):
        def method(x):
            given = {"estimate": x.mean(), "se": 1, "p_value": 0.5} | (
                missing if x[0] > 0.5 else {}
            )
            return Fit(**given, lower=limits(x)[0], upper=limits(x)[1])

        return method

    found = rows(
        PARAMETER,
        bare=limits,
        no_estimate=fit(estimate=math.nan),
        endless=fit(estimate=math.inf, p_value=math.nan),
        no_se=fit(se=math.nan),
        mixed=lambda x: limits(x) if x[0] > 0.5 else fit()(x),
    )
    assert (found["coverage"].nunique(), found["failed"].max()) == (1, 0)
    fits = found.drop("bare")
    assert set(fits["estimates"]) == {1000 * (1 - found["unbounded"]["bare"])}
    assert fits["bias"].nunique() == 1
    assert list(fits["model_se_error"]) == pytest.approx(list(1 / fits["empirical_se"] - 1))
    assert "standard errors are based on 6" in Path("results/study/tables.md").read_text()
    coverlab.load("results/study").export("again.csv")
    again = coverlab.score("again.csv", report=False, quiet=True).summary.set_index("method")
    pd.testing.assert_frame_equal(again, found)


def test_infinite_replicates_do_not_change_the_bias_of_the_estimator():
    groups = [{"name": "bernoulli", "p": 0.5}, {"name": "bernoulli", "p": 0.25}]
    study = {"population": {"name": "groups", "of": groups}, "n": 20, "estimand": "odds_ratio"}
    study |= {"methods": ["woolf", "percentile"], "replications": 300, "resamples": 199}
    results = run(study, report=True)
    found = results.summary.set_index("method")
    assert found["unbounded"]["percentile"] > 0
    assert found[["estimates", "bias", "mse"]].nunique().eq(1).all()
    assert list(np.isinf(found["model_se"])) == [False, True]
    results.export("again.csv")
    again = coverlab.score("again.csv", out=None, quiet=True).summary.set_index("method")
    assert list(again["bias"]) == pytest.approx(list(found["bias"]))


def sometimes_empty(x):
    return Fit(x[0], 1, p_value=0.9, empty=x[1] > 1)


def test_an_empty_set_misses_on_both_sides_and_rejects():
    study = PARAMETER | {"null_value": 0, "side": ["two", "lower"]}
    results = run(study | {"methods": methods(a=sometimes_empty, b=lambda x: Fit(x[0], 1))})
    first, second = np.transpose([results.replay(i + 1).sample[:2] for i in range(1000)])
    two, lower = results.summary.query("method == 'a'").to_dict("records")
    empty = second > 1
    left = np.where(empty, 0.5, first < -1.959964)
    assert two["miss_left"] == pytest.approx(left.mean())
    assert two["miss_left_mcse"] == pytest.approx(left.std() / 1000**0.5)
    assert two["coverage"] == np.mean(~empty & (abs(first) < 1.959964))
    assert two["miss_left"] + two["miss_right"] + two["coverage"] == pytest.approx(1)
    assert (two["failed"], two["empty"], two["rejection"]) == (0, empty.mean(), empty.mean())
    assert two["width_mean"] == pytest.approx(2 * 1.959964)
    assert lower["miss_right"] == lower["rejection"] == np.mean(empty | (first > 1.644854))
    paired = results.compare("a", "b").query("side == 'two'").set_index("measure")
    assert paired.loc["miss_left", "a"] == pytest.approx(two["miss_left"])
    results.export("again.csv")
    pd.testing.assert_frame_equal(coverlab.score("again.csv", quiet=True).summary, results.summary)


def test_exact_coverage_counts_an_empty_set_as_a_miss():
    study = {"population": "bernoulli", "n": 3, "estimand": "mean", "replications": 10}
    found = rows(study, a=lambda x: Fit(0.5, 1, empty=x.sum() == 0))
    assert found["exact_coverage"].item() == pytest.approx(7 / 8)


def test_a_resampling_method_fails_where_the_estimand_does():
    @coverlab.estimand(truth={"normal": 0})
    def picky(x):
        if x[0] > 1.3:
            raise ValueError("too large")
        return x.mean()

    own = ["bca", "percentile", "expanded_percentile"]
    results = run(NORMAL | {"estimand": picky, "methods": own, "replications": 100})
    missing = results.replications["estimate"].isna().mean()
    assert (
        0 < missing == pytest.approx(results.summary["failed"][1]) == results.summary["failed"][2]
    )


def test_a_two_sided_p_value_says_nothing_of_a_bound():
    study = PARAMETER | {"null_value": 0, "side": ["two", "lower", "upper"]}
    found = rows(study, p=lambda x: Fit(x[0], p_value=abs(x[0]) % 1))
    assert list(found["rejection"].isna()) == [False, True, True]


def test_an_infinite_variance_is_not_estimated():
    study = NORMAL | {"population": {"name": "t", "df": 1.5}}
    own = methods(same=student, other=lambda x: student(x[:5]), median=lambda x: Fit(np.median(x)))
    results = run(study | {"methods": ["student_t", *own]})
    found = results.summary.set_index("method")
    assert np.isinf(found.loc[["student_t", "same"], ["mse", "empirical_se"]]).all(axis=None)
    assert list(found["mse_mcse"].isna()) == [True, True, True, False]
    assert list(found["empirical_se_mcse"].isna()) == [True, True, True, False]
    assert "dominated by a few" in Path("results/study/tables.md").read_text()
    assert "dominated" in command("report", results.folder, "--measure", "mse").out


OUTSIDE = np.random.default_rng(0)


@pytest.mark.parametrize(
    "truth",
    [
        lambda: np.random.normal(),  # noqa: NPY002
        lambda: np.random.default_rng().normal(),
        lambda: random.choice([0, 1]),
        lambda: OUTSIDE.random(),
    ],
)
def test_a_true_value_that_is_drawn_is_refused(truth):
    population = coverlab.population(truth={"mean": truth})(lambda rng, n: rng.normal(size=n))
    with pytest.raises(coverlab.InputError, match="draws random numbers"):
        run(NORMAL | {"population": population, "methods": "student_t"})


def test_a_true_value_may_be_simulated_with_a_seed():
    @coverlab.population(truth={"mean": lambda: np.random.default_rng(0).normal(size=999).mean()})
    def noise(rng, n):
        return rng.normal(size=n)

    assert run(NORMAL | {"population": noise, "methods": "student_t"}).summary["truth"].item()


def test_constant_estimates_are_scored():
    results = run(PARAMETER | {"methods": methods(constant=lambda x: Fit(0.1, 1))}, report=True)
    assert results.summary["bias"].item() == pytest.approx(0.1)
    assert "The most serious bias" in page_text(results)


def test_a_rate_at_the_edge_has_limits_that_hold():
    own = methods(always=lambda x: (-1, 1), nearly=lambda x: (-1, 1 if x[0] < 2.5 else -0.5))
    results = run(NORMAL | {"methods": own, "replications": 300, "tables": "coverage"})
    assert results.summary["coverage_low"][0] == pytest.approx(300 / (300 + 1.959964**2))
    text = Path("results/study/tables.md").read_text()
    assert text.count(r"1.000 (\>.987)") == 2
    assert "±.000" not in text
    bars = [x.get_segments()[0][:, 1] for x in results.plot("coverage").axes[0].collections]
    assert all(low < 0.99 < high <= 1 for low, high in bars)


def test_a_label_is_text_in_a_header_too():
    run(
        NORMAL
        | {"methods": {"name": "student_t", "label": "=1+1"}, "replications": 9}
        | {"tables": {"measure": "coverage", "rows": "n", "columns": "method"}}
    )
    assert Path("results/study/tables/1_coverage.csv").read_text().startswith("n,'=1+1,'=1+1 mcse")


def test_noise_in_the_tails_seldom_puts_a_wider_exact_method_first():
    study = NORMAL | {"methods": methods(first=lambda x: Fit(x[0], 1), t=student)}
    leaders = [run(study, seed=seed, name=str(seed)).ranking["method"][0] for seed in range(40)]
    assert leaders.count("first") <= 2  # a chance of 2.5% gives more in 8% of such runs
