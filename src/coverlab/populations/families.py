"""The interface of a family for the parametric bootstrap. A population's file registers its fit.

BCa needs the score in the least favourable direction (Efron 1987). This is ∇θᵀ I⁻¹ s, where s is
the score of the parameters, I is their information and ∇θ is the gradient of the estimand. A family
knows s and I. It proposes small changes ("moves") of its fitted parameters and receives the
resulting changes in the estimand, so it needs to know nothing else about the estimand.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, TypeVar

import numpy as np

from coverlab.core.arrays import Floats
from coverlab.core.samples import Shape
from coverlab.errors import NotApplicableError
from coverlab.populations.base import Population, Univariate

# Step sizes relative to a parameter's scale. They must be large enough to change an estimator that
# counts observations in a large sample. If the values are counts, as few as 64 observations may
# differ from the rest, so the step is larger.
STEP, COUNT_STEP = 0.01, 0.1


class Score(NamedTuple):
    """`cumulants` maps the changes, (samples, moves), to the variance and the third cumulant.

    Both are for one observation, and are NaN if the model has no score.
    """

    moves: Iterable[Floats]  # each shaped like the fits
    cumulants: Callable[[Floats], tuple[Floats, Floats]]


def mean_score(step: Floats, variance: Floats, third: Floats) -> Score:
    """Return the score of an exponential family that is fitted by its mean alone.

    The score is then the value itself. The mean is a fit's first entry, and `step` is the only
    move.
    """

    def cumulants(changes: Floats) -> tuple[Floats, Floats]:
        slope = changes[:, 0] / np.where(step[:, 0] > 0, step[:, 0], 1)
        return slope * slope * variance, slope * slope * slope * third

    return Score([step], cumulants)


def normal_score(fits: Floats) -> Score:
    """Return the score of normal values m + Rᵀz, where a fit contains m and then the rows of R.

    For one variable, R is the standard deviation. The moves have the uncorrelated scores zᵢ,
    (zᵢ² - 1)/√2 and zᵢzⱼ, all with variance 1.
    """
    width = math.isqrt(fits.shape[1])
    root = fits[:, width:].reshape(-1, width, width)
    i, j = np.triu_indices(width)

    def moves() -> Iterator[Floats]:
        for into, row in zip([0] * width + [*(i + 1)], [*range(width), *j], strict=True):
            move = np.zeros((len(fits), width + 1, width))
            move[:, into] = root[:, row] * (STEP / math.sqrt(2) if into == row + 1 else STEP)
            yield move.reshape(fits.shape)

    def cumulants(changes: Floats) -> tuple[Floats, Floats]:
        """The score is bᵀz + zᵀHz/2 minus its mean, with third cumulant 3 bᵀHb + tr H³."""
        slopes, h = changes / STEP, np.empty(root.shape)
        b = slopes[:, :width]
        h[:, i, j] = h[:, j, i] = slopes[:, width:] * np.where(i == j, math.sqrt(2), 1)
        squared = sum(h[:, :, k, None] * h[:, None, k] for k in range(width))
        terms = h * (3 * b[:, :, None] * b[:, None] + squared)
        return np.sum(slopes**2, axis=1), terms.reshape(len(fits), -1).sum(axis=1)

    return Score(moves(), cumulants)


@dataclass(frozen=True)
class Family(ABC):
    """Fits one group of many samples at once, and draws from the fits."""

    shape: ClassVar[Shape] = Shape.VECTOR

    @property
    def has_upper_end(self) -> bool:
        return False

    @property
    def lower_end(self) -> float:
        """The lower end of the support, if it is known and not fitted."""
        return -math.inf

    def anchored(self, low: float | None, own: Population | None) -> "Family":
        """Fix the lower end at `low`, or by default at that of a population of this family."""
        return self

    def check(self, population: Univariate, name: str) -> None:
        """Raise NotApplicableError if the population has values outside the family's support."""
        if population.support()[0] < self.lower_end:
            raise NotApplicableError(
                f"{population.name} has values below {self.lower_end:g}, the lower end of a "
                f"fitted {name}"
            )

    @abstractmethod
    def fit(self, values: Floats) -> Floats:
        """Return (samples, parameters) by maximum likelihood, NaN where a sample has no fit."""

    @abstractmethod
    def draw(self, fits: Floats, uniforms: Floats) -> Floats:
        """Transform uniforms, (samples, resamples, n) or (..., variables), into drawn values."""

    @abstractmethod
    def member(self, fit: Floats) -> Population:
        """Return one fit as a population that knows its true values."""

    @abstractmethod
    def score(self, fits: Floats) -> Score | None:
        """Return the fits' score, or None if the family has none."""


FAMILIES: dict[str, type[Family]] = {}
F = TypeVar("F", bound=type[Family])


def family(name: str) -> Callable[[F], F]:
    """Register a class as the fit for the populations whose `family` has this name."""

    def register(cls: F) -> F:
        FAMILIES[name] = cls
        return cls

    return register
