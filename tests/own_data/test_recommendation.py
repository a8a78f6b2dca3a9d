"""What `interval` leads with, what it withholds, and the designs that it asks about."""

import functools
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import signal, stats

import coverlab
from support import command

RNG = np.random.default_rng(19)
COSTS = RNG.lognormal(size=100)
BEFORE, AFTER = [50, 61, 43, 72, 55, 38, 66, 47], [52, 62, 46, 73, 58, 40, 67, 50]
LONG = pd.DataFrame({"patient_id": [*range(8)] * 2, "when": np.repeat(["pre", "post"], 8)})
LONG["score"] = BEFORE + AFTER
FIRMS = pd.DataFrame(
    {"name": np.repeat(list("ABCDEFGHIJK"), 20), "year": [*range(1935, 1955)] * 11}
)
FIRMS["invest"] = RNG.normal(size=11).repeat(20) * 3 + RNG.normal(size=220)
SERIES = signal.lfilter([1], [1, -0.6], RNG.normal(size=300))

interval = functools.partial(coverlab.interval, resamples=999, quiet=True)


def best(found):
    (row,) = found[found.recommended].itertuples()
    assert row.Index == 0
    return row.method, pytest.approx([row.lower, row.upper], abs=5e-4, rel=1e-3)


def on_file(frame, *arguments):
    pd.DataFrame(frame).to_csv("d.csv", index=False)
    return command("interval", "d.csv", "--resamples=999", *arguments)


def as_frame(frame, *arguments):
    ran = on_file(frame, *arguments, "--format=csv")
    assert ran.status == 0, ran.err
    return pd.read_csv(io.StringIO(ran.out))


@pytest.mark.parametrize(
    ("data", "estimand", "method"),
    [
        (COSTS, None, "tuned"),
        (COSTS, "sd", "tuned"),
        (COSTS, np.median, "nyblom"),
        (COSTS.round(), "median", "order_statistic"),
        (COSTS, lambda x: np.log(x).mean(), "bca"),
        (COSTS > 2, None, "wilson"),
        ((COSTS[:30], COSTS[30:]), "mean_difference", "tuned"),
        ((COSTS[:50], COSTS[50:]), "coefficient", "robust_t"),
        ((COSTS[:50], COSTS[50:]), None, "bootstrap_t(transform=fisher_z)"),
        ((COSTS[:50] > 1, COSTS[50:] > 2), "odds_ratio", "woolf"),
    ],
)
def test_it_leads_with_one_interval_and_shows_a_few(data, estimand, method):
    found = interval(data, estimand)
    assert best(found)[0] == method
    assert len(found) <= 4
    assert found.attrs["notes"][0].startswith(f"Recommended: {method}")
    everything = interval(data, estimand, all=True, resamples=39)
    assert "hulc" in set(everything.method) - set(found.method)


def test_the_text_leads_with_it_and_the_csv_marks_it():
    assert on_file({"x": COSTS}).out.splitlines()[2].startswith("Recommended: tuned, ")
    lines = on_file({"x": COSTS}, "--format=csv").out.splitlines()
    assert lines[0] == "method,estimate,lower,upper,note,recommended"
    assert [each.rpartition(",")[2] for each in lines[1:]] == ["true", "false", "false", "false"]


def test_two_arms_with_no_events_in_one():
    arms = {"event": [1] * 20 + [0] * 420, "arm": ["a"] * 400 + ["b"] * 40}
    found = as_frame(arms, "--by=arm")
    assert best(found) == ("newcombe", [-0.039, 0.076])
    assert (found.lower < 0).all()


@pytest.mark.parametrize("events", [0, 1])
def test_rare_events_show_no_point_and_no_negative_limit(events):
    found = interval(np.arange(40) < events)
    assert best(found) == (
        "wilson",
        list(stats.binomtest(events, 40).proportion_ci(method="wilson")),
    )
    assert (found.lower >= 0).all()
    assert (found.upper > 0.08).all()


