"""Hypothesis tests: a user's own, tests of the number of modes, and a test of a coefficient."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Annotated, Any, overload

import numpy as np
from pydantic import Field

from coverlab.core.arrays import Floats
from coverlab.core.parts import Function
from coverlab.core.samples import Indexed, Samples, Shape
from coverlab.core.tiles import tiles
from coverlab.errors import NotApplicableError
from coverlab.estimands.setting import Setting
from coverlab.kernels.regression import count_extreme
from coverlab.kernels.smoothing import count_modes, critical_bandwidths
from coverlab.kernels.variates import normal_quantiles
from coverlab.methods.base import Facts, Method, NullTrue, Prepare, Rule, RuleKind
from coverlab.methods.guard import Guard, Rows, count_of, tabulated
from coverlab.methods.result import Result, joined_notes
from coverlab.methods.robust import ONE_CLUSTER, Restricted, needs_linear
from coverlab.schemes.base import FLOAT_MEMORY
from coverlab.schemes.clusters import WeightName
from coverlab.trials.ranks import fewest_for_tails
from coverlab.trials.trials import Trials
from coverlab.trials.view import Trial
from coverlab.usercode.calling import call_in_planning, options_asked_by

LOW_LEVEL = "a test's significance level is 1 - level. For a 5% test, give level 0.95."
Limits = tuple[float, float]
_EVERYWHERE = -math.inf, math.inf
# Hall and York's (2001) factor is the ratio of two cubics in the significance level.
_NUMERATOR, _DENOMINATOR = (0.94029, -1.59914, 0.17695, 0.48971), (1, -1.77793, 0.36162, 0.42423)
ENUMERATED = "all patterns of weights were enumerated"


class _Tests(RuleKind):
    category = "test"

    def users_result(self, method: Method, trials: Trials, level: float) -> Result:
        assert method.user_code
        calls = Guard(method.user_code, trials, (), _fields).calls()
        (statistic, p_value), _, failures, traceback = tabulated(calls, 2, (len(trials.samples),))
        explained = np.any([np.zeros(len(p_value), bool), *failures.values()], axis=0)
        notes = {"the p-value is NaN": np.isnan(p_value) & ~explained, **failures}
        return Result(statistic=statistic, p_value=p_value, notes=notes, traceback=traceback)

    def finished(self, method: Method, trials: Trials, result: Result) -> Result:
        return result._replace(note=joined_notes(len(trials.samples), result.notes))


TEST = _Tests()


def fewest_for_p_value(level: float) -> int:
    """Return the fewest resamples with which a p-value can be as small as 1 - level."""
    return fewest_for_tails(2 * level - 1)


def is_null_true(test: Method, setting: Setting) -> bool | None:
    stated = test.rule.facts.null_true
    if callable(stated):
        known = {**setting.population.part_options, **test.options, "setting": setting}
        available = f"{setting.population.name}, which offers the arguments {', '.join(known)}"
        name = f"`null_true` of {test.name} (for {available})"
        stated = call_in_planning(name, stated, **options_asked_by(stated, known))
    return None if stated is None else bool(stated)


def _fields(result: Any, rows: Rows, trial: Trial) -> tuple[Any, ...]:
    count = count_of(rows)
    statistic, p_value = getattr(result, "statistic", math.nan), getattr(result, "pvalue", result)
    if p_value is None or np.shape(p_value) != (() if count is None else (count,)):
        wanted = "a p-value" if count is None else "a p-value for each replication"
        got = "nothing" if p_value is None else f"shape {np.shape(p_value)}"
        raise TypeError(f"a test returns {wanted}, or SciPy's result; this one returned {got}")
    if isinstance(p_value, bool | np.bool_):
        raise TypeError("a test returns a p-value, and not whether it rejects")
    if (wrong := np.extract((p_value < 0) | (p_value > 1), p_value)).size:
        raise ValueError(f"the p-value {wrong[0]:g} is not between zero and one")
    statistic = statistic if np.shape(statistic) == np.shape(p_value) else math.nan
    return np.array(statistic, float)[()], np.array(p_value, float)[()]


@overload
def hypothesis_test(function: Function, /) -> Function: ...
@overload
def hypothesis_test(
    *,
    batched: bool = False,
    null_true: NullTrue = None,
    null_hypothesis: str = "",
    resampling: bool = True,
    resamples: int | None = None,
    prepare: Prepare | None = None,
) -> Callable[[Function], Function]: ...
def hypothesis_test(
    function: Function | None = None,
    /,
    *,
    batched: bool = False,
    null_true: NullTrue = None,
    null_hypothesis: str = "",
    resampling: bool = True,
    resamples: int | None = None,
    prepare: Prepare | None = None,
) -> Function | Callable[[Function], Function]:
    """Define a hypothesis test from a function that computes a p-value.

    The function has the signature `function(trial, *, options)`, where `trial` is a `Trial`. It
    returns a p-value, or an object with the attribute `pvalue` and optionally `statistic`, as
    SciPy's tests do. The test rejects if the p-value is at most 1 minus the study's `level`.
    The keyword-only arguments become options, which a study can set and vary.

    Parameters
    ----------
    function : callable, optional
        The function to decorate. Omit it to pass the other arguments, as in
        `@coverlab.hypothesis_test(batched=True)`.
    batched : bool, default False
        If True, the trial contains up to 256 replications, stacked along the first axis, and
        the function returns arrays with a result for each replication.
    null_true : bool or callable, optional
        Whether the null hypothesis is true in a cell. A function returns True, False or None
        (unknown), and its arguments are named after options of the population or the test, or
        `setting`. By default, this is unknown, and the test gets no verdict on its size.
    null_hypothesis : str, default ""
        The null hypothesis in words, which `pvalue` reports. In this text, `$subject` is
        replaced by the columns or the estimand, and `$NAME` by the value of the option `NAME`.
    resampling : bool, default True
        Whether the function uses resamples. If True, it also has the options `scheme` and
        `resamples`.
    resamples : int, optional
        The default number of resamples for this function, in place of the study's value.
    prepare : callable, optional
        A function `prepare(setting, **options)` that is called for each cell, before any sample
        is drawn. It can read `setting.n`, `setting.population.name` and `setting.estimand.name`.
        It may return a dict of options to use in that cell, or raise `NotApplicableError` to
        skip the cell. If it has an argument `scheme`, it also receives the resampling scheme.

    Returns
    -------
    callable
        The same function, which a study can now use as a test. If `function` is
        omitted, a decorator.

    See Also
    --------
    Trial : What the function receives.
    pvalue : Apply tests to your own data.

    Examples
    --------
    The size and the power of the t test:

    >>> import coverlab
    >>> from scipy import stats
    >>> @coverlab.hypothesis_test(resampling=False, null_true=lambda mean: mean == 0)
    ... def t_test(trial):
    ...     return stats.ttest_1samp(trial.sample, 0)
    >>> study = {"population": {"name": "normal", "mean": [0, 0.5]}, "n": 20, "tests": t_test}
    >>> results = coverlab.run(study, replications=200, out=None, jobs=1, quiet=True)
    >>> results.tests[["population", "null_true", "rejection"]]
             population  null_true  rejection
    0    normal(mean=0)       True      0.045
    1  normal(mean=0.5)      False      0.545
    """
    facts = Facts(null_hypothesis=null_hypothesis, null_true=null_true)
    rule = Rule(TEST, fewest=int(resampling), resamples=resamples, prepare=prepare, facts=facts)
    return rule.of_user(function, batched)


def _prepare(setting: Setting, *, within: Limits = _EVERYWHERE, **_: Any) -> None:
    if (shape := setting.population.shape) is not Shape.VECTOR:
        raise NotApplicableError(f"it needs {Shape.VECTOR.value}, not {shape.value}")
    if within[0] >= within[1]:
        raise NotApplicableError("`within` must be a lower limit followed by an upper limit")


def _has_few_modes(setting: Setting, modes: int = 1, within: Limits = _EVERYWHERE) -> bool | None:
    if (places := setting.population.true_modes()) is None:
        return None
    return bool(np.count_nonzero((places >= within[0]) & (places <= within[1])) <= modes)


def _test_of_modes(null_hypothesis: str) -> Rule:
    facts = Facts(null_hypothesis=null_hypothesis, null_true=_has_few_modes)
    return Rule(TEST, fewest=fewest_for_p_value, scheme=None, prepare=_prepare, facts=facts)


@_test_of_modes("the density of $subject has at most $modes mode(s)")
def silverman(trials: Trials, *, modes: Annotated[int, Field(ge=1)] = 1) -> Result:
    """Tests whether the density has at most the given number of `modes` (Silverman 1981).

    The statistic is the smallest bandwidth at which the kernel density estimate has at most that
    many modes. Resamples are drawn from this estimate, rescaled to the variance of the sample. The
    test is conservative.
    """
    return _by_critical_bandwidth(trials, modes, _EVERYWHERE, 1.0)


@_test_of_modes("the density of $subject has at most one mode within $within")
def hall_york(trials: Trials, level: float, *, within: Limits) -> Result:
    """The calibrated Silverman test for one mode `within` two limits (Hall and York 2001).

    The modes of the resamples are counted at a larger bandwidth, which depends on the significance
    level. The p-value is therefore valid only for that level.
    """
    factor = np.polyval(_NUMERATOR, 1 - level) / np.polyval(_DENOMINATOR, 1 - level)
    return _by_critical_bandwidth(trials, 1, within, float(factor))


def _by_critical_bandwidth(trials: Trials, modes: int, within: Limits, factor: float) -> Result:
    values, (low, high) = np.sort(trials.samples.values), map(float, within)
    critical = trials.once((modes, within), lambda: critical_bandwidths(values, modes, low, high))
    more = np.zeros(len(values))
    for rows, span in tiles(len(values), trials.count, FLOAT_MEMORY * trials.n):
        drawn = _smoothed(trials, values[rows], critical[rows], rows, span)
        counts = count_modes(drawn, np.repeat(factor * critical[rows], len(span)), low, high)
        more[rows] += np.count_nonzero(counts.reshape(-1, len(span)) > modes, axis=1)
    is_coarse = (critical > 0) & (critical < list(map(_rounding_step, values)))
    p_value = np.where((critical > 0) & ~is_coarse, (1 + more) / (trials.count + 1), 1.0)
    empty = np.asarray(~((values >= low) & (values <= high)).any(axis=1))
    notes = {"no value lies `within` the limits": empty}
    notes["no bandwidth gives more modes"] = (critical == 0) & ~empty
    notes["the data are rounded too coarsely to show more modes"] = is_coarse & ~empty
    return Result(statistic=critical, p_value=np.where(empty, np.nan, p_value), notes=notes)


def _rounding_step(values: Floats) -> float:
    """Return the gap between repeated values, or 0 unless most values are repeated.

    At a bandwidth below this gap, every repeated value is a mode.
    """
    points, counts = np.unique(values, return_counts=True)
    points, counts = points[counts > 1], counts[counts > 1]
    if len(points) < 2 or 2 * counts.sum() < len(values):
        return 0.0
    gaps = np.diff(points, prepend=-np.inf, append=np.inf)
    nearest = np.repeat(np.minimum(gaps[:-1], gaps[1:]), counts)
    return float(np.quantile(nearest, 0.9, method="lower"))  # steps are uneven on a log scale


def _smoothed(trials: Trials, values: Floats, widths: Floats, rows: slice, span: range) -> Floats:
    """Return sorted resamples from each sample's density estimate, with the sample's variance."""
    streams, (count, n) = trials.batch.streams("modes")[rows], values.shape
    picked = Indexed(Samples.of(values), (streams.child(0).indices(span, n, n),)).as_samples()
    noise = normal_quantiles(streams.child(1).uniforms(span, n)).reshape(count, -1)
    mean, sd, h = values.mean(1, keepdims=True), values.std(1, keepdims=True), widths[:, None]
    shrink = sd / np.where(sd > 0, np.hypot(sd, h), 1)
    drawn = mean + shrink * (picked.values.reshape(count, -1) - mean + h * noise)
    return np.sort(drawn.reshape(-1, n))


def _has_true_value(setting: Setting, value: float) -> bool | None:
    truth = setting.exact_truth()
    return None if truth is None else truth == value


@Rule(
    TEST,
    fewest=fewest_for_p_value,
    scheme=None,
    takes_rows=True,
    prepare=needs_linear,
    facts=Facts(null_hypothesis="the $subject is $value", null_true=_has_true_value),
)
def wild_restricted(
    trials: Trials, *, value: float = 0.0, weights: WeightName | None = None
) -> Result:
    """The restricted wild bootstrap test of whether the estimand equals `value`.

    The interval method of the same name inverts this test. The statistic is t, with the HC0 or CR0
    standard error.
    """
    wild = trials.once(("restricted", weights), lambda: Restricted(trials, weights))
    distances = np.where(wild.failed, np.nan, trials.estimate - value)
    counts = np.array(list(map(count_extreme, wild.terms, wild.errors, distances)))
    p_values = np.where(wild.failed, np.nan, (counts + wild.added) / wild.total)
    notes = {ONE_CLUSTER: wild.failed, ENUMERATED: ~wild.failed & (not wild.added)}
    return Result(statistic=distances / wild.errors, p_value=p_values, notes=notes)
