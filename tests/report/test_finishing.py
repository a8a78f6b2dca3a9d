"""`over`, `names`, `digits`, `percent` and `mcse`, and the layout of figures."""

import io
import itertools
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from scipy import integrate, stats

import coverlab
from coverlab.report.labels import literals
from support import ROOT, command, run, write_files, z_score

STUDY = {
    "population": [{"name": "gamma", "a": [1, 4], "scale": [1, 2]}],
    "n": [6, 20],
    "estimand": "mean",
    "methods": ["student_t", {"name": "percentile", "resamples": 99, "label": "$x$ & co"}],
    "level": [0.5, 0.9],
    "replications": 400,
}
AT_90 = {"level": 0.9}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return run(STUDY, out=tmp_path_factory.mktemp("results"))


def report(results, *options):
    ran = command("report", results.folder, "--where", "level=0.9", *options)
    assert ran.status == 0, ran.err
    return ran.out


def test_a_mean_over_independent_cells_has_the_root_sum_of_squares(results):
    table = results.table(
        "coverage", "n", "method", AT_90, over={"population": "mean"}, mcse="beside"
    )
    rows = results.summary.query("level == 0.9 and n == 6 and method == 'student_t'")
    assert table.loc[6, ("student_t", "coverage")] == pytest.approx(rows["coverage"].mean())
    error = np.linalg.norm(rows["coverage_mcse"]) / 4
    assert table.loc[6, ("student_t", "coverage_mcse")] == pytest.approx(error)


def test_a_mean_over_methods_has_the_error_of_their_mean_in_each_replication(results):
    where = AT_90 | {"n": 6, "population": "gamma(a=1, scale=1)"}
    table = results.table(
        ["coverage", "coverage_mcse"], where=where, rows="n", over={"method": "mean"}
    )
    rows = results.replications.query("level == 0.9 and n == 6 and truth == 1")
    covers = rows["truth"].between(rows["conf_low"], rows["conf_high"]).groupby(rows["rep"]).mean()
    assert table.loc[6].tolist() == pytest.approx([covers.mean(), covers.std(ddof=0) / 20])


@pytest.mark.slow
def test_errors_of_summaries_match_their_spread_over_seeds():
    """Two labels of one population, two levels and two estimands all share their samples."""
    study = {
        "population": ["normal", {"name": "normal", "label": "again"}, "exponential"],
        "n": 8,
        "estimand": ["mean", {"name": "trimmed_mean", "trim": 0.125}],
        "methods": {"name": "standard", "resamples": 39},
        "level": [0.8, 0.9],
        "replications": 120,
    }
    over = dict.fromkeys(["population", "estimand", "level"], "mean")
    measures = ["coverage", "width_mean", "width_median", "bias", "empirical_se"]
    runs = (run(study, out=None, seed=seed) for seed in range(100))
    table = pd.concat(x.table(measures, "n", over=over, mcse="beside") for x in runs)
    ratios = {x: table[f"{x}_mcse"].mean() / table[x].std() for x in measures}
    assert ratios == pytest.approx(dict.fromkeys(measures, 1), abs=3 / 200**0.5)


def test_factors_are_summarised_in_turn_and_an_option_leaves_the_others(results):
    rows = results.summary.query("level == 0.9 and method == 'student_t'")
    where, over = AT_90 | {"method": "student_t"}, {"population.scale": "mean", "n": "min"}
    table = results.table("coverage", "population", where=where, over=over)
    expected = rows.groupby(["population.a", "n"])["coverage"].mean().groupby("population.a").min()
    assert list(table.index) == ["gamma(a=1)", "gamma(a=4)"]
    assert table["coverage"].tolist() == pytest.approx(expected.tolist())
    assert (
        "over scale (2 values), and then the minimum over n (2 values)" in table.attrs["notes"][0]
    )
    worst = results.table(
        "miss_left",
        "population.a",
        where=where,
        over={"population": "max", "n": "max"},
        mcse="beside",
    )
    own = rows.loc[rows.groupby("population.a")["miss_left"].idxmax()]
    assert worst.to_numpy().tolist() == own[["miss_left", "miss_left_mcse"]].to_numpy().tolist()


def test_a_factor_that_is_summarised_is_no_default_axis(results):
    over = dict.fromkeys(["population", "n", "method", "level"], "mean")
    table = results.table("coverage", over=over)
    assert table.to_numpy().item() == pytest.approx(results.summary["coverage"].mean())
    assert table.index.name is None
    with pytest.raises(coverlab.InputError, match="needs a factor for `x`"):
        results.plot("coverage", over=over)


def test_a_summary_shows_the_mean_failure_rate_and_hides_no_missing_value():
    study = {"population": {"name": "bernoulli", "p": [0.1, 0.5]}, "n": 5, "estimand": "mean"}

    def sometimes(sample, level):
        return (0, 1) if sample.any() else (np.nan, np.nan)

    def unless_rare(sample, level):
        return (0, 1) if sample.sum() > 4 else (np.nan, np.nan)

    results = run(study | {"methods": [sometimes, unless_rare], "replications": 200})
    options = "--measure", "width_mean", "--over", "population=mean", "--format", "csv"
    table = pd.read_csv(io.StringIO(command("report", results.folder, *options).out))
    failed = results.summary.groupby("method", sort=False)["failed"].mean()
    assert table["width_mean failed"].tolist() == pytest.approx(failed.tolist())
    assert table["width_mean"].fillna(-1).tolist() == [1, -1]


