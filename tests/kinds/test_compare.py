"""Interval scores, oracle widths, paired differences and the ranking."""

import io
import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from stored_rows import interval_row, scores

import coverlab
from coverlab.kinds.intervals.kind import IntervalKind
from coverlab.kinds.intervals.measures import COLUMNS
from coverlab.kinds.intervals.ranking import rank_methods
from coverlab.kinds.intervals.scores import Outcomes, oracle_width, tail_error
from coverlab.scoring import difference, holm, quantiles
from support import command, run

STUDY = {"population": "exponential", "n": 12, "estimand": "mean", "resamples": 199}


def outcomes(*limits):
    return Outcomes(*np.array(limits, float).T, truth=0.0)


def test_interval_score_by_hand():
    found = outcomes((-1, 1), (1, 2), (-4, -0.5), (0, 3), (np.nan, np.nan))
    assert found.interval_score(0.9)[:4] == pytest.approx([2, 1 + 20, 3.5 + 10, 3])
    row = scores(interval_row(found, 0.9))
    assert row["interval_score"] == pytest.approx(39.5 / 4)
    assert row["tail_error"] == pytest.approx(0.2 + 0.1 - 0.05)
    assert set(row) <= set(COLUMNS)
    assert scores(interval_row(outcomes((-1, np.inf), (0, 1)), 0.9))["interval_score"] == math.inf


def test_oracle_width_is_that_of_the_sampling_distribution():
    (row,) = run(STUDY | {"methods": "exact", "replications": 20_000}).summary.to_dict("records")
    means = stats.gamma(12, scale=1 / 12)
    oracle = np.ptp(means.ppf([0.025, 0.975]))
    median_width = means.median() * np.ptp(1 / means.ppf([0.025, 0.975]))
    assert abs(row["width_ratio"] - median_width / oracle) < 3.5 * row["width_ratio_mcse"] < 0.04
    assert row["width_ratio"] == row["width_median"] / row["width_oracle"]


def test_stated_errors_match_the_padded_to_repeated_studies():
    rng, found = np.random.default_rng(1), []
    for _ in range(400):
        estimates = rng.gamma(4, size=1000)
        widths = np.where(rng.random(1000) < 0.3, np.nan, estimates + rng.random(1000))
        (median,), (other,) = quantiles(widths, 0.5), quantiles(estimates, 0.5)
        each = median, median.minus(other), median.divided_by(oracle_width(estimates, 0.9))
        counts = rng.multinomial(1000, [0.12, 0.01, 0.02, 0.85])
        tails = np.repeat([[1, 0, 0.5, 0], [0, 1, 0.5, 0]], counts, axis=1)
        found.append([*((x.value, x.error) for x in each), tail_error(tails, 0.9)])
    values, errors = np.transpose(found, (2, 1, 0))
    # An sd from 400 values is known to 3.5%.
    assert np.sqrt((errors**2).mean(axis=1)) == pytest.approx(values.std(axis=1), rel=0.12)


def differences(a, b, level):
    """Return each loss's, on the replications that both have."""
    count, kind = min(a.lower.size, b.lower.size), IntervalKind()
    rows = [interval_row(each, level) for each in (a, b)]
    return {
        loss.name: difference(loss.statistic, *(loss.of(row)[:count] for row in rows))
        for loss in kind.losses
        if loss.of(rows[0]) is not None
    }


def test_paired_differences_by_hand():
    covers, below = (-1, 1), (-3, -1)
    a = outcomes(*[below] * 9, *[covers] * 11, *[below] * 30)  # the last 30 have no partner
    b = outcomes(*[covers] * 7, *[below] * 3, *[covers] * 10)
    left = differences(a, b, 0.9)["miss_left"]
    assert left[:4] == (20, 0.45, 0.15, 0.3)
    assert left.difference_mcse == pytest.approx(np.std([1] * 7 + [-1] + [0] * 12) / 20**0.5)
    assert left.p_value == pytest.approx(stats.binomtest(1, 8).pvalue)


