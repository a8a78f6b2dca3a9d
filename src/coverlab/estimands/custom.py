"""A user's own estimand: `@coverlab.estimand`."""

from __future__ import annotations

import inspect
import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, overload

import numpy as np

from coverlab.core import caps
from coverlab.core.arrays import Floats, read_only
from coverlab.core.options import Option, options_of
from coverlab.core.parts import Function, define
from coverlab.core.samples import Indexed, Resamples, Samples, Shape
from coverlab.core.streams import Streams
from coverlab.errors import NotApplicableError, RunError
from coverlab.estimands.base import COMPILED_SECONDS, Estimand, ScalarEstimand
from coverlab.estimands.design import Column, Selector
from coverlab.estimands.evaluation import ResultShape, call_seeded, evaluate, on_stacks
from coverlab.estimands.expansion import numerical_expansion
from coverlab.estimands.vectors import VectorEstimand
from coverlab.kernels.compiler import backend
from coverlab.kernels.custom import compiled_values
from coverlab.populations.base import Population, Truths, stated_truths
from coverlab.usercode.calling import (
    UserFunction,
    global_rngs_restored,
    result_if_deterministic,
    user_traceback,
)

_CALL_SECONDS = 1e-5
_TRIAL_RESAMPLES, _TRIAL_NUMBERS = 512, 2**19  # the size of the test of whether stacks work
_COLUMN = {"column": Option("column", Column | tuple[Column, ...] | None, None)}


