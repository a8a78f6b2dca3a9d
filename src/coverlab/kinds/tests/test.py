"""A hypothesis test as a part, and the decorator that declares one."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple, overload

import numpy as np

from coverlab.core.arrays import Floats
from coverlab.estimands.setting import Setting
from coverlab.methods.base import Function, Method, Prepare, Rule, defined
from coverlab.methods.guard import Guard
from coverlab.methods.limits import Notes, joined_notes
from coverlab.spec.procedures import Columns
from coverlab.trials.ranks import fewest_resamples
from coverlab.trials.trials import SharedTrials
from coverlab.usercode.calling import call, options_asked_by

LOW_LEVEL = "a test's size is 1 - level. For a size of 5%, give level 0.95."

NullTrue = bool | Callable[..., bool | None] | None


class Tested(NamedTuple):
    statistic: Floats
    p_value: Floats
    notes: Notes


@dataclass(frozen=True)
class TestRule(Rule):
    null_true: NullTrue = None
    null_hypothesis: str = ""  # in words, with $subject and $option for those
    takes_level: bool = False  # if it is calibrated for one


@dataclass(frozen=True, kw_only=True)
class HypothesisTest(Method):
    category: ClassVar[str] = "test"

    rule: TestRule

    def check(self, setting: Setting) -> None:
        """A test needs no estimand."""

    def resamples_needed(self, level: float) -> int:
        """Return the fewest with which a p-value can be as small as 1 - level."""
        return fewest_resamples(2 * level - 1) if self.rule.cuts else 0

    def null_true(self, setting: Setting) -> bool | None:
        stated, population = self.rule.null_true, setting.population
        if callable(stated):
            known = {**population.part_options, **self.options, "setting": setting}
            stated = call(f"`null_true` of {self.name}", stated, **options_asked_by(stated, known))
        return None if stated is None else bool(stated)

    def columns(self, level: float, shared: SharedTrials) -> Columns:
        if self.user_code:
            (statistic, p_value), _, raised = self._guard(shared).results()
            explained = np.any([np.zeros(len(p_value), bool), *raised.values()], axis=0)
            notes: Notes = {"the p-value is NaN": np.isnan(p_value) & ~explained, **raised}
        else:
            arguments = [level] if self.rule.takes_level else []
            statistic, p_value, notes = self.rule.function(
                self.trials(shared), *arguments, **self.options
            )
        note = joined_notes(len(p_value), notes)
        return {"statistic": statistic, "p_value": p_value, "note": note}

    def traceback(self, shared: SharedTrials) -> str | None:
        return self._guard(shared).traceback() if self.user_code else None

    def _guard(self, shared: SharedTrials) -> Guard:
        assert self.user_code
        return Guard(self.user_code, self.trials(shared), (), _fields, 2)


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
def hypothesis_test(function: Any = None, /, *, resamples: int | None = None, **traits: Any) -> Any:
    """Make `function(trial, *, options)`, which returns a p-value or SciPy's result, a test.

    `null_true` says where its null hypothesis holds: a function that names any options of the
    population and the test, or the `setting`. `null_hypothesis` states it in words, for `coverlab
    pvalue`. The other arguments are as for `coverlab.method`.
    """
    if function is None:
        return partial(hypothesis_test, resamples=resamples, **traits)
    return defined(HypothesisTest, TestRule(function, **traits), resamples, is_raw=False)


def raw_test(**traits: Any) -> Callable[[Function], Any]:
    """Declare a built-in test, which takes the raw `Trials` and returns `Tested`."""
    return lambda rule: defined(HypothesisTest, TestRule(rule, **traits), None, is_raw=True)