@pytest.mark.parametrize(
    ("data", "estimand", "reason"),
    [
        (COSTS, "maximum", "fails for a maximum"),
        (COSTS, np.max, "fails for a maximum"),
        (COSTS, min, "pile up"),
        (COSTS, {"name": "quantile", "p": 0.99}, "too small for a finite limit"),
        ([0] * 60 + [3.5, 12], "mean", "All but 2 values are equal"),
        ([2.5] * 9, "mean", "All values are equal"),
    ],
)
def test_where_nothing_is_sound_it_prints_no_interval_and_says_why(data, estimand, reason):
    (row,) = interval(data, estimand).itertuples()
    assert (row.method, row.recommended, np.isnan(row.lower)) == ("none", False, True)
    assert reason in row.note


def test_a_method_without_resamples_takes_any_level_at_once():
    found = as_frame({"x": [1, 1] + [0] * 8}, "--method=wilson", "--level=0.99999999999")
    assert [found.lower[0], found.upper[0]] == pytest.approx([0.00802, 0.88546], abs=5e-6)
    assert (
        coverlab.interval(COSTS, methods="student_t", level=1 - 1e-7).attrs["resamples"] == 99_999
    )


def test_pairs_in_two_columns_or_in_long_form():
    wide, t = {"before": BEFORE, "after": AFTER}, [-2.774, -1.226]
    assert "paired_difference" in on_file(wide).err
    assert "paired_difference" in on_file(wide, "--estimand=mean_difference").err
    unpaired = as_frame(wide, "--estimand=mean_difference", "--column=before", "--column=after")
    assert not unpaired.recommended.any()
    assert unpaired.note.str.contains("paired_difference").all()
    shuffled = LONG.sample(frac=1, random_state=1)
    for found in (
        as_frame(wide, "--estimand=paired_difference"),
        as_frame(shuffled, "--by=when", "--paired=patient_id", "--group=pre", "--group=post"),
        interval((BEFORE, AFTER), paired=True),
        interval(LONG.score, "mean_difference", by=LONG.when, paired=LONG.patient_id),
    ):
        assert best(found) == ("student_t", t)
    assert best(interval((COSTS, COSTS[::-1] / 9), paired=True))[0] == "tuned"


def test_pairs_that_lack_a_partner_or_have_two():
    found = interval(LONG[1:], by="when", paired="patient_id")
    assert found.attrs["title"].endswith("score (pre) minus score (post), n = 7")
    assert "patient_id has no match in the other group were dropped: 1" in found.note[0]
    with pytest.raises(coverlab.InputError, match=r"several rows.*--cluster patient_id"):
        interval(pd.concat([LONG, LONG[:1]]), by="when", paired="patient_id")
    spaced = pd.concat([LONG, LONG[:1]]).rename(columns={"patient_id": "patient id"})
    with pytest.raises(coverlab.InputError, match="--cluster 'patient id' instead"):
        interval(spaced, by="when", paired="patient id")


