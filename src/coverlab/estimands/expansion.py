"""The derivatives of an estimator with respect to the weights of the observations.

They are computed numerically, or from the estimator's form as a smooth function of means (Hall
1992, section 2.4). An observation's "effect" is its empirical influence divided by the size of its
group.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from coverlab.core.arrays import Floats, deviations, dot
from coverlab.core.samples import Indexed, Samples
from coverlab.core.tiles import tiles
from coverlab.kernels.jackknife import jackknife_variances, means_without_each
from coverlab.kernels.sums import CANCELLED, column_means, influence_squares, resampled_sums

WeightedForm = Callable[[Samples, Floats], Floats]

# Five-point differences are accurate with steps this long, and long steps lose fewer digits on data
# far from zero.
_POINT_STEP = 0.125  # of one observation's weight
_DIRECTION_STEP = 0.05  # of a standard error
Means = Sequence[Floats]  # per group: (samples, terms, k), for k sets of weights
_MEANS_AT_ONCE = 2**17
_STEP = 1e-4  # of an observation's weight, or of a standard error
_ROUNDING = 1e-13  # an influence this small relative to its terms is treated as 0


@dataclass(frozen=True)
class Expansion:
    """The quantities that the ABC interval needs for each sample."""

    effects: Floats  # (samples, observations): the empirical influence / the group's size
    bias: Floats  # the second-order bias b
    curvature: Floats  # c_q, the nonlinearity along the least favourable direction

    @property
    def sigma(self) -> Floats:
        """The delta-method standard error."""
        return sigma_of(self.effects)

    def mapped(self, slope: Floats | float, second: Floats | float) -> "Expansion":
        """Return the expansion of g(t), given g'(t) and g''(t)."""
        return Expansion(
            self.effects * np.reshape(slope, (-1, 1)),
            slope * self.bias + second * self.sigma**2 / 2,
            np.sign(slope) * self.curvature + second * self.sigma / (2 * np.abs(slope)),
        )


def sigma_of(effects: Floats) -> Floats:
    """Return the delta-method standard error from each row of effects."""
    return np.asarray(np.sqrt(np.sum(effects**2, axis=1)))


def equal_weights(samples: Samples) -> Floats:
    return np.repeat(1 / np.array(samples.sizes), samples.sizes)


def least_favourable(effects: Floats) -> Floats:
    """Return the change of weights that moves the estimate by one standard error."""
    sigma = sigma_of(effects)[:, None]
    return effects / np.where(sigma > 0, sigma, 1)


def numerical_expansion(weighted: WeightedForm, samples: Samples) -> Expansion:
    equal = equal_weights(samples)
    group = np.repeat(np.arange(len(samples.sizes)), samples.sizes)
    effects, curvatures = np.empty((2, len(samples), equal.size))
    for rows, span in tiles(len(samples), equal.size, samples.numbers_each):
        points, some = np.array(span)[:, None], samples[rows]
        toward = ((np.arange(equal.size) == points) - equal * (group == group[points])) * equal
        moves = np.broadcast_to(toward, (len(some), *toward.shape))
        where = rows, slice(span.start, span.stop)
        effects[where], curvatures[where] = _derivatives(weighted, some, moves, _POINT_STEP)
    for each in samples.by_group(effects):
        each -= each.mean(axis=1, keepdims=True)
    direction = (least_favourable(effects) * equal)[:, None]
    _, second = _derivatives(weighted, samples, direction, _DIRECTION_STEP)
    return Expansion(effects, curvatures.sum(axis=1) / 2, second[:, 0] / (2 * sigma_of(effects)))


def _derivatives(
    weighted: WeightedForm, samples: Samples, moves: Floats, step: float
) -> tuple[Floats, Floats]:
    equal = equal_weights(samples)
    here = weighted(samples, np.tile(equal, (len(samples), 1, 1)))
    far_down, down, up, far_up = (
        weighted(samples, equal + k * step * moves) - here for k in (-2, -1, 1, 2)
    )
    first = (8 * (up - down) - (far_up - far_down)) / (12 * step)
    return first, (16 * (up + down) - (far_up + far_down)) / (12 * step**2)


@dataclass(frozen=True)
class SmoothForm(ABC):
    """An estimator on some samples, as a function of the means of their terms."""

    tables: tuple[Floats, ...]  # per group: (samples, observations, terms)

    @abstractmethod
    def value(self, means: Means) -> Floats:
        """Return (samples, k) estimates: NaN if undefined, or if cancellation lost the digits."""

    @abstractmethod
    def gradient(self, means: Means) -> Means:
        """Return the derivative of `value` with respect to each mean."""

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

        It is computed from gradients, which do not lose digits when the value is far from zero.
        """
        no_move = np.zeros(next(iter(moves.values())).shape[2])

        def slope(step: float) -> Floats:
            moved = [m + step * moves.get(g, no_move) for g, m in enumerate(self.means)]
            gradient = self.gradient(moved)
            return np.asarray(sum(dot(gradient[group], move) for group, move in moves.items()))

        return (slope(_STEP) - slope(-_STEP)) / (2 * _STEP)

    def effects(self) -> Floats:
        """Return each observation's empirical influence, divided by its group's size."""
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

    def jackknife_variances(self, resamples: Indexed, group: int) -> Floats:
        """Return one group's part of each resample's variance, or NaN if digits were lost."""
        sums = list(map(resampled_sums, self.tables, resamples.indices))
        sizes, out = [each.shape[2] for each in resamples.indices], np.empty(resamples.shape)
        step = max(_MEANS_AT_ONCE // (sums[group][:, :, 0].size * sizes[group]), 1)
        for some in (slice(start, start + step) for start in range(0, out.shape[1], step)):
            table, indices = self.tables[group], resamples.indices[group][:, some]
            means = [
                means_without_each(table, indices, total[:, :, some])
                if g == group
                else np.tile(total[:, :, some] / sizes[g], sizes[group])
                for g, total in enumerate(sums)
            ]
            out[:, some] = jackknife_variances(
                self.value(means).reshape(len(out), sizes[group], -1)
            )
        means = [total / size for total, size in zip(sums, sizes, strict=True)]
        terms = sum(
            dot(np.abs(x), np.abs(y)) for x, y in zip(self.gradient(means), means, strict=True)
        )
        return np.where(out > (CANCELLED * terms) ** 2, out, np.nan)


def _noise(slopes: Floats, means: Floats) -> Floats:
    return (_ROUNDING * dot(np.abs(slopes), np.abs(means))) ** 2
