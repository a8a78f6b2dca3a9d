"""What a user's method sees of the trials."""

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
    """One replication, or for a batched method many, on a leading axis.

    Everything is read-only, computed on first use, and the same that the built-in methods see.
    """

    _has_read_estimand = False  # if not, the method's answer holds for any estimand

    def __init__(self, trials: Trials, rows: int | slice, method: str) -> None:
        self._trials, self._rows, self._method = trials, rows, method

    def _array(self, compute: Callable[[Trials], Floats], *arguments: float) -> Floats:
        self._has_read_estimand = True
        key, trials = (compute.__code__, arguments), self._trials
        values = trials.once(key, lambda: _quietly(compute, trials))[self._rows]
        return read_only(values.copy()) if values.ndim else values

    def _value(self, compute: Callable[[Trials], Floats], *arguments: float) -> ValueT:
        values = self._array(compute, *arguments)
        return cast("ValueT", values if values.ndim else float(values))

    @property
    def _rng_key(self) -> Key:
        batch, rows = self._trials.batch, self._rows
        numbers = batch.numbers[slice(rows, rows + 1) if isinstance(rows, int) else rows]
        return (*batch.key, "method", self._method, numbers[0], numbers[-1] + 1)

    rng_key = _rng_key

    @cached_property
    def sample(self) -> SampleT:
        """n values, n rows, a tuple with an array for each group, a DataFrame or another object."""
        return cast("SampleT", self._trials.batch.drawn.samples.as_drawn(self._rows))

    @property
    def parameter(self) -> str:
        """What is to be estimated: the label of a `parameter`, or else the estimand's name."""
        self._has_read_estimand = True
        estimand = self._trials.batch.drawn.setting.estimand
        return str(estimand.part_options.get("label", estimand.name))

    @property
    def estimate(self) -> ValueT:
        return self._value(lambda trials: trials.estimate)

    @property
    def se(self) -> ValueT:
        """The estimate's standard error: by the estimand's formula, else the replicates' sd."""
        return self._value(lambda trials: trials.standard_error(trials.default_error_kind))

    @cached_property
    def jackknife(self) -> Floats:
        """The estimate without each observation in turn, or under `cluster` each cluster."""
        return self._array(lambda trials: trials.batch.jackknife)

    @cached_property
    def replicates(self) -> Floats:
        """The estimate on each resample, rescaled or recentred if the scheme asks for that."""
        return self._array(lambda trials: trials.replicates)

    @cached_property
    def centre(self) -> ValueT:
        """What the replicates are centred on: the estimate, or the fitted model's value."""
        return self._value(lambda trials: trials.centre)

    @cached_property
    def replicate_se(self) -> Floats:
        """Each replicate's standard error: by the formula, else from 25 resamples of it."""
        self._trials.scheme.require(Need.SAMPLES)
        return self._array(_scaled_errors)

    @cached_property
    def resamples(self) -> SampleT:
        """The resamples behind `replicates`: like `sample`, with an axis of them before it.

        Those of unequal clusters, or that a user's scheme gives unequal sizes, come as a list.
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
        """Random numbers for this method alone."""
        return numpy_generator(*self._rng_key)

    def statistic(self, sample: ArrayLike | tuple[ArrayLike, ...] | pd.DataFrame) -> float | Floats:
        """Apply the estimator to a sample, or to many stacked on leading axes."""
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
        """Return the replicates that cut off these shares of each tail, by the built-in rule."""
        return (
            self._value(lambda trials: trials.cut(below, above)[0], below, above),
            self._value(lambda trials: trials.cut(below, above)[1], below, above),
        )


def _quietly(compute: Callable[[Trials], Floats], trials: Trials) -> Floats:
    if trials.setting.estimator is None:
        raise NotApplicableError("there is no estimand with an estimator: use `trial.sample`")
    with np.errstate(all="ignore"):
        return compute(trials)


def _scaled_errors(trials: Trials) -> Floats:
    """Scale the errors with the replicates, so that their ratio is still the pivot."""
    kind = trials.default_error_kind
    return trials.once("scaled errors", lambda: trials.replicate_errors(kind) * trials.scale)