def test_percent_digits_and_errors_in_a_note(results):
    options = "--measure", "coverage,width_mean", "--rows", "n", "--over", "population=mean"
    options += "--where", "method=student_t", "--percent", "--digits", 1
    numbers = pd.read_csv(io.StringIO(report(results, *options, "--format", "csv")))
    rows = results.summary.query("level == 0.9 and n == 6 and method == 'student_t'")
    first = numbers.iloc[0]
    assert first["coverage"] == pytest.approx(100 * rows["coverage"].mean())
    assert first["width_mean"] == pytest.approx(rows["width_mean"].mean())  # it is no share
    beside, note = report(results, *options), report(results, *options, "--mcse", "note")
    assert f"{first['coverage']:.1f}±{first['coverage mcse']:.1f}".replace("±0", "±") in beside
    assert "coverage (%)" in note
    assert "±" not in note
    bound = float(" ".join(note.split()).partition("at most ")[2].split()[0])
    assert 0 <= bound - numbers["coverage mcse"].max() < 0.01


def test_python_s_table_is_named_scaled_and_rounded(results):
    names = {"n": "$k$", "student_t": "t"}
    table = results.table(
        "coverage",
        "n",
        "method",
        AT_90,
        over={"population": "mean"},
        names=names,
        percent=True,
        digits=0,
    )
    plain = results.table("coverage", "n", "method", AT_90, over={"population": "mean"})
    assert (table.index.name, list(table)) == ("$k$", ["t", "$x$ & co"])
    assert table.to_numpy().tolist() == (100 * plain).round().to_numpy().tolist()


NAMED = (
    *("--measure", "coverage", "--rows", "method,population.a", "--columns", "n"),
    *("--over", "population=max", "--names", "student_t=$x$ 5% <b>"),
    *("--names", "n=$|τ_{i}|$", "--names", r"population.a=$\alpha \le \mathbb{R}$"),
)


def test_percent_is_refused_where_no_measure_is_a_share(results):
    with pytest.raises(coverlab.InputError, match="width_mean is neither"):
        results.table("width_mean", percent=True)


def test_only_names_hold_mathematics(results):
    latex, markdown = (report(results, *NAMED, "--format", x) for x in ("latex", "markdown"))
    assert r"$x$ 5\% \textless{}b\textgreater{} &" in latex
    assert r"\$x\$ \& co &" in latex
    assert r"$\vert \tau _{i}\vert$ = 6" in latex
    assert r"| $x$ 5% \<b\> |" in markdown
    assert r"| \$x\$ \& co |" in markdown
    assert "$|τ_{i}|$ = 20" in report(results, *NAMED)
    names = {"student_t": "$y$ costs $5", "n": "$k$"}
    figure = results.plot("coverage", "n", where=AT_90, over={"population": "mean"}, names=names)
    assert [x.get_text() for x in figure.legends[0].texts] == [r"$y$ costs \$5", r"\$x\$ & co"]
    assert figure.get_supxlabel() == "$k$"
    assert figure.as_bytes("pdf")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
@pytest.mark.parametrize("options", [NAMED, ("--measure", "coverage,bias")])
def test_a_table_with_mathematics_or_many_columns_compiles_and_fits_the_page(results, options):
    Path("t.tex").write_text(report(results, *options, "--format", "latex"), "utf-8")
    ran = subprocess.run(["pdflatex", "-halt-on-error", "t.tex"], capture_output=True, input=b"")
    assert (ran.returncode, b"Overfull" in ran.stdout) == (0, False), ran.stdout


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("names: {a: shape}", 'Did you mean "population.a"?'),
        ("names: {student: t}", 'in `names`: "student"'),
        ("names: [n]", "`names` must map"),
        ("names: {n: [k]}", "must be text"),
        (r'names: {n: "$\tau$"}', "single quotes"),
        (r"names: {n: '$\input{x}$'}", "cannot be read"),
        ("names: {n: '$5%$'}", "cannot be read"),
        ("rows: method, names: {student_t: t, bca: t}", "the same name"),
        ("over: {size: mean}", 'unknown factor "size"'),
        ("over: {n: median}", "one of mean, min, max"),
        ("over: n", "`over` must map"),
        ("rows: n, over: {n: mean}", "n is given twice"),
        ("digits: -1", "`digits` must be at least 0"),
        ("digits: {bias: 2}", '`digits` names "bias"'),
        ("percent: maybe", "true or false"),
        ("mcse: none", "one of beside, note"),
    ],
)
def test_mistakes_are_refused_before_the_run(keys, message):
    study = "population: {name: gamma, a: 2}\nn: 5\nestimand: mean\nmethods: [student_t, bca]\n"
    write_files({"s.yaml": f"{study}tables: {{measure: coverage, {keys}}}"})
    ran = command("run", "s.yaml", "--jobs", 1)
    assert (ran.status, Path("results").exists()) == (2, False)
    assert "s.yaml:5: tables: " in ran.err
    assert message in ran.err


