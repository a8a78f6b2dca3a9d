"""What a method leaves in the store besides its limits: its standard error and its revision."""

import numpy as np
import pytest
from scipy import stats

import coverlab
from coverlab.schemes.base import Setting
from support import build, run, shared_trials

X = np.array([0.3, 0.1, 0.9, 4.0, 2.5, 0.2, 0.4, 1.1, 7.0, 0.6, 0.8])
BLOCKS = ["moving_block", "circular_block", "stationary"]


@coverlab.method(resampling=False)
def sandwich(trial, level, *, se="hc0"):
    return -1.0, 1.0


@coverlab.method
def own_percentile(trial, level):
    return trial.cut(0.025, 0.025)


def prepared(method):
    setting = Setting(build("population", "exponential"), len(X), build("estimand", "mean"))
    return build("method", method).prepare(setting, 199)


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
    assert method.standard_error(method.trials(shared_trials(X))) == pytest.approx(stats.sem(X))


@pytest.mark.parametrize(
    "name",
    ["standard", "percentile", "basic", "bc", "bca", "expanded_percentile", "double", "cheap"],
)
def test_a_rule_on_replicates_stores_their_standard_deviation(name):
    method = prepared(name)
    trials = method.trials(shared_trials(X))
    assert method.standard_error(trials) == pytest.approx(trials.replicates.std(ddof=1))


def test_only_rules_that_read_a_revised_quantity_have_a_revision():
    schemes = ["iid", "parametric", "smoothed", *BLOCKS]
    rules = [
        "standard",
        "percentile",
        "basic",
        "bc",
        "bca",
        "bootstrap_t",
        "double",
        own_percentile,
    ]
    revised = {
        (rule, scheme)
        for rule in rules
        for scheme in schemes
        if prepared({"name": rule, "scheme": scheme}).revision
    }
    assert revised == {
        ("bca", "parametric"),
        *(("bootstrap_t", scheme) for scheme in BLOCKS),
        *((own_percentile, scheme) for scheme in ["parametric", *BLOCKS]),
    }


def test_a_rule_may_declare_a_revision_which_is_no_part_of_its_identity():
    def declared(revision):
        @coverlab.method(resampling=False, revision=revision)
        def tabulated(trial, level):
            return -1.0, 1.0

        return prepared(tabulated)

    first, second = declared("table 1"), declared("table 2")
    assert (first.revision, second.revision) == ("table 1", "table 2")
    assert first.identity == second.identity


def test_a_rule_declares_that_it_is_nested():
    @coverlab.method
    def undeclared(trial, level, *, inner=50):
        return -1.0, 1.0

    entries = ["double", {"name": "bootstrap_t", "se": "nested"}, "bootstrap_t", undeclared]
    assert [prepared(each).is_nested for each in entries] == [True, True, False, False]


def test_a_declared_option_must_exist():
    with pytest.raises(ValueError, match='"loops" is not an option of sandwich'):
        coverlab.method(inner_option="loops")(sandwich)
