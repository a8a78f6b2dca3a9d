"""Resampling by cluster, and a user's own scheme."""

import numpy as np
import pandas as pd
import pytest

import coverlab
from coverlab.core.samples import Samples
from coverlab.spec.catalogue import Catalogue
from support import build, on_samples, plainly, run

UNEQUAL = {"name": "clustered", "size": {"name": "poisson", "mu": 4}, "icc": 0.6, "x_icc": 0.3}
EQUAL = UNEQUAL | {"size": 4}
OF_Y = [{"name": name, "column": "y"} for name in ("mean", "sd", "exp_mean", "median")]
ESTIMANDS = [
    *OF_Y,
    *({"name": "variance", "column": "y", "ddof": ddof} for ddof in (0, 1)),
    *("coefficient", "correlation", "spearman", "paired_difference", "eigenvalue_share"),
]


def one(estimand, method, population=UNEQUAL, n=7, **options):
    part = build("population", population)
    return on_samples(part.replications(1, n, range(1)), part, estimand, method, **options)


def by_hand(trials, units):
    """Return the rows of these units of the first sample, as samples of their own."""
    drawn = trials.batch.drawn
    rows = drawn.samples.values[0]
    joined = np.concatenate([rows[rows[:, 0] == unit] for unit in units])
    return drawn.estimator.estimate(Samples.of(joined[None])).item()


@pytest.mark.parametrize("estimand", ESTIMANDS, ids=str)
def test_replicates_and_jackknife_are_those_of_the_joined_rows(estimand):
    _, trials = one(estimand, {"name": "bca", "scheme": "cluster"}, resamples=49)
    drawn = trials.scheme.draw(trials.samples, trials.streams("resample"), range(49))
    expected = [by_hand(trials, each) for each in drawn.indices[0][0]]
    np.testing.assert_allclose(trials.replicates[0], expected, rtol=1e-9, atol=1e-12)
    others = [by_hand(trials, np.delete(np.arange(7), g)) for g in range(7)]
    np.testing.assert_allclose(trials.batch.jackknife[0], others, rtol=1e-9, atol=1e-12)
    effects = np.mean(others) - np.array(others)
    skewness = np.sum(effects**3) / np.sum(effects**2) ** 1.5
    assert trials.acceleration[0] == pytest.approx(skewness / 6)
    if trials.default_error_kind == "formula":
        with np.errstate(all="ignore"):
            written = plainly(trials.estimator, drawn, with_errors=True).errors
        np.testing.assert_allclose(trials.replicate_errors("formula"), written, 1e-6, 1e-9)


@pytest.mark.parametrize("scheme", ["cluster", "wild_cluster"])
@pytest.mark.parametrize("estimand", ["coefficient", OF_Y[0]], ids=str)
def test_bootstrap_t_takes_the_clustered_standard_error(scheme, estimand):
    found, _ = one(estimand, {"name": "bootstrap_t", "scheme": scheme})
    cr0, _ = one(estimand, {"name": "robust_t", "errors": "cr0"})
    assert found.se == pytest.approx(cr0.se, rel=1e-10)


@pytest.mark.parametrize("estimand", ["coefficient", OF_Y[0], "paired_difference"], ids=str)
def test_wild_clusters_are_refits_and_go_through_every_pattern(estimand):
    scheme = {"name": "wild_cluster", "weights": "rademacher"}
    found, trials = one(estimand, {"name": "bootstrap_t", "scheme": scheme}, resamples=199)
    assert trials.count == 256
    assert np.std(trials.replicates) == pytest.approx(found.se[0], rel=1e-10)
    written = trials.scheme.draw(
        trials.samples, trials.streams("resample"), range(256)
    ).as_samples()
    np.testing.assert_allclose(trials.replicates[0], trials.estimator.estimate(written), 1e-9)
    errors = trials.scheme.formula_se(written, trials.estimator)
    np.testing.assert_allclose(trials.replicate_errors("formula")[0], errors, 1e-8)


@pytest.mark.parametrize(("n", "distinct"), [(9, 6), (10, 2)])
def test_webbs_weights_are_the_default_below_ten_clusters(n, distinct):
    _, trials = one("coefficient", {"name": "percentile", "scheme": "wild_cluster"}, n=n)
    values = trials.scheme.draw(trials.samples, trials.streams("resample"), range(1)).values
    assert (len(values), np.mean(values), np.mean(values**2)) == pytest.approx((distinct, 0, 1))


