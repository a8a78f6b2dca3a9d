"""A method's own estimate with its interval, and the checks of many of them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri, stdtrit

from coverlab.core.arrays import Flags, Floats


class Fit(NamedTuple):
    """What a method returns if it has an estimate of its own. A batched one gives arrays.

    For many targets, each number is an array with a value for each target, or one number for all.

    Parameters
    ----------
    estimate : float
        The method's estimate. It may be NaN if there are limits, which are then still scored.
    se : float, optional
        Its standard error. Without limits, the interval is estimate ± t × se.
    df : float, optional
        The degrees of freedom of t. Without them, the normal quantile is used.
    lower, upper : float, optional
        The limits. With only one, the interval is unbounded on the other side.
    p_value : float, optional
        The two-sided p-value for the study's `null_value`.
    empty : bool
        Whether the confidence set is empty. It then covers nothing and rejects every value.
    interval : callable, optional
        In place of `lower` and `upper`: `interval(level)` returns them. It is called for each
        two-sided level that the study needs, as soon as the method has returned.
    extras : mapping, optional
        Further numbers by name, such as a stopping time. The mean of each is a measure.

    Examples
    --------
    >>> import coverlab
    >>> @coverlab.method(resampling=False)
    ... def with_t(trial, level):
    ...     x = trial.sample
    ...     return coverlab.Fit(x.mean(), se=x.std(ddof=1) / len(x) ** 0.5, df=len(x) - 1)

    A method with no `level` is called once for all levels, and may name several parameters:

    >>> import numpy as np
    >>> @coverlab.method(resampling=False)
    ... def posterior(trial):
    ...     draws = trial.rng.normal(trial.sample.mean(), len(trial.sample) ** -0.5, size=1000)
    ...     def limits(level):
    ...         return np.quantile(draws, [(1 - level) / 2, (1 + level) / 2])
    ...     return {"mu": coverlab.Fit(draws.mean(), interval=limits, extras={"draws": 1000})}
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
    """Checked fits, one per replication. All of a failed one is NaN."""

    columns: dict[str, Any]  # lower, upper, estimate, se, p_value and empty
    notes: Mapping[str, Flags]  # why each failed, or lacks something


def checked_fits(values: Floats, given: Flags, level: float | Floats) -> CheckedFits:
    """`values` has a row for each of the FIELDS, and `given` says which of them were not None."""
    fit, has = FitArrays(*values), FitArrays(*given)
    has_limit, tail = has.lower | has.upper, (1 - level) / 2
    with np.errstate(all="ignore"):
        critical = np.ones(values.shape[1:]) * ndtri(tail)
        finite = has.df & (fit.df > 0) & (fit.df < np.inf)
        # Few values of df recur, and Student's quantile is slow.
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
    # These fail a fit only if its interval depends on them.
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
