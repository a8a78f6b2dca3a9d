"""How estimates and their standard errors did (Morris, White and Crowther 2019).

Monte Carlo errors are by the delta method, so they hold for skewed estimates too.
"""

import math

import numpy as np

from coverlab.core.arrays import Floats
from coverlab.scoring.means import (
    UNKNOWN,
    Measured,
    error_of_mean,
    is_dominated,
    mean_with_error,
    spread_of,
    spread_with_error,
    standardised_squares,
)


def of_estimates(estimates: Floats, truth: float, truth_error: float = 0.0) -> dict[str, Measured]:
    """Return the measures of some finite estimates."""
    with np.errstate(over="ignore"):
        bias, error = mean_with_error(estimates - truth)
        error = math.hypot(error, truth_error)
        return {
            "bias": Measured(bias, error),
            "relative_bias": Measured(bias / truth, error / abs(truth)) if truth else UNKNOWN,
            "empirical_se": spread_with_error(estimates),
            "mse": mean_with_error((estimates - truth) ** 2),
        }


def of_standard_errors(estimates: Floats, errors: Floats) -> dict[str, Measured]:
    """Return the root mean square of the standard errors, and how far that is from the real one."""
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
