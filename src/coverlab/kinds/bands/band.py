"""Rules for a simultaneous band, and the bootstrap of a vector that they are built from."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, overload

import numpy as np

from coverlab.core import caps
from coverlab.core.arrays import Flags, Floats, Ints, read_only, whole_part
from coverlab.core.memo import Memo, Memoized
from coverlab.core.parts import Function
from coverlab.core.samples import Resamples
from coverlab.core.tiles import tiles
from coverlab.errors import NotApplicableError
from coverlab.estimands.least_squares import RegressionEstimand
from coverlab.estimands.setting import Setting
from coverlab.estimands.vectors import VectorEstimand, as_vector
from coverlab.kernels.summaries import standard_deviations
from coverlab.kernels.sums import weighted_sums
from coverlab.methods.base import Method, Prepare, Rule, RuleKind
from coverlab.methods.guard import Guard, Rows, count_of, tabulated
from coverlab.methods.result import Result, anywhere, with_checked_limits
from coverlab.schemes.base import FLOAT_MEMORY, Need, Noise, Scheme
from coverlab.schemes.residuals import rescaled
from coverlab.trials.trials import Trials
from coverlab.trials.view import Trial

_SMALLEST_DF = 1e-6  # with fewer degrees of freedom, residuals cannot estimate the noise

_LEFT_OUT = "resamples that lack a component were left out"
_TOO_FEW = "too few resamples have every component, as when a local fit has too few neighbours"


@dataclass(frozen=True)
class Curves:
    """The arrays that all bands share. Their axes are replications, components and resamples."""

    trials: Trials

    @property
    def memo(self) -> Memo:
        """The trials cache the arrays. Caching this object there would make a reference cycle."""
        return self.trials.memo

    @property
    def vector(self) -> VectorEstimand:
        return vector_of(self.trials.setting)

    @property
    def regression(self) -> RegressionEstimand:
        assert self.vector.regression
        return self.vector.regression

    @Memoized
    def estimate(self) -> Floats:
        return self.vector.values(self.trials.samples)

    @Memoized
    def deviations(self) -> Floats:
        """The scaled t* - centre. If one component of a resample is missing, all are NaN."""
        trials = self.trials
        if trials.scheme.noise:
            return self._deviations_from_noise(trials.scheme.noise)
        moves = trials.resampling().vectors(self._replicates, self.estimate.shape[1])
        settings = map(trials.setting.with_estimand, self.vector.components)
        centres = [trials.scheme.centre(trials.fitted, each) for each in settings]
        own = [each for each in centres if each is not None]
        moves -= (np.transpose(own) if own else self.estimate)[:, :, None]
        moves *= np.where(np.isnan(moves).any(axis=1, keepdims=True), np.nan, trials.scale)
        return moves

    def _replicates(self, resamples: Resamples) -> Floats:
        if (joint := self.vector.jointly(resamples)) is not None:
            return joint
        evaluate = self.trials.scheme.evaluate
        return self.vector.stacked(lambda each: evaluate(each.estimator, resamples, False).values)

    @Memoized
    def sensitivities(self) -> Floats:
        return self.vector.sensitivities(self.trials.samples)

    @Memoized
    def _residuals(self) -> tuple[Floats, Floats]:
        """The residuals, and each residual's variance divided by the variance of the noise."""
        fit, samples = self.regression, self.trials.samples
        fitted, slack = fit.estimator.smoothed(samples)
        interpolates = slack.sum(axis=1, keepdims=True) < _SMALLEST_DF
        return np.where(interpolates, np.nan, fit.rows(samples)[:, :, -1] - fitted), slack

    def _deviations_from_noise(self, draw: Noise) -> Floats:
        """The fit is linear in the responses, so each deviation is the fit to the noise alone."""
        trials, residuals = self.trials, rescaled(*self._residuals)
        tables = np.ascontiguousarray(self.sensitivities.swapaxes(1, 2))
        out, streams = np.empty((*self.estimate.shape, trials.count)), trials.streams("resample")
        for rows, span in tiles(len(out), trials.count, FLOAT_MEMORY * trials.n):
            noise = draw(residuals[rows], streams[rows], span)
            out[rows, :, span.start : span.stop] = weighted_sums(tables[rows], noise)
        return out

    @Memoized
    def se(self) -> Floats:
        flat = self.deviations.reshape(-1, self.trials.count)
        return standard_deviations(flat).reshape(self.estimate.shape)

    @Memoized
    def classical(self) -> tuple[Floats, Floats]:
        """The standard errors under a constant noise variance, and their degrees of freedom."""
        residuals, slack = self._residuals
        df = slack.sum(axis=1, keepdims=True)
        variance = np.sum(residuals**2, axis=1, keepdims=True) / df
        return np.sqrt(variance * np.sum(self.sensitivities**2, axis=2)), df

    @Memoized
    def counts(self) -> Ints:
        """The number of resamples with no missing component."""
        return np.asarray(np.count_nonzero(~np.isnan(self.deviations[:, 0]), axis=1))

    @property
    def left_out(self) -> Flags:
        return np.asarray((self.counts < self.trials.count) & ~np.isnan(self.estimate).any(axis=1))

    def tail_ranks(self, level: float) -> Ints:
        """Return the rank that cuts off a share 1 - level, or 0 if there are too few resamples."""
        return whole_part((self.counts + 1.0) * (1 - level))


