"""The built-in bands. Each returns lower and upper limits, (replications, components)."""

import functools
import math
from typing import Annotated, Any, Literal, cast

import numpy as np
from pydantic import Field
from scipy.special import fdtri, ndtri, stdtrit

from coverlab.core.arrays import Floats, Ints
from coverlab.errors import NotApplicableError
from coverlab.estimands.setting import Setting
from coverlab.estimands.vectors import Curve
from coverlab.kinds.bands.band import BAND, Curves, vector_of
from coverlab.methods.base import Rule
from coverlab.methods.result import Result
from coverlab.schemes.base import Scheme
from coverlab.schemes.residuals import Wild
from coverlab.trials.ranks import fewest_for_tails
from coverlab.trials.trials import Trials

Errors = Literal["bootstrap", "classical"]
_NO_SPREAD = 1e-12  # relative to the estimate: a smaller standard error is rounding error


def _require(is_met: bool, what: str) -> None:
    if not is_met:
        raise NotApplicableError(f"it is a band for {what}")


def _with_errors(setting: Setting, *, se: Errors) -> None:
    _require(se == "bootstrap" or bool(vector_of(setting).regression), "a curve or coefficients")


def _of_least_squares(setting: Setting) -> None:
    fit = vector_of(setting).regression
    _require(bool(fit and fit.estimator.linear_fit), "a least-squares fit")


def _of_curve(setting: Setting, *, scheme: Scheme, **_: Any) -> None:
    _require(setting.estimand.name == "curve", "a curve")
    if not scheme.noise:
        raise NotApplicableError(
            "it adds noise to a pilot fit, so it needs a wild or residual scheme"
        )


def _of_cdf(setting: Setting) -> None:
    _require(setting.estimand.name == "cdf", "a cdf")


def _around_estimate(curves: Curves, margin: Floats | float) -> Result:
    return Result(curves.estimate - margin, curves.estimate + margin)


def _componentwise(curves: Curves, tail: float, se: Errors) -> Result:
    if se == "bootstrap":
        return _around_estimate(curves, -ndtri(tail) * curves.se)
    errors, df = curves.classical
    return _around_estimate(curves, -stdtrit(df, tail) * errors)


@Rule(BAND, prepare=_with_errors, fewest=2)
def pointwise(trials: Trials, level: float, *, se: Errors = "bootstrap") -> Result:
    """A separate interval for each component, estimate ± z × se. As a band it covers too rarely.

    `se: classical` assumes that the noise has constant variance, and uses Student's t instead of z.
    """
    return _componentwise(Curves(trials), (1 - level) / 2, se)


@Rule(BAND, prepare=_with_errors, fewest=2)
def bonferroni(trials: Trials, level: float, *, se: Errors = "bootstrap") -> Result:
    """Like `pointwise`, with the error rate divided equally among the components."""
    curves = Curves(trials)
    return _componentwise(curves, (1 - level) / 2 / curves.estimate.shape[1], se)


@Rule(BAND, fewest=fewest_for_tails)
def sup_t(trials: Trials, level: float) -> Result:
    """Estimate ± c × se, where c is a quantile of the resamples' largest |deviation| / se.

    Montiel Olea and Plagborg-Møller (2019).
    """
    curves = Curves(trials)
    se = np.where(curves.se > _NO_SPREAD * np.abs(curves.estimate), curves.se, np.inf)
    largest = np.sort(np.abs(curves.deviations / se[:, :, None]).max(axis=1))
    ranks = curves.tail_ranks(level)
    critical = _order_statistic(largest[:, None], curves.counts - ranks)
    return _around_estimate(curves, np.where(ranks[:, None] > 0, critical, np.nan) * curves.se)


@Rule(BAND, fewest=fewest_for_tails)
def calibrated_percentile(trials: Trials, level: float) -> Result:
    """Percentile limits at a pointwise level chosen so that enough resamples lie entirely inside.

    Montiel Olea and Plagborg-Møller (2019).
    """
    curves = Curves(trials)
    low, high = _envelope(curves, level)
    return Result(curves.estimate + low, curves.estimate + high)