def test_widths_are_paired_where_both_gave_an_interval():
    a = outcomes((-1, 1), (-1, 3), (np.nan, np.nan), (-2, 5))
    found = differences(a, outcomes((-1, 0), (-1, 1), (-9, 9), (-2, 1)), 0.9)
    assert found["failed"].difference == 0.25
    assert found["width_mean"].replications == 3
    assert found["width_mean"].p_value == pytest.approx(
        stats.ttest_rel([2, 4, 7], [1, 2, 3]).pvalue
    )


def test_rounding_and_unbounded_intervals_make_no_real_difference():
    upper = np.linspace(1, 2, 500)
    a, b = Outcomes(-upper, upper, 0.0), Outcomes(-upper, upper * (1 + 4e-16), 0.0)
    assert {each.p_value for each in differences(a, b, 0.9).values()} == {1.0}
    endless = differences(Outcomes(-upper, upper * np.inf, 0.0), a, 0.9)["width_mean"]
    assert endless.difference == math.inf
    assert math.isnan(endless.p_value)


def test_holm_by_hand():
    adjusted = holm(np.array([0.04, np.nan, 0.01, 0.03, 0.6]))
    assert adjusted == pytest.approx([0.09, np.nan, 0.04, 0.09, 0.6], nan_ok=True)


def test_compare_agrees_with_the_replications():
    methods = ["bca", {"name": "percentile", "replications": 1500, "label": "few"}]
    results = run(STUDY | {"methods": methods, "replications": 2000})
    long = results.replications.query("rep <= 1500")
    left = long.assign(left=long.conf_high < 1).pivot(index="rep", columns="method", values="left")
    paired = left["bca"].astype(int) - left["few"]
    printed = command("compare", results.folder, "bca", "few", "--format", "csv").out
    row = pd.read_csv(io.StringIO(printed)).set_index("measure").loc["miss_left"]
    assert (row.replications, row.real) == (1500, True)
    assert row.difference == pytest.approx(paired.mean())
    assert row.difference_mcse == pytest.approx(paired.std(ddof=0) / 1500**0.5)
    text = " ".join(command("compare", results.folder, "bca", "few").out.split())
    assert "compared with few, bca misses left less often, misses right more often" in text


def test_compare_names_what_is_wrong():
    study = {"population": ["normal", "t3"], "estimand": ["mean", "variance"], "replications": 20}
    methods = ["student_t", "exact", {"name": "exact", "label": "same"}]
    results = run(STUDY | study | {"methods": methods})
    assert not results.compare("exact", "same")["real"].any()
    for labels, message in {
        ("exakt", "same"): 'Did you mean "exact"?',
        ("same", "same"): "two different",
        ("same",): "a second method",
        ("--table", "sumary"): 'Did you mean "summary"?',
    }.items():
        ran = command("compare", results.folder, *labels)
        assert (ran.status, message in ran.err) == (2, True)


def test_a_row_does_not_depend_on_the_other_methods():
    few = {"name": "bca", "replications": 150}
    alone = run(STUDY | {"methods": [few], "replications": 150}).summary
    among = run(STUDY | {"methods": ["basic", few], "replications": 400}).summary
    of_cell = ["width_oracle", "width_ratio", "width_ratio_mcse"]
    assert alone.iloc[0].drop(of_cell).equals(among.iloc[1].drop(of_cell))
    assert among["width_oracle"].nunique() == 1


def test_ranking_is_by_tail_error_then_width():
    rng = np.random.default_rng(0)

    def misses(left):
        return np.packbits([rng.permutation(10_000) < 10_000 * x for x in (left, 0.025, 1)], axis=1)

    def row(method, error, width, n):
        rates = {"miss_left": 0.025 + error, "miss_right": 0.025, "failed": 0, "tail_error": error}
        names = {"population": "p", "n": n, "estimand": "e", "method": method, "level": 0.95}
        rest = {"tail_error_mcse": 0.001, "replications": 10_000, "verdict": "accurate"}
        rest |= {"side": "two", "coverage": 0.95 - error, "width_median": width, "width_oracle": 1}
        return names | rates | rest | {"width_ratio": width, "_tails": misses(0.025 + error)}

    everywhere = [("wide", 0.002, 1.5), ("tight", 0.0028, 1.0), ("liberal", 0.02, 0.5)]
    rows = [row(*each, n) for each in everywhere for n in (10, 20)] + [row("easy", 0, 0.9, 20)]
    found = rank_methods(rows, read=None)
    assert list(found["method"]) == ["tight", "wide", "liberal", "easy"]
    assert list(found["tier"].fillna(0)) == [1, 1, 2, 0]
    assert found["tail_error_mcse"][0] == pytest.approx(0.001 / 2**0.5)