@pytest.mark.parametrize(
    ("frame", "arguments", "option"),
    [
        (LONG, ["--by=when"], "--paired patient_id"),
        (LONG, [], "--cluster patient_id"),
        (FIRMS, ["--column=invest"], "--cluster name"),
        (FIRMS.sample(frac=1, random_state=0).drop(columns="year"), [], "--cluster name"),
        (FIRMS.assign(name=FIRMS.name.factorize()[0]), ["--column=invest"], "--cluster name"),
        (
            LONG.rename(columns={"patient_id": "eye"}),
            ["--by=when", "--column=score"],
            "--paired eye",
        ),
        ({"herd": np.arange(220) // 20, "y": FIRMS.invest}, ["--column=y"], "--cluster herd"),
        ({"y": SERIES}, [], "--series"),
        ({"elapsed": np.arange(300) / 2, "y": SERIES}, ["--column=y"], "--series"),
        ({"phase": np.repeat(["a", "b"], 150), "y": SERIES}, [], "--series"),
        ({"id": range(300), "y": SERIES}, [], "--series"),
        ({"date": pd.date_range("2020", periods=300), "y": SERIES}, [], "--series"),
    ],
)
def test_a_design_that_was_not_named_is_asked_about(frame, arguments, option):
    found = as_frame(frame, *arguments)
    assert not found.recommended.any()
    assert found.note.str.contains(option).all()
    assert best(as_frame(frame, *arguments, "--independent"))[0] == "tuned"
    assert best(as_frame(frame, *arguments, *option.split()))


def test_clusters_give_the_interval_of_their_means_and_reach_a_named_method():
    means = FIRMS.groupby("name").invest.mean()
    expected = stats.ttest_1samp(means, 0).confidence_interval()
    assert best(as_frame(FIRMS, "--column=invest", "--cluster=name")) == (
        "robust_t",
        list(expected),
    )
    named = interval(FIRMS.invest, cluster=FIRMS.name, methods=["standard", "student_t"])
    assert (named.upper - named.estimate)[0] == pytest.approx(1.96 * means.sem(ddof=0), rel=0.07)
    assert "treats the rows as independent" in named.note[1]


def test_groups_in_clusters_and_a_regression_with_a_factor_name_their_parts():
    frame = FIRMS.assign(arm=np.where(FIRMS.name < "F", "old", "new"))
    fit = smf.ols("invest ~ arm + year", frame).fit(
        cov_type="cluster", cov_kwds={"groups": frame.name}
    )
    estimand = {"name": "coefficient", "term": "arm", "response": "invest"}
    found = interval(
        frame,
        estimand,
        cluster="name",
        methods={"name": "robust_t", "errors": "cr1s", "df": "normal"},
    )
    assert [found.lower[0], found.upper[0]] == pytest.approx(
        fit.conf_int().loc["arm[T.old]"].tolist()
    )
    assert "arm[old] (against new) in the regression of invest on year, arm" in found.attrs["title"]
    groups = interval(frame, column="invest", by="arm", cluster="name")
    assert "old minus new, n = 220 in 11 clusters" in groups.attrs["title"]
    by_factor = interval(frame, estimand, cluster="name", column=["arm", "invest"])
    assert best(groups) == ("robust_t", [by_factor.lower[0], by_factor.upper[0]])
    assert groups.estimate[0] == pytest.approx(found.estimate[0])


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"name": "A"}, {"cluster": "name", "column": "invest"}, "at least 2 clusters, not 1"),
        (
            {"twice": FIRMS.year * 2},
            {"estimand": {"name": "coefficient", "response": "invest"}},
            "collinear",
        ),
        ({}, {"estimand": {"name": "coefficient", "term": "size"}}, 'no term "size"'),
        ({}, {"by": "name", "column": "invest", "group": ["A", "Z"]}, 'no group "Z"'),
        (
            {},
            {"by": "name", "column": "invest", "estimand": "auc"},
            "choose two with --group",
        ),
        ({}, {"paired": "name"}, "needs --by"),
    ],
)
def test_a_design_that_cannot_be_is_refused(changes, options, message):
    with pytest.raises(coverlab.InputError, match=message):
        interval(FIRMS.assign(**changes), **options)


def test_the_order_of_groups_is_said_and_a_categorical_sets_it():
    frame = pd.DataFrame({"x": [np.nan, *COSTS[:20]], "g": ["a", *"ab" * 10]})
    assert "x, a minus b" in interval(frame, by="g").attrs["title"]
    ordered = frame.assign(g=pd.Categorical(frame.g, ["b", "a"]))
    for found in (interval(ordered, by="g"), interval(ordered.x, by=ordered.g)):
        assert "b minus a" in found.attrs["title"]
        assert found.estimate[0] == pytest.approx(COSTS[1:20:2].mean() - COSTS[:20:2].mean())


def test_more_than_two_groups_get_a_row_each():
    found = as_frame({"x": COSTS[:60], "g": [*"abc"] * 20}, "--by=g")
    assert found.group.tolist() == ["a", "b", "c"]
    assert found.upper[1] == pytest.approx(interval(COSTS[1:60:3]).upper[0])


