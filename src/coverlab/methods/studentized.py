"""Bootstrap-t intervals (Efron and Tibshirani 1993, ch. 12)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import expit, logit

from coverlab.core.arrays import Floats, Ints, deviations
from coverlab.core.options import InnerResamples
from coverlab.core.tiles import tiles
from coverlab.errors import NotApplicableError
from coverlab.estimands.setting import Setting
from coverlab.kernels.smoothing import lowess
from coverlab.kernels.variates import GRID, weighted_pivots
from coverlab.methods.base import Facts, Rule
from coverlab.methods.intervals import INTERVAL
from coverlab.methods.parametric import needs_mean
from coverlab.methods.result import Result
from coverlab.schemes.base import Need, Scheme
from coverlab.trials.ranks import Ranked, Studentized, fewest_for_tails
from coverlab.trials.trials import INNER, ErrorKind, Trials

TransformName = Literal["log", "sqrt", "logit", "fisher_z"]
PILOT_RESAMPLES = 100
SPAN = 2 / 3
ROBUSTNESS_PASSES = 3


@dataclass(frozen=True)
class Transform:
    forward: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]
    back: Callable[[Floats], Floats]

    def error(self, values: Floats, errors: Floats) -> Floats:
        """Transform standard errors by the delta method. A standard error of 0 stays 0."""
        return np.where(errors == 0, 0.0, errors * self.slope(values))


TRANSFORMS: dict[TransformName, Transform] = {
    "log": Transform(np.log, lambda t: 1 / t, np.exp),
    "sqrt": Transform(np.sqrt, lambda t: 0.5 / np.sqrt(t), lambda y: np.maximum(y, 0) ** 2),
    "logit": Transform(logit, lambda t: 1 / (t * (1 - t)), expit),
    "fisher_z": Transform(np.arctanh, lambda t: 1 / (1 - t * t), np.tanh),
}


@dataclass(frozen=True)
class Polyline:
    """An increasing map per replication: piecewise linear, and linear beyond its end knots."""

    x: Floats  # (replications, knots), of which each row uses its first `counts`
    y: Floats
    counts: Ints
    end_slopes: Floats  # (2, replications): below the first knot and above the last

    def __call__(self, points: Floats) -> Floats:
        rows = np.arange(len(points))
        passed = np.sum(self.x <= points[:, None], axis=1)
        left, right = np.maximum(passed - 1, 0), np.minimum(passed, self.x.shape[1] - 1)
        x, y = self.x[rows, left], self.y[rows, left]
        between = (self.y[rows, right] - y) / (self.x[rows, right] - x)
        slope = np.select([passed == 0, passed >= self.counts], list(self.end_slopes), between)
        return np.asarray(y + slope * (points - x))

    def inverse(self) -> "Polyline":
        return Polyline(self.y, self.x, self.counts, 1 / self.end_slopes)


def stabilized(trials: Trials, level: float, inner: int) -> Result:
    """Compute the basic interval on the variance-stabilising scale g, and transform it back."""
    g = trials.once(("stabilizer", inner), lambda: _stabilizer(trials, inner))
    tail, t = (1 - level) / 2, trials.estimate
    cuts, stretch = np.array(trials.cut(below=tail, above=tail)), trials.spread_correction
    low, high = np.where(stretch == 1, cuts, trials.centre + stretch * (cuts - trials.centre))
    mirror, plain_mirror = g(t - t) + g(trials.centre - t), t + trials.centre
    lower, upper = (t + g.inverse()(mirror - g(each - t)) for each in (high, low))
    flat = g.counts == 0
    lower = np.where(flat, plain_mirror - high, lower)
    upper = np.where(flat, plain_mirror - low, upper)
    return Result(lower, upper, {"no standard error to stabilise": flat & ~trials.batch.constant})


def _stabilizer(trials: Trials, inner: int) -> Polyline:
    """Return g(t* - t) = ∫ 1/se, with se from smoothing log se* against t* in pilot resamples."""
    pilot = trials.resampling("stabilize", PILOT_RESAMPLES)
    errors = pilot.nested_errors(trials.estimator, trials.streams("stabilize inner"), inner)
    offsets = pilot.replicates(trials.estimator).values - trials.estimate[:, None]
    # A standard error of 0 has no logarithm, and gives no information about the curve.
    usable = (errors > trials.tolerance[:, None]) & np.isfinite(errors + offsets)
    offsets, counts = np.where(usable, offsets, np.nan), usable.sum(axis=1)
    order = np.argsort(offsets, axis=1, kind="stable")
    x, log_errors = (np.take_along_axis(each, order, axis=1) for each in (offsets, np.log(errors)))
    x = _with_ties_equal(x, trials.tolerance)
    slopes = np.exp(-lowess(x, log_errors, counts, SPAN, ROBUSTNESS_PASSES))
    areas = np.diff(x, axis=1) * (slopes[:, 1:] + slopes[:, :-1]) / 2
    y = np.cumsum(np.pad(areas, ((0, 0), (1, 0))), axis=1)
    return Polyline(x, y, counts, np.stack([slopes[:, 0], slopes[np.arange(len(x)), counts - 1]]))


def _with_ties_equal(ordered: Floats, tolerance: Floats) -> Floats:
    """Make values equal if they differ only by rounding, so that they get the same weight."""
    tied = np.diff(ordered, axis=1, prepend=-np.inf) <= tolerance[:, None]
    return np.maximum.accumulate(np.where(tied, -np.inf, ordered), axis=1)


def _choose_errors(
    setting: Setting,
    scheme: Scheme,
    se: ErrorKind | None,
    inner: int | None,
    transform: str | None,
    stabilize: bool,
) -> dict[str, Any]:
    estimator, name = setting.require_estimator(), setting.estimand.name
    if stabilize:
        scheme.require(Need.FULL_SIZE)
    if stabilize and (transform or se not in (None, "nested")):
        raise NotApplicableError(
            "`stabilize` estimates its own transformation from nested standard errors, so leave "
            "out `transform` and `se`"
        )
    se = se or (
        "formula" if scheme.has_formula(estimator) and not (stabilize or inner) else "nested"
    )
    if inner and se != "nested":
        raise NotApplicableError("`inner` applies only with `se: nested`")
    if se == "formula" and not estimator.se:
        raise NotApplicableError(f"{name} has no standard-error formula")
    if se == "formula" and not scheme.has_formula(estimator):
        raise NotApplicableError(
            f"the standard-error formula of {name} does not hold under {scheme.name}, so use `se: "
            "nested` or `se: jackknife`"
        )
    return {"se": se, "inner": (inner or INNER) if se == "nested" else None}


@Rule(
    INTERVAL,
    fewest=fewest_for_tails,
    needs=Need.SAMPLES,
    studentized=True,
    prepare=_choose_errors,
    facts=Facts("any estimand", "second order"),
)
def bootstrap_t(
    trials: Trials,
    level: float,
    *,
    se: ErrorKind | None = None,
    inner: InnerResamples | None = None,
    transform: TransformName | None = None,
    stabilize: bool = False,
) -> Result:
    """The bootstrap-t interval, from the bootstrap distribution of the pivot (t* - t)/se*.

    t is the estimate, t* is a replicate, and se* is the replicate's standard error (Efron and
    Tibshirani 1993, ch. 12). `se` chooses how standard errors are computed: `formula`, `jackknife`,
    or `nested`, which draws `inner` resamples (default 25) from each resample. The default is
    `formula` if the estimand has one, and `nested` otherwise.

    With `transform`, the interval is computed on the transformed scale and then transformed back.
    With `stabilize`, a variance-stabilising transformation is estimated from the resamples
    (Tibshirani 1988).
    """
    kind, inner = se or trials.default_error_kind, inner or INNER
    if stabilize:
        return stabilized(trials, level, inner)._replace(se=trials.standard_error(kind))
    errors = trials.replicate_errors(kind, inner)
    error = trials.standard_error(kind)
    if transform:
        key = ("pivots", kind, inner, transform)
        transformed = trials.once(key, lambda: _pivots_under(transform, trials, errors))
        return _limits_under(transform, trials, error, transformed, level)._replace(se=error)
    pivots = Studentized(trials.raw_replicates, errors, trials.raw_centre, trials.tolerance)
    return invert_pivots(trials.estimate, error, pivots, level)._replace(se=error)


def invert_pivots(
    estimate: Floats, error: Floats, pivots: Ranked | Studentized, level: float
) -> Result:
    """Return t - se × the opposite quantile. An infinite quantile gives an infinite limit."""
    tails = pivots.tails((1 - level) / 2)
    low, high = (np.where(np.isinf(q), q, q * error) for q in (tails.low, tails.high))
    notes = {"undefined pivots were left out": tails.left_out}
    return Result(estimate - high, estimate - low, notes)


def _pivots_under(name: TransformName, trials: Trials, errors: Floats) -> Ranked:
    g, t, replicates = TRANSFORMS[name], trials.raw_centre[:, None], trials.raw_replicates
    tolerance = trials.tolerance[:, None]
    errors = g.error(replicates, np.where(errors <= tolerance, 0.0, errors))
    moved = g.forward(replicates) - g.forward(t)
    # At the edge of the domain both may be infinite. The error grows faster, so the pivot is 0.
    pivots = np.where(np.isinf(errors), 0.0, moved / errors)
    return Ranked(np.where(np.abs(replicates - t) <= tolerance, 0.0, pivots))


def _limits_under(
    name: TransformName, trials: Trials, error: Floats, pivots: Ranked, level: float
) -> Result:
    g, t = TRANSFORMS[name], trials.estimate
    on_scale = invert_pivots(g.forward(t), g.error(t, error), pivots, level)
    extremes = [each.reduce(trials.raw_replicates, axis=1) for each in (np.fmin, np.fmax)]
    outside = np.isnan(g.forward(np.stack(extremes))).any(axis=0) | ~np.isfinite(g.forward(t))
    constant = trials.batch.constant
    outside &= ~constant
    lower, upper = (
        np.select([constant, outside], [t, np.nan], g.back(each)) for each in on_scale.limits
    )
    notes = {text: flags & ~outside for text, flags in on_scale.notes.items()}
    return Result(lower, upper, {**notes, f"a value is outside the domain of {name}": outside})


@Rule(
    INTERVAL,
    fewest=fewest_for_tails,
    needs=Need.IID,
    prepare=needs_mean,
    facts=Facts("a mean", "second order"),
)
def beta_t(trials: Trials, level: float) -> Result:
    """The bootstrap-t interval for a mean, with normalised Beta(1/2, 3/2) weights (Owen 2025).

    The pivot is (weighted mean - mean)/(weighted standard deviation), and its quantiles are
    multiplied by the standard deviation of the sample. Both standard deviations are plug-in
    estimates. No weight is 0, so no limit is infinite.
    """
    sd = trials.batch.formula_se * math.sqrt(trials.n - 1)
    pivots = trials.once("beta pivots", lambda: _beta_pivots(trials))
    return invert_pivots(trials.estimate, sd, pivots, level)


def _beta_pivots(trials: Trials) -> Ranked:
    centred, streams = deviations(trials.samples.values), trials.batch.streams("beta weights")
    pivots = np.empty((len(centred), trials.count))
    for rows, span in tiles(*pivots.shape, 2 * trials.n):
        draws = streams[rows].indices(span, 2 * trials.n, GRID)
        pivots[rows, span.start : span.stop] = weighted_pivots(centred[rows], draws)
    return Ranked(pivots)
