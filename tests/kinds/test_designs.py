"""The studies in configs/designs, at few replications, against studies/data/designs.csv."""

import math

import pandas as pd
import pytest

from support import ROOT, run

DESIGNS = ROOT / "configs" / "designs"
REFERENCES = pd.read_csv(ROOT / "studies" / "data" / "designs.csv")


def summary_of(name, replications):
    return run(DESIGNS / f"{name}.yaml", replications=replications).summary


@pytest.mark.parametrize(
    ("name", "replications"),
    [("jackknife_plus", 200), ("model_accuracy", 10_000), ("repeated_looks", 20_000)],
)
@pytest.mark.slow
def test_a_design_agrees_with_its_reference(name, replications):
    summary, references = summary_of(name, replications), REFERENCES[REFERENCES.study == name]
    assert len(references) >= len(summary)
    summary = summary.rename(columns={"population.d": "d", "method.rule": "rule"})
    for each in references.fillna({"error": 0}).itertuples():
        wanted = pd.Series(dict(pair.split("=") for pair in each.where.split("; ")))
        row = summary[(summary[wanted.index].astype(str) == wanted).all(axis=1)].squeeze()
        error = math.hypot(row[f"{each.measure}_mcse"], each.error)
        assert abs(row[each.measure] - each.theirs) <= 4 * error, each


def test_split_conformal_has_its_exact_coverage():
    summary = summary_of("split_conformal", 400)
    assert (abs(summary.coverage - [6 / 7, 1, 41 / 51, 46 / 51]) <= 4 * summary.coverage_mcse).all()


@pytest.mark.slow
def test_double_machine_learning_has_the_published_widths():
    """One replication's width has a standard deviation of 0.011."""
    summary = summary_of("double_ml", 4).query("level == 0.95")
    assert summary.failed.tolist() == [0, 0]
    assert summary.width_mean.tolist() == pytest.approx([0.1748, 0.1667], abs=4 * 0.011 / 2)