def test_two_facets_are_rows_by_columns_with_a_gap_for_what_is_missing():
    cells = [{"n": 5}, {"population": {"name": "gamma", "a": [1, 2, 4, 5]}, "n": 9}]
    study = {"population": {"name": "gamma", "a": [1, 2, 3, 4, 5]}, "cells": cells}
    results = run(STUDY | study, out=None, replications=20)
    figure = results.plot("coverage", "level", facet=["n", "population.a"])
    corners = {
        " ".join(x.get_title().replace(",", "").split()): x.get_position().p0 for x in figure.axes
    }
    lefts, bottoms = (sorted({each[i] for each in corners.values()}) for i in (0, 1))
    places = {k: (bottoms.index(y), lefts.index(x)) for k, (x, y) in corners.items()}
    assert places == {
        f"n = {n} a = {a}": (n == 5, a - 1)
        for n, a in itertools.product((5, 9), range(1, 6))
        if (n, a) != (9, 3)
    }


def test_facets_that_are_not_crossed_leave_no_empty_grid():
    cells = [{"population": {"name": "gamma", "a": a}, "n": 5 * a} for a in range(1, 7)]
    results = run(STUDY | {"cells": cells}, out=None, replications=5)
    figure = results.plot("coverage", "level", facet=["n", "population.a"])
    assert len({panel.get_position().y0 for panel in figure.axes}) == 2


@pytest.mark.parametrize(("measure", "nominal"), [("coverage", [50, 90]), ("miss_left", [25, 5])])
def test_against_the_level_the_nominal_line_is_a_diagonal(results, measure, nominal):
    figure = results.plot(measure, "level", over={"population": "mean", "n": "mean"}, percent=True)
    (dashed,) = (line for line in figure.axes[0].lines if line.get_linestyle() == "--")
    assert dashed.get_xydata().T.ravel().tolist() == pytest.approx([0.5, 0.9, *nominal])
    assert figure.get_supylabel().endswith("(%)")


LONG = [f"a long description of scenario {i} in the second series of runs" for i in range(9)]


@pytest.mark.parametrize(
    ("changes", "x", "labelled"),
    [
        (
            {"population": {"name": "normal", "mean": [0, 0.001, 0.002, 0.5, 1]}},
            "population.mean",
            2,
        ),
        ({"population": [{"name": "normal", "label": x} for x in LONG]}, "population", 9),
        ({"n": [1000, 1100, 1300, 1700, 2200, 3000, 4000], "population": "normal"}, "n", 2),
    ],
)
def test_ticks_never_overprint_and_stay_distinct(changes, x, labelled):
    levels = {"n": 5, "level": [0.5, 0.6, 0.7, 0.8], "methods": "student_t"}
    results = run(STUDY | levels | changes, out=None, replications=3)
    figure = results.plot("coverage", x, facet=["estimand", "level"])
    renderer = FigureCanvasAgg(figure).get_renderer()
    boxes = [x.get_window_extent(renderer) for p in figure.axes for x in p.get_xticklabels()]
    boxes += [text.get_window_extent(renderer) for text in figure.texts]
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))
    texts = [label.get_text() for label in figure.axes[0].get_xticklabels()]
    assert len(set(texts)) == len(texts) >= labelled


def test_cut_labels_keep_what_tells_them_apart():
    assert all(f"{i}" in cut for i, cut in enumerate(literals(LONG, 20)))
    options = [f"regression(noise=normal, growth={x}, predictors=normal)" for x in (0.5, 0.25)]
    assert literals(options, 30) == ["regression…growth=0.5…", "regression…growth=0.25…"]
    words = [f"{'a' * 40}{i}{'b' * 40}" for i in range(12)]
    assert len(set(literals(words, 14))) == 12


def test_the_meta_analysis_has_its_exact_coverages_and_its_table():
    """With equal variances Hartung-Knapp is Student's t; with k = 2 the other is an integral."""
    results = run(ROOT / "configs/worked/meta_analysis.yaml", replications=1000)
    equal = results.summary[results.summary["population.sizes"] == "equal"]
    exact = equal[equal["method"] == "hartung_knapp"]
    assert abs(z_score(exact["coverage"].mean(), 50 * 1000, 0.95)) < 3

    def covers(z, tau2):  # given the standardised difference of the two effects
        se = np.sqrt(max(z * z, 0.1 / (0.1 + tau2)))
        return (2 * stats.norm.cdf(1.959964 * se) - 1) * stats.norm.pdf(z)

    two = equal[(equal["method"] == "dersimonian_laird") & (equal["n"] == 2)]
    expected = np.mean([integrate.quad(covers, -8, 8, (x,))[0] for x in two["population.tau2"]])
    assert abs(z_score(two["coverage"].mean(), 5 * 1000, expected)) < 3
    table = (results.folder / "tables/1_coverage.tex").read_text("utf-8")
    assert r"$k$ & $\tau^2$ = 0 & " in table
    assert len(results.summary) == 400
