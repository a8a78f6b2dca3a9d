"""`coverlab score`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import coverlab
from support import command, run


@pytest.fixture
def made():
    rng = np.random.default_rng(3)
    index = pd.MultiIndex.from_product(
        [[1, 2], range(200), ["plain", "shrunk"]], names=["theta", "run", "how"]
    )
    rows = index.to_frame(index=False)
    rows["b"] = (rows["theta"] + rng.normal(size=len(rows)) / 2).round(6)
    return rows.assign(s=rng.uniform(0.4, 0.6, len(rows)).round(6))


NAMED = {"estimate": "b", "se": "s", "truth": "theta", "method": "how", "by": "theta"}
OPTIONS = [word for name, value in NAMED.items() for word in (f"--{name}", value)]


def score(data, **options):
    return coverlab.score(data, **{"report": False, "quiet": True} | options)


def test_the_measures_are_the_textbook_s_and_a_gap_is_a_failure(made):
    made.loc[[1, 3], "b"] = np.nan
    results = score(made.drop(5), **NAMED, rep="run", df=9, level=0.9, null_value=0)
    row = results.summary.set_index(["theta", "method"]).loc[1, "shrunk"]
    own = made.drop([1, 3, 5]).query("theta == 1 and how == 'shrunk'")
    b, s, margin = own["b"], own["s"], stats.t(9).ppf(0.95) * own["s"]
    expected = {
        "replications": 200,
        "failed": 3 / 200,
        "bias": b.mean() - 1,
        "relative_bias": b.mean() - 1,
        "empirical_se": b.std(),
        "mse": ((b - 1) ** 2).mean(),
        "mse_mcse": ((b - 1) ** 2).sem(),
        "model_se": (s**2).mean() ** 0.5,
        "model_se_mcse": ((s**2).var() / (4 * 197 * (s**2).mean())) ** 0.5,
        "model_se_error": (s**2).mean() ** 0.5 / b.std() - 1,
        "coverage": (abs(b - 1) <= margin).sum() / 200,
        "coverage_bias_eliminated": (abs(b - b.mean()) <= margin).sum() / 200,
        "rejection": (abs(b) > margin).sum() / 200,
    }
    assert row[list(expected)].to_dict() == pytest.approx(expected)


def test_a_file_as_people_save_it_gives_the_frame_s_result(made):
    made.loc[7, "b"] = np.nan
    made.to_csv("mine.csv", sep=";", decimal=",", na_rep="NA", index=False, encoding="utf-8-sig")
    assert command("score", "mine.csv", *OPTIONS, "--no-report").status == 0
    expected = score(made, **NAMED).summary
    pd.testing.assert_frame_equal(coverlab.load("results/mine").summary, expected)
    assert "relative precision" in command("compare", "results/mine", "plain", "shrunk").out
    assert command("report", "results/mine").status == 0
    assert Path("results/mine/report.html").exists()
    assert command("replay", "results/mine", "--rep", 1).status == 2


@pytest.mark.parametrize("name", ["df", "upper", "n.obs", "rep"])
def test_a_factor_s_name_changes_nothing(made, name):
    expected = score(made, **NAMED).summary
    results = score(made.assign(**{name: made["theta"]}), **NAMED | {"by": name}, report=True)
    assert results.table("coverage", name, "method").stack().tolist() == list(expected["coverage"])


def test_an_interval_stands_in_for_a_missing_p_value(made):
    made["p"] = np.where(made["run"] % 2, np.nan, 0.01)
    found = score(made, **NAMED, p_value="p", null_value=0).summary.iloc[0]
    own = made.query("theta == 1 and how == 'plain'")
    assert found["failed"] == 0
    assert found["rejection"] == (own["p"].notna() | (own["b"] > 1.959964 * own["s"])).mean()


@coverlab.method(resampling=False)
def sometimes(trial, level):
    x = trial.sample
    return coverlab.Fit(np.median(x), x.std() - 0.4, p_value=abs(x[0]) % 1)


@coverlab.method(resampling=False)
def limits(trial, level):
    return (trial.sample.min(), trial.sample.max()) if trial.sample[0] < 1 else (np.nan, 0.0)


@coverlab.method(resampling=False)
def bare(trial, level):
    return coverlab.Fit(trial.sample[0])


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize(
    "keys",
    [
        {
            "methods": [
                "student_t",
                "bca",
                "abc",
                {"name": "bootstrap_t", "stabilize": True},
                {"name": "basic", "replications": 50},
            ]
        },
        {"methods": [sometimes, limits, bare, "student_t"], "null_value": 0.5},
        {"methods": ["bca", sometimes], "side": ["two", "upper"], "level": [0.8, 0.9]},
        {
            "methods": ["wald", {"name": "cheap", "resamples": [2, 3]}],
            "population": {"name": "bernoulli", "p": 0.1},
        },
        {"methods": "standard", "estimand": "variance", "standard_errors": "jackknife"},
        {"methods": [{"name": bare, "label": x} for x in ("NA", "=a", "mean")]}
        | {"estimand": {"name": "parameter", "truth": 0}},
    ],
    ids=["built-in", "own", "sides", "discrete", "range", "labels"],
)
def test_an_export_scores_as_its_study(keys, suffix):
    study = {"population": {"name": "gamma", "a": [0.5, 2]}, "n": [5, 9], "estimand": "mean"}
    results = run(study | {"replications": 120, "resamples": 99} | keys, name="study")
    results.export(f"again.{suffix}")
    ran = command("score", f"again.{suffix}", "--no-report")
    assert ran.status == 0, ran.err
    summaries = (Path("results", x, "summary.csv").read_text("utf-8") for x in ("again", "study"))
    assert next(summaries) == next(summaries)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"truth": None}, "with --truth. The columns are: theta, run"),
        ({"se": "sd"}, "theta, run, how, b, s"),
        ({"method": None, "rep": "run"}, "repeats replication 0"),
        ({"estimate": "how"}, "plain"),
        ({"p_value": "s"}, "give the --null-value"),
        ({"level": 95.5}, "level"),
    ],
)
def test_mistakes_are_named(made, options, message):
    with pytest.raises(coverlab.InputError, match=message):
        score(made, **NAMED | options)


def test_a_study_s_results_are_not_overwritten(made):
    study = {"population": "normal", "n": 5, "estimand": "mean", "methods": "student_t"}
    before = run(study | {"replications": 9}, name="s").summary
    with pytest.raises(coverlab.InputError, match="contains the results of a study"):
        score(made, **NAMED, name="s")
    pd.testing.assert_frame_equal(coverlab.load("results/s").summary, before)


def frame_of(reps, method="a", **columns):
    return pd.DataFrame({"rep": list(reps), "how": method, "b": 0.1, "s": 1.0} | columns)


SIMPLE = {"estimate": "b", "se": "s", "truth": 0, "method": "how"}


@pytest.mark.parametrize(
    "reps",
    [
        [x for x in range(1, 101) if x % 5 or x == 100],
        range(20, 101),
        [f"run_{x}" for x in range(100) if x % 5 or x == 0],
    ],
)
def test_absent_replications_are_refused_until_they_are_counted(reps):
    with pytest.raises(coverlab.InputError, match=r"only 81 replications .* --replications"):
        score(frame_of(reps), **SIMPLE, rep="rep")
    row = score(frame_of(reps), **SIMPLE, rep="rep", replications=100).summary.iloc[0]
    assert (row["replications"], row["failed"], row["coverage"]) == (100, 0.19, 0.81)
    with pytest.raises(coverlab.InputError, match="81 replications, not 80"):
        score(frame_of(reps), **SIMPLE, rep="rep", replications=80)


@pytest.mark.parametrize("label", ["sim{}".format, lambda x: 1000 + 10 * x])
def test_a_method_may_have_the_first_replications(label, capsys):
    both = [frame_of(map(label, range(1, 101))), frame_of(map(label, range(1, 21)), "b")]
    shuffled = pd.concat(both).sample(frac=1, random_state=0).reset_index(drop=True)
    summary = score(shuffled, **SIMPLE, rep="rep", quiet=False).summary.sort_values("method")
    assert summary[["replications", "failed"]].to_numpy().tolist() == [[100, 0], [20, 0]]
    assert "from 20 to 100 replications" in capsys.readouterr().err


@pytest.mark.parametrize("values", [("1.1", "1.10"), ("1e20", "1e30")])
def test_values_of_a_factor_stay_apart(values):
    pd.concat(frame_of(range(9), v=each) for each in values).to_csv("sim.csv", index=False)
    assert list(score("sim.csv", **SIMPLE, by="v").summary["replications"]) == [9, 9]


def test_rows_are_not_paired_by_order_if_some_are_absent(made):
    uneven = made.drop([5, 7])
    results = score(uneven, **NAMED, report=True)
    assert command("compare", results.folder).status == 0
    with pytest.raises(coverlab.InputError, match="--rep COLUMN"):
        results.compare("plain", "shrunk")
    with pytest.raises(coverlab.InputError, match="--rep COLUMN"):
        results.table("mse", among="common")
    assert score(uneven, **NAMED, rep="run").compare("plain", "shrunk")["replications"].min() == 198


def test_columns_that_are_pooled_are_named(made, capsys):
    levels = pd.concat([made.assign(conf=0.8), made.assign(conf=0.9)], ignore_index=True)
    score(levels, **NAMED | {"method": None}, quiet=False)
    said = capsys.readouterr().err
    assert all(name in said for name in ("how", "conf", "pooled"))
    summary = score(levels, **NAMED, level="conf", quiet=False).summary
    assert not capsys.readouterr().err
    assert sorted(summary["level"]) == [0.8] * 4 + [0.9] * 4


def test_limits_need_no_estimate(made):
    made = made.assign(low=made["b"] - 1, high=made["b"] + 1)
    limits = NAMED | {"se": None, "lower": "low", "upper": "high"}
    expected = score(made, **limits).summary["coverage"]
    assert score(made, **limits | {"estimate": None}).summary["coverage"].equals(expected)
    made.loc[::3, "b"] = np.nan
    assert score(made, **limits).summary["coverage"].equals(expected)


@pytest.mark.parametrize("failed", [",", "NA,NA", " , ", '"",""'])
def test_a_row_of_empty_cells_has_failed(failed):
    Path("sim.csv").write_text("b,s\n" + f"{failed}\n" + ("0.1,1\n" * 8 + f"{failed}\n") + "\n")
    row = score("sim.csv", estimate="b", se="s", truth=0).summary.iloc[0]
    assert (row["replications"], row["coverage"]) == (10, 0.8)


def test_methods_that_differ_only_in_case_are_refused(made):
    made.loc[0, "how"] = "Plain"
    with pytest.raises(coverlab.InputError, match="differ only in letter case"):
        score(made, **NAMED)
