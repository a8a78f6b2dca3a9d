"""Estimands of ranks: the area under the ROC curve, and Spearman's correlation."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from coverlab.core.arrays import Floats, Indices, deviations
from coverlab.core.parts import part
from coverlab.core.samples import AnyResamples, Indexed, Replicates, Samples, in_order
from coverlab.errors import NotApplicableError
from coverlab.estimands.base import COMPILED_SECONDS, ScalarEstimand
from coverlab.estimands.columns import RowEstimand, needs_pair
from coverlab.estimands.differences import TwoGroups
from coverlab.estimands.expansion import Expansion, equal_weights, least_favourable, sigma_of
from coverlab.kernels.order import (
    concordances_below,
    dense_ranks,
    resampled_auc,
    resampled_spearman,
    weights_below,
)
from coverlab.populations.base import Population, Univariate
from coverlab.populations.classic import Normal
from coverlab.populations.composite import Mixture
from coverlab.populations.data import FiniteColumn
from coverlab.populations.distribution import Distribution, has_density

_TAIL = 1e-16  # the probability that a sum over a discrete distribution leaves out
_MAX_ATOMS = 10**6


def _below(ranks: Indices, weights: Floats, points: Indices, distinct: int) -> Floats:
    return weights_below(ranks, np.ascontiguousarray(weights), points, distinct)


@part
@dataclass(frozen=True, kw_only=True)
class Auc(TwoGroups):
    """The area under the ROC curve, P(X > Y) + P(X = Y)/2.

    X is a value from the first group, and Y is a value from the second.
    """

    seconds_per_number = COMPILED_SECONDS
    valid_range = 0.0, 1.0
    relation = "above"

    def truth(self, population: Population) -> float | None:
        members = population.members
        return _chance_above(*members) if len(members) == 2 else None

    def _ranks(self, samples: Samples) -> tuple[Indices, Indices]:
        ranks, m = dense_ranks(np.concatenate(samples.groups, axis=1)), samples.sizes[0]
        return ranks[:, :m].copy(), ranks[:, m:].copy()

    def kernel(self, resamples: AnyResamples, with_errors: bool = False) -> Replicates | None:
        if not isinstance(resamples, Indexed):
            return None
        first, second = map(np.ascontiguousarray, resamples.indices)
        return Replicates(*resampled_auc(self._ranks(resamples.source), (first, second)))

    def _with_error(self, samples: Samples) -> Floats:
        first, second = map(in_order, samples.groups)
        return resampled_auc(self._ranks(samples), (first, second))[:, :, 0]

    def estimate(self, samples: Samples) -> Floats:
        return np.asarray(self._with_error(samples)[0])

    def se(self, samples: Samples) -> Floats:
        """The standard error of DeLong, DeLong and Clarke-Pearson (1988)."""
        return np.asarray(self._with_error(samples)[1])

    def weighted(self, samples: Samples, weights: Floats) -> Floats:
        (first, second), (of_first, of_second) = self._ranks(samples), samples.by_group(weights)
        beaten = _below(second, of_second, first, sum(samples.sizes))
        return np.asarray(np.sum(of_first * beaten, axis=2))

    def influence(self, samples: Samples) -> Floats:
        (first, second), (m, n) = self._ranks(samples), samples.sizes
        wins = _below(second, np.ones((len(samples), 1, n)), first, m + n)[:, 0]
        losses = m - _below(first, np.ones((len(samples), 1, m)), second, m + n)[:, 0]
        return np.hstack([deviations(each) / (m * n) for each in (wins, losses)])

    def jackknife(self, samples: Samples) -> Floats:
        change = self.influence(samples) / (1 - equal_weights(samples))
        return np.asarray(self.estimate(samples)[:, None] - change)

    def expansion(self, samples: Samples) -> Expansion:
        """The AUC is linear in each group's weights, so only their product gives curvature."""
        effects = self.influence(samples)
        direction = (least_favourable(effects) * equal_weights(samples))[:, None]
        curvature = self.weighted(samples, direction)[:, 0] / sigma_of(effects)
        return Expansion(effects, np.zeros(len(samples)), curvature)


def _chance_above(first: Population, second: Population) -> float | None:
    """Return P(X > Y) + P(X = Y) / 2 for X from `first` and Y from `second`, if it is known."""
    if isinstance(first, Normal) and isinstance(second, Normal):
        return float(ndtr((first.mean - second.mean) / math.hypot(first.sd, second.sd)))
    if first.identity == second.identity:
        return 0.5
    chance = _summed_chance(first, second)
    if chance is not None:
        return chance
    reverse = _summed_chance(second, first) if isinstance(first, Univariate) else None
    if reverse is not None:
        return 1 - reverse
    return _integrated_chance(first, second) if has_density(first) and has_density(second) else None


