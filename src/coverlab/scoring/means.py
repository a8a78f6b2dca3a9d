"""Means and standard deviations over replications, and the measures of an estimator.

Those measures follow Morris, White and Crowther (2019). Monte Carlo errors are by the delta method,
so they hold for skewed estimates too.
"""

import math
from typing import NamedTuple

import numpy as np

from coverlab.core.arrays import Floats


class Measured(NamedTuple):
    value: float
    error: float = math.nan  # where there is none


UNKNOWN = Measured(math.nan)
FEWEST_TO_JUDGE = 100  # replications needed to tell whether a few of them dominate
_FEW = 10


def columns_of(**measures: Measured) -> dict[str, float]:
    """Return the values by name, and their `_mcse` columns."""
    values = {name: float(each.value) for name, each in measures.items()}
    return values | {f"{name}_mcse": float(each.error) for name, each in measures.items()}


def error_of_mean(values: Floats) -> float:
    with np.errstate(invalid="ignore", over="ignore"):
        return float(values.std(ddof=1)) / math.sqrt(values.size) if values.size > 1 else math.nan


def mean_with_error(values: Floats) -> Measured:
    """Return the mean. Its error is NaN if a few extreme values dominate it."""
    with np.errstate(invalid="ignore", over="ignore"):
        mean = float(values.mean()) if values.size else math.nan
    return Measured(mean, math.nan if is_dominated(values) else error_of_mean(values))


def is_dominated(values: Floats) -> bool:
    """Whether a few values make most of the variance, and 1% of them a third of the total."""
    if not (few := values.size // FEWEST_TO_JUDGE):
        return False
    with np.errstate(all="ignore"):
        squares = (values - values.mean()) ** 2
        if not np.sum((squares / squares.sum()) ** 2) > 1 / _FEW:
            return False
        sizes = np.sort(np.abs(values))
        return bool(sizes[-few:].sum() > sizes.sum() / 3)


def spread_of(values: Floats) -> Measured:
    """Return the standard deviation of the finite values, with its error by the delta method."""
    values = values[np.isfinite(values)]
    if values.size < 2:
        return UNKNOWN
    shifted = values - values[0]  # so that equal values give exactly 0
    sd = float(shifted.std(ddof=1))
    squares = ((shifted - shifted.mean()) / (sd or 1)) ** 2
    return Measured(sd, sd * error_of_mean(squares) / 2)


def spread_with_error(values: Floats) -> Measured:
    """Like `spread_of`, but the error is NaN if a few extreme values dominate it."""
    spread, values = spread_of(values), values[np.isfinite(values)]
    is_erratic = values.size > 1 and is_dominated(standardised_squares(values))
    return Measured(spread.value) if is_erratic else spread


def standardised_squares(values: Floats) -> Floats:
    """Return each value's influence on the log of their variance, up to a constant."""
    squares = (values - values.mean()) ** 2
    return np.asarray(squares / (squares.mean() or 1))


def of_estimates(
    estimates: Floats, errors: Floats, truth: float, truth_error: float = 0.0
) -> dict[str, Measured]:
    """Return the measures of some finite estimates. `errors` are the estimates minus the truth."""
    with np.errstate(over="ignore"):
        bias, error = mean_with_error(errors)
        error = math.hypot(error, truth_error)
        return {
            "bias": Measured(bias, error),
            "relative_bias": Measured(bias / truth, error / abs(truth)) if truth else UNKNOWN,
            "empirical_se": spread_with_error(estimates),
            "mse": mean_with_error(errors**2),
        }


def of_standard_errors(estimates: Floats, errors: Floats) -> dict[str, Measured]:
    """Return the root mean square of the standard errors, and its relative error."""
    if errors.size < 2:
        return {"model_se": UNKNOWN, "model_se_error": UNKNOWN}
    with np.errstate(all="ignore"):
        variances, squares = errors**2, standardised_squares(estimates)
        mean, error = mean_with_error(variances)
        model, empirical = math.sqrt(mean), spread_of(estimates).value
        ratio = model / empirical if empirical else math.nan
        # A skewed estimate and its standard error move together, which steadies their ratio.
        relative = error_of_mean(variances / (mean or 1) - squares) / 2
        is_trusted = not (math.isnan(error) or is_dominated(squares))
    return {
        "model_se": Measured(model, error / (2 * model) if model else 0.0),
        "model_se_error": Measured(ratio - 1, ratio * relative if is_trusted else math.nan),
    }
