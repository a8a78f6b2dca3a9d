"""Known coverage, within four Monte Carlo errors."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from support import ROOT, run, z_score

LONG_RUN = pd.read_csv(ROOT / "studies" / "data" / "long_run.csv")
COSTLY = {
    "bootstrap_t_nested": {"name": "bootstrap_t", "se": "nested", "replications": 3000},
    "bootstrap_t_stabilized": {"name": "bootstrap_t", "stabilize": True, "replications": 8000},
}
TAILS = ("miss_left", "miss_right")


@pytest.mark.parametrize(
    "cell", list(LONG_RUN.groupby(["population", "n", "estimand"]).groups), ids=str
)
def test_rates_agree_with_an_independent_implementation(cell):
    population, n, estimand = cell
    expected = LONG_RUN.query("population == @population and n == @n and estimand == @estimand")
    methods = [{**COSTLY[m], "label": m} if m in COSTLY else m for m in expected.method]
    study = {"population": population, "n": n, "estimand": estimand, "methods": methods}
    summary = run(study, replications=20_000).summary
    for ours, theirs in zip(summary.itertuples(), expected.itertuples(), strict=True):
        for rate in (*TAILS, "coverage"):
            rates = (
                getattr(ours, rate),
                ours.replications,
                getattr(theirs, rate),
                theirs.replications,
            )
            assert abs(z_score(*rates)) < 4, (ours.method, rate)


@pytest.mark.parametrize(
    ("population", "estimand", "method"),
    [
        ({"name": "normal", "mean": 1, "sd": 2}, "mean", "student_t"),
        ({"name": "normal", "mean": 1, "sd": 2}, ["mean", "variance", "sd", "exp_mean"], "exact"),
        ({"name": "norm", "scale": 2}, {"name": "variance", "ddof": 1}, "exact"),
        ({"name": "exponential", "mean": 3}, "mean", "exact"),
        ({"name": "gamma", "a": 1}, "mean", {"name": "exact", "assume": "exponential"}),
        ({"name": "uniform", "low": -4, "high": -1}, "maximum", "exact"),
    ],
    ids=str,
)
def test_exact_intervals_miss_at_the_nominal_rate(population, estimand, method):
    study = {"population": population, "n": [3, 16], "estimand": estimand, "methods": method}
    for row in run({**study, "level": [0.8, 0.95]}, replications=50_000).summary.itertuples():
        for tail in TAILS:
            assert abs(z_score(getattr(row, tail), 50_000, (1 - row.level) / 2)) < 4


@pytest.mark.slow
def test_reported_errors_match_the_spread_over_seeds():
    study = {"population": "exponential", "n": 8, "estimand": "mean", "resamples": 39}
    study |= {"methods": ["percentile", "bca"], "replications": 600}
    seeds = 150
    rows = pd.concat([run(study, seed=seed, name=str(seed)).summary for seed in range(seeds)])
    for _, own in rows.groupby("method"):
        for name in (*TAILS, "coverage", "width_mean"):
            ratio = own[name].var() / np.mean(own[f"{name}_mcse"] ** 2)
            assert abs(stats.norm.ppf(stats.chi2.cdf(ratio * (seeds - 1), seeds - 1))) < 4, name
