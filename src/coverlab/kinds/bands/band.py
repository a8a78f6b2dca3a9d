"""A simultaneous band as a part, and the bootstrap of a vector that it is built from."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar, Generic, Self, TypeVar, overload

import numpy as np

from coverlab.core import caps
from coverlab.core.arrays import Flags, Floats, Ints, read_only, whole_part
from coverlab.core.samples import Resamples
from coverlab.core.tiles import tiles
from coverlab.errors import NotApplicableError
from coverlab.estimands.setting import Setting
from coverlab.estimands.vectors import Cdf, Fitted, VectorEstimand, as_vector
from coverlab.kernels.summaries import standard_deviations
from coverlab.kernels.sums import weighted_sums
from coverlab.methods.base import Function, Method, Prepare, Rule, defined
from coverlab.methods.guard import Guard
from coverlab.methods.limits import Intervals, joined_notes
from coverlab.schemes.base import FLOAT_ROOM, Need, Scheme
from coverlab.schemes.residuals import NoiseScheme, rescaled
from coverlab.trials.trials import SharedTrials, Trials
from coverlab.trials.view import Trial

_LEAST_DF = 1e-6  # a fit that leaves its residuals fewer says nothing of the noise

T = TypeVar("T")
_LEFT_OUT = "resamples that lack a component were left out"
_TOO_FEW = "too few resamples have every component, as when a local fit has too few neighbours"


@dataclass(frozen=True)
class _Shared(Generic[T]):
    """A property that the trials keep. Were they to keep the curves, neither would be freed."""

    compute: Callable[["Curves"], T]

    def __get__(self, curves: "Curves", _: type) -> T:
        return curves.trials.once(self, lambda: self.compute(curves))


@dataclass(frozen=True)
class Curves:
    """Arrays are (replications, components), and then resamples. All bands share them."""

    trials: Trials

    @property
    def vector(self) -> VectorEstimand:
        assert isinstance(self.trials.setting.estimand, VectorEstimand)
        return self.trials.setting.estimand

    @property
    def regression(self) -> Fitted:
        assert isinstance(self.vector, Fitted)
        return self.vector

    @_Shared
    def estimate(self) -> Floats:
        return self.vector.values(self.trials.samples)

    @_Shared
    def deviations(self) -> Floats:
        """The scaled t* - centre. A resample that lacks any component is NaN in all of them."""
        trials = self.trials
        if isinstance(trials.scheme, NoiseScheme):
            return self._of_noise(trials.scheme)
        found = trials.resampling().vectors(self._replicates, self.estimate.shape[1])
        settings = map(trials.setting.with_estimand, self.vector.components)
        centres = [trials.scheme.centre(trials.fitted, each) for each in settings]
        own = [each for each in centres if each is not None]
        found -= (np.transpose(own) if own else self.estimate)[:, :, None]
        found *= np.where(np.isnan(found).any(axis=1, keepdims=True), np.nan, trials.scale)
        return found

    def _replicates(self, resamples: Resamples) -> Floats:
        if (found := self.vector.jointly(resamples)) is not None:
            return found
        evaluate = self.trials.scheme.evaluate
        return self.vector.stacked(lambda each: evaluate(each.estimator, resamples, False).values)

    @_Shared
    def sensitivities(self) -> Floats:
        return self.regression.sensitivities(self.trials.samples)

    @_Shared
    def _residuals(self) -> tuple[Floats, Floats]:
        """Each with its variance over that of the noise."""
        fit, samples = self.regression.first, self.trials.samples
        fitted, slack = fit.estimator.smoothed(samples)
        interpolates = slack.sum(axis=1, keepdims=True) < _LEAST_DF
        return np.where(interpolates, np.nan, fit.rows(samples)[:, :, -1] - fitted), slack

    def _of_noise(self, scheme: NoiseScheme) -> Floats:
        """The fit is linear in the responses, so a refit moves by the fit to the noise alone."""
        trials, residuals = self.trials, rescaled(*self._residuals)
        tables = np.ascontiguousarray(self.sensitivities.swapaxes(1, 2))
        out, streams = np.empty((*self.estimate.shape, trials.count)), trials.streams("resample")
        for rows, span in tiles(len(out), trials.count, FLOAT_ROOM * trials.n):
            noise = scheme.noise(residuals[rows], streams[rows], span)
            out[rows, :, span.start : span.stop] = weighted_sums(tables[rows], noise)
        return out

    @_Shared
    def se(self) -> Floats:
        flat = self.deviations.reshape(-1, self.trials.count)
        return standard_deviations(flat).reshape(self.estimate.shape)

    @_Shared
    def classical(self) -> tuple[Floats, Floats]:
        """The standard errors if all the noise has one variance, and their degrees of freedom."""
        residuals, slack = self._residuals
        df = slack.sum(axis=1, keepdims=True)
        variance = np.sum(residuals**2, axis=1, keepdims=True) / df
        return np.sqrt(variance * np.sum(self.sensitivities**2, axis=2)), df

    @_Shared
    def counts(self) -> Ints:
        """How many resamples have all their components."""
        return np.asarray(np.count_nonzero(~np.isnan(self.deviations[:, 0]), axis=1))

    @property
    def left_out(self) -> Flags:
        return np.asarray((self.counts < self.trials.count) & ~np.isnan(self.estimate).any(axis=1))

    def tail_ranks(self, level: float) -> Ints:
        """Return from which end's place a share 1 - level is cut off; 0 if there are too few."""
        return whole_part((self.counts + 1.0) * (1 - level))


class BandTrial(Trial):
    """What a user's band sees: as `Trial`, with a last axis of components."""

    def _of_curves(self, name: str) -> Any:
        with np.errstate(all="ignore"):
            return read_only(getattr(Curves(self._trials), name)[self._rows].copy())

    @property
    def estimate(self) -> Any:
        return self._of_curves("estimate")

    @property
    def se(self) -> Any:
        """Each component's bootstrap standard error."""
        return self._of_curves("se")

    @cached_property
    def replicates(self) -> Any:
        """(resamples, components), centred on the estimate."""
        return (self.estimate[..., None] + self._of_curves("deviations")).swapaxes(-1, -2)

    @cached_property
    def resamples(self) -> Any:
        if isinstance(self._trials.scheme, NoiseScheme):
            raise NotApplicableError("under this scheme a band has only `replicates`")
        return super().resamples


def components_in(setting: Setting) -> int:
    """Return how many limits a band has on each side. For a cdf, one for each step."""
    vector = as_vector(setting.estimand)
    return len(vector.components if vector else ()) or setting.n + 1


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
        vector = as_vector(setting.estimand)
        assert vector
        if isinstance(vector, Cdf):
            self.scheme.require(Need.IID)
            return self.scheme
        if not isinstance(self.scheme, NoiseScheme):
            return self.scheme.bind(setting.with_estimand(vector.components[0]))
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