def test_pairs_and_groups_are_told_apart_by_the_user():
    a, b = COSTS[:50] + 3, COSTS[:50] * 2 + RNG.random(50) + 5
    with pytest.raises(coverlab.InputError, match="paired=True or paired=False"):
        interval((a, b), "ratio")
    for estimand in ("ratio", lambda x, y: x.mean() / y.mean()):
        pairs, groups = (
            interval((a, b), estimand, paired=x, independent=True) for x in (True, False)
        )
        assert pairs.estimate[0] == pytest.approx(groups.estimate[0])
        assert groups.attrs["standard_error"] > 3 * pairs.attrs["standard_error"]


def test_a_bound_is_one_limit_of_a_narrower_interval():
    lower, both = interval(COSTS, side="lower"), interval(COSTS, level=0.9)
    assert lower.lower.tolist() == both.lower.tolist()
    assert (lower.upper == np.inf).all()
    assert "at least" in lower.attrs["notes"][0]
    assert best(interval(COSTS, {"name": "quantile", "p": 0.99}, side="lower"))[0] == "nyblom"


def test_a_doubt_about_the_file_reaches_the_note():
    Path("d.csv").write_text("x\n3\n5\n-99\n2\n6\n1\n-99\n7\n4\n3\n")
    assert interval("d.csv").note.str.contains("--missing").all()


@pytest.mark.parametrize("key", ["species", "length", "dose", "label"])
def test_a_file_sorted_by_another_column_is_no_series(key):
    frame = pd.DataFrame(
        {"species": np.repeat(["setosa", "virginica", "other"], 50), "dose": range(150)}
    )
    frame["length"], frame["label"] = (
        frame.dose + 9 * RNG.random(150),
        [f"k{x:03}" for x in frame.dose],
    )
    frame["width"] = frame.dose + 20 * RNG.random(150)
    shuffled = frame[[key, "width"]].sample(frac=1, random_state=0)
    found = as_frame(shuffled.sort_values(key, kind="stable"), "--column=width")
    assert best(found)[0] == "tuned"


def test_a_file_sorted_within_categories_or_with_a_covariate_raises_no_doubt():
    age = RNG.integers(1, 40, 300)
    frame = pd.DataFrame({"sex": [*"mf"] * 150, "age": age, "y": np.sqrt(age) + RNG.random(300)})
    for rows in (frame, frame.sort_values("age"), frame.sort_values(["sex", "age"])):
        assert best(interval(rows, column="y"))[0] == "tuned"


def test_a_series_must_be_in_order_of_its_time():
    shuffled = pd.DataFrame({"year": range(1700, 2000), "y": SERIES}).sample(frac=1, random_state=0)
    assert interval(shuffled, column="y", series=True).note.str.contains("sort them").all()


def test_a_function_does_not_see_the_clusters_column():
    by_mean = interval(FIRMS.invest, cluster=FIRMS.name, methods="percentile")
    for function, columns in (
        (lambda x: x.mean(), "invest"),
        (lambda x, y: y.mean(), ["year", "invest"]),
    ):
        found = interval(FIRMS, function, column=columns, cluster="name", methods="percentile")
        assert [found.estimate[0], found.upper[0]] == pytest.approx(
            [by_mean.estimate[0], by_mean.upper[0]]
        )


def test_a_function_of_one_argument_says_that_it_saw_each_group_alone():
    found = interval(RNG.normal(size=40), lambda x: x.mean(), by=[*"ab"] * 20, resamples=999)
    assert found.note.str.contains("applied to each group separately").all()


@pytest.mark.parametrize("errors", ["hc0", "hc2", "hc3"])
def test_a_level_with_one_row_leaves_another_terms_interval_alone(errors):
    frame = pd.DataFrame({"x": RNG.random(30), "arm": [*"ab"] * 14 + [*"ac"], "y": RNG.random(30)})
    method, term = {"name": "robust_t", "errors": errors}, {"name": "coefficient", "term": "x"}
    found = [
        interval(rows, term, methods=method)[["lower", "upper"]] for rows in (frame, frame[:-1])
    ]
    np.testing.assert_allclose(*found)
