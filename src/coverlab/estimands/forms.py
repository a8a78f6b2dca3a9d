"""An estimator as a smooth function of means (Hall 1992, section 2.4), and its derivatives."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from coverlab.core.arrays import Floats, deviations, dot
from coverlab.core.samples import Indexed
from coverlab.kernels.sums import column_means, influence_squares

Means = Sequence[Floats]  # per group: (samples, terms, k), for k sets of weights
_STEP = 1e-4  # of an observation's weight, or of a standard error
_ROUNDING = 1e-13  # an influence this small beside its terms is 0


@dataclass(frozen=True)
class SmoothForm(ABC):
    """An estimator on some samples, as a function of the means of their terms."""

    tables: tuple[Floats, ...]  # per group: (samples, observations, terms)

    @abstractmethod
    def value(self, means: Means) -> Floats:
        """Return (samples, k) estimates: NaN where there is none, or the means have cancelled."""

    @abstractmethod
    def gradient(self, means: Means) -> Means:
        """Return the derivative of `value` in each mean."""

    @cached_property
    def means(self) -> list[Floats]:
        return [column_means(table) for table in self.tables]

    def with_group(self, group: int, means: Floats) -> Means:
        """Return the samples' means, with one group's replaced."""
        all_means = [np.broadcast_to(m, (*m.shape[:2], means.shape[2])) for m in self.means]
        all_means[group] = np.ascontiguousarray(means)
        return all_means

    def second_derivative(self, moves: dict[int, Floats]) -> Floats:
        """Return the second derivative as the means of some groups move together.

        It is a difference of gradients, which do not lose digits when the value is far from zero.
        """
        still = np.zeros(next(iter(moves.values())).shape[2])

        def slope(step: float) -> Floats:
            moved = [m + step * moves.get(g, still) for g, m in enumerate(self.means)]
            gradient = self.gradient(moved)
            return np.asarray(sum(dot(gradient[group], move) for group, move in moves.items()))

        return (slope(_STEP) - slope(-_STEP)) / (2 * _STEP)

    def effects(self) -> Floats:
        """Return each observation's empirical influence, over its group's size."""
        effects = []
        for table, means, slopes in zip(
            self.tables, self.means, self.gradient(self.means), strict=True
        ):
            influence = deviations(dot(slopes, table.transpose(0, 2, 1)))
            noise = np.mean(influence**2, axis=1, keepdims=True) <= _noise(slopes, means)
            effects.append(np.where(noise, 0.0, influence / table.shape[1]))
        return np.concatenate(effects, axis=1)

    def errors(self, resamples: Indexed, all_means: Means) -> Floats:
        """Return the delta-method standard error of each resample."""
        variances = np.zeros(resamples.shape)
        for table, indices, means, slopes in zip(
            self.tables, resamples.indices, all_means, self.gradient(all_means), strict=True
        ):
            arrays = map(np.ascontiguousarray, (table, indices, slopes, dot(slopes, means)))
            squares = influence_squares(*arrays) / indices.shape[2]
            variances += np.where(squares <= _noise(slopes, means), 0, squares / indices.shape[2])
        return np.sqrt(variances)


def _noise(slopes: Floats, means: Floats) -> Floats:
    return (_ROUNDING * dot(np.abs(slopes), np.abs(means))) ** 2
