"""What a user's method returns, as limits."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from coverlab.methods.fit import Fit, checked_fits
from coverlab.methods.guard import Guard
from coverlab.methods.limits import Limits
from coverlab.trials.trials import Trials
from coverlab.usercode.calling import UserFunction


def guard_of(code: UserFunction, trials: Trials, level: float) -> Guard:
    return Guard(code, trials, (level,), _fields, len(Fit._fields))


def guarded_limits(code: UserFunction, trials: Trials, level: float) -> Limits:
    values, given, raised = guard_of(code, trials, level).results()
    columns, notes = checked_fits(values, given, level)
    return Limits(columns.pop("lower"), columns.pop("upper"), {**notes, **raised}, columns)


def _fields(result: Any, count: int | None) -> tuple[Any, ...]:
    """Return a Fit's fields as numbers, or as arrays for a `count` of replications."""
    if not isinstance(result, Fit):
        if count is None and type(result) is tuple and len(result) == 2:
            lower, upper = result
            if isinstance(lower, float) and isinstance(upper, float):  # the usual, at once
                return None, None, None, lower, upper, None, None
        limits = np.array(None if isinstance(result, Mapping) else result, dtype=float)
        if limits.shape != ((2,) if count is None else (2, count)):
            wanted = "two arrays with a value for each replication" if count else "two numbers"
            got = "nothing" if result is None else f"shape {limits.shape}"
            got = "a mapping" if isinstance(result, Mapping) else got
            raise TypeError(
                f"a method returns (lower, upper), {wanted}, or a coverlab.Fit; this one "
                f"returned {got}"
            )
        return None, None, None, *limits, None, None
    if result.estimate is None:
        raise TypeError("a coverlab.Fit needs an estimate. Give NaN if there is none")
    if count is None:
        return tuple([None if x is None else float(x) for x in result])
    arrays = (x if x is None else np.broadcast_to(np.asarray(x, float), count) for x in result)
    return tuple(arrays)
