"""Bias-corrected intervals (Efron and Tibshirani 1993, ch. 14 and 22)."""

import numpy as np
from scipy.special import ndtr, ndtri

from coverlab.core.arrays import EPSILON, Floats
from coverlab.errors import NotApplicableError
from coverlab.estimands.expansion import equal_weights, least_favourable
from coverlab.estimands.setting import Setting
from coverlab.methods.base import Facts, Rule
from coverlab.methods.intervals import INTERVAL
from coverlab.methods.result import AT_LAST_REPLICATE, Result
from coverlab.schemes.base import Need
from coverlab.trials.batch import acceleration_of
from coverlab.trials.ranks import fewest_for_tails
from coverlab.trials.trials import Trials


@Rule(
    INTERVAL,
    fewest=fewest_for_tails,
    needs=Need.FULL_SIZE,
    facts=Facts("any estimand", "second order", respects_transformations=True, respects_range=True),
)
def bca(trials: Trials, level: float) -> Result:
    """The BCa interval: percentile limits adjusted for bias and acceleration (Efron 1987).

    The acceleration is estimated by the jackknife. Under the `parametric` scheme, it is instead one
    sixth of the skewness of the fitted model's score in the least favourable direction. In the bias
    correction z0, a replicate that is tied with the estimate counts as one half.
    """
    result = _adjusted_percentile(trials, level, trials.acceleration)
    irregular = trials.has_no_score & ~np.isnan(result.limits[0])
    note = "the fitted model has no score, so the acceleration is the jackknife's"
    return result._replace(notes={**result.notes, note: irregular})


@Rule(
    INTERVAL,
    fewest=fewest_for_tails,
    needs=Need.FULL_SIZE,
    facts=Facts("any estimand", "first order", respects_transformations=True, respects_range=True),
)
def bc(trials: Trials, level: float) -> Result:
    """The bias-corrected percentile interval: BCa with acceleration 0 (Efron 1981)."""
    return _adjusted_percentile(trials, level, np.zeros_like(trials.estimate))


def _adjusted_percentile(trials: Trials, level: float, a: Floats) -> Result:
    z, z0 = ndtri((1 - level) / 2), trials.bias_correction
    zt = z0 if trials.centre is trials.estimate else trials.normal_score(trials.estimate)
    one_sided = np.isinf(z0) | np.isinf(zt)
    z0 = np.where(one_sided, np.nan, z0)
    below, above = ndtr(_adjusted(z0, zt, a, z)), ndtr(-_adjusted(z0, zt, a, -z))
    low, high, at_last = trials.ranked.cut_adjusted(below, above)
    notes = {
        "all replicates lie on one side of the estimate": one_sided,
        "a jackknife value is undefined": np.isnan(a) & ~np.isnan(trials.estimate),
        AT_LAST_REPLICATE: at_last,
    }
    return Result(low, high, notes, se=trials.bootstrap_se)


def _adjusted(z0: Floats, zt: Floats, a: Floats, z: float) -> Floats:
    """Return z0 + w / (1 - aw). Beyond the pole the result stays infinite with the same sign.

    The value in a fitted model may differ from the estimate. Efron's argument then starts from zt,
    the normal score of the estimate, at which the standard error is 1 + a(zt - z0).
    """
    w = z0 + z
    return np.asarray(zt + np.maximum(1 + a * (zt - z0), EPSILON) * w / np.maximum(1 - a * w, 0))


def _needs_smoothness(setting: Setting) -> None:
    if not setting.require_estimator().expansion:
        name = setting.estimand.name
        raise NotApplicableError(
            f"it needs a smooth weighted form of the estimator, and {name} has none"
        )


@Rule(
    INTERVAL,
    prepare=_needs_smoothness,
    facts=Facts("smooth estimands", "second order", respects_transformations=True),
)
def abc(trials: Trials, level: float) -> Result:
    """The ABC interval: an analytic approximation to BCa (DiCiccio and Efron 1992).

    It uses derivatives of the estimator instead of resamples. This is the nonparametric form,
    `abcnon` in R, with z0 = Φ⁻¹(2Φ(a)Φ(-γ)), where a is the acceleration and γ is the total
    curvature.
    """
    assert trials.estimator.weighted
    expansion = trials.batch.expansion
    sigma, a = expansion.sigma, acceleration_of(expansion.effects)
    gamma = expansion.bias / sigma - expansion.curvature
    z0 = ndtri(2 * ndtr(a) * ndtr(-gamma))
    w = z0[:, None] + ndtri((1 - level) / 2) * np.array([1, -1])
    steps = w / np.maximum(1 - a[:, None] * w, 0) ** 2  # as in BCa, infinite beyond the pole
    moves = steps[:, :, None] * least_favourable(expansion.effects)[:, None]
    ends = trials.estimator.weighted(trials.samples, equal_weights(trials.samples) * (1 + moves))
    lower, upper = np.where(sigma[:, None] == 0, trials.estimate[:, None], ends).T
    undefined = ~np.isfinite(z0) & (sigma > 0)
    notes = {
        "the bias correction is not finite": undefined,
        "the estimator has no value at a limit's weights": np.isnan(lower + upper) & ~undefined,
    }
    return Result(lower, upper, notes)
