"""`coverlab interval` and `coverlab.interval`."""

import io
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import coverlab
from coverlab.own_data import side_by_side as intervals
from coverlab.report.rounding import resolved
from support import DATA, command

R = pd.read_csv(DATA / "r_intervals.csv")
FEW = {"resamples": 399, "quiet": True}
SKEWED = [1, 2, 3, 4, 10]


def on_command_line(data, *arguments):
    if not isinstance(data, Path):
        Path("x.csv").write_text("\n".join(map(repr, data)))
    ran = command(
        "interval", data if isinstance(data, Path) else "x.csv", *arguments, "--format", "csv"
    )
    assert ran.status == 0, ran.err
    return pd.read_csv(io.StringIO(ran.out), index_col="method", dtype={"note": object}).fillna(
        {"note": ""}
    ), ran.err


@pytest.mark.parametrize("file", R.file.unique())
def test_every_interval_agrees_with_r(file):
    rows = R[R.file == file].set_index("method")
    first = rows.iloc[0]
    options = [f"--column={each}" for each in first["columns"].split()]
    options += [f"--method={each}" for each in rows.index]
    options += [f"--estimand={first.estimand}", f"--level={first.level}", "--resamples=199999"]
    found, messages = on_command_line(DATA / file, *options)
    assert list(found.columns) == ["estimate", "lower", "upper", "note", "recommended"]
    assert f"acceleration {first.acceleration:.4f}" in messages
    for method, row in rows.iterrows():
        allowed = (1e-4 if method == "abc" else 0.02) * (row.upper - row.lower)
        assert found.estimate[method] == pytest.approx(row.estimate, rel=1e-8)
        assert found.lower[method] == pytest.approx(row.lower, abs=allowed)
        assert found.upper[method] == pytest.approx(row.upper, abs=allowed)


def test_all_is_every_method_that_applies_with_99999_resamples():
    ran = command("interval", DATA / "aircondit.csv", "--all")
    rows = {line.split()[0]: line.split()[1:] for line in ran.out.splitlines() if line}
    assert rows["student_t"] == ["21.5", "194.6", "173.1", "-"]
    assert rows["bca"][-1] == "99,999"
    assert {"abc", "beta_t", "bootstrap_t", "double"} <= rows.keys()
    assert not {"bonett", "nyblom", "wilson", "exact", "fisher_z"} & rows.keys()


def test_zeros_and_ones_get_the_intervals_for_a_proportion():
    found = coverlab.interval([True] * 4 + [False] * 36, **FEW).set_index("method")
    for method in ("wilson", "exact"):
        expected = stats.binomtest(4, 40).proportion_ci(method=method)
        assert found.loc[method, ["lower", "upper"]].tolist() == pytest.approx(list(expected))


def test_standard_error_and_bias_are_the_ideal_bootstraps():
    x = np.array(SKEWED, float)
    of_mean = coverlab.interval(x, methods="standard").attrs
    assert of_mean["standard_error"] == pytest.approx(x.std() / math.sqrt(5), rel=0.008)
    of_variance = coverlab.interval(x, "variance", methods="standard").attrs
    error = of_variance["standard_error"] / math.sqrt(of_variance["resamples"])
    assert of_variance["bias"] == pytest.approx(-x.var() / 5, abs=3.5 * error)


@pytest.mark.parametrize("data", [[3] * 8, [0.1] * 7, [0] * 6])
def test_a_constant_sample_gives_its_value_with_a_note(data):
    found, _ = on_command_line(data, "--resamples", 199, "--all")
    found = found.drop(["wilson", "exact"], errors="ignore")  # zeros are also a proportion
    assert len(found) > 10
    assert (found[["lower", "upper"]] == data[0]).all(axis=None)
    assert found.note.str.contains("constant").all()


@pytest.mark.parametrize(
    ("data", "estimand", "a"),
    [
        ([0.1, 0.7, 0.7, 0.7, 0.7, 0.9], "median", 0),
        (SKEWED, "mean", 0.0848528),
        ([-x for x in SKEWED], "mean", -0.0848528),
        ([0] * 99 + [1], "mean", 0.164156),
    ],
)
def test_acceleration(data, estimand, a):
    found = coverlab.interval(data, estimand, methods="bca", resamples=39, quiet=True)
    assert found.attrs["acceleration"] == pytest.approx(a, rel=1e-5, abs=0)


def test_ties_count_half_at_any_scale():
    whole, tenths = (
        coverlab.interval(np.arange(1, 6) * each, methods="bca").attrs["z0"] for each in (1, 0.1)
    )
    assert whole == tenths == pytest.approx(0, abs=3.5 * 1.25 / math.sqrt(99_999))


