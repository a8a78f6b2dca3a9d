"""How estimates of a standard error did against the true one.

Every Monte Carlo error is by the delta method: that of the mean of each replication's influence.
"""

import math

import numpy as np

from coverlab.core.arrays import Floats
from coverlab.scoring.means import (
    UNKNOWN,
    Measured,
    columns_of,
    error_of_mean,
    mean_with_error,
    spread_with_error,
)

_MEASURES = ("true_se", "mean_se", "relative_bias", "cv", "relative_rmse", "bias")
COLUMNS = (
    *(*_MEASURES, *(f"{name}_mcse" for name in _MEASURES)),
    *("median_se", "failed", "truth", "replications", "true_se_source"),
)


def score_errors(errors: Floats, true_se: Measured, bias: Measured) -> dict[str, float]:
    """Return a row of `standard_errors.csv`. A replication with no finite value has failed."""
    found = errors[np.isfinite(errors)]
    mean, finite = mean_with_error(found), math.isfinite(true_se.value)
    comparable = finite and true_se.value > 0 and found.size > 0
    return {
        **columns_of(
            true_se=true_se,
            mean_se=mean if finite else Measured(mean.value),
            relative_bias=_relative_bias(mean, true_se) if comparable else UNKNOWN,
            cv=_cv(found / mean.value) if finite and mean.value > 0 else UNKNOWN,
            relative_rmse=_relative_rmse(found, true_se) if comparable else UNKNOWN,
            bias=bias if finite else UNKNOWN,
        ),
        "median_se": float(np.median(found)) if found.size else math.nan,
        "failed": 1 - found.size / errors.size,
    }


def _relative_bias(mean: Measured, true_se: Measured) -> Measured:
    ratio = mean.value / true_se.value
    return Measured(ratio - 1, math.hypot(mean.error, ratio * true_se.error) / true_se.value)


def _cv(ratios: Floats) -> Measured:
    """`ratios` are the estimates over their mean."""
    cv, error = spread_with_error(ratios)
    if not error > 0:
        return Measured(cv, error)
    return Measured(cv, error_of_mean((ratios - 1) ** 2 / (2 * cv) - cv * ratios))


def _relative_rmse(found: Floats, true_se: Measured) -> Measured:
    ratios = found / true_se.value
    mse, error = mean_with_error((ratios - 1) ** 2)
    rmse = math.sqrt(mse)
    from_truth = np.mean(ratios * (ratios - 1)) * true_se.error / true_se.value
    return Measured(rmse, math.hypot(error / 2, from_truth) / (rmse or 1))
