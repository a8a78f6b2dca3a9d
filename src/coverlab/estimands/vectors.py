"""Estimands with several components, for simultaneous bands."""

import inspect
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.polynomial.chebyshev import chebpts2
from pydantic import Field

from coverlab.core import caps
from coverlab.core.arrays import Floats
from coverlab.core.options import Option, options_of
from coverlab.core.parts import Definition, mark, part
from coverlab.core.samples import Indexed, Resamples, Samples, Shape
from coverlab.errors import NotApplicableError
from coverlab.estimands.base import COMPILED_SECONDS, Estimand
from coverlab.estimands.curves import CurveValue, LocalFit
from coverlab.estimands.least_squares import Coefficient, RegressionEstimand
from coverlab.estimands.setting import Setting
from coverlab.kernels.order import count_up_to
from coverlab.kernels.smoothing import resampled_loess
from coverlab.populations.base import Population, Univariate

Points = Annotated[tuple[float, ...], Field(min_length=1, max_length=caps.COMPONENTS)]
_CDF_SHARES = np.arange(1, 20) / 20


class VectorEstimand(Estimand):
    """An estimand whose `components` each have their own estimate and true value."""

    is_scalar: ClassVar[bool] = False

    @property
    @abstractmethod
    def at(self) -> Floats:
        """The position of each component: its x if it has one, and otherwise its number."""

    @property
    def components(self) -> Sequence[Estimand]:
        return ()

    @property
    def regression(self) -> RegressionEstimand | None:
        """The regression from which all components are computed, if there is one."""
        return None

    def values(self, samples: Samples) -> Floats:
        """Return (samples, components) estimates."""
        return self.stacked(lambda each: each.estimator.estimate(samples))

    def sensitivities(self, samples: Samples) -> Floats:
        """Return (samples, components, observations) derivatives with respect to the responses."""
        return self.stacked(lambda each: each.estimator.sensitivity(samples))

    def stacked(self, of: Callable[[Any], Floats]) -> Floats:
        """Evaluate the linear function `of` on each component, and stack the results on axis 1."""
        return np.stack([of(each) for each in self.components], axis=1)

    def truths(self, setting: Setting) -> Floats | None:
        known = [setting.with_estimand(each).exact_truth() for each in self.components]
        return None if None in known else np.array(known)

    def jointly(self, resamples: Resamples) -> Floats | None:
        """Return (samples, components, resamples) replicates, if faster than one by one."""
        return None


def as_vector(estimand: Estimand) -> VectorEstimand | None:
    return estimand if isinstance(estimand, VectorEstimand) else None


@dataclass(frozen=True, kw_only=True)
class RegressionVector(VectorEstimand):
    """Some values or coefficients of one regression, which are linear in its responses."""

    shapes: ClassVar[tuple[Shape, ...]] = (Shape.ROWS,)

    first: RegressionEstimand

    @property
    def regression(self) -> RegressionEstimand:
        return self.first

    def bind(self, example: Samples) -> Estimand:
        first: Any = self.first.bind(example)
        return replace(self, first=first)

    def check(self, population: Population, n: int) -> None:
        self.first.check(population, n)
        if n * len(self.components) > caps.PRODUCTS:
            raise NotApplicableError(
                "the number of rows times the number of components must be at most "
                f"{caps.PRODUCTS:,}"
            )

    def seconds(self, numbers: int) -> float:
        return COMPILED_SECONDS * numbers


@dataclass(frozen=True, kw_only=True)
class Curve(RegressionVector):
    """The vector of the conditional means of y at the values of x listed in `at`.

    The other options are those of `curve_value`.
    """

    first: CurveValue
    points: tuple[float, ...]

    @property
    def part_options(self) -> Mapping[str, Any]:
        return {**self.first.part_options, "at": self.points}

    @property
    def at(self) -> Floats:
        return np.array(self.points)

    @cached_property
    def components(self) -> tuple[CurveValue, ...]:
        return tuple(replace(self.first, at=x) for x in self.points)

    def stacked(self, of: Callable[[Any], Floats]) -> Floats:
        """A polynomial's values at a few points give all the others, by Lagrange's formula."""
        count = self.first.degree + 1
        if self.first.fit != "polynomial" or len(set(self.points)) <= count:
            return super().stacked(of)
        nodes = self.at.min() + np.ptp(self.at) * (chebpts2(count) + 1) / 2
        terms = []
        for node in nodes:
            weights = np.prod([(self.at - x) / (node - x) for x in nodes if x != node], axis=0)
            terms.append(np.multiply.outer(weights, of(replace(self.first, at=node))))
        return np.ascontiguousarray(sum(terms[1:], terms[0]).swapaxes(0, 1))

    def oversmoothed(self, factor: float) -> "Curve":
        return replace(self, first=self.first.oversmoothed(factor))

    def values(self, samples: Samples) -> Floats:
        if self.first.fit == "polynomial":
            return super().values(samples)
        return LocalFit(self.first).local_values(samples, self.at[None])

    def jointly(self, resamples: Resamples) -> Floats | None:
        if self.first.fit != "loess" or not isinstance(resamples, Indexed):
            return None
        (indices,), rows = resamples.indices, self.first.rows(resamples.source)
        near = self.first.near(indices.shape[2])
        return resampled_loess(rows[..., 0], rows[..., 1], indices, self.at, near).swapaxes(0, 1)