@pytest.mark.parametrize("shift", [0, 1e6])
def test_abc_keeps_its_digits_far_from_zero(shift):
    found, _ = on_command_line([x + shift for x in SKEWED], "--method", "abc")
    assert (found.loc["abc", ["lower", "upper"]] - shift).tolist() == pytest.approx(
        [2.02624, 8.23343], abs=1e-5
    )


def test_negated_data_give_mirrored_intervals():
    x = np.random.default_rng(1).exponential(size=12)
    plain, negated = (coverlab.interval(each, all=True, **FEW) for each in (x, -x))
    assert plain.lower.tolist() == pytest.approx((-negated.upper).tolist())


def test_notes_say_what_is_wrong_with_an_interval():
    found, _ = on_command_line([1, 2, 4], "--method", "bootstrap_t")
    assert found.loc["bootstrap_t"].tolist()[1:3] == [-math.inf, math.inf]
    assert found.note["bootstrap_t"].startswith("unbounded")
    law = ("--column", "lsat", "--column", "gpa", "--method", "basic", "--method", "bca")
    many, few = (on_command_line(DATA / "law.csv", *law, "--resamples", x)[0] for x in (99999, 39))
    assert many.note.tolist() == ["out of range", ""]
    assert "last replicate" in few.note["bca"]
    assert "moves with the seed" in few.note["bca"]


def test_an_interval_without_its_estimate_or_without_width_gets_a_note():
    x = [1, 2, 3, 4, 10, 7, 5, 12]
    found = coverlab.interval(x, "variance", all=True, **FEW).set_index("method")
    outside = (found.upper < found.estimate) | (found.estimate < found.lower)
    assert outside["hulc"]
    assert found.note.str.contains("excludes the estimate").tolist() == outside.tolist()
    tied = coverlab.interval([1, *[2] * 30, 3], "median", methods="percentile", **FEW)
    assert "zero width" in tied.note.item()
    constant = coverlab.interval([0.1] * 7, all=True, **FEW)
    assert not constant.note.str.contains("data vary|excludes").any()


@pytest.mark.parametrize("scale", [1e30, 1e-30])
def test_intervals_keep_their_digits_up_to_the_limits_of_scale(scale):
    x = np.array([1, 2, 3, 4, 9.5, 7, 5, 2.5])
    plain, scaled = (
        coverlab.interval(x * each, "variance", all=True, **FEW) for each in (1, scale)
    )
    assert (scaled.upper / scale**2).tolist() == pytest.approx(plain.upper.tolist(), rel=1e-4)


@pytest.mark.parametrize(("scale", "shift"), [(1e160, 0), (1e-170, 0), (1, 1e15)])
def test_data_beyond_the_limits_of_scale_are_refused(scale, shift):
    with pytest.raises(coverlab.InputError, match=r"column 2: .*escale the data"):
        coverlab.interval((SKEWED, np.array(SKEWED) * scale + shift))


@pytest.mark.parametrize("keyword", ["method", "columns", "seperator"])
def test_an_unknown_keyword_is_refused(keyword):
    with pytest.raises(TypeError, match=f"unexpected keyword argument '{keyword}'"):
        coverlab.interval(SKEWED, **{keyword: "x"})


def test_a_pair_gives_its_correlation_and_every_output_names_the_columns(capsys):
    y = [2, 1, 5, 3, 8]
    found = coverlab.interval((SKEWED, y), methods="fisher_z", resamples=39)
    assert found.estimate.item() == pytest.approx(np.corrcoef(SKEWED, y)[0, 1])
    assert found.attrs["title"] == "95% intervals for the correlation of column 1, column 2, n = 5"
    assert found.attrs["title"] in capsys.readouterr().err
    _, messages = on_command_line(DATA / "aircondit.csv", "--method=student_t", "--resamples=39")
    assert messages.startswith("95% intervals for the mean of hours")


def test_a_large_file_is_announced_before_it_is_read():
    Path("large.csv").write_bytes(b"\0" * 3_000_000)
    ran = command("interval", "large.csv")
    assert ran.err.startswith("reading large.csv (3 MB)")


def test_groups_are_the_first_minus_the_second_in_any_form():
    a, b = [1, 2, 3, 4, 10], [0, 1, 5]
    frame = pd.DataFrame({"x": [*a, *b, None], "g": list("zzzzzaaaa")})
    frame.to_csv("g.csv", index=False)
    found, messages = on_command_line(Path("g.csv"), "--by", "g", "--resamples", 399)
    welch = stats.ttest_ind(a, b, equal_var=False).confidence_interval()
    assert found.loc["welch_t", ["lower", "upper"]].tolist() == pytest.approx(list(welch))
    assert "1 row with a missing value was dropped" in messages
    for same in (
        coverlab.interval(frame, by="g", **FEW),
        coverlab.interval(frame.x, by=frame.g, **FEW),
        coverlab.interval((a, b), "mean_difference", **FEW),
    ):
        assert same.upper.tolist() == pytest.approx(found.upper.tolist(), nan_ok=True)


