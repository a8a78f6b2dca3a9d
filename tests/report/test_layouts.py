"""Factors, ranges and grids, and the tables and figures that are laid out by them."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import coverlab
from coverlab.report.table import Table, as_text
from support import command, run

STUDY = {
    "population": {"name": "bernoulli", "p": {"from": 0.1, "to": 0.4, "by": 0.1}},
    "n": [10, 20],
    "estimand": "mean",
    "methods": ["wald", "wilson"],
    "replications": 500,
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return run(STUDY, name="swept", out=tmp_path_factory.mktemp("out"))


def test_a_range_is_the_list_that_one_would_type(results):
    typed = {"population": {"name": "bernoulli", "p": [0.1, 0.2, 0.3, 0.4]}}
    found = run(STUDY | typed | {"n": {"from": 10, "to": 20, "by": 10}}, name="typed")
    pd.testing.assert_frame_equal(found.summary, results.summary)
    assert list(found.summary["population.p"].unique()) == [0.1, 0.2, 0.3, 0.4]


def test_options_of_every_part_are_columns():
    study = {"population": "normal", "n": 9, "replications": 5, "resamples": 39}
    study["estimand"] = {"name": "trimmed_mean", "trim": 0.25}
    study["methods"] = ["basic", {"name": "bootstrap_t", "se": "nested", "inner": 7}]
    study["standard_errors"] = "jackknife"
    found = run(study, name="s")
    assert list(found.summary["method.inner"].fillna(0)) == [0, 7]
    assert list(found.standard_errors["estimand.trim"]) == [0.25]


def test_cells_are_the_union_of_their_grids():
    grids = [{"n": [5, 6]}, {"population": "uniform"}, {"n": 6}]
    study = STUDY | {"population": "normal", "n": 7, "methods": "student_t", "cells": grids}
    found = run(study, name="s").summary
    assert found[["population", "n"]].to_numpy().tolist() == [
        ["normal", 5],
        ["normal", 6],
        ["uniform", 7],
    ]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"n": {"from": 2, "to": 10**15}}, "at most 20,000 cells"),
        ({"n": {"from": 2, "to": 10_000}}, "limit is 20,000"),
        ({"n": {"from": 9, "to": 2}}, "cannot go from 9 to 2"),
        ({"n": {"from": 2, "to": 9, "step": 1}}, "a range must have three numbers"),
        ({"figures": [{"measure": "bias", "y_range": [1, 0]}]}, "a lower and an upper limit"),
        ({"cells": [{"level": 0.9}]}, "level"),
        ({"tables": [{"measure": "coverge"}]}, 'Did you mean "coverage"'),
        ({"tables": [{"measure": "coverage", "rows": "p"}]}, "factors are: .*population.p"),
        ({"tables": [{"measure": "bias", "rows": ["method", "n"]}]}, "differ in population.p"),
        ({"figures": [{"measure": "bias", "x": "population.p", "by": "method"}]}, "differ in n"),
    ],
)
def test_mistakes_are_refused_before_anything_runs(keys, message):
    with pytest.raises(coverlab.InputError, match=message):
        run(STUDY | keys, name="s")
    assert not Path("results").exists()


def test_a_table_holds_the_summary_s_values(results):
    table = results.table("coverage", rows="method", columns=["population.p", "n"])
    expected = results.summary.pivot(
        index="method", columns=["population.p", "n"], values="coverage"
    )
    pd.testing.assert_frame_equal(table, expected)
    by_size = results.table("coverage", rows=["n", "population.p"], columns="method")
    assert list(by_size.index)[:2] == [(10, 0.1), (10, 0.2)]
    several = results.table(["bias", "mse"], rows="population.p", where={"n": 20, "method": "wald"})
    rows = results.summary.query("n == 20 and method == 'wald'")
    np.testing.assert_array_equal(several, rows[["bias", "mse"]])
    with pytest.raises(coverlab.InputError, match="needs a `null_value`"):
        results.table("rejection")


def test_a_plot_holds_the_summary_s_values_at_offset_places(results):
    figure = results.plot("coverage", x="population.p", by="method", facet="n")
    assert [panel.get_title().split()[-1] for panel in figure.axes] == ["10", "20"]
    nominal, wald, wilson = figure.axes[1].lines
    rows = results.summary.query("n == 20 and method == 'wilson'")
    assert set(nominal.get_ydata()) == {0.95}
    np.testing.assert_array_equal(wilson.get_ydata(), rows["coverage"])
    np.testing.assert_allclose(wilson.get_xdata(), rows["population.p"], atol=0.02)
    assert (wald.get_xdata() < wilson.get_xdata()).all()


@pytest.mark.parametrize("measure", ["coverage_low", "coverage_high"])
def test_a_plot_of_a_limit_of_coverage_has_the_nominal_line(results, measure):
    figure = results.plot(measure, x="population.p", by="method", facet="n")
    nominal, _, _ = figure.axes[0].lines
    assert set(nominal.get_ydata()) == {0.95}


def test_a_nested_loop_plot_runs_through_the_cells(results):
    (panel,) = results.plot("coverage", x=["n", "population.p"], by="method").axes
    rows = results.summary.query("method == 'wald'").sort_values(["n", "population.p"])
    np.testing.assert_array_equal(panel.patches[0].get_data().values, rows["coverage"])


def test_the_command_gives_one_table_or_figure(results):
    asked = "report", results.folder, "--measure", "coverage"
    table = *asked, "--rows", "method", "--columns", "n,population.p"
    latex = command(*table, "--format", "latex").out
    assert latex.count(r"\begin{tabular}") == 1
    assert r"\multicolumn{4}{c}{n = 20}" in latex
    frame = pd.read_csv(io.StringIO(command(*table, "--format", "csv").out), index_col="method")
    row = results.summary.iloc[-1]
    assert frame.loc["wilson", "n = 20, p = 0.4"] == row["coverage"]
    assert frame.loc["wilson", "n = 20, p = 0.4 mcse"] == pytest.approx(row["coverage_mcse"])
    assert command(*asked, "--x", "population.p", "--by", "method,n", "--figure", "a.pdf")[0] == 0
    assert Path("a.pdf").read_bytes().startswith(b"%PDF")


def test_a_run_writes_the_study_s_tables_and_figures_and_finds_the_sweep():
    keys = {"tables": ["coverage"], "figures": [{"measure": "mse"}], "null_value": 0.1}
    folder = run(STUDY | keys, name="s", report=True).folder
    names = {path.relative_to(folder).as_posix() for path in folder.glob("*/*")}
    assert {f"tables/1_coverage.{end}" for end in ("csv", "md", "tex")} <= names
    assert "figures/1_mse.pdf" in names
    run(STUDY | {"null_value": 0.1}, name="s", report=True)
    figures = {path.stem for path in folder.glob("figures/*.pdf")}
    assert figures >= {"methods_coverage", "methods_rejection"}
    assert "1_mse" not in figures
    assert not list(folder.glob("tables/*"))


def test_power_is_drawn_against_the_sample_size():
    study = STUDY | {"population": "bernoulli", "n": [5, 10, 20], "null_value": 0.1}
    assert (run(study, name="s", report=True).folder / "figures/methods_rejection.pdf").exists()


def test_decimal_points_line_up():
    lines = as_text(Table("", ["", "x"], [["a", "1.11"], ["b", "0.964"], ["c", "12.5±.2"]]))
    assert len({line.index(".") for line in lines.splitlines() if "." in line}) == 1
