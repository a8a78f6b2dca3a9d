"""Rules for a p-value, and `@coverlab.hypothesis_test`, which declares a user's."""

import math
from collections.abc import Callable
from typing import Any, overload

import numpy as np

from coverlab.core.parts import Function
from coverlab.estimands.setting import Setting
from coverlab.methods.base import Facts, Method, NullTrue, Prepare, Rule, RuleKind
from coverlab.methods.guard import Guard, Returned
from coverlab.methods.result import Result, joined_notes
from coverlab.trials.ranks import fewest_for_tails
from coverlab.trials.trials import Trials
from coverlab.usercode.calling import UserFunction, call, options_asked_by

LOW_LEVEL = "a test's size is 1 - level. For a size of 5%, give level 0.95."


class _Tests(RuleKind):
    category = "test"

    def guard(self, code: UserFunction, trials: Trials, level: float) -> Guard:
        return Guard(code, trials, (), _fields, 2, _read)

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
        stated = call(f"`null_true` of {test.name}", stated, **options_asked_by(stated, known))
    return None if stated is None else bool(stated)


def _read(returned: Returned) -> Result:
    (statistic, p_value), _, raised = returned
    explained = np.any([np.zeros(len(p_value), bool), *raised.values()], axis=0)
    notes = {"the p-value is NaN": np.isnan(p_value) & ~explained, **raised}
    return Result(statistic=statistic, p_value=p_value, notes=notes)


def _fields(result: Any, count: int | None) -> tuple[Any, ...]:
    statistic, p_value = getattr(result, "statistic", math.nan), getattr(result, "pvalue", result)
    if p_value is None or np.shape(p_value) != (() if count is None else (count,)):
        wanted = "a p-value" if count is None else "a p-value for each replication"
        got = "nothing" if p_value is None else f"shape {np.shape(p_value)}"
        raise TypeError(f"a test returns {wanted}, or SciPy's result; this one returned {got}")
    if isinstance(p_value, bool | np.bool_):
        raise TypeError("a test returns a p-value, and not whether it rejects")
    if (wrong := np.extract((p_value < 0) | (p_value > 1), p_value)).size:
        raise ValueError(f"the p-value {wrong[0]:g} is not between zero and one")
    return statistic if np.shape(statistic) == np.shape(p_value) else math.nan, p_value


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
    function: Any = None,
    /,
    *,
    batched: bool = False,
    null_true: NullTrue = None,
    null_hypothesis: str = "",
    resampling: bool = True,
    resamples: int | None = None,
    prepare: Prepare | None = None,
) -> Any:
    """Make `function(trial, *, options)` a hypothesis test.

    Parameters
    ----------
    function : callable
        It returns a p-value, or SciPy's result. Its keyword-only arguments become options.
    null_true : bool or callable, optional
        Where its null hypothesis holds. A function may name any options of the population and of
        the test, and `setting`.
    null_hypothesis : str
        That hypothesis in words, for `coverlab pvalue`.
    batched, resampling, resamples, prepare
        As for `method`.

    Returns
    -------
    callable
        The same function, which a study can now name.

    Examples
    --------
    >>> import coverlab
    >>> from scipy import stats
    >>> @coverlab.hypothesis_test(resampling=False, null_true=lambda mean: mean == 0)
    ... def t_test(trial):
    ...     return stats.ttest_1samp(trial.sample, 0)
    """
    facts = Facts(null_hypothesis=null_hypothesis, null_true=null_true)
    rule = Rule(TEST, fewest=int(resampling), resamples=resamples, prepare=prepare, facts=facts)
    return rule.of_user(function, batched)
