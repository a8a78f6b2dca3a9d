"""What works for one kind of result works for all, and for one from outside the package."""

import io
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

import coverlab
from support import DATA, command, distribution, in_new_process, run, write_files

OUTSIDE = """
population: normal
n: 5
estimand: variance
methods: percentile
corrected: [iid, {name: bayesian, label: dirichlet}]
resamples: 199
"""
STUDY = {
    "population": "normal",
    "n": 8,
    "estimand": "mean",
    "methods": ["percentile"],
    "standard_errors": ["bootstrap", "formula"],
    "distributions": ["iid", "parametric"],
    "resamples": 99,
    "replications": 400,
}


def test_a_kind_from_outside_is_run_stored_resumed_compared_and_reported():
    files = distribution("site", "corrected", 1, (DATA / "corrected_kind.py").read_text())
    entry_point = {"site/corrected.dist-info/entry_points.txt": "[coverlab.kinds]\nit = corrected"}
    write_files(files | entry_point | {"study.yaml": OUTSIDE})
    cli, folder = partial(in_new_process, PYTHONPATH="site"), Path("results/study")
    assert cli("run", "study.yaml", "--replications", 1000, "--no-report").status == 0
    ran = cli("run", "study.yaml", "--replications", 4000, "--jobs", 2)
    assert "reused 3,000 of 12,000" in ran.err
    for text in (ran.out, *((folder / x).read_text() for x in ("tables.md", "report.html"))):
        assert "normal, n = 5, variance: corrected" in text
    # The estimate has mean 4/5. Its bootstrap bias is -1/5 of it, or -1/6 with Dirichlet weights.
    table = pd.read_csv(folder / "corrected.csv").set_index("method")
    expected = pd.Series({"iid": 0.8 * 6 / 5 - 1, "dirichlet": 0.8 * 7 / 6 - 1})
    assert ((table.bias - expected).abs() < 3 * table.bias_mcse).all()
    compared = cli("compare", folder, "iid", "dirichlet", "--format", "csv").out
    (paired,) = pd.read_csv(io.StringIO(compared)).itertuples()
    assert abs(paired.difference - 0.8 / 30) < 3 * paired.difference_mcse < 0.005
    cli("export", folder, "all.csv", "--table", "corrected")
    values = pd.read_csv("all.csv").query("method == 'iid'").corrected
    assert values.mean() - 1 == pytest.approx(table.bias["iid"])
    assert f"{values.iloc[6]:.8f}"[:-1] in cli("replay", folder, "--rep", 7).out
    assert "Install the package that defines this kind" in command("report", folder).err


def test_a_kind_from_outside_runs_to_a_precision():
    files = distribution("site", "corrected", 1, (DATA / "corrected_kind.py").read_text())
    entry_point = {"site/corrected.dist-info/entry_points.txt": "[coverlab.kinds]\nit = corrected"}
    study = OUTSIDE.replace("methods: percentile", "precision: 0.01")
    write_files(files | entry_point | {"study.yaml": study})
    assert in_new_process("run", "study.yaml", "--no-report", PYTHONPATH="site").status == 0
    assert 0.005 < pd.read_csv("results/study/corrected.csv").bias_mcse.max() <= 0.01


@pytest.mark.parametrize(
    ("table", "label", "a", "b", "measure"),
    [
        ("standard_errors", "method", "bootstrap", "formula", "relative_bias"),
        ("distributions", "scheme", "iid", "parametric", "ks_distance"),
    ],
)
def test_a_paired_difference_is_that_of_the_table(table, label, a, b, measure):
    results = run(STUDY)
    scores = getattr(results, table).set_index(label)[measure]
    paired = results.compare(a, b).set_index("measure").loc[measure]
    assert paired.difference == pytest.approx(scores[a] - scores[b])
    assert paired.difference_mcse < getattr(results, table)[f"{measure}_mcse"].max()
    assert f"{a} (A) against {b} (B)" in command("compare", results.folder, a, b).out


def test_rows_of_different_kinds_are_not_compared():
    with pytest.raises(coverlab.InputError, match="different kinds of result"):
        run(STUDY).compare("percentile", "formula")


def test_every_kind_is_exported_and_replayed():
    results = run(STUDY)
    results.export("distributions.csv", "distributions")
    rows, again = pd.read_csv("distributions.csv"), results.replay(3).tables
    means = rows.groupby("method", sort=False).distance.mean()
    assert means.tolist() == pytest.approx(results.distributions.ks_distance.tolist())
    assert again["distributions"].distance.tolist() == pytest.approx(
        rows.query("rep == 3").distance.tolist()
    )
    stored = results.replications.query("rep == 3 and level.isna()")
    assert again["standard_errors"].se.tolist() == stored.se.tolist()
