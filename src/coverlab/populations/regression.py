"""Regression populations: a response that is a function of predictors, plus noise."""

import inspect
import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from numpy.polynomial import Polynomial
from pydantic import Field

from coverlab.core.arrays import Floats
from coverlab.core.options import options_of
from coverlab.core.parts import Definition, mark
from coverlab.core.samples import Names, Samples, Shape
from coverlab.populations.base import Population, Univariate
from coverlab.populations.classic import Normal
from coverlab.populations.distribution import Distribution
from coverlab.populations.rows import Multivariate
from coverlab.usercode.calling import options_asked_by


def _if_known(*populations: Population) -> list[Univariate]:
    """Return the populations if all their distributions are known, and otherwise an empty list."""
    known = [each for each in populations if isinstance(each, Univariate)]
    return known if len(known) == len(populations) else []


@dataclass(frozen=True, kw_only=True)
class WithNoise(Multivariate):
    name = "regression"

    coefficients: Annotated[tuple[float, ...], Field(min_length=1)] = (0.0, 1.0)
    noise: Population = Normal()  # noqa: RUF009
    growth: Annotated[float, Field(ge=0)] = 0.0

    @property
    @abstractmethod
    def sources(self) -> tuple[Population, ...]:
        """The predictors' populations."""

    def __post_init__(self) -> None:
        predictors = [("x", each) for each in self.sources]
        for name, each in [*predictors, ("noise", self.noise)]:
            if each.shape is not Shape.VECTOR:
                raise ValueError(f"{name} must be a single variable, not {each.shape.value}.")
        if not math.isfinite(self._noise_mean):
            raise ValueError(
                f"the noise needs a mean, and {self.noise.name} has no known mean. Choose another "
                "noise distribution or, for a plugin, state its mean with "
                f'`truth={{"mean": ...}}`.'
            )

    @cached_property
    def _noise_mean(self) -> float:
        if known := _if_known(self.noise):
            return known[0].true_mean()
        stated = self.noise.given_truths.get("mean", math.nan)
        if not callable(stated):
            return stated
        return stated(**options_asked_by(stated, self.noise.part_options))

    @property
    def family(self) -> str | None:
        return "normal_regression" if self.noise.family == "normal" and not self.growth else None

    @property
    def is_continuous(self) -> bool:
        return all(each.is_continuous for each in (*self.sources, self.noise))

    def margin(self, place: int) -> Population | None:
        return self.sources[place] if place < len(self.sources) else None

    def _noise(self, rng: np.random.Generator, x: Floats) -> Floats:
        noise = self.noise.draw(rng, *x.shape).values - self._noise_mean
        return noise * np.sqrt(1 + (self.growth * x) ** 2) if self.growth else noise


def own_model(population: Population, columns: tuple[int | str, ...] | None) -> WithNoise | None:
    """Return the population if its own model is the regression of the last column on the others."""
    if not isinstance(population, WithNoise):
        return None
    is_own = columns in (None, tuple(range(1, len(population.sources) + 2)))
    return population if is_own else None


@dataclass(frozen=True, kw_only=True)
class Regression(WithNoise):
    """Rows (x, y) with y = c₀ + c₁x + c₂x² + ... + noise, for the given `coefficients`.

    `x` and `noise` are any populations of one variable. The noise is centred at its mean, and
    multiplied by √(1 + (`growth` × x)²).

    For a linear model, give a list of independent `predictors` instead of `x`. The rows are then
    (x1, x2, ..., y), and y has the mean m = c₀ + c₁x1 + c₂x2 + ..., given the predictors. `growth`
    applies to x1, and the noise is also multiplied by |m|^`power`.
    """

    names = Names(("x", "y"))

    x: Population = Normal()  # noqa: RUF009

    @property
    def sources(self) -> tuple[Population, ...]:
        return (self.x,)

    @property
    def curve(self) -> Polynomial:
        return Polynomial(self.coefficients).trim()

    def draw(self, rng: np.random.Generator, count: int, n: int) -> Samples:
        x = self.x.draw(rng, count, n).values
        y = self.curve(x) + self._noise(rng, x)
        return Samples.of(np.stack([x, y], axis=-1), names=self.names)

    def true_means(self) -> Floats | None:
        known = _if_known(self.x)
        if not known:
            return None
        (x,) = known
        line = Polynomial([x.true_mean(), 1])  # x, in powers of its deviation from its mean
        of_x, of_y = _polynomial_mean(line, x), _polynomial_mean(self.curve(line), x)
        return None if of_x is None or of_y is None else np.array([of_x, of_y])

    def true_covariance(self) -> Floats | None:
        known = _if_known(self.x, self.noise)
        if not known:
            return None
        x, noise = known
        centre, variance = x.true_mean(), x.true_variance()
        rise = self.curve(Polynomial([centre, 1])) - self.curve(centre)  # in powers of x - centre
        mean, square = _polynomial_mean(rise, x), _polynomial_mean(rise**2, x)
        product = _polynomial_mean(rise * Polynomial([0, 1]), x)
        if mean is None or square is None or product is None:
            return None
        of_noise = noise.true_variance() * (1 + self.growth**2 * (variance + centre**2))
        return np.array([[variance, product], [product, square - mean**2 + of_noise]])


