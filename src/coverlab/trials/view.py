"""`coverlab.Trial`: the view of the trials that a user's method receives."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Generic, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from typing_extensions import TypeVar

from coverlab.core.arrays import Floats, read_only
from coverlab.core.irregular import Irregular
from coverlab.core.samples import Samples
from coverlab.core.streams import Key, numpy_generator
from coverlab.errors import NotApplicableError
from coverlab.schemes.base import Need
from coverlab.trials.trials import Trials

SampleT = TypeVar("SampleT", default=Floats)
ValueT = TypeVar("ValueT", default=float)


class Trial(Generic[SampleT, ValueT]):
    """One replication, as your own method, band or hypothesis test receives it.

    Do not create this class yourself: coverlab passes it as the first argument of a function
    that is decorated with `method`, `band` or `hypothesis_test`.

    Each value is read-only and is computed on first use. The built-in methods see the same
    sample and resamples. A trial never contains the true value.

    In a batched function, a trial contains many replications, and each value has an extra first
    axis for them. In a band, `estimate`, `se` and `replicates` have an extra last axis for the
    components of the estimand.

    Notes
    -----
    In type annotations, `Trial` means that the sample is an array and the estimate is a float.
    Two optional type arguments change these: write `Trial[pd.DataFrame]` for samples that are
    DataFrames, and `Trial[np.ndarray, np.ndarray]` for a batched function or a band.

    Examples
    --------
    The bootstrap-t interval, written by hand:

    >>> import coverlab
    >>> import numpy as np
    >>> @coverlab.method(studentized=True)
    ... def my_bootstrap_t(trial: coverlab.Trial, level: float):
    ...     pivots = (trial.replicates - trial.centre) / trial.replicate_se
    ...     low, high = np.quantile(pivots, [(1 - level) / 2, (1 + level) / 2])
    ...     return trial.estimate - high * trial.se, trial.estimate - low * trial.se
    >>> study = {"population": "exponential", "n": 20, "estimand": "mean",
    ...          "methods": ["bootstrap_t", my_bootstrap_t]}
    >>> results = coverlab.run(study, replications=200, out=None, jobs=1, quiet=True)
    >>> results.summary[["method", "coverage"]]
               method  coverage
    0     bootstrap_t     0.945
    1  my_bootstrap_t     0.945
    """

    _has_read_estimand = False  # if not, the method's result applies to every estimand

    def __init__(self, trials: Trials, rows: int | slice, method: str) -> None:
        self._trials, self._rows, self._method = trials, rows, method

    def _array(self, compute: Callable[[Trials], Floats], *arguments: float) -> Floats:
        self._has_read_estimand = True
        key, trials = (compute.__code__, arguments), self._trials
        values = trials.once(key, lambda: _compute_checked(compute, trials))[self._rows]
        return read_only(values.copy()) if values.ndim else values

    def _value(self, compute: Callable[[Trials], Floats], *arguments: float) -> ValueT:
        values = self._array(compute, *arguments)
        return cast("ValueT", values if values.ndim else float(values))

    @property
    def _rng_key(self) -> Key:
        batch, rows = self._trials.batch, self._rows
        numbers = batch.numbers[slice(rows, rows + 1) if isinstance(rows, int) else rows]
        return (*batch.key, "method", self._method, numbers[0], numbers[-1] + 1)

    @cached_property
    def sample(self) -> SampleT:
        """The sample, in the form that the population returned.

        It is an array of n values or n rows, a tuple with an array for each group, a DataFrame, or
        another object. A batched function receives a list if the samples cannot be stacked.
        """
        return cast("SampleT", self._trials.batch.drawn.samples.as_drawn(self._rows))

    @property
    def parameter(self) -> str:
        """The label of the estimand if it is a `parameter`, and otherwise the estimand's name."""
        self._has_read_estimand = True
        estimand = self._trials.batch.drawn.setting.estimand
        return str(estimand.part_options.get("label", estimand.name))

    @property
    def estimate(self) -> ValueT:
        """The value of the estimator on the sample."""
        return self._value(lambda trials: trials.estimate)

    @property
    def se(self) -> ValueT:
        """The standard error of the estimate.

        It comes from the estimand's formula if there is one. Otherwise, and always in a band, it is
        the standard deviation of the replicates.
        """
        return self._value(lambda trials: trials.standard_error(trials.default_error_kind))

    @cached_property
    def jackknife(self) -> Floats:
        """An array of the estimates with each observation left out in turn.

        Under the scheme "cluster", each cluster is left out in turn.
        """
        return self._array(lambda trials: trials.batch.jackknife)

    @cached_property
    def replicates(self) -> Floats:
        """An array of the estimates on the resamples.

        The replicates are rescaled or recentred if the scheme requires it, as "m_out_of_n" does.
        """
        return self._array(lambda trials: trials.replicates)

    @cached_property
    def centre(self) -> ValueT:
        """The value on which the replicates are centred.

        It is the estimate or, under the scheme "parametric", the true value in the fitted model.
        """
        return self._value(lambda trials: trials.centre)

    @cached_property
    def replicate_se(self) -> Floats:
        """An array of the standard errors of the replicates.

        They come from the estimand's formula if there is one, and otherwise from 25 resamples of
        each resample. They are scaled like the replicates, so under every scheme the pivots are
        `(replicates - centre) / replicate_se`. The scheme "bayesian" does not provide them.
        """
        self._trials.scheme.require(Need.SAMPLES)
        return self._array(_scaled_errors)

    @cached_property
    def resamples(self) -> SampleT:
        """The resamples from which `replicates` were computed.

        They have the form of `sample`, with an extra axis for the resamples before the axis of the
        observations. Resamples of different sizes, from unequal clusters or from your own scheme,
        come as a list. The scheme "bayesian" does not provide resamples.
        """
        return cast("SampleT", self._drawn_resamples())

    def _drawn_resamples(self) -> object:
        self._trials.scheme.require(Need.SAMPLES)
        self._has_read_estimand |= self._trials.setting.estimator is not None
        single = isinstance(self._rows, int)
        rows = slice(self._rows, self._rows + 1) if isinstance(self._rows, int) else self._rows
        all_rows = self._trials.resampling()
        own = replace(all_rows, samples=all_rows.samples[rows], streams=all_rows.streams[rows])
        drawn = own.scheme.draw(own.samples, own.streams, own.span)
        written = drawn.as_samples().as_rows()
        if isinstance(written, Irregular):
            each, count = list(map(written.as_drawn, range(len(written)))), drawn.shape[1]
            return each if single else [each[i : i + count] for i in range(0, len(each), count)]
        groups = (each.reshape(drawn.shape + each.shape[1:]) for each in written.groups)
        return Samples(tuple(groups)).for_user(0 if single else slice(None))

    @cached_property
    def rng(self) -> np.random.Generator:
        """A seeded `numpy.random.Generator` that only this method uses."""
        return numpy_generator(*self._rng_key)

    def statistic(self, sample: ArrayLike | tuple[ArrayLike, ...] | pd.DataFrame) -> float | Floats:
        """Apply the estimand's estimator to other data.

        Parameters
        ----------
        sample : array_like, tuple of array_like or DataFrame
            One sample in the form of the property `sample`, or many samples stacked along one or
            more leading axes.

        Returns
        -------
        float or numpy.ndarray
            The estimate, or an array of estimates with the shape of the leading axes.

        Examples
        --------
        The range of the estimates on five parts of the sample covers with a probability of
        about 1 - 2 / 2**5, or 94%.

        >>> import coverlab
        >>> @coverlab.method(resampling=False)
        ... def five_parts(trial, level):
        ...     estimates = trial.statistic(trial.sample.reshape(5, -1))
        ...     return estimates.min(), estimates.max()
        >>> study = {"population": "normal", "n": 25, "estimand": "median",
        ...          "methods": five_parts}
        >>> results = coverlab.run(study, replications=200, out=None, jobs=1, quiet=True)
        >>> results.summary["coverage"].tolist()
        [0.93]
        """
        self._has_read_estimand = True
        drawn = self._trials.batch.drawn
        if isinstance(drawn.samples, Irregular):
            sample = drawn.samples.as_numbers(sample)
        groups = [np.asarray(x, float) for x in (sample if isinstance(sample, tuple) else [sample])]
        axes = drawn.samples.groups[0].ndim - 1
        flat = Samples.of(*(each.reshape(-1, *each.shape[-axes:]) for each in groups))
        flat = flat.named_like(drawn.samples)
        with np.errstate(all="ignore"):
            estimator = drawn.setting.estimator
            values = estimator.estimate(flat) if estimator else np.full(len(flat), np.nan)
        return values.reshape(groups[0].shape[:-axes])[()]

    def cut(self, below: float, above: float) -> tuple[ValueT, ValueT]:
        """Return a lower and an upper quantile of the replicates, as the built-in methods do.

        Parameters
        ----------
        below : float
            The share of the replicates to cut off in the lower tail.
        above : float
            The share of the replicates to cut off in the upper tail.

        Returns
        -------
        lower, upper : float or numpy.ndarray
            The two quantiles. In a batched function, each is an array.

        Examples
        --------
        Cutting off equal tails gives the percentile interval.

        >>> import coverlab
        >>> @coverlab.method(cuts=True)
        ... def equal_tails(trial, level):
        ...     return trial.cut((1 - level) / 2, (1 - level) / 2)
        >>> study = {"population": "normal", "n": 20, "estimand": "mean",
        ...          "methods": ["percentile", equal_tails]}
        >>> results = coverlab.run(study, replications=100, out=None, jobs=1, quiet=True)
        >>> results.summary[["method", "coverage", "width_mean"]].round(3)
                method  coverage  width_mean
        0   percentile      0.94       0.858
        1  equal_tails      0.94       0.858
        """
        return (
            self._value(lambda trials: trials.cut(below, above)[0], below, above),
            self._value(lambda trials: trials.cut(below, above)[1], below, above),
        )


def _compute_checked(compute: Callable[[Trials], Floats], trials: Trials) -> Floats:
    if trials.setting.estimator is None:
        raise NotApplicableError("there is no estimand with an estimator: use `trial.sample`")
    with np.errstate(all="ignore"):
        return compute(trials)


def _scaled_errors(trials: Trials) -> Floats:
    """Scale the errors with the replicates, so that their ratio is still the pivot."""
    kind = trials.default_error_kind
    return trials.once("scaled errors", lambda: trials.replicate_errors(kind) * trials.scale)
