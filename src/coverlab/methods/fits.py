"""`coverlab.Fit`, and the checks that are applied to many fits at once."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri, stdtrit

from coverlab.core.arrays import Flags, Floats


class Fit(NamedTuple):
    """A method's own estimate, with its standard error or interval.

    A method returns a `Fit` in place of `(lower, upper)` to have its estimate and standard error
    scored too. In a batched method, each number is an array with a value for each replication.
    If there are many targets, each number is an array with a value for each target, or one
    number for all targets.

    Parameters
    ----------
    estimate : float or array_like
        The estimate. It may be NaN if limits are given, and the limits are then still scored.
    se : float or array_like, optional
        The standard error of the estimate. Without limits, the interval is the estimate plus or
        minus a normal or t quantile times `se`.
    df : float or array_like, optional
        The degrees of freedom of the t quantile. By default, the normal quantile is used.
    lower, upper : float or array_like, optional
        The confidence limits. If only one is given, the interval is unbounded on the other side.
    p_value : float or array_like, optional
        The two-sided p-value for the study's `null_value`.
    empty : bool or array_like, default False
        Whether the confidence set is empty. An empty set covers no value and rejects every value.
    interval : callable, optional
        A function `interval(level)` that returns `(lower, upper)`, in place of `lower` and
        `upper`. It is called for each two-sided level that the study needs, immediately after
        the method returns.
    extras : mapping of str to float, optional
        Other numbers to record, such as a stopping time. The mean of each becomes a measure.

    See Also
    --------
    method : Define a method.

    Examples
    --------
    A t interval, from an estimate and its standard error:

    >>> import coverlab
    >>> import numpy as np
    >>> @coverlab.method(resampling=False)
    ... def with_t(trial):
    ...     x = trial.sample
    ...     return coverlab.Fit(x.mean(), se=x.std(ddof=1) / len(x) ** 0.5, df=len(x) - 1)

    A credible interval, for which one set of posterior draws serves all levels:

    >>> @coverlab.method(resampling=False)
    ... def posterior(trial):
    ...     x = trial.sample
    ...     draws = trial.rng.normal(x.mean(), len(x) ** -0.5, size=1000)
    ...     def limits(level):
    ...         return np.quantile(draws, [(1 - level) / 2, (1 + level) / 2])
    ...     return coverlab.Fit(draws.mean(), interval=limits)
    >>> study = {"population": "normal", "n": 10, "estimand": "mean",
    ...          "methods": [with_t, posterior], "level": [0.8, 0.95]}
    >>> results = coverlab.run(study, replications=200, out=None, jobs=1, quiet=True)
    >>> results.summary[["method", "level", "coverage", "bias"]].round(3)
          method  level  coverage   bias
    0     with_t   0.80     0.835 -0.017
    1     with_t   0.95     0.980 -0.017
    2  posterior   0.80     0.865 -0.016
    3  posterior   0.95     0.960 -0.016
    """

    estimate: ArrayLike
    se: ArrayLike | None = None
    df: ArrayLike | None = None
    lower: ArrayLike | None = None
    upper: ArrayLike | None = None
    p_value: ArrayLike | None = None
    empty: ArrayLike = False
    interval: Callable[[float], tuple[ArrayLike, ArrayLike] | ArrayLike] | None = None
    extras: Mapping[str, ArrayLike] | None = None


class FitArrays(NamedTuple):
    """The numeric fields of many fits, in the order of `Fit`: their values, or flags for them."""

    estimate: NDArray[Any]
    se: NDArray[Any]
    df: NDArray[Any]
    lower: NDArray[Any]
    upper: NDArray[Any]
    p_value: NDArray[Any]
    empty: NDArray[Any]


FIELDS = FitArrays._fields


class CheckedFits(NamedTuple):
    """Checked fits, one per replication. Every value of a failed fit is NaN."""

    columns: dict[str, Any]  # lower, upper, estimate, se, p_value and empty
    notes: Mapping[str, Flags]  # why each fit failed or is incomplete


def checked_fits(values: Floats, given: Flags, level: float | Floats) -> CheckedFits:
    """`values` has a row for each of the FIELDS, and `given` marks the values that are not None."""
    fit, has = FitArrays(*values), FitArrays(*given)
    has_limit, tail = has.lower | has.upper, (1 - level) / 2
    with np.errstate(all="ignore"):
        critical = np.ones(values.shape[1:]) * ndtri(tail)
        finite = has.df & (fit.df > 0) & (fit.df < np.inf)
        # Student's quantile is slow, and df usually has few distinct values.
        pairs, places = np.unique((fit.df + 1j * tail)[finite], return_inverse=True)
        critical[finite] = stdtrit(pairs.real, pairs.imag)[places]
        lower = np.where(
            has_limit, np.where(has.lower, fit.lower, -np.inf), fit.estimate + critical * fit.se
        )
        upper = np.where(
            has_limit, np.where(has.upper, fit.upper, np.inf), fit.estimate - critical * fit.se
        )
    empty = fit.empty > 0
    has_set = has_limit | empty
    bad_p_value = has.p_value & ~((fit.p_value >= 0) & (fit.p_value <= 1))
    # These flaws make a fit fail only if its interval depends on them.
    flaws = {
        "the estimate is not a finite number": has.estimate & ~np.isfinite(fit.estimate),
        "the standard error is negative": fit.se < 0,
        "the standard error is NaN": has.se & ~has_set & np.isnan(fit.se),
        "the degrees of freedom are not positive": has.df & ~(fit.df > 0),
        "the p-value is not between 0 and 1": bad_p_value,
    }
    faults = {
        "a limit is NaN": has_limit & ~empty & (np.isnan(lower) | np.isnan(upper)),
        "the limits are reversed": has_limit & ~empty & (lower > upper),
    }
    failed = np.any(list(faults.values()), axis=0) | (
        np.any(list(flaws.values()), axis=0) & ~has_set
    )
    columns = {
        "lower": np.where(failed | empty, np.nan, lower),
        "upper": np.where(failed | empty, np.nan, upper),
        "estimate": np.where(failed, np.nan, fit.estimate),
        "se": np.where(failed | (fit.se < 0), np.nan, fit.se),
        "p_value": np.where(failed | bad_p_value, np.nan, fit.p_value),
        "empty": empty,
    }
    return CheckedFits(columns, flaws | faults | {"the confidence set is empty": empty})
