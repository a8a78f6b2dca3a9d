"""Estimands of rows and groups against R (data/r_several.R, data/r_intervals.csv) and by hand."""

import numpy as np
import pandas as pd
import pytest
import yaml

from coverlab.core.samples import Samples
from support import DATA, build, limits, trials_of

SEVERAL = pd.read_csv(DATA / "r_several.csv")
BOOT = pd.read_csv(DATA / "r_intervals.csv").query("file in ('law.csv', 'scor.csv')")


def groups(*values):
    return Samples.of(*(np.array([each], float) for each in values))


def data_named(name):
    if name == "groups":
        return groups([1, 2, 3, 4, 10], [0, 1, 5])
    if name == "unequal":
        hours, scores = pd.read_csv(DATA / "aircondit.csv"), pd.read_csv(DATA / "spatial.csv")
        return groups(hours["hours"], scores["A"])
    return groups(pd.read_csv(DATA / f"{name}.csv").to_numpy())


@pytest.mark.parametrize(
    "row", list(SEVERAL.itertuples()), ids=lambda row: f"{row.estimand}-{row.method}"
)
def test_agrees_with_r(row):
    data, entry = data_named(row.data), yaml.safe_load(row.estimand)
    estimand = build("estimand", entry).estimator
    if row.method == "se":
        assert estimand.se(data) == pytest.approx(row.estimate, rel=1e-5)
        return
    assert estimand.estimate(data) == pytest.approx(row.estimate, rel=1e-8)
    if row.method != "none":
        share = 2e-4 if row.method == "abc" else 1e-8  # R's derivatives are rougher than ours
        expected = pytest.approx((row.lower, row.upper), abs=share * (row.upper - row.lower))
        assert limits(data, row.method, entry, 0.9) == expected


@pytest.mark.parametrize(
    ("file", "estimand"), [("law", "correlation"), ("scor", "eigenvalue_share")]
)
def test_bootstrap_intervals_agree_with_r(file, estimand):
    count = 199_999 if file == "law" else 99_999
    trials = trials_of(data_named(file), estimand, count)
    for row in BOOT[BOOT.estimand == estimand].itertuples():
        found = build("method", row.method).apply(trials, row.level)
        share = 1e-4 if row.method == "abc" else 0.02
        expected = pytest.approx((row.lower, row.upper), abs=share * (row.upper - row.lower))
        assert (found.lower.item(), found.upper.item()) == expected, row.method
        assert trials.estimate == pytest.approx(row.estimate, rel=1e-8)
        assert trials.acceleration == pytest.approx(row.acceleration, rel=1e-8)


def test_acceleration_weighs_groups_by_their_sizes():
    # Σd³/n³ over both groups, d = x - mean, is 180/125 - 18/27; Σd²/n² is 50/25 + 14/9.
    first, second = [1, 2, 3, 4, 10], [0, 1, 5]
    for data, expected in ((groups(first, second), 0.0192245), (groups(second, first), -0.0192245)):
        assert trials_of(data, "mean_difference").acceleration == pytest.approx(expected, abs=1e-7)