def test_a_method_cannot_win_by_being_wide():
    @coverlab.method(resampling=False, batched=True)
    def huge(trial, level):
        return trial.estimate - 100, trial.estimate + 100

    results = run(STUDY | {"methods": [huge, "exact"], "replications": 2000})
    assert list(results.ranking["method"]) == ["exact", "huge"]
    assert results.summary["interval_score"].idxmin() == 1


def scaled_t(factors, replications):
    @coverlab.method(resampling=False, batched=True)
    def scaled(trial, level, *, factor=1.0):
        return trial.estimate - factor * trial.se, trial.estimate + factor * trial.se

    methods = [{"name": scaled, "factor": x, "label": k} for k, x in factors.items()]
    study = {"population": "normal", "n": 10, "estimand": "mean", "methods": methods}
    results = run(study, replications=replications)
    assert results.compare("A", "B").set_index("measure").real["coverage"]
    said = " ".join(command("compare", results.folder, "A", "B").out.split())
    return list(results.ranking.method), said


def test_a_narrow_method_that_really_misses_more_does_not_rank_first():
    order, said = scaled_t({"A": 1.98, "B": 2}, 5000)
    assert order == ["B", "A"]
    assert "although" not in said


def test_missing_more_and_ranking_first_is_explained():
    order, said = scaled_t({"A": 2.26, "B": 3}, 5000)
    assert order == ["A", "B"]
    assert "A ranks above B although it misses significantly more often" in said


def test_rank_by_ranks_the_cells_with_each_value_of_a_factor():
    study = {"population": {"name": "gamma", "a": [0.5, 9]}, "n": [8, 30], "estimand": "mean"}
    study |= {"methods": ["student_t", "hall_t", "abc"], "replications": 1000}
    results = run(study | {"rank_by": ["n", "population.a"]})
    ranking = results.ranking
    assert list(ranking.value.dropna().unique()) == [8, 30, 0.5, 9]
    for part, changes in (
        (ranking[ranking.factor.isna()], {}),
        (ranking[ranking.value == 30], {"n": 30}),
        (ranking[ranking.value == 0.5], {"population": {"name": "gamma", "a": 0.5}}),
    ):
        alone = coverlab.run(study | changes, out=None, jobs=1).ranking
        assert part[alone.columns].reset_index(drop=True).equals(alone)
    assert "Ranking of 95% intervals over 2 cells: a = 0.5\n" in str(results)
    assert "behind first" in (results.folder / "tables.md").read_text("utf-8")


@pytest.mark.parametrize("side", ["two", "upper"])
@pytest.mark.slow
def test_the_gap_to_the_first_has_the_spread_of_its_repeats(side):
    study = {"population": "lognormal", "n": [8, 12], "estimand": "mean", "side": side}
    study |= {"methods": ["student_t", "hall_t"], "replications": 1500, "level": 0.8}
    rankings = [coverlab.run(study, seed=x, out=None, jobs=1).ranking for x in range(60)]
    second = pd.DataFrame([each.iloc[1] for each in rankings])
    gaps = [each.tail_error[1] - each.tail_error[0] for each in rankings]
    assert second.behind_first.tolist() == pytest.approx(gaps)
    # The sd of 60 values has a relative error of 0.09.
    assert second.behind_first_mcse.mean() == pytest.approx(np.std(gaps, ddof=1), rel=0.28)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rank_by": "size"}, 'unknown factor "size"'),
        ({"rank_by": "n", "methods": None, "standard_errors": "formula"}, "only `methods`"),
    ],
)
def test_rank_by_is_refused_where_it_cannot_be_used(changes, message):
    with pytest.raises(coverlab.InputError, match=message):
        run(STUDY | {"methods": "bca"} | changes)