@dataclass(frozen=True, kw_only=True)
class Coefficients(RegressionVector):
    """The vector of all least-squares coefficients, starting with the intercept.

    The options are those of `coefficient`, without `term`.
    """

    first: Coefficient
    count: int = 1

    @property
    def part_options(self) -> Mapping[str, Any]:
        return {name: x for name, x in self.first.part_options.items() if name != "term"}

    @property
    def at(self) -> Floats:
        return np.arange(float(self.count))

    @cached_property
    def components(self) -> tuple[Coefficient, ...]:
        return tuple(replace(self.first, term=term) for term in range(self.count))

    def adapted(self, population: Population, samples: Samples, as_vector: bool) -> Estimand:
        self.check(population, samples.sizes[0])
        return replace(self, count=len(self.first.terms(samples)))


@part
@dataclass(frozen=True)
class Cdf(VectorEstimand):
    """The cumulative distribution function.

    A band covers only if it contains the true function at every x.
    """

    points: tuple[float, ...] = ()  # at which results are reported

    @property
    def at(self) -> Floats:
        return np.array(self.points)

    def adapted(self, population: Population, samples: Samples, as_vector: bool) -> Estimand:
        """Report at 19 true quantiles or, for a user's data, at each observed value."""
        if isinstance(population, Univariate) and population.true_cdf(np.zeros(1)) is not None:
            return Cdf(tuple(np.unique([population.true_quantile(p) for p in _CDF_SHARES])))
        return Cdf(tuple(np.unique(samples.values[0])))

    def at_points(self, ordered: Floats, steps: Floats) -> Floats:
        """Evaluate each sorted sample's step function."""
        places = np.array([np.searchsorted(each, self.at, "right") for each in ordered])
        return np.take_along_axis(steps, places, axis=1)

    def values(self, samples: Samples) -> Floats:
        """Return the heights of the steps: below the smallest value, and from each value on."""
        ordered = np.sort(samples.values)
        is_last = np.diff(ordered, prepend=-np.inf, append=np.inf) > 0  # among its ties
        steps = np.where(is_last, np.arange(samples.sizes[0] + 1) / samples.sizes[0], 1)
        return np.minimum.accumulate(steps[:, ::-1], axis=1)[:, ::-1]

    def truths(self, setting: Setting) -> Floats:
        population = setting.population
        if (values := population.true_cdf(self.at)) is None:
            raise ValueError(f"a cdf needs a named distribution, which {population.name} is not.")
        return values

    def jointly(self, resamples: Resamples) -> Floats:
        assert isinstance(resamples, Indexed)  # its bands need independent draws
        values, (indices,) = resamples.source.values, resamples.indices
        counts = np.empty((len(values), values.shape[1] + 1, indices.shape[1]), np.uint32)
        for sample, draws, out in zip(values, indices, counts, strict=True):
            steps = np.searchsorted(np.sort(sample), sample) + 1
            count_up_to(steps.astype(np.uint32), draws, out)
        return np.asarray(counts / indices.shape[2])


def _curve(*, at: tuple[float, ...], **options: Any) -> Curve:
    return Curve(first=CurveValue(at=at[0], **options), points=at)


def _coefficients(**options: Any) -> Coefficients:
    return Coefficients(first=Coefficient(term=0, **options))


for _class, _build, _options in (
    (Curve, _curve, options_of(CurveValue) | {"at": Option("at", Points)}),
    (
        Coefficients,
        _coefficients,
        {k: x for k, x in options_of(Coefficient).items() if k != "term"},
    ),
):
    _name, _doc = _class.__name__.lower(), inspect.getdoc(_class) or ""
    mark(_class, Definition("estimand", _name, _doc, _options, _build))
