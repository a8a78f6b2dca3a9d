"""A simultaneous band as a part, and the decorator that declares one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self, overload

import numpy as np

from coverlab.core import caps
from coverlab.core.arrays import Floats
from coverlab.errors import NotApplicableError
from coverlab.estimands.vectors import Cdf, Fitted, VectorEstimand
from coverlab.kinds.bands.curves import BandTrial, Curves
from coverlab.methods.base import Function, Method, Prepare, Rule, defined
from coverlab.methods.guard import Guard
from coverlab.methods.limits import Intervals, joined_notes
from coverlab.schemes.base import Need, Scheme
from coverlab.schemes.residuals import NoiseScheme
from coverlab.schemes.setting import Setting
from coverlab.trials.trials import SharedTrials, Trials

_LEFT_OUT = "resamples that lack a component were left out"
_TOO_FEW = "too few resamples have every component, as when a local fit has too few neighbours"


def components_in(setting: Setting) -> int:
    """Return how many limits a band has on each side. For a cdf, one for each step."""
    return setting.n + 1 if isinstance(setting.estimand, Cdf) else len(setting.estimand.components)


@dataclass(frozen=True, kw_only=True)
class Band(Method):
    category: ClassVar[str] = "band"

    def check(self, setting: Setting) -> None:
        if not isinstance(setting.estimand, VectorEstimand):
            raise NotApplicableError(
                f"a band is for a vector, such as curve, coefficients or cdf, and "
                f"{setting.estimand.name} is one number, which takes `methods`"
            )

    def prepare(self, setting: Setting, resamples: int) -> Self:
        found = super().prepare(setting, resamples)
        if (found.resamples or 0) * components_in(setting) > caps.PRODUCTS:
            raise NotApplicableError(
                f"its resamples times {components_in(setting):,} components are over the limit of "
                f"{caps.PRODUCTS:,}"
            )
        return found

    def scheme_for(self, setting: Setting) -> Scheme:
        if self.scheme.takes_units:
            raise NotApplicableError("no band resamples clusters")
        vector = setting.estimand
        if isinstance(vector, Cdf):
            self.scheme.require(Need.IID)
        if not isinstance(self.scheme, NoiseScheme):
            return self.scheme.prepare(Setting(setting.population, setting.n, vector.components[0]))
        if not isinstance(vector, Fitted):
            raise NotApplicableError(f"{self.scheme.name} needs the residuals of a built-in fit")
        return self.scheme

    def intervals(self, trials: Trials, level: float) -> Intervals:
        """The limits are (replications, components). If any is missing, all of that band's are."""
        curves = Curves(trials)
        with np.errstate(all="ignore"):
            notes = {"the estimator lacks a component on the sample": _any_nan(curves.estimate)}
            if self.user_code:
                values, _, raised = self._guard(trials, level).results()
                (lower, upper), notes = np.split(values.T, 2, axis=1), notes | raised
            else:
                lower, upper = self.rule.function(curves, level, **self.options)
                lower = np.where(_any_nan(curves.estimate)[:, None], np.nan, lower)
                if self.rule.resampling and self.options.get("se") != "classical":
                    notes[_LEFT_OUT] = curves.left_out & ~_any_nan(lower)
                    notes[_TOO_FEW] = curves.left_out & _any_nan(lower)
        missing, reversed_ = _any_nan(lower) | _any_nan(upper), (lower > upper).any(axis=1)
        unexplained = missing & ~np.any(list(notes.values()), axis=0)
        faults = {"a limit is NaN": unexplained, "the limits are reversed": reversed_}
        lower, upper = (np.where((missing | reversed_)[:, None], np.nan, x) for x in (lower, upper))
        return Intervals(lower, upper, joined_notes(len(lower), faults, notes), {})

    def traceback(self, level: float, shared: SharedTrials) -> str | None:
        return self._guard(self.trials(shared), level).traceback() if self.user_code else None

    def _guard(self, trials: Trials, level: float) -> Guard:
        assert self.user_code
        size = Curves(trials).estimate.shape[1]
        return Guard(self.user_code, trials, (level,), partial(_fields, size), 2 * size, BandTrial)


def _any_nan(values: Floats) -> Any:
    return np.isnan(values).any(axis=1)


def _fields(size: int, result: Any, count: int | None) -> tuple[Any, ...]:
    limits, wanted = np.array(result, float), (2, size) if count is None else (2, count, size)
    if limits.shape != wanted:
        raise TypeError(
            f"a band returns (lower, upper), each with a value for every component: shape "
            f"{wanted}. This one returned shape {limits.shape}"
        )
    return (*limits[0].T, *limits[1].T)


@overload
def band(function: Function, /) -> Function: ...
@overload
def band(
    *,
    batched: bool = False,
    resampling: bool = True,
    resamples: int | None = None,
    prepare: Prepare | None = None,
) -> Callable[[Function], Function]: ...
def band(function: Any = None, /, *, resamples: int | None = None, **traits: Any) -> Any:
    """Make `function(trial, level, *, options)`, which returns two arrays of limits, a band.

    The trial's `estimate`, `se` and `replicates` have a last axis of components. The arguments are
    as for `coverlab.method`.
    """
    if function is None:
        return partial(band, resamples=resamples, **traits)
    return defined(Band, Rule(function, **traits), resamples, is_raw=False)
