"""Quantiles of replicates (Davison and Hinkley 1997, section 5.2)."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from coverlab.core.arrays import EPSILON, Flags, Floats, Ints, whole_part
from coverlab.core.samples import Samples
from coverlab.kernels.selection import select_ends, studentized_ends
from coverlab.kernels.summaries import count_numbers

_FIRST_FEW = 32


def fewest_for_tails(level: float) -> int:
    """Return the smallest B at which a tail of this level contains a replicate."""
    tail = (1 - level) / 2
    guess = max(math.ceil(1 / tail) - 2, 1)
    return guess if whole_part((guess + 1) * tail) >= 1 else guess + 1


class Tails(NamedTuple):
    """The values that cut off the same fraction at each end."""

    low: Floats
    high: Floats
    left_out: Flags  # whether any value was NaN


@dataclass(frozen=True)
class Studentized:
    """The pivots (replicate - centre) / error. They are not stored, since that would be slower."""

    replicates: Floats
    errors: Floats
    centres: Floats
    tolerances: Floats

    def tails(self, share: float) -> Tails:
        """Return the same as `Ranked.tails` would for the pivots."""
        count = self.replicates.shape[1]
        ranks = whole_part((np.arange(count + 1) + 1.0) * share)
        (low, high), counts = studentized_ends(
            self.replicates, self.errors, self.centres, self.tolerances, ranks
        )
        return Tails(low, high, counts < count)


@dataclass(frozen=True)
class Ranked:
    """Values per replication, (replications, B). A NaN is left out, and reduces B by 1."""

    values: Floats
    _cuts: dict[tuple[float, float], Floats] = field(default_factory=dict)

    @cached_property
    def counts(self) -> Ints:
        return count_numbers(self.values)

    def cut(self, below: float, above: float) -> tuple[Floats, Floats]:
        """Return the k-th value from each end, k = floor((B + 1) × share); NaN if k is 0."""
        if (below, above) not in self._cuts:
            ranks = (whole_part((self.counts + 1.0) * share) for share in (below, above))
            self._cuts[below, above] = select_ends(self.values, self.counts, *ranks)
        low, high = self._cuts[below, above]
        return low, high

    def tails(self, share: float) -> Tails:
        return Tails(*self.cut(share, share), self.counts < self.values.shape[1])

    def cut_adjusted(self, below: Floats, above: Floats) -> tuple[Floats, Floats, Flags]:
        """Cut each row at its own fractions. A rank out of range is clipped and flagged."""
        shares = np.stack([below, above])
        known = ~np.isnan(shares).any(axis=0)
        wanted = whole_part((self.counts + 1.0) * np.where(known, shares, 0))
        ranks = np.clip(wanted, 1, self.counts)
        low, high = select_ends(self.values, self.counts, *(ranks * known))
        return low, high, known & (ranks != wanted).any(axis=0)


def tie_tolerance(samples: Samples, estimate: Floats, replicates: Floats) -> Floats:
    """Bound the distance by which rounding alone may move a replicate from the estimate.

    The estimate is rounded, and so are the data. The rounding error of the data, as a fraction of
    their range, grows with their distance from zero. It moves a replicate by a similar fraction of
    the spread of the replicates.
    """
    # Use the upper quartile of the first few: it is robust, and only its magnitude matters.
    distances = np.sort(np.abs(replicates[:, :_FIRST_FEW] - estimate[:, None]), axis=1)
    spread = np.nan_to_num(distances[:, 3 * distances.shape[1] // 4], nan=0.0, posinf=0.0)
    coarseness = np.zeros(len(samples))
    for group in samples.groups:
        low, high = group.min(axis=1), group.max(axis=1)
        in_ranges = np.maximum(-low, high) / np.where(high > low, high - low, np.inf)
        coarseness = np.maximum(coarseness, in_ranges.reshape(len(group), -1).max(axis=1))
    share = 1e-12 + 8 * EPSILON * np.sqrt(sum(samples.sizes)) * coarseness
    return np.asarray(4 * EPSILON * np.abs(estimate) + spread * np.minimum(share, 1e-3))