class BandTrial(Trial[Any, Any]):
    """The `Trial` that a user's band receives. Its values have a last axis of components."""

    def _of_curves(self, name: str) -> Floats:
        self._has_read_estimand = True
        with np.errstate(all="ignore"):
            return read_only(getattr(Curves(self._trials), name)[self._rows].copy())

    @property
    def estimate(self) -> Floats:
        return self._of_curves("estimate")

    @property
    def se(self) -> Floats:
        """Each component's bootstrap standard error."""
        return self._of_curves("se")

    @cached_property
    def replicates(self) -> Floats:
        """The replicates, centred on the estimate, with shape (resamples, components)."""
        return (self.estimate[..., None] + self._of_curves("deviations")).swapaxes(-1, -2)

    @cached_property
    def resamples(self) -> Any:
        if self._trials.scheme.noise:
            raise NotApplicableError("under this scheme a band has only `replicates`")
        return super().resamples


def vector_of(setting: Setting) -> VectorEstimand:
    if (vector := as_vector(setting.estimand)) is None:
        raise NotApplicableError(
            f"a band needs a vector estimand, such as curve, coefficients or cdf, but "
            f"{setting.estimand.name} is one number, which needs `methods` instead"
        )
    return vector


def components_in(setting: Setting) -> int:
    """Return the number of a band's limits on each side. A cdf has one limit for each step."""
    return len(vector_of(setting).components) or setting.n + 1


class _Bands(RuleKind):
    category, gives_limits = "band", True

    def check(self, method: Method, setting: Setting) -> None:
        components = components_in(setting)
        if (method.resamples or 0) * components > caps.PRODUCTS:
            raise NotApplicableError(
                f"its number of resamples times {components:,} components exceeds the limit of "
                f"{caps.PRODUCTS:,}"
            )

    def bound_scheme(self, method: Method, setting: Setting) -> Scheme:
        scheme, vector = method.scheme, vector_of(setting)
        if scheme.takes_clusters:
            raise NotApplicableError("no band resamples clusters")
        if not vector.components:
            scheme.require(Need.IID)
        elif not scheme.noise:
            return scheme.bind(setting.with_estimand(vector.components[0]))
        elif not vector.regression:
            raise NotApplicableError(f"{scheme.name} needs the residuals of a built-in fit")
        return scheme

    def users_result(self, method: Method, trials: Trials, level: float) -> Result:
        assert method.user_code
        count, size = Curves(trials).estimate.shape
        guard = Guard(method.user_code, trials, (level,), partial(_limits, size), size, BandTrial)
        (lower, upper), _, failures, traceback = tabulated(guard.calls(), 2, (count, size))
        return Result(lower, upper, failures, traceback=traceback)

    def finished(self, method: Method, trials: Trials, result: Result) -> Result:
        """Treat all limits of a band as missing if any one of them is missing."""
        curves = Curves(trials)
        has_missing_component = anywhere(np.isnan(curves.estimate))
        notes = {
            "the estimator lacks a component on the sample": has_missing_component,
            **result.notes,
        }
        lower, upper = result.limits
        if not method.user_code:
            lower = np.where(has_missing_component[:, None], np.nan, lower)
            if method.rule.resampling and method.options.get("se") != "classical":
                notes[_LEFT_OUT] = curves.left_out & ~anywhere(np.isnan(lower))
                notes[_TOO_FEW] = curves.left_out & anywhere(np.isnan(lower))
        return with_checked_limits(Result(lower, upper, notes), {})


BAND = _Bands()


def _limits(size: int, result: Any, rows: Rows, trial: Trial) -> Floats:
    count = count_of(rows)
    limits, wanted = np.array(result, float), (2, size) if count is None else (2, count, size)
    if limits.shape != wanted:
        raise TypeError(
            f"a band returns (lower, upper), each with a value for every component: shape "
            f"{wanted}. This one returned shape {limits.shape}"
        )
    return limits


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
def band(
    function: Function | None = None,
    /,
    *,
    batched: bool = False,
    resampling: bool = True,
    resamples: int | None = None,
    prepare: Prepare | None = None,
) -> Function | Callable[[Function], Function]:
    """Define a simultaneous confidence band from a function that computes its limits.

    The function has the signature `function(trial, level, *, options)`, where `trial` is a
    `Trial` and `level` is the confidence level. The trial's `estimate`, `se` and `replicates`
    have a last axis for the components of the estimand. The function returns `(lower, upper)`:
    two arrays with a limit for each component.
    The keyword-only arguments become options, which a study can set and vary.

    Parameters
    ----------
    function : callable, optional
        The function to decorate. Omit it to pass the other arguments, as in
        `@coverlab.band(batched=True)`.
    batched : bool, default False
        If True, the trial contains up to 256 replications, stacked along the first axis, and
        the function returns arrays with a result for each replication.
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
        The same function, which a study can now use as a band. If `function` is
        omitted, a decorator.

    See Also
    --------
    Trial : What the function receives.
    method : Define an interval for one number.

    Examples
    --------
    A band that has the same width at every component:

    >>> import coverlab
    >>> import numpy as np
    >>> @coverlab.band
    ... def constant_width(trial, level):
    ...     largest = np.abs(trial.replicates - trial.estimate).max(axis=1)
    ...     margin = np.nanquantile(largest, level)
    ...     return trial.estimate - margin, trial.estimate + margin
    >>> study = {"population": "regression", "n": 30, "estimand": "coefficients",
    ...          "bands": ["pointwise", constant_width], "resamples": 199}
    >>> results = coverlab.run(study, replications=100, out=None, jobs=1, quiet=True)
    >>> results.bands[["method", "coverage"]]
               method  coverage
    0       pointwise      0.87
    1  constant_width      0.92
    """
    rule = Rule(BAND, fewest=int(resampling), resamples=resamples, prepare=prepare)
    return rule.of_user(function, batched)