def test_the_population_has_the_stated_correlations():
    rows = build("population", EQUAL | {"slope": 2}).replications(0, 40_000, range(1)).values[0]
    x, noise = rows[:, 1].reshape(-1, 4), (rows[:, 2] - 2 * rows[:, 1]).reshape(-1, 4)
    for values, icc in ((x, 0.3), (noise, 0.6)):
        expected = np.full((4, 4), icc) + (1 - icc) * np.eye(4)
        np.testing.assert_allclose(np.cov(values.T), expected, atol=4 * np.sqrt(2 / 40_000))


@pytest.mark.parametrize("population", [EQUAL, UNEQUAL], ids=["equal", "unequal"])
def test_clusters_repair_the_coverage_that_rows_lose(population):
    methods = [{"name": "bootstrap_t", "scheme": ["iid", "cluster"]}, "student_t", "robust_t"]
    study = {"population": population, "n": 30, "estimand": OF_Y[0], "methods": methods}
    rows, units, student, robust = run(
        study | {"replications": 1500, "resamples": 199}
    ).summary.coverage
    assert max(rows, student) < 0.85
    assert max(abs(units - 0.95), abs(robust - 0.95)) < 3.5 * np.sqrt(0.0475 / 1500)


@coverlab.estimand(truth={"clustered": lambda: 0.0})
def mean_of_cluster_means(rows):
    units = rows[:, 0].astype(int)
    return np.mean(np.bincount(units, rows[:, 2]) / np.bincount(units))


@coverlab.method
def by_resamples(trial, level):
    values = [trial.statistic(each) for each in trial.resamples]
    assert np.allclose(values, trial.replicates)
    assert len(trial.jackknife) == len(np.unique(np.asarray(trial.sample)[:, 0]))
    return trial.cut(0.025, 0.025)


def test_a_users_estimand_and_method_see_rows_with_each_drawn_cluster_apart():
    methods = [{"name": x, "scheme": "cluster"} for x in ("percentile", by_resamples)]
    study = {"population": UNEQUAL, "n": 6, "estimand": mean_of_cluster_means, "methods": methods}
    summary = run(study | {"replications": 20, "resamples": 39}).summary
    assert summary.failed.tolist() == [0, 0]
    assert summary.width_mean[0] == summary.width_mean[1]


def test_every_rule_runs_on_unequal_clusters_and_in_any_batches():
    rules = [k for k, x in Catalogue().own("method").items() if "scheme" in x.options]
    rules = [x for x in rules if x not in ("beta_t", "double")]
    methods = [{"name": x, "scheme": ["cluster", "wild_cluster"]} for x in rules]
    methods = [x | {"scheme": "cluster"} if "expanded" in x["name"] else x for x in methods]
    nested = [
        {"name": "double", "inner": 9},
        {"name": "bootstrap_t", "se": ["jackknife", "nested"]},
    ]
    methods += [x | {"scheme": ["cluster", "wild_cluster", "iid"]} for x in nested]
    study = {"population": UNEQUAL, "n": 8, "estimand": ["coefficient", OF_Y[3]], "resamples": 39}
    study |= {"methods": methods, "standard_errors": {"name": "bootstrap", "scheme": "cluster"}}
    run(study | {"replications": 5}, out="a")
    extended, fresh = (run(study | {"replications": 12}, out=x).summary for x in "ab")
    pd.testing.assert_frame_equal(extended, fresh, check_exact=True)
    assert fresh[fresh.estimand == "coefficient"].failed.max() == 0


@coverlab.population(cluster="school", truth={"coefficient": 0.0})
def schools(rng, n):
    school = np.repeat(np.arange(n), rng.integers(2, 6, n))
    y = rng.normal(size=n)[school] + rng.normal(size=school.size)
    arm = np.array(["control", "drug", "diet"])[school % 3]
    return pd.DataFrame({"y": y, "arm": arm, "school": [f"s{x}" for x in school]}).sample(
        frac=1, random_state=rng
    )


@coverlab.method(resampling=False)
def by_statsmodels(trial, level):
    import statsmodels.formula.api as smf

    groups = {"groups": pd.factorize(trial.sample.school)[0]}
    fit = smf.ols("y ~ arm", trial.sample).fit(cov_type="cluster", cov_kwds=groups)
    return coverlab.Fit(fit.params["arm[T.drug]"], fit.bse["arm[T.drug]"])