def test_the_seed_and_not_the_other_methods_decides_an_interval():
    x = np.random.default_rng(2).exponential(size=20)
    alone, other = (coverlab.interval(x, methods="bca", seed=seed, **FEW) for seed in (1, 2))
    among = coverlab.interval(x, seed=1, **FEW).set_index("method")
    assert alone.upper.item() == among.upper["bca"] != other.upper.item()


@pytest.mark.parametrize("plugin", [np.mean, 3])
def test_a_plugin_that_is_neither_a_file_nor_a_part_is_refused(plugin):
    with pytest.raises(coverlab.InputError, match="--plugin: must be the path of a Python file"):
        coverlab.interval(SKEWED, plugins=[plugin], **FEW)


def test_a_plugin_from_a_file_or_as_a_function():
    source = "import coverlab\n@coverlab.estimand\ndef average(x):\n    return x.mean()\n"
    Path("mine.py").write_text(source)
    options = ("--method", "percentile", "--resamples", 399)
    mine, _ = on_command_line(SKEWED, *options, "--plugin", "mine.py", "--estimand", "average")
    passed = coverlab.estimand(lambda x: x.mean())
    direct = coverlab.interval(SKEWED, passed, methods="percentile", **FEW)
    built_in, _ = on_command_line(SKEWED, *options)
    assert mine.upper.item() == direct.upper.item() == pytest.approx(built_in.upper.item())


def test_a_slow_method_is_left_out_and_named_unless_asked_for(monkeypatch):
    def timed(method, problem):
        return (600.0 if method.name == "double" else 0.0), 0.0

    monkeypatch.setattr(intervals, "timed_seconds", timed)
    found = coverlab.interval(SKEWED, all=True, **FEW)
    assert "double" not in found.method.tolist()
    assert "double (about 10 min)" in " ".join(found.attrs["notes"])
    asked = command("interval", DATA / "aircondit.csv", "--method=double", "--resamples=39")
    assert "double" in asked.out
    assert "about 10 min left" in asked.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Choose which to use with --column"),
        (["--column=GPA", "--method=basik"], '--method: unknown method "basik". Did you mean'),
        (["--column=GPA", "--method=bonett"], "bonett does not apply"),
        (["--column=GPA", "--method={name: bca"], "cannot read"),
        (["--column=GPA", "--estimand=correlation"], "--column once for each"),
        (["--column=GPA", "--estimand={name: quantile, p: [0.1, 0.9]}"], "one at a time"),
        (["--column=GPA", "--level=95"], "Write 0.95"),
        (["--column=GPA", "--resamples=20"], "too few"),
        (["--column=GPA", "--decimal=;"], "--decimal must be"),
        (["--column=GPA", "--plugin=none.py"], "cannot read none.py"),
    ],
)
def test_bad_input_names_cause_and_fix(arguments, message):
    ran = command("interval", DATA / "law.csv", *arguments)
    assert (ran.status, ran.out) == (2, "")
    assert message in ran.err


def test_numbers_show_the_digits_that_differ():
    assert resolved(1e9 + 0.123456, 0.5) == "1000000000.123"
    assert resolved(1.23456e-30, 5e-31) == "1.235e-30"


def test_missing_codes_on_the_command_line():
    Path("x.csv").write_text("x\n3\n5\n-99\n2\n?\n6\n")
    codes = ("--missing", "-99", "--missing", "?")
    found, messages = on_command_line(Path("x.csv"), *codes, "--method=student_t")
    assert found.estimate.item() == 4
    assert "2 rows with missing values were dropped" in messages


def test_a_column_per_group_gives_welchs_interval():
    Path("x.csv").write_text("a,b\n1,0\n2,1\n3,5\n4,\n10,\n")
    options = ("--column=a", "--column=b", "--estimand=mean_difference", "--method=welch_t")
    found, messages = on_command_line(Path("x.csv"), *options)
    welch = stats.ttest_ind(SKEWED, [0, 1, 5], equal_var=False).confidence_interval()
    assert found.loc["welch_t", ["lower", "upper"]].tolist() == pytest.approx(list(welch))
    assert "a minus b, n = 5 and 3" in messages


def test_the_figures_of_bca_stand_beside_it_alone():
    Path("x.csv").write_text("x\n" + "1\n" * 4 + "0\n" * 36)
    for options, is_shown in (([], False), (["--method={name: bca, label: mine}"], True)):
        printed = command("interval", "x.csv", "--resamples=399", *options).out
        assert [word in printed for word in ("z0", "acceleration", "bias")] == [is_shown] * 3
