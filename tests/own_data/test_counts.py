"""Frequency tables."""

import functools
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import coverlab
from coverlab.own_data.advice import study as advice_study
from support import command

TRIAL = "arm,event,count\ndrug,1,4\ndrug,0,36\nplacebo,1,13\nplacebo,0,27\n"
ODDS = "--by=arm", "--column=event", "--estimand=odds_ratio"
SCORES = pd.DataFrame({"score": [1, 2, 3, 4, 5, 6], "people": [3, 9, 20, 12, 0, 4]})
SINGLE = SCORES.loc[SCORES.index.repeat(SCORES.people), ["score"]]
QUICK = {"resamples": 199, "quiet": True}


def on_file(content, *arguments):
    Path("d.csv").write_text(content)
    ran = command("interval", "d.csv", *arguments, "--resamples=199", "--format=csv")
    return pd.read_csv(io.StringIO(ran.out)) if ran.status == 0 else ran.err


@pytest.mark.parametrize("footer", ["", "Total,,80\n", "drug,NA,3\n"])
def test_a_two_by_two_table(footer):
    (row,) = on_file(TRIAL + footer, *ODDS, "--count=count").itertuples()
    assert row.recommended
    assert [row.estimate, row.lower, row.upper] == pytest.approx([0.231, 0.068, 0.787], abs=5e-4)


@pytest.mark.parametrize(
    ("content", "arguments", "count"),
    [
        (TRIAL, ODDS, "count"),
        (TRIAL.replace("count", "z"), ODDS[:2], "z"),
        ("e,n\n1,4\n0,36", ["--column=e"], "n"),
        (SCORES.to_csv(index=False), ["--column=score"], "people"),
        (SCORES.to_csv(index=False), [], "people"),
        (SCORES.assign(share=SCORES.people / 48).to_csv(index=False), ["--column=score"], "people"),
        (
            "site,arm,event,n\n"
            + "".join(f"{'ab'[i // 4]},{'dp'[i // 2 % 2]},{i % 2},{9 + i * i}\n" for i in range(8)),
            ODDS,
            "n",
        ),
    ],
)
def test_a_frequency_table_without_its_counts_gets_no_recommendation(content, arguments, count):
    found = on_file(content, *arguments)
    assert not found.recommended.any()
    assert found.note.str.contains(f"--count {count}").all()
    assert on_file(content, *arguments, f"--count={count}").recommended.any()


@pytest.mark.parametrize("function", [coverlab.interval, coverlab.pvalue])
def test_counts_give_what_the_single_rows_give(function):
    function = functools.partial(function, **QUICK)
    expected = function(SINGLE)
    assert function(SCORES, count="people").equals(expected)
    assert function(SCORES.score, count=SCORES.people).equals(expected)


def test_advice_on_counts_is_that_on_the_single_rows(monkeypatch):
    monkeypatch.setattr(advice_study, "_STEPS", ((200, 99), (100, 99)))
    options = QUICK | {"methods": "student_t", "jobs": 1, "report": False}
    counted = coverlab.advise(SCORES, count="people", **options)
    single = coverlab.advise(SINGLE, **options)
    assert (counted.interval, counted.n_simulated) == (single.interval, 48)
    assert counted.expected.equals(single.expected)


@pytest.mark.parametrize(
    ("count", "message"),
    [
        *((each, "row 3, count: a count must be a whole") for each in ("-1", "2.5", "", "NA")),
        *((each, "add up to at most 10,000,000") for each in ("10000000", "1e300", "inf")),
        ("many", 'row 3, count: "many"'),
    ],
)
def test_a_bad_count_is_refused(count, message):
    assert message in on_file(TRIAL.replace("36", count), *ODDS, "--count=count")


def test_counts_of_zero_leave_nothing_and_a_series_has_no_counts():
    with pytest.raises(coverlab.InputError, match="at least 2 complete rows"):
        coverlab.interval([1, 2, 3], count=np.zeros(3))
    with pytest.raises(coverlab.InputError, match="--count cannot be combined with"):
        coverlab.interval(SCORES, count="people", series=True)