def _polynomial_mean(polynomial: Polynomial, x: Univariate) -> float | None:
    """Return the mean of a polynomial in x's deviation from its mean, if it is known."""
    coefficients = polynomial.coef
    variance = x.true_variance()
    moments = [1.0, 0.0, variance]
    if len(coefficients) > 3 and isinstance(x, Distribution):
        skewness, excess = x.frozen.stats("sk")
        moments += [skewness * variance**1.5, (excess + 3) * variance**2]
    if len(coefficients) > len(moments):
        return None
    return float(np.sum(coefficients * np.array(moments[: len(coefficients)])))


@dataclass(frozen=True, kw_only=True)
class LinearModel(WithNoise):
    predictors: tuple[Population, ...]
    power: Annotated[float, Field(ge=0)] = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        count = len(self.predictors) + 1
        if len(self.coefficients) != count:
            raise ValueError(
                f"give {count} `coefficients`: the intercept, and one for each predictor."
            )

    @property
    def sources(self) -> tuple[Population, ...]:
        return self.predictors

    @property
    def family(self) -> str | None:
        return None if self.power else super().family

    def draw(self, rng: np.random.Generator, count: int, n: int) -> Samples:
        columns = [each.draw(rng, count, n).values for each in self.predictors]
        intercept, *slopes = self.coefficients
        mean = intercept + sum(slope * x for slope, x in zip(slopes, columns, strict=True))
        y = mean + self._noise(rng, columns[0]) * np.abs(mean) ** self.power
        names = Names((*(f"x{j + 1}" for j in range(len(columns))), "y"))
        return Samples.of(np.stack([*columns, y], axis=-1), names=names)

    def true_means(self) -> Floats | None:
        means = [each.true_mean() for each in _if_known(*self.predictors)]
        if len(means) < len(self.predictors):
            return None
        return np.array([*means, math.fsum(np.multiply(self.coefficients, [1, *means]))])

    def true_covariance(self) -> Floats | None:
        means, sources = self.true_means(), (*self.predictors, self.noise)
        variances = [each.true_variance() for each in _if_known(*sources)]
        if means is None or not variances or self.power:
            return None
        variances[-1] *= 1 + self.growth**2 * (variances[0] + means[0] ** 2)
        loadings = np.eye(len(sources))
        loadings[-1, :-1] = self.coefficients[1:]
        return np.asarray(np.sum(loadings[:, None] * loadings * variances, axis=2))


def regression(**options: Any) -> Population:
    if "predictors" not in options:
        if "power" in options:
            raise ValueError("`power` applies only with `predictors`. With `x`, use `growth`.")
        return Regression(**options)
    if "x" in options:
        raise ValueError("give `x` for a curve, or `predictors` for a linear model, not both.")
    options.setdefault("coefficients", (0.0, *[1.0] * len(options["predictors"])))
    return LinearModel(**options)


_OPTIONS = options_of(Regression) | options_of(LinearModel)
_OPTIONS["predictors"] = replace(_OPTIONS["predictors"], default=None)
_DOC = inspect.getdoc(Regression) or ""
mark(regression, Definition("population", "regression", _DOC, _OPTIONS, regression))
