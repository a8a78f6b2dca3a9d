"""The figures of single replications."""

import html
import re
import shlex

import numpy as np
import pytest

import coverlab
from coverlab import Draw, Fit
from support import command, run, write_files

PLUGIN = """
    import coverlab

    @coverlab.method(resampling=False)
    def steady(trial):
        return coverlab.Fit(trial.sample.mean(), trial.sample.std(ddof=1) / 5)

    @coverlab.method(resampling=False)
    def diverging(trial):
        x = trial.sample
        se = x.std(ddof=1) / 5 * (1e4 if x[1] > 6 else 1)
        return coverlab.Fit(x.mean() + 50 * (x[0] > 6), se)
"""
STUDY = """
    plugins: p.py
    population: exponential
    n: 25
    estimand: mean
    methods: [steady, diverging]
    side: [two, lower]
    replications: 1000
"""


def captions(folder):
    page = html.unescape((folder / "report.html").read_text("utf-8"))
    return {name: text for text, name in re.findall(r"</b> (.*) <code>figures/(\w+)", page)}


def test_the_outlying_replications_are_named_for_replay(monkeypatch):
    write_files({"p.py": PLUGIN, "s.yaml": STUDY})
    results = run("s.yaml", report=True)
    rows = results.replications.query("method == 'diverging' and side == 'two'")
    planted = set(rows.rep[(rows.estimate > 40) | (rows.se > 100)])
    steady, diverging = results.plot_se_by_estimate().axes
    assert not steady.texts  # skewed, but with no outliers
    numbered = {int(text.get_text()) for text in diverging.texts}
    assert len(numbered & planted) == min(len(planted), 4) > 0
    black = diverging.lines[1].get_xydata()
    assert set(map(tuple, black)) == set(
        map(tuple, rows[rows.rep.isin(planted)][["estimate", "se"]].to_numpy())
    )
    caption = captions(results.folder)["se_by_estimate"]
    assert all(str(rep) in caption for rep in numbered)
    monkeypatch.chdir(results.folder)
    shown = command(*shlex.split(caption.partition("coverlab ")[2]))
    assert int(re.search(r"replication (\d+)", shown.out)[1]) in planted


@pytest.mark.parametrize("se", [1.0, 0.0, np.inf])
def test_constant_results_have_no_outliers(se):
    @coverlab.method(resampling=False)
    def constant(trial):
        return Fit(0.0, se)

    study = {"population": "normal", "n": 5, "estimand": "mean", "methods": constant}
    results = run(study, replications=20, report=True)
    assert "No replication is an outlier" in captions(results.folder)["se_by_estimate"]


@coverlab.population
def source(rng, n):
    centre = 100 * rng.normal()
    return Draw(rng.normal(centre, size=n), {"mean": centre, "new": rng.normal(centre, size=40)})


@coverlab.method(resampling=False)
def normal(trial):
    mean, sd = trial.sample.mean(), trial.sample.std(ddof=1)
    return {"mean": Fit(mean, sd / 3), "new": Fit(mean, sd)}


def test_figures_of_a_drawn_truth_and_of_many_targets():
    estimands = ["mean", {"name": "parameter", "label": "new"}]
    study = {"population": source, "n": [4, 9, 16, 25, 36, 49, 64], "estimand": estimands}
    results = run(study | {"methods": normal, "level": [0.9, 0.95]}, replications=200, report=True)
    assert {"coverage_spread", "se_by_estimate", "zip", "heat_map"} <= set(captions(results.folder))
    for figure in results.plot_zip(n=9), results.plot_se_by_estimate(n=9):  # of the errors
        assert np.abs(figure.axes[0].get_xlim()).max() < 3
    (panel,) = results.plot_coverage_spread(n=9).axes
    shares = results.replications.query("n == 9 and level == 0.95").coverage.dropna()
    ends = [bar.get_segments()[0][:, 0] for bar in panel.collections]
    np.testing.assert_allclose(np.ravel(ends), shares.quantile([0, 1, 0.05, 0.95, 0.25, 0.75]))
    with pytest.raises(coverlab.InputError, match="no rows have estimand 'new'"):
        results.plot_zip(estimand="new")


def test_a_study_with_one_target_has_no_spread_to_plot():
    results = run(
        {"population": source, "n": 9, "estimand": "mean", "methods": "bca"},
        replications=20,
        report=True,
    )
    assert not {"coverage_spread", "se_by_estimate"} & set(captions(results.folder))
    with pytest.raises(coverlab.InputError, match="coverage_sd"):
        results.plot_coverage_spread()