@Rule(BAND, fewest=fewest_for_tails, prepare=_of_curve, scheme=Wild(weights="mammen"))
def hardle_marron(
    trials: Trials, level: float, *, pilot: Annotated[float, Field(ge=1)] | None = None
) -> Result:
    """A wild bootstrap band that includes the smoothing bias (Härdle and Marron 1991).

    The refitted curve minus a pilot fit estimates the distribution of the fit minus the true curve.
    Wild noise is added to the pilot fit, whose bandwidth or span is `pilot` times as large. The
    default is n^(4/45), the ratio of the two bandwidths' rates. The pointwise level is chosen as in
    `calibrated_percentile`.
    """
    curves = Curves(trials)
    curve, samples = cast(Curve, curves.vector), trials.samples
    smoother = curve.oversmoothed(pilot or trials.n ** (4 / 45))
    fitted, _ = smoother.first.estimator.smoothed(samples)
    bias = np.sum(curves.sensitivities * fitted[:, None], axis=2) - smoother.values(samples)
    low, high = _envelope(curves, level)
    return Result(curves.estimate - bias - high, curves.estimate - bias - low)


def _order_statistic(ordered: Floats, places: Ints) -> Floats:
    """Return each component's order statistic. `places` has an index from 0 per replication."""
    within = np.clip(places, 0, ordered.shape[2] - 1)
    return np.take_along_axis(ordered, within[:, None, None], axis=2)[:, :, 0]


def _envelope(curves: Curves, level: float) -> tuple[Floats, Floats]:
    """Bisect for the innermost ranks that entirely contain a share `level` of the resamples."""
    deviations, counts = curves.deviations, curves.counts
    ordered, needed = np.sort(deviations), counts + 1 - curves.tail_ranks(level)

    def at(depth: Ints) -> tuple[Floats, Floats]:
        return _order_statistic(ordered, depth), _order_statistic(ordered, counts - 1 - depth)

    enough, too_deep = np.zeros_like(counts), (counts + 1) // 2
    while (too_deep - enough > 1).any():
        middle = (enough + too_deep) // 2
        low, high = (each[:, :, None] for each in at(middle))
        is_enough = ((deviations >= low) & (deviations <= high)).all(axis=1).sum(axis=1) >= needed
        enough, too_deep = (
            np.where(is_enough, middle, enough),
            np.where(is_enough, too_deep, middle),
        )
    low, high = (np.where((needed <= counts)[:, None], each, np.nan) for each in at(enough))
    return low, high


@Rule(BAND, prepare=_of_least_squares)
def working_hotelling(trials: Trials, level: float) -> Result:
    """Estimate ± √(pF) × the classical standard error, for p coefficients.

    Under normal noise with constant variance, the band is valid for the whole curve, so it is
    conservative for a part of the curve (Working and Hotelling 1929; Scheffé 1953).
    """
    curves = Curves(trials)
    errors, df = curves.classical
    count = trials.n - np.round(df)
    return _around_estimate(curves, np.sqrt(count * fdtri(count, df, level)) * errors)


def _clipped(curves: Curves, margin: float) -> Result:
    return Result(np.maximum(curves.estimate - margin, 0), np.minimum(curves.estimate + margin, 1))


@Rule(BAND, prepare=_of_cdf)
def dkw(trials: Trials, level: float) -> Result:
    """The empirical cdf ± √(ln(2/α)/2n) (Dvoretzky, Kiefer and Wolfowitz 1956; Massart 1990)."""
    return _clipped(Curves(trials), math.sqrt(math.log(2 / (1 - level)) / (2 * trials.n)))


@Rule(BAND, prepare=_of_cdf)
def kolmogorov(trials: Trials, level: float) -> Result:
    """The empirical cdf ± a quantile of Kolmogorov's distance: exact for continuous data."""
    return _clipped(Curves(trials), _kolmogorov_quantile(level, trials.n))


@functools.cache
def _kolmogorov_quantile(level: float, n: int) -> float:
    from scipy import stats

    return float(stats.kstwo.ppf(level, n))
