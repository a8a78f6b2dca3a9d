"""What a method leaves in the store besides its limits."""

import numpy as np
import pytest
from scipy import stats

import coverlab
from coverlab.methods import tuned
from support import build, run, setting_of, shared_trials

X = np.array([0.3, 0.1, 0.9, 4.0, 2.5, 0.2, 0.4, 1.1, 7.0, 0.6, 0.8])


@coverlab.method(resampling=False)
def sandwich(trial, level, *, se="hc0"):
    return -1.0, 1.0


@coverlab.method
def own_percentile(trial, level):
    return trial.cut(0.025, 0.025)


def prepared(method):
    setting = setting_of("exponential", "mean", len(X))
    return build("method", method).bind(setting, 199)


@pytest.mark.parametrize(
    ("population", "estimand", "methods"),
    [
        ("regression", "coefficient", [{"name": sandwich, "se": ["hc0", "hc1", "hc3"]}, "exact"]),
        ("exponential", "mean", [own_percentile, "exact", "hulc", "abc", "beta_t"]),
        ("bernoulli", "mean", ["wilson", "exact"]),
        ("normal", "variance", ["bonett", "exact"]),
        ("bivariate_normal", "correlation", ["fisher_z"]),
    ],
    ids=range(5),
)
def test_no_method_is_given_a_standard_error_that_is_not_its_own(population, estimand, methods):
    study = {"population": population, "n": 12, "estimand": estimand, "methods": methods}
    rows = run({**study, "replications": 5, "resamples": 39}).replications
    assert rows.conf_low.notna().all()
    assert rows.se.isna().all()


@pytest.mark.parametrize("name", ["student_t", "hall_t", "bootstrap_t"])
def test_a_studentised_method_stores_what_it_studentises_with(name):
    method = prepared(name)
    assert method.apply(method.trials(shared_trials(X)), 0.9).se == pytest.approx(stats.sem(X))


@pytest.mark.parametrize(
    "name",
    ["standard", "percentile", "basic", "bc", "bca", "expanded_percentile", "double", "cheap"],
)
def test_a_rule_on_replicates_stores_their_standard_deviation(name):
    method = prepared(name)
    trials = method.trials(shared_trials(X))
    assert method.apply(trials, 0.9).se == pytest.approx(trials.replicates.std(ddof=1))


def test_a_refit_of_tuned_has_its_rows_recomputed(monkeypatch):
    before = prepared("tuned").identity
    monkeypatch.setattr(tuned, "_GENERATED", "other coefficients")
    assert prepared("tuned").identity != before


def test_a_rule_declares_that_it_is_nested():
    @coverlab.method
    def undeclared(trial, level, *, inner=50):
        return -1.0, 1.0

    entries = ["double", {"name": "bootstrap_t", "se": "nested"}, "bootstrap_t", undeclared]
    assert [prepared(each).is_nested for each in entries] == [True, True, False, False]
