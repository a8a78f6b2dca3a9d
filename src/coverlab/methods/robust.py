"""Intervals for a least-squares coefficient that allow for unequal variances and for clusters."""

from typing import Any, Literal

import numpy as np
from scipy.special import ndtri, stdtrit

from coverlab.core.arrays import Floats, whole_part
from coverlab.core.clusters import cluster_totals, clusters_of
from coverlab.core.tiles import tiles
from coverlab.errors import NotApplicableError
from coverlab.estimands.expansion import sigma_of
from coverlab.estimands.linear import LINEAR, LinearFit
from coverlab.estimands.setting import Setting
from coverlab.kernels.regression import (
    MIN_RESIDUAL_FRACTION,
    accepted_distances,
    cluster_sums,
    satterthwaite,
)
from coverlab.methods.base import Facts, Rule
from coverlab.methods.intervals import INTERVAL
from coverlab.methods.result import Result
from coverlab.schemes.clusters import ClusterFit, ClusterWeights, WeightName
from coverlab.trials.ranks import fewest_for_tails
from coverlab.trials.trials import Trials

Errors = Literal[
    "classical", "hc0", "hc1", "hc2", "hc3", "hc4", "cr0", "cr1", "cr1s", "cr2", "cr3", "jackknife"
]
Df = Literal["normal", "residual", "clusters", "satterthwaite"]

ONE_CLUSTER = "the estimate depends on one row or cluster of leverage 1, whose variance is unknown"
_POWERS = {"hc2": 0.5, "cr2": 0.5, "hc3": 1.0, "cr3": 1.0, "jackknife": 1.0}  # of 1/(1 - leverage)


def needs_linear(setting: Setting, **_: Any) -> None:
    if not (setting.estimator and setting.estimator.linear_fit):
        raise NotApplicableError(f"it applies only to {LINEAR}")


def _choose_errors(setting: Setting, errors: Errors | None, df: Df) -> dict[str, Any]:
    needs_linear(setting)
    if setting.estimand.reads_clusters and errors in ("hc2", "hc3", "hc4"):
        raise NotApplicableError(f"{errors} is not available with the clusters' fixed effects")
    return {"errors": errors or ("cr2" if setting.design.structure == "clusters" else "hc2")}


@Rule(INTERVAL, takes_rows=True, prepare=_choose_errors, facts=Facts(LINEAR, "first order"))
def robust_t(
    trials: Trials, level: float, *, errors: Errors | None = None, df: Df = "satterthwaite"
) -> Result:
    """The estimate ± t × a sandwich standard error, by default that of Bell and McCaffrey (2002).

    `errors` chooses the standard error. The default is `hc2`, or `cr2` if there are clusters.
    `classical` assumes constant variance. `hc0` to `hc4` treat the rows as independent. `cr0` to
    `cr3` and `jackknife` allow dependence within clusters. `cr1s` is Stata's standard error, and
    `cr1` is the same without the factor (N - 1)/(N - k) in the variance, for N rows and k
    coefficients.

    `df` chooses the degrees of freedom: `satterthwaite` (computed under constant variance),
    `residual` (N - k), `clusters` (G - 1, for G clusters) or `normal` (normal quantiles).
    """
    assert errors is not None
    fit, tail = trials.batch.linear_fit, (1 - level) / 2
    is_clustered = bool(trials.samples.names.cluster) and not errors.startswith("hc")
    n, clusters = fit.residuals.shape[1], clusters_of(trials.samples[:1])[1]
    freedom: Floats | int = clusters - 1 if df == "clusters" else fit.df
    if errors == "classical":
        error = fit.classical_se
    else:
        adjusted = _adjusted(trials, errors, is_clustered)
        scores, count = adjusted * fit.residuals, clusters if is_clustered else n
        error = sigma_of(cluster_totals(trials.samples, scores) if is_clustered else scores)
        error *= np.sqrt(_inflation(errors, n, fit.df, count))
        if df == "satterthwaite":
            key = "df", errors
            freedom = trials.once(key, lambda: _degrees_of_freedom(trials, adjusted, is_clustered))
    margin = -(ndtri(tail) if df == "normal" else stdtrit(freedom, tail)) * error
    notes = {ONE_CLUSTER: np.isnan(margin) & ~np.isnan(fit.estimate)}
    return Result(trials.estimate - margin, trials.estimate + margin, notes, se=error)


