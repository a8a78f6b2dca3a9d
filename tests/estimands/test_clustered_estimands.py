"""An estimand that reads the clusters, written as docs/architecture.md describes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import coverlab
from coverlab.core.parts import part
from coverlab.estimands.base import ClusteredEstimand
from support import run, z_score

UNEQUAL = {"name": "clustered", "size": {"name": "poisson", "mu": 4}, "x_icc": 0.3, "slope": 0}


@part
@dataclass(frozen=True, kw_only=True)
class MeanOfClusters(ClusteredEstimand):
    """The mean of the clusters' means."""

    def estimate(self, samples):
        each = zip(samples.values, samples.clusters, strict=True)
        return np.array([mean_of_means(values, labels) for values, labels in each])

    def truth(self, population):
        means = population.true_means()
        return None if means is None else means[self.column - 1]


def mean_of_means(values, labels):
    counts = np.bincount(labels)
    return np.mean(np.bincount(labels, values)[counts > 0] / counts[counts > 0])


@coverlab.estimand
def the_same_from_rows(rows):
    return mean_of_means(rows[:, 1], rows[:, 0].astype(int))


@coverlab.estimand(truth={"clustered": lambda: 0})
def distance_of_labels_from_whole(rows):
    return np.abs(rows[:, 0] - rows[:, 0].round()).max()


def study_of(*methods, **more):
    estimand = {"name": MeanOfClusters, "column": "x"}
    study = {"population": UNEQUAL, "n": 12, "estimand": estimand, "methods": list(methods)}
    return study | {"resamples": 39, "replications": 6} | more


@pytest.mark.parametrize("scheme", ["cluster", "iid"])
def test_it_gives_the_intervals_of_a_function_of_the_rows(scheme):
    study = study_of({"name": "bca", "scheme": scheme})
    population = UNEQUAL | {"truth": {"the_same_from_rows": 0}}
    ours = run(study).replications
    theirs = run(study | {"population": population, "estimand": the_same_from_rows}).replications
    columns = ["estimate", "conf_low", "conf_high"]
    assert ours[columns].notna().all().all()
    np.testing.assert_allclose(ours[columns], theirs[columns], rtol=1e-12)


def test_resampling_clusters_covers():
    study = study_of(
        {"name": "standard", "scheme": "cluster"}, n=60, replications=300, resamples=199
    )
    expected = 2 * stats.t.cdf(1.96 * np.sqrt(59 / 60), 59) - 1  # of z with the plug-in sd
    assert abs(z_score(run(study).summary.coverage.item(), 300, expected)) < 3


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"population": "bivariate_normal"}, "a column of cluster labels"),
        ({"population": "normal"}, "a column of cluster labels"),
        ({"estimand": {"name": MeanOfClusters, "column": 1}}, "cannot be used as a variable"),
        ({"methods": {"name": "basic", "scheme": "smoothed"}}, "belong to no cluster"),
    ],
)
def test_what_has_no_clusters_is_refused(change, reason):
    with pytest.raises(coverlab.InputError, match=reason):
        run(study_of("percentile") | change)


def test_smoothing_leaves_the_labels_as_they_are():
    study = study_of({"name": "percentile", "scheme": "smoothed"})
    rows = run(study | {"estimand": distance_of_labels_from_whole}).replications
    assert (rows.conf_high == 0).all()


def test_interval_and_advise_take_it():
    rng = np.random.default_rng(0)
    school = np.repeat(range(24), rng.integers(2, 5, 24))
    frame = pd.DataFrame({"school": school, "score": rng.normal(size=len(school))})
    asked = {"cluster": "school", "resamples": 199, "quiet": True}
    line = coverlab.interval(frame, MeanOfClusters, **asked).iloc[0]
    assert line.estimate == pytest.approx(frame.groupby("school").score.mean().mean())
    advice = coverlab.advise(frame, MeanOfClusters, jobs=1, report=False, **asked)
    assert advice.method == line.method == "percentile(scheme=cluster)"
