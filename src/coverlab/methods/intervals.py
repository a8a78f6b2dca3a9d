"""Rules that give an interval for one number, and the decorator `@coverlab.method`."""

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
        if result.limits[0].ndim > 1:  # a user's limits for many targets are checked separately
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
    """Define a method from a function that computes a confidence interval.

    The function has the signature `function(trial, level, *, options)`, where `trial` is a
    `Trial` and `level` is the two-sided confidence level. It returns `(lower, upper)`, a `Fit`,
    or a mapping from the estimands' labels to such results. A function without the argument
    `level` is called once for all levels, and should return a `Fit` with `se` or `interval`.
    The keyword-only arguments become options, which a study can set and vary.

    If the function raises an exception, or returns NaN or reversed limits, the replication
    counts as a failure.

    Parameters
    ----------
    function : callable, optional
        The function to decorate. Omit it to pass the other arguments, as in
        `@coverlab.method(batched=True)`.
    batched : bool, default False
        If True, the trial contains up to 256 replications, stacked along the first axis, and
        the function returns arrays with a result for each replication.
    resampling : bool, default True
        Whether the function uses resamples. If True, it also has the options `scheme` and
        `resamples`.
    resamples : int, optional
        The default number of resamples for this function, in place of the study's value.
    cuts : bool, default False
        Whether the limits are quantiles of the replicates, so that each tail needs at least one
        replicate. If True, a study with too few resamples for its level is refused.
    fewest_resamples : int, default 1
        The smallest number of resamples that the function accepts. Ignored if `cuts` is True.
    studentized : bool, default False
        Whether the function uses the replicates only through their studentised pivots. If True,
        the schemes "m_out_of_n" and "subsampling" need no `rate`.
    prepare : callable, optional
        A function `prepare(setting, **options)` that is called for each cell, before any sample
        is drawn. It can read `setting.n`, `setting.population.name` and `setting.estimand.name`.
        It may return a dict of options to use in that cell, or raise `NotApplicableError` to
        skip the cell. If it has an argument `scheme`, it also receives the resampling scheme.

    Returns
    -------
    callable
        The same function, which a study can now use as a method. If `function` is
        omitted, a decorator.

    See Also
    --------
    Trial : What the function receives.
    Fit : An estimate with its standard error or interval.
    band : Define a simultaneous band.
    hypothesis_test : Define a hypothesis test.

    Examples
    --------
    A percentile interval that is stretched by a factor, which the study varies:

    >>> import coverlab
    >>> @coverlab.method(cuts=True)
    ... def stretched(trial, level, *, factor=1.0):
    ...     lower, upper = trial.cut((1 - level) / 2, (1 - level) / 2)
    ...     centre = trial.estimate
    ...     return centre + factor * (lower - centre), centre + factor * (upper - centre)
    >>> study = {"population": "exponential", "n": 10, "estimand": "mean",
    ...          "methods": {"name": stretched, "factor": [1, 1.5]}}
    >>> results = coverlab.run(study, replications=200, out=None, jobs=1, quiet=True)
    >>> results.summary[["method", "coverage"]]
                      method  coverage
    0    stretched(factor=1)     0.820
    1  stretched(factor=1.5)     0.925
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