def _adjusted(trials: Trials, errors: Errors, is_clustered: bool) -> Floats:
    """Return the multiplier of each residual: the estimate's sensitivity, adjusted for leverage."""
    fit, power = trials.batch.linear_fit, _POWERS.get(errors, 0.0)
    if is_clustered:
        return trials.once(
            ("adjusted", power), lambda: ClusterFit(trials.samples, fit).adjusted(power)
        )
    sensitivity = np.where(fit.depends_on_one_row[:, None], np.nan, fit.sensitivity)
    if not power and errors != "hc4":
        return sensitivity
    slack = np.where(fit.leverage < 1 - MIN_RESIDUAL_FRACTION, 1 - fit.leverage, np.inf)
    return np.asarray(sensitivity / slack ** (power or _hc4_exponents(fit) / 2))


def _hc4_exponents(fit: LinearFit) -> Floats:
    """Return the exponents of HC4 (Cribari-Neto 2004)."""
    _, size, n = fit.basis.shape
    return np.asarray(np.minimum(4, n * fit.leverage / size))


def _inflation(errors: Errors, n: int, residual_df: int, clusters: int) -> float:
    small = clusters / max(clusters - 1, 1)
    factors = {"hc1": n / residual_df, "cr1": small, "cr1s": small * (n - 1) / residual_df}
    return (factors | {"jackknife": 1 / small}).get(errors, 1.0)


def _degrees_of_freedom(trials: Trials, adjusted: Floats, is_clustered: bool) -> Floats:
    basis = trials.batch.linear_fit.basis.transpose(0, 2, 1)
    squares, projections = adjusted**2, np.multiply(basis, adjusted[:, :, None], order="C")
    if is_clustered:
        squares = cluster_totals(trials.samples, squares)
        projections = cluster_sums(projections, *clusters_of(trials.samples))
    return satterthwaite(np.ascontiguousarray(squares), projections)


class Restricted:
    """The wild bootstrap of each replication's t statistic, for any null value."""

    def __init__(self, trials: Trials, weights: WeightName | None) -> None:
        fit, samples = trials.batch.linear_fit, trials.samples
        cluster_weights, streams = (
            ClusterWeights(weights, clusters_of(samples)[1]),
            trials.batch.streams("wild"),
        )
        patterns = cluster_weights.patterns(trials.count)
        self.added = 0 if patterns else 1  # the sample itself, unless it is among the patterns
        self.errors = sigma_of(cluster_totals(samples, fit.sensitivity * fit.residuals))
        self.terms = np.empty((len(samples), 5, patterns or trials.count))
        for rows, span in tiles(len(samples), self.terms.shape[2], cluster_weights.clusters):
            picks = cluster_weights.picks(streams[rows], span, enumerates=bool(patterns))
            terms = ClusterFit(samples[rows], fit[rows]).terms(picks, cluster_weights.values)
            self.terms[rows, :, span.start : span.stop] = terms
        self.failed = np.isnan(self.terms[:, 0, 0])
        self.total = self.terms.shape[2] + self.added


@Rule(
    INTERVAL,
    scheme=None,
    fewest=fewest_for_tails,
    takes_rows=True,
    prepare=needs_linear,
    facts=Facts(LINEAR, "first order; second order if the noise is symmetric"),
)
def wild_restricted(trials: Trials, level: float, *, weights: WeightName | None = None) -> Result:
    """The values that the wild (cluster) bootstrap-t test does not reject, with the null imposed.

    This is the WCR bootstrap of Cameron, Gelbach and Miller (2008), with the symmetric p-value. If
    there are no clusters, each row is its own cluster. `weights` is as in `wild_cluster`. If there
    are at least as many resamples as possible patterns of weights, every pattern is used. A tie
    with the observed statistic counts as extreme.

    Each limit is found by bisection, as the value at which the p-value falls to 1 - level. If the
    p-value never falls that far, the limit is infinite.
    """
    wild = trials.once(("restricted", weights), lambda: Restricted(trials, weights))
    fewest = int(whole_part(wild.total * (1 - level))) + 1 - wild.added
    below, above = accepted_distances(wild.terms, wild.errors, fewest)
    estimate = np.where(wild.failed, np.nan, trials.estimate)
    notes = {
        ONE_CLUSTER: wild.failed & ~np.isnan(trials.estimate),
        "there are too few patterns of weights to reject any value": np.isinf(below + above),
    }
    return Result(estimate - below, estimate + above, notes)