def test_a_plugins_frames_have_named_units_and_factors():
    estimand = {"name": "coefficient", "response": "y", "term": "arm[drug]"}
    methods = [{"name": "robust_t", "errors": "cr1s", "df": "normal"}, by_statsmodels]
    methods += [{"name": "percentile", "scheme": "cluster"}]
    study = {"population": schools, "n": 9, "estimand": estimand, "methods": methods}
    results = run(study | {"replications": 20, "resamples": 99})
    ours, theirs, _ = results.summary.width_mean
    assert ours == pytest.approx(theirs, rel=1e-9)
    text = (results.folder / "tables.md").read_text("utf-8").replace("\\", "")
    assert "arm[drug] (against control) in the regression of y on arm" in text
    assert "resamples with no estimate were left out" in text  # those that lack an arm


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"estimand": {"name": "coefficient", "term": "z"}}, 'no term "z" among intercept, x'),
        (
            {"estimand": {"name": "coefficient", "response": "cluster"}},
            "contains the cluster labels",
        ),
        ({"estimand": "mean"}, "pick a `column` among x, y"),
        ({"population": "regression"}, "needs rows with a column of cluster labels"),
        ({"n": 1}, "at least 2"),
        ({"population": {"name": "clustered", "size": "cauchy"}}, "a mean of at most"),
        ({"population": {"name": "regression", "predictors": ["normal"], "x": "t3"}}, "not both"),
    ],
)
def test_bad_input_is_named(changes, message):
    study = {"population": EQUAL, "n": 5, "estimand": "coefficient"}
    with pytest.raises(coverlab.InputError, match=message):
        run(study | {"methods": {"name": "percentile", "scheme": "cluster"}} | changes)


@coverlab.population(cluster="unit", truth={"mean": 0.0})
def one_cluster(rng, n):
    return pd.DataFrame({"unit": 7, "y": rng.normal(size=n)})


def test_one_cluster_is_a_failure():
    methods = [{"name": "percentile", "scheme": ["cluster", "wild_cluster"]}, "robust_t"]
    study = {"population": one_cluster, "n": 9, "estimand": "mean", "replications": 10}
    assert (
        run(study | {"methods": [*methods, "wild_restricted"]}).summary.failed.tolist() == [1] * 4
    )


@coverlab.scheme
def redrawn(rng, sample, *, source="rng"):
    draw = rng.integers if source == "rng" else np.random.randint
    return sample[draw(len(sample), size=len(sample))]


@coverlab.scheme
def whole_clusters(rng, sample):
    count = int(sample[:, 0].max()) + 1
    return np.concatenate([sample[sample[:, 0] == g] for g in rng.integers(count, size=count)])


@coverlab.scheme
def frame_rows(rng, sample):
    return sample.iloc[rng.integers(len(sample), size=len(sample))]


@pytest.mark.parametrize(
    ("population", "estimand", "own", "built_in"),
    [
        ("exponential", "mean", {"name": redrawn}, "iid"),
        ("exponential", "mean", {"name": redrawn, "source": "global"}, "iid"),
        (UNEQUAL, OF_Y[0], {"name": whole_clusters}, "cluster"),
        (schools, {"name": "mean", "column": "y"}, {"name": frame_rows}, "iid"),
    ],
    ids=["rng", "global", "clusters", "frames"],
)
def test_a_users_scheme_is_the_one_that_it_retypes(population, estimand, own, built_in):
    population = {"name": population, "truth": {"mean": 0}} if population is schools else population
    errors = [{"name": "bootstrap", "scheme": x} for x in (own, built_in)]
    study = {"population": population, "n": 10, "estimand": estimand, "resamples": 99}
    study |= {"methods": [x | {"name": "standard"} for x in errors], "replications": 40}
    run(study | {"replications": 7}, out="a")
    extended, fresh = (run(study, out=x).summary for x in "ab")
    pd.testing.assert_frame_equal(extended, fresh, check_exact=True)
    assert fresh.width_mean[0] / fresh.width_mean[1] == pytest.approx(1, abs=4 / np.sqrt(99 * 40))


def test_a_scheme_that_returns_another_shape_is_named():
    @coverlab.scheme
    def flat(rng, sample):
        return sample.ravel()

    study = {"population": "regression", "n": 10, "estimand": "coefficient"}
    with pytest.raises(coverlab.RunError, match=r"scheme flat returned shape \(20,\)"):
        run(study | {"methods": {"name": "percentile", "scheme": flat}})
