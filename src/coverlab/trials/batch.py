"""Consecutive replications of a cell, with the quantities that need no resampling."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace

import numpy as np

from coverlab.core.arrays import Flags, Floats, Ints
from coverlab.core.irregular import Irregular
from coverlab.core.memo import Memo, Memoized
from coverlab.core.samples import Samples
from coverlab.core.streams import Key, Streams
from coverlab.estimands.estimator import Estimator
from coverlab.estimands.expansion import Expansion
from coverlab.estimands.linear import LinearFit
from coverlab.estimands.setting import Setting


@dataclass(frozen=True)
class Batch:
    samples: Samples
    setting: Setting
    key: Key  # what the samples depend on, besides their numbers
    span: range  # the replications' numbers
    _: KW_ONLY
    picked: Ints | None = None  # their indices in the span, if the batch has only some of them
    source: "Batch | None" = None  # the batch as it was drawn, if this is another view of it
    across_estimands: Memo = field(default_factory=Memo)  # shared by all cells of these samples
    memo: Memo = field(default_factory=Memo, init=False)

    @property
    def drawn(self) -> "Batch":
        return self.source or self

    @property
    def estimator(self) -> Estimator:
        return self.setting.require_estimator()

    @property
    def is_regular(self) -> bool:
        """Whether the samples have equal sizes by design, so that blocks need not be split."""
        return self.picked is None

    @property
    def numbers(self) -> Sequence[int]:
        return self.span if self.picked is None else [self.span[i] for i in self.picked]

    def split_by_size(self) -> Iterator[tuple[slice | Ints, "Batch"]]:
        """Split the batch by sample size, unless only a user's methods will read the samples."""
        if not self.setting.estimand.reads_samples or not isinstance(self.samples, Irregular):
            yield slice(None), self
            return
        for rows, samples in self.samples.split_by_size():
            yield rows, replace(self, samples=samples, picked=np.arange(len(self.span))[rows])

    def seen_as(self, samples: Samples, setting: Setting) -> "Batch":
        """Return the same replications in another form, which gives the same estimates."""
        if samples is self.samples:
            return self
        return replace(self, samples=samples, setting=setting, source=self.drawn)

    def streams(self, *purpose: object) -> Streams:
        """Return each replication's own stream for a purpose."""
        streams = Streams.named(*self.key, *purpose).children(self.span)
        return streams if self.picked is None else streams[self.picked]

    @Memoized
    def estimate(self) -> Floats:
        if self.setting.estimator is None:
            return np.full(len(self.samples), np.nan)
        return self.source.estimate if self.source else self.samples.mapped(self.estimator.estimate)

    @Memoized
    def truths(self) -> Floats:
        """The true values that were drawn with the samples. No rule may read them."""
        truth = self.drawn.setting.drawn_truth
        assert truth
        return truth.values(self.drawn.samples, self.numbers)

    @Memoized
    def linear_fit(self) -> LinearFit:
        assert self.estimator.linear_fit
        return self.estimator.linear_fit(self.samples)

    @Memoized
    def formula_se(self) -> Floats:
        assert self.estimator.se
        return self.estimator.se(self.samples)

    @Memoized
    def jackknife(self) -> Floats:
        return self.estimator.jackknife(self.samples)

    @Memoized
    def expansion(self) -> Expansion:
        assert self.estimator.expansion
        return self.estimator.expansion(self.samples)

    @Memoized
    def constant(self) -> Flags:
        return self.samples.constant


def jackknife_effects(samples: Samples, jackknife: Floats) -> Floats:
    """Return each observation's effect on the estimate: (n - 1)/n × (the mean - its value)."""
    effects = []
    for values in samples.by_group(jackknife):
        shifted = values - values[:, :1]  # so that equal values give exactly 0
        effects.append((shifted.mean(axis=1, keepdims=True) - shifted) * (1 - 1 / values.shape[1]))
    return np.concatenate(effects, axis=1)


def acceleration_of(effects: Floats, uses: Floats | float = 1.0) -> Floats:
    """Return a = Σu³ / (6 (Σu²)^1.5) for each row of effects u, or 0 where all are 0.

    Each effect counts `uses` times in the sums.
    """
    largest = np.abs(effects).max(axis=1, keepdims=True)
    scaled = effects / np.where(largest > 0, largest, 1)
    squares = scaled * scaled * uses
    total = squares.sum(axis=1)
    return np.asarray((squares * scaled).sum(axis=1) / (6 * np.where(total > 0, total, 1) ** 1.5))
