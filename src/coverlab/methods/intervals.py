"""Rules for the interval of one number, and how a user's function becomes one."""

from __future__ import annotations

from collections.abc import Callable
from typing import overload

import numpy as np

from coverlab.core.parts import Function
from coverlab.errors import NotApplicableError
from coverlab.estimands.setting import Setting
from coverlab.methods.answers import result_of
from coverlab.methods.base import Method, Prepare, Rule, RuleKind
from coverlab.methods.result import Result, joined_notes, with_checked_limits
from coverlab.trials.ranks import fewest_for_tails
from coverlab.trials.trials import Trials


class _Intervals(RuleKind):
    category, gives_limits = "method", True

    def check(self, method: Method, setting: Setting) -> None:
        setting.require_scalar() if method.user_code else setting.require_estimator()
        if "level" in method.options and not method.takes_level:
            raise NotApplicableError("its `level` must be its second argument, before the `*`")

    def users_result(self, method: Method, trials: Trials, level: float) -> Result:
        return result_of(method, trials, level)

    def finished(self, method: Method, trials: Trials, result: Result) -> Result:
        has_no_value = np.isnan(trials.estimate)
        remarks = {}
        if trials.setting.estimator:
            remarks["the estimator has no value on the sample"] = has_no_value
        remarks["the sample is constant"] = trials.batch.constant
        if method.rule.resampling and method.rule.scheme and not method.user_code:
            result = result._replace(lower=np.where(has_no_value, np.nan, result.limits[0]))
            remarks["resamples with no estimate were left out"] = trials.degenerate
            unfitted = np.isnan(trials.raw_centre) & ~has_no_value
            remarks["the model could not be fitted, or its estimand is undefined"] = unfitted
        if result.limits[0].ndim > 1:  # a user's limits for many targets, each checked on its own
            return result._replace(note=joined_notes(len(has_no_value), result.notes, remarks))
        return with_checked_limits(result, remarks)


INTERVAL = _Intervals()


@overload
def method(function: Function, /) -> Function: ...
@overload
def method(
    *,
    batched: bool = False,
    resampling: bool = True,
    resamples: int | None = None,
    cuts: bool = False,
    fewest_resamples: int = 1,
    studentized: bool = False,
    prepare: Prepare | None = None,
) -> Callable[[Function], Function]: ...
def method(
    function: Function | None = None,
    /,
    *,
    batched: bool = False,
    resampling: bool = True,
    resamples: int | None = None,
    cuts: bool = False,
    fewest_resamples: int = 1,
    studentized: bool = False,
    prepare: Prepare | None = None,
) -> Function | Callable[[Function], Function]:
    """Make `function(trial, level, *, options)` a method.

    Parameters
    ----------
    function : callable
        It returns (lower, upper), a `Fit`, or a mapping from the estimands' labels to those. Its
        keyword-only arguments become options. Without `level`, one call serves all levels.
    batched : bool
        Whether it takes many replications on a leading axis, and returns arrays.
    resampling : bool
        Whether it uses resamples, and so has the options `scheme` and `resamples`.
    resamples : int, optional
        Its default number of resamples, in place of the study's.
    cuts : bool
        Whether each tail needs a replicate, so that too few resamples for a level are refused.
    fewest_resamples : int
        Without `cuts`, the fewest resamples that it can work with.
    studentized : bool
        Whether it uses the replicates only through their pivots, so that a scheme of small
        resamples needs no rate.
    prepare : callable, optional
        `prepare(setting, **options)` runs once for each cell. It may raise `NotApplicableError`,
        or return options to use there. It also gets `scheme`, if it names that argument.

    Returns
    -------
    callable
        The same function, which a study can now name.

    Examples
    --------
    >>> import coverlab
    >>> @coverlab.method(cuts=True)
    ... def equal_tails(trial, level):
    ...     return trial.cut((1 - level) / 2, (1 - level) / 2)
    """
    fewest = fewest_for_tails if cuts else max(fewest_resamples, 1)
    rule = Rule(
        INTERVAL,
        fewest=fewest if resampling else 0,
        resamples=resamples,
        studentized=studentized,
        prepare=prepare,
    )
    return rule.of_user(function, batched)