def _summed_chance(first: Population, second: Population) -> float | None:
    """Sum over the first population's components or atoms, if it has any."""
    if isinstance(first, Mixture):
        chances = [_chance_above(each, second) for each in first.of]
        return None if None in chances else float(np.sum(first.shares * np.array(chances)))
    atoms = _atoms(first)
    if atoms is None:
        return None
    values, probabilities = atoms
    # SciPy's discrete cdf is correct at the number just below an atom.
    up_to, before = second.true_cdf(values), second.true_cdf(np.nextafter(values, -np.inf))
    if up_to is None or before is None:
        return None
    return math.fsum(probabilities * (up_to + before) / 2)


def _atoms(population: Population) -> tuple[Floats, Floats] | None:
    """Return a discrete population's values and their probabilities."""
    if isinstance(population, FiniteColumn):
        return population.values, np.full(len(population.values), 1 / len(population.values))
    if not (isinstance(population, Distribution) and population.is_discrete):
        return None
    if min(population.tail_indices()) < math.inf:
        return None
    low, high = population.frozen.ppf([_TAIL, 1 - 1e3 * _TAIL])
    if not high - low < _MAX_ATOMS:
        return None
    values = np.arange(low, high + 1)
    return values, population.frozen.pmf(values)


def _integrated_chance(first: Distribution, second: Distribution) -> float:
    """Integrate the cdf of `second` over the quantiles of `first`, in smooth pieces."""
    from scipy.integrate import tanhsinh

    breaks = first.frozen.cdf(second.frozen.ppf([0, 1e-6, 0.1, 0.5, 0.9, 1 - 1e-6, 1]))
    edges = np.unique([0, 0.5, 1, *breaks])
    pieces = tanhsinh(
        lambda p: second.frozen.cdf(first.frozen.ppf(p)), edges[:-1], edges[1:], atol=1e-13
    )
    return math.fsum(pieces.integral)


@part
@dataclass(frozen=True, kw_only=True)
class Spearman(RowEstimand, ScalarEstimand):
    """Spearman's rank correlation, which is Pearson's correlation of the midranks."""

    seconds_per_number = COMPILED_SECONDS
    valid_range = -1.0, 1.0
    undefined_when = "a variable is constant"

    def check_size(self, width: int, n: int) -> None:
        needs_pair(width)
        if n < 3:
            raise NotApplicableError("it needs at least 3 rows")

    def rate(self, population: Population) -> float:
        return 0.5

    def truth(self, population: Population) -> float | None:
        if not population.has_normal_rows:
            return None
        return self.of_covariance(
            population,
            lambda x: 6 / math.pi * math.asin(x[0, 1] / math.sqrt(4 * x[0, 0] * x[1, 1])),
        )

    def _ranks(self, samples: Samples) -> tuple[Indices, Indices]:
        rows = self.rows(samples)
        return dense_ranks(rows[:, :, 0]), dense_ranks(rows[:, :, 1])

    def kernel(self, resamples: AnyResamples, with_errors: bool = False) -> Replicates | None:
        if not isinstance(resamples, Indexed):
            return None
        indices = np.ascontiguousarray(resamples.indices[0])
        return Replicates(resampled_spearman(*self._ranks(resamples.source), indices))

    def estimate(self, samples: Samples) -> Floats:
        return resampled_spearman(*self._ranks(samples), in_order(samples.values))[:, 0]

    def weighted(self, samples: Samples, weights: Floats) -> Floats:
        u, v = (_below(x, weights, x, x.shape[1]) - 0.5 for x in self._ranks(samples))
        uu, uv, vv = (np.sum(weights * each, axis=2) for each in (u * u, u * v, v * v))
        return np.asarray(uv / np.sqrt(uu * vv) + 0 * self.estimate(samples)[:, None])

    def jackknife(self, samples: Samples) -> Floats:
        """Leaving out a row moves every other centred midrank by 1/2 towards that row's rank."""
        (x, y), (n,) = self._ranks(samples), samples.sizes

        def signed_sums(ranks: Indices, values: Floats) -> Floats:
            """For each row, sum the values of higher-ranked rows minus those of lower rows."""
            below = _below(ranks, values[:, None], ranks, n)[:, 0]
            return np.asarray(values.sum(axis=1, keepdims=True) - 2 * below)

        def products(a: Indices, b: Indices) -> Floats:
            u, v = (-signed_sums(each, np.ones(a.shape)) / 2 for each in (a, b))
            sides = (a, b), (n - 1 - a, n - 1 - b)
            concordances = sum(concordances_below(p, q, np.argsort(p, axis=1)) for p, q in sides)
            others = np.sum(u * v, axis=1, keepdims=True) - u * v
            return np.asarray(
                others - (signed_sums(a, v) + signed_sums(b, u)) / 2 + concordances / 4
            )

        return np.asarray(products(x, y) / np.sqrt(products(x, x) * products(y, y)))
