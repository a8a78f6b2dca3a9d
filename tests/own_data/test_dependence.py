"""When a recommendation is withheld because the rows may not be independent."""

import functools
import re
import runpy
import shlex

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import coverlab
from support import ROOT, command

STUDY = runpy.run_path(str(ROOT / "studies/withheld.py"))
NAMES = ["id", "year", "T", "site", "school", "country", "class", "child", "count", "date"]
NAMES += ["patient_id", "region"]

series = STUDY["series"]
interval = functools.partial(coverlab.interval, resamples=199, quiet=True)


def is_withheld(data, **options):
    return not interval(data, **options).recommended.any()


@given(
    st.sampled_from([*STUDY["UNRELATED"].values(), *STUDY["DEPENDENT"].values()]),
    st.permutations(NAMES),
)
def test_renaming_the_columns_changes_no_answer(make, names):
    frame, options = make(np.random.default_rng(0))
    new = dict(zip(frame.columns, names, strict=False))
    renamed = {k: new.get(x, x) for k, x in options.items() if k != "column"}
    renamed["column"] = [new[each] for each in options["column"]]
    before, after = interval(frame, **options), interval(frame.rename(columns=new), **renamed)
    assert before.drop(columns="note").equals(after.drop(columns="note"))


@pytest.mark.parametrize("name", ["country", "site", "class"])
def test_an_unrelated_column_withholds_nothing_by_its_name(name):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.choice([*"abcdefghijkl"], 120), "y": rng.normal(size=120)})
    assert not is_withheld(frame)


@pytest.mark.parametrize("case", STUDY["UNRELATED"])
@pytest.mark.slow
def test_independent_rows_are_seldom_withheld(case):
    assert stats.binom.sf(STUDY["withheld"](STUDY["UNRELATED"][case], 100) - 1, 100, 0.01) > 0.001


@pytest.mark.parametrize("case", STUDY["DEPENDENT"])
def test_dependent_rows_are_caught(case):
    assert stats.binom.cdf(STUDY["withheld"](STUDY["DEPENDENT"][case], 20), 20, 0.9) > 0.001


def test_an_order_that_does_not_make_the_interval_too_short_withholds_nothing():
    rng = np.random.default_rng(1)
    assert not is_withheld(np.tile([0, 6], 50) + rng.normal(size=100))
    assert not is_withheld(series(rng, 5000, 0.12))
    drift = pd.DataFrame({"arm": [*"ab"] * 100, "y": np.arange(200) / 40 + rng.normal(size=200)})
    assert not is_withheld(drift, by="arm")
    birds = pd.DataFrame({"species": np.repeat([*"acg"], 100), "sex": [*"mf"] * 150})
    birds["year"] = np.tile(np.repeat([2007, 2008], 50), 3)
    birds["mass"] = 5.0 * (birds.species == "g") + 2 * (birds.sex == "m") + rng.normal(size=300)
    assert not is_withheld(birds, column="mass")
    assert interval(birds, column="mass", by="species").recommended.all()


def test_a_weak_dependence_that_lasts_is_caught():
    rng = np.random.default_rng(2)
    assert is_withheld(0.3 * rng.normal(size=10).repeat(100) + rng.normal(size=1000))


@pytest.mark.parametrize("labels", [2, 3, 5, 7])
def test_a_handful_of_clusters_is_neither_advised_nor_recommended_from(labels):
    rng = np.random.default_rng(3)
    kinds = rng.integers(labels, size=200)
    frame = pd.DataFrame({"child": [f"k{x}" for x in kinds], "cost": rng.lognormal(kinds / 2)})
    assert not is_withheld(frame)
    assert not is_withheld(frame.assign(child=frame.child.where(frame.index % 2 == 0)))
    assert is_withheld(frame, cluster="child")
    assert "very few clusters" in interval(frame, cluster="child").note[0]


def test_rare_labels_do_not_make_two_clusters_many():
    labels = ["yes"] * 90 + ["no"] * 90 + [f"typo {i}" for i in range(12)]
    assert is_withheld(np.random.default_rng(4).normal(size=192), cluster=labels)


@pytest.mark.parametrize(
    ("options", "assumed"),
    [
        ([], "Assumption: the rows are independent"),
        (["--independent"], "Assumption: the rows are independent"),
        (["--cluster=subject"], "the clusters are independent"),
        (["--by=visit", "--paired=subject"], "the pairs are independent"),
        (["--series"], "the rows are a stationary series"),
    ],
)
def test_every_result_says_what_it_assumes(options, assumed):
    STUDY["before_and_after"](np.random.default_rng(5))[0].to_csv("d.csv", index=False)
    for form in ("text", "markdown", "latex", "csv"):
        ran = command("interval", "d.csv", *options, "--resamples=99", f"--format={form}")
        assert assumed in ran.out + ran.err


@pytest.mark.parametrize("estimand", ["cohens_d", "auc", "mean_difference"])
def test_the_advice_on_pairs_leads_to_their_interval(estimand):
    frame, _ = STUDY["before_and_after"](np.random.default_rng(6))
    frame.rename(columns={"subject": "subject no"}).to_csv("d.csv", index=False)
    asked = "interval", "d.csv", "--by=visit", "--resamples=199", "--format=csv"
    advice = command(*asked, f"--estimand={estimand}").err
    options = re.findall(r"--paired '[^']+'|--estimand \w+", advice)
    assert ",true" in command(*asked, *shlex.split(" ".join(options))).out
    if estimand != "mean_difference":
        refusal = command(*asked, "--paired=subject no", f"--estimand={estimand}").err
        options = re.search(r"--estimand \w+", refusal)[0].split()
        assert ",true" in command(*asked, "--paired=subject no", *options).out


def test_an_unused_column_may_hold_anything():
    odd = {"lists": [[1]] * 40, "mixed": [1, "a", None, 2.5] * 10, "empty": np.nan, "none": None}
    odd |= {"endless": [np.inf, 1, 2, -np.inf] * 10, "days": pd.date_range("2020", periods=40)}
    values = np.random.default_rng(7).normal(size=40)
    assert interval(pd.DataFrame({"y": values, **odd}), column="y").equals(interval(values))