@dataclass(frozen=True, kw_only=True)
class CustomEstimand(ScalarEstimand):
    shapes: ClassVar[tuple[Shape, ...]] = tuple(Shape)

    function: UserFunction
    formula: UserFunction | None
    weighted_form: UserFunction | None
    truths: Truths
    bounds: tuple[float, float]
    numba: bool
    column: tuple[Column, ...] | Column | None = None
    why_not_stacked: str = ""

    @property
    def name(self) -> str:
        return self.function.name

    @property
    def part_options(self) -> Mapping[str, Any]:
        return self.function.options | ({} if self.column is None else {"column": self.column})

    @property
    def target(self) -> str:
        return ""

    def selection(self, example: Samples) -> Selector | None:
        return None if self.column is None else Selector.of(self.column, example)

    @property
    def user_functions(self) -> tuple[UserFunction, ...]:
        return tuple(filter(None, (self.function, self.formula, self.weighted_form)))

    @property
    def fingerprint(self) -> str:
        return f"{super().fingerprint} {self.formula is not None} {self.numba}"

    @property
    def valid_range(self) -> tuple[float, float]:
        return self.bounds

    @property
    def given_truths(self) -> Truths:
        return self.truths

    def seconds(self, numbers: int) -> float:
        if self.numba:
            return COMPILED_SECONDS * numbers
        return super().seconds(numbers) + (_CALL_SECONDS if self.why_not_stacked else 0)

    def estimate(self, samples: Samples) -> Floats:
        if self.numba and len(samples.groups) <= 2:
            return _compiled(self.function, samples)
        return evaluate(self.function, samples, stack=not self.why_not_stacked)

    def __post_init__(self) -> None:
        """Leave `influence` unset, because the user's formula may not be derived from it."""
        if self.formula:
            vars(self).update(se=partial(evaluate, self.formula))
        if self.weighted_form:
            weighted = partial(_weighted, self.weighted_form)
            vars(self).update(weighted=weighted, expansion=partial(numerical_expansion, weighted))

    def probed(self, samples: Samples, shape: ResultShape = ()) -> CustomEstimand:
        if self.function.batched or (self.numba and len(samples.groups) <= 2 and not shape):
            return self
        count = max(min(_TRIAL_RESAMPLES, _TRIAL_NUMBERS // samples.numbers_each), 2)
        indices = tuple(Streams.named("probes").indices(range(count), n, n) for n in samples.sizes)
        resamples = Indexed(samples[:1], indices).as_samples()
        with global_rngs_restored(), warnings.catch_warnings(action="ignore"):
            if batched := _batched_by_axis(self.function, resamples[:8], shape):
                return replace(self, function=batched, numba=False)
            _, left, reason = on_stacks(self.function, [resamples], shape)
        return replace(self, numba=False, why_not_stacked=reason if left.size == count else "")

    @property
    def remark(self) -> str:
        if self.numba:
            return f"{self.name} is compiled by Numba, because it has `numba=True`."
        if self.function.batched:
            return (
                f"{self.name} is batched: it receives many resamples at once, because it has "
                "`batched=True` or an argument `axis`."
            )
        if self.why_not_stacked:
            return (
                f"{self.name} runs as plain Python, one resample at a time, because "
                f"{self.why_not_stacked}. It would run faster with an argument `axis`."
            )
        return f"{self.name} runs on stacks of many resamples at once, which is fast."

    def adapted(self, population: Population, samples: Samples, as_vector: bool) -> Estimand:
        if not as_vector:
            return self.probed(samples)
        with global_rngs_restored(), warnings.catch_warnings(action="ignore"):
            shape = self._shape_on(samples)
        if shape[1:] or math.prod(shape) > caps.COMPONENTS:
            raise NotApplicableError(
                f"it returns an array of shape {shape}, but a vector must have one axis and at "
                f"most {caps.COMPONENTS:,} numbers"
            )
        probed = self.probed(samples, shape)
        return CustomVector(whole=probed, size=shape[0]) if shape else probed

    def _shape_on(self, samples: Samples) -> tuple[int, ...]:
        """Return the shape of the function's result on the first sample where it succeeds."""
        leading = int(self.function.batched)
        try:
            result = self.function(samples.for_user(slice(1) if leading else 0))
            return tuple(np.shape(result)[leading:])
        except (RunError, MemoryError):
            raise
        except Exception as error:
            if len(samples) > 1:
                return self._shape_on(samples[1:])
            raise RunError(
                f"estimand {self.name} raised an error:\n{user_traceback(error)}"
            ) from None

    def traceback_on(self, samples: Samples) -> str | None:
        """Call each of the user's functions on one sample, and return the first traceback."""
        equal = Samples(tuple(np.full((1, size), 1 / size) for size in samples.sizes))
        calls = (
            (self.function, [samples]),
            (self.formula, [samples]),
            (self.weighted_form, [samples, equal]),
        )
        try:
            with global_rngs_restored():
                for function, arguments in calls:
                    if function:
                        call_seeded(function, arguments, ())
        except (RunError, MemoryError):
            raise
        except Exception as error:
            return user_traceback(error)
        return None


@dataclass(frozen=True, kw_only=True)
class CustomVector(VectorEstimand):
    """A user's estimand that returns an array."""

    shapes: ClassVar[tuple[Shape, ...]] = tuple(Shape)

    whole: CustomEstimand
    size: int

    @property
    def name(self) -> str:
        return self.whole.name

    @property
    def at(self) -> Floats:
        return np.arange(1.0, self.size + 1)

    @property
    def components(self) -> tuple[ScalarEstimand, ...]:
        return tuple(_Component(vector=self, place=place) for place in range(self.size))

    @property
    def remark(self) -> str:
        return self.whole.remark

    def seconds(self, numbers: int) -> float:
        return self.whole.seconds(numbers) / self.size

    def values(self, samples: Samples) -> Floats:
        stack = not self.whole.why_not_stacked
        return evaluate(self.whole.function, samples, shape=(self.size,), stack=stack)

    def jointly(self, resamples: Resamples) -> Floats:
        return self.values(resamples.as_samples()).reshape(*resamples.shape, -1).swapaxes(1, 2)


@dataclass(frozen=True, kw_only=True)
class _Component(ScalarEstimand):
    vector: CustomVector
    place: int

    def estimate(self, samples: Samples) -> Floats:
        return self.vector.values(samples)[:, self.place]


def _weighted(function: UserFunction, samples: Samples, weights: Floats) -> Floats:
    repeated = samples[np.repeat(np.arange(len(samples)), weights.shape[1])]
    flat = Samples(tuple(samples.by_group(weights.reshape(len(repeated), -1))))
    return evaluate(function, repeated, flat).reshape(weights.shape[:2])


def _compiled(function: UserFunction, samples: Samples) -> Floats:
    groups = tuple(read_only(np.ascontiguousarray(each)) for each in samples.groups)
    arguments = function.function, function.dependencies.fingerprint, groups, function.options
    backend()  # so that Numba's generators are watched
    try:
        with global_rngs_restored():
            values = result_if_deterministic(lambda: compiled_values(*arguments))
    except MemoryError:
        raise
    except Exception as error:  # the compiled loop catches run-time errors itself
        raise RunError(
            f"Numba cannot compile estimand {function.name}. Remove `numba=True`.\n{error}"
        ) from None
    if values is None:
        raise RunError(f"estimand {function.name} draws random numbers. Remove `numba=True`.")
    if (undefined := ~np.isfinite(values)).any():  # rerun in Python, which reports the cause
        values[undefined] = evaluate(function, samples[undefined], stack=False)
    return values


def _batched_by_axis(
    function: UserFunction, samples: Samples, shape: ResultShape
) -> UserFunction | None:
    """Return a batched version of the function, if its `axis` works as in SciPy."""
    has_axis = "axis" in inspect.signature(function.function).parameters
    if not has_axis or shape or any(group.ndim > 2 for group in samples.groups):
        return None
    options = {name: value for name, value in function.options.items() if name != "axis"}
    batched = UserFunction(function.name, partial(function.function, axis=-1), options, True)
    together, apart = evaluate(batched, samples), evaluate(function, samples, stack=False)
    return batched if np.allclose(together, apart, 1e-9, 0, equal_nan=True) else None


def _with_default_axis(function: Callable[..., Any]) -> Callable[..., Any]:
    """Default `axis` to 0, along which a single sample has its observations."""
    axis = inspect.signature(function).parameters.get("axis")
    return partial(function, axis=0) if axis and axis.default is axis.empty else function


def _with_estimator_options(function: Callable[..., Any], estimator: UserFunction) -> UserFunction:
    """Return an estimator's `se` or `weighted`, with the options in its own signature."""
    names = inspect.signature(function).parameters
    options = {name: value for name, value in estimator.options.items() if name in names}
    return replace(estimator, function=_with_default_axis(function), options=options)


@overload
def estimand(function: Function, /) -> Function: ...
@overload
def estimand(
    *,
    batched: bool = False,
    numba: bool = False,
    se: Callable[..., object] | None = None,
    weighted: Callable[..., object] | None = None,
    truth: Truths | None = None,
    valid_range: tuple[float, float] = ...,
) -> Callable[[Function], Function]: ...
def estimand(
    function: Function | None = None,
    /,
    *,
    batched: bool = False,
    numba: bool = False,
    se: Callable[..., object] | None = None,
    weighted: Callable[..., object] | None = None,
    truth: Truths | None = None,
    valid_range: tuple[float, float] = (-math.inf, math.inf),
) -> Function | Callable[[Function], Function]:
    """Define an estimand from a function that computes its estimate.

    The function has the signature `function(sample, *, options)`. The sample is a read-only
    array, or a tuple with an array for each group. The function returns a number, to which every
    bootstrap method then applies, or a one-dimensional array, for simultaneous bands.
    The keyword-only arguments become options, which a study can set and vary.

    Parameters
    ----------
    function : callable, optional
        The function to decorate. Omit it to pass the other arguments, as in
        `@coverlab.estimand(batched=True)`.
    batched : bool, default False
        If True, `function`, `se` and `weighted` receive many samples, stacked along the first
        axis, and return a result for each sample.
    numba : bool, default False
        If True, compile the function with Numba, whose results may differ from NumPy's.
    se : callable, optional
        A formula for the standard error, `se(sample)`, for methods such as "bootstrap_t". It
        also receives each option that it has an argument for.
    weighted : callable, optional
        The weighted form of the estimator, `weighted(sample, weights)`, which the method "abc"
        and the scheme "bayesian" need. The weights add up to 1 and may be negative. It also
        receives each option that it has an argument for.
    truth : mapping, optional
        The true values, by the name of the population. Each is a number, or a function whose
        arguments are named after options of the population or the estimand, or `n`. A true
        value that is not given is estimated from large samples.
    valid_range : (float, float), default (-inf, inf)
        The lowest and the highest possible value of the estimand. The column `out_of_range` of
        the results is the share of intervals with a limit outside this range.

    Returns
    -------
    callable
        The same function, which a study can now use as an estimand. If `function` is
        omitted, a decorator.

    Raises
    ------
    ValueError
        If both `batched` and `numba` are True.

    See Also
    --------
    population : Define a population.

    Notes
    -----
    For speed, a function that uses only common NumPy operations is evaluated on many resamples
    at once, with exactly the same results. A function with a parameter `axis` receives many
    samples and `axis=-1`, as in SciPy. The number and order of the calls are not fixed, so the
    result should depend only on the sample and the options.

    Examples
    --------
    The coefficient of variation of an exponential population is 1.

    >>> import coverlab
    >>> @coverlab.estimand(truth={"exponential": 1})
    ... def variation(sample):
    ...     return sample.std() / sample.mean()
    >>> study = {"population": "exponential", "n": 20, "estimand": variation,
    ...          "methods": ["percentile", "bca"], "resamples": 199}
    >>> results = coverlab.run(study, replications=100, out=None, jobs=1, quiet=True)
    >>> results.summary[["estimand", "method", "coverage"]]
        estimand      method  coverage
    0  variation  percentile      0.85
    1  variation         bca      0.90
    """
    if batched and numba:
        raise ValueError("an estimand is batched or compiled by Numba, not both")

    def declare(function: Function) -> Function:
        of_one_sample, options = _with_default_axis(function), options_of(function)
        if of_one_sample is not function:
            options.pop("axis", None)

        def build(values: dict[str, Any]) -> CustomEstimand:
            column = None if "column" in options else values.pop("column")
            estimator = UserFunction(function.__name__, of_one_sample, values, batched)
            return CustomEstimand(
                function=estimator,
                formula=_with_estimator_options(se, estimator) if se else None,
                weighted_form=_with_estimator_options(weighted, estimator) if weighted else None,
                truths=stated_truths(truth),
                bounds=valid_range,
                numba=numba,
                column=column,
            )

        return define("estimand", function, _COLUMN | options, build)

    return declare if function is None else declare(function)
