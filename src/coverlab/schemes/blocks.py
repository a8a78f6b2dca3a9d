"""Block bootstraps, for dependent data.

Standard errors follow Götze and Künsch (1996). The standard error of a resample is computed from
the sums of the observations' effects over its blocks, which are independent. The same sums over a
sample would give Bartlett weights to its autocovariances, and so a bias of order 1/length that the
resamples do not reproduce. The standard error of a sample therefore uses rectangular weights.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from coverlab.core.arrays import Flags, Floats, Indices, Ints, deviations
from coverlab.core.parts import part
from coverlab.core.samples import FittedSamples, Indexed, Replicates, Resamples, Samples, in_order
from coverlab.core.streams import Streams
from coverlab.errors import NotApplicableError
from coverlab.estimands.estimator import Estimator, replicates_of
from coverlab.estimands.moments import as_moment
from coverlab.estimands.order import TrimmedMean
from coverlab.estimands.setting import Setting
from coverlab.kernels import blocks
from coverlab.kernels.blocks import RAW, fill_own_blocks, flat_top_ratios, variances_of_totals
from coverlab.kernels.order import resampled_order_statistics
from coverlab.schemes.base import FittedScheme, Scheme

# The constant in the optimal block length, (constant × n × ratio²)^(1/3).
FIXED, GEOMETRIC = 1.5, 1.0
_MAX_POOLED = 2**23  # the most observations in a sample's pooled blocks
_MIN_FRACTION = 0.5  # of the Bartlett variance; the rectangular one can be near 0 or negative


@dataclass(frozen=True)
class Blocks(Indexed):
    """Resamples with a record of where their blocks start."""

    starts: tuple[Flags, ...]  # shaped like the indices, or one row for all resamples of a sample


class Blockwise(Scheme):
    def within(self, resamples: Resamples) -> tuple[Samples, Scheme]:
        assert isinstance(resamples, Blocks)
        starts = [np.broadcast_to(x, (*resamples.shape, x.shape[2])) for x in resamples.starts]
        marks = np.concatenate(starts, axis=2, dtype=float).reshape(-1, sum(resamples.source.sizes))
        return resamples.as_samples().with_parameters(marks), OwnBlocks()

    def has_formula(self, estimator: Estimator) -> bool:
        return estimator.influence is not None

    def evaluate(self, estimator: Estimator, resamples: Resamples, with_errors: bool) -> Replicates:
        assert isinstance(resamples, Blocks)
        values = replicates_of(estimator, resamples).values
        if not with_errors:
            return Replicates(values)
        if (errors := _compiled_errors(estimator, resamples, values)) is None:
            errors = self.plain_errors(estimator, resamples)
        return Replicates(values, errors)

    def plain_errors(self, estimator: Estimator, resamples: Blocks) -> Floats:
        """Build the resamples, and sum their influence values block by block."""
        assert estimator.influence
        samples, own = self.within(resamples)
        return own.error_from(samples, estimator.influence(samples)).reshape(resamples.shape)


class OwnBlocks(Blockwise):
    """Resamples the blocks that form a resample. The samples' parameters mark the block starts."""

    def _starts(self, samples: Samples) -> list[Flags]:
        assert isinstance(samples, FittedSamples)
        return [each > 0 for each in samples.by_group(samples.parameters)]

    def draw(self, samples: Samples, streams: Streams, span: range) -> Blocks:
        indices, starts = [], []
        for group, given in enumerate(self._starts(samples)):
            indices.append(streams.child(group).indices(span, given.shape[1], RAW))
            starts.append(np.empty(indices[-1].shape, bool))
            fill_own_blocks(indices[-1], given, starts[-1])
        return Blocks(samples, tuple(indices), tuple(starts))

    def error_from(self, samples: Samples, effects: Floats) -> Floats:
        groups = zip(samples.by_group(effects), self._starts(samples), strict=True)
        variances = sum(_variances(x, in_order(x), starts[:, None]) for x, starts in groups)
        return np.where(np.isnan(effects).any(axis=1), np.nan, np.sqrt(variances)[:, 0])


def _variances(
    values: Floats,
    indices: Indices,
    starts: Flags,
    limits: Floats | None = None,
    squared: bool = False,
) -> Floats:
    if limits is None:
        limits = np.multiply.outer([-np.inf, np.inf], np.ones((len(values), 1)))
    return variances_of_totals(np.ascontiguousarray(values), indices, starts, limits, squared)


def _compiled_errors(estimator: Estimator, resamples: Blocks, replicates: Floats) -> Floats | None:
    """Return the standard errors directly from the indices, if the influence values are simple."""
    groups, starts, n = resamples.source.groups, resamples.starts[0], resamples.source.sizes[0]
    indices = resamples.indices[0]
    if isinstance(estimator, TrimmedMean):
        cut = estimator.cut(n)
        limits = resampled_order_statistics(groups[0], indices, [cut, n - 1 - cut])
        return np.asarray(np.sqrt(_variances(groups[0], indices, starts, limits)) / (n - 2 * cut))
    if moment := as_moment(estimator):
        variances = _variances(groups[0], indices, starts, squared=moment.is_spread)
        return moment.error(replicates, np.sqrt(variances) / (n - moment.ddof))
    return None


@dataclass(frozen=True, kw_only=True)
class BlockScheme(Blockwise, FittedScheme):
    """A block scheme. The fitted parameters are the block length of each group."""

    wraps: ClassVar[bool] = True

    length: float | None = None

    def bind(self, setting: Setting) -> Scheme:
        n = min(setting.sizes)
        if self.length and self.length >= n:
            raise NotApplicableError(f"the block length {self.length:g} is not below n = {n}")
        return self

    @abstractmethod
    def _automatic(self, group: Floats) -> Floats: ...

    @abstractmethod
    def _draw(
        self, n: int, lengths: Floats, streams: Streams, span: range
    ) -> tuple[Indices, Flags]:
        """Return one group's indices, and where their blocks start."""

    def parameters(self, samples: Samples) -> Floats:
        if self.length:
            return np.full((len(samples), len(samples.groups)), float(self.length))
        return np.stack([self._automatic(group) for group in samples.groups], axis=1)

    def draw(self, samples: Samples, streams: Streams, span: range) -> Blocks:
        groups = enumerate(zip(samples.sizes, self.fit(samples).parameters.T, strict=True))
        drawn = [self._draw(n, lengths, streams.child(g), span) for g, (n, lengths) in groups]
        return Blocks(samples, *zip(*drawn, strict=True))

    def _whole_lengths(self, samples: Samples) -> list[Ints]:
        """Return each group's lengths as a column."""
        lengths = np.minimum(np.rint(self.fit(samples).parameters), np.array(samples.sizes) - 1)
        return list(lengths.astype(np.int64).T[:, :, None])

    def _choices(self, n: int, lengths: Ints) -> Ints:
        """Return the number of places where a block may start."""
        return np.full_like(lengths, n) if self.wraps else n - lengths + 1

    def drawn_effects(self, samples: Samples, effects: Floats) -> tuple[Floats, Floats]:
        sums, uses = [], []
        for own, lengths in zip(
            samples.by_group(effects), self._whole_lengths(samples), strict=True
        ):
            n, choices = own.shape[1], self._choices(own.shape[1], lengths)
            running = np.cumsum(np.pad(np.tile(deviations(own), 2), ((0, 0), (1, 0))), axis=1)
            totals = np.take_along_axis(running, np.arange(n) + lengths, axis=1) - running[:, :n]
            possible = np.arange(n) < choices
            mean = np.sum(totals * possible, axis=1, keepdims=True) / choices
            sums.append((totals - mean) * possible)
            uses.append(possible * n / (lengths * choices))
        return np.concatenate(sums, axis=1), np.concatenate(uses, axis=1)

    def _variances(self, samples: Samples, effects: Floats) -> tuple[Floats, Floats]:
        """Return the estimate's variance with Bartlett weights, and with rectangular weights."""
        sums, uses = self.drawn_effects(samples, effects)
        bartlett, rectangular = np.zeros((2, len(samples)))
        for own, squares, lengths in zip(
            samples.by_group(effects),
            samples.by_group(sums**2 * uses),
            self._whole_lengths(samples),
            strict=True,
        ):
            of_blocks, correction = squares.sum(axis=1), 1 - lengths[:, 0] / own.shape[1]
            of_lags = _lagged_products(deviations(own), lengths)
            bartlett += of_blocks / correction
            rectangular += np.maximum(of_lags, _MIN_FRACTION * of_blocks) / correction
        return bartlett, rectangular

    def error_from(self, samples: Samples, effects: Floats) -> Floats:
        return np.sqrt(self._variances(samples, effects)[1])

    def spread_correction(self, samples: Samples, estimator: Estimator) -> Floats:
        """Correct the replicates' variance, which has the bias of Bartlett weights."""
        bartlett, rectangular = self._variances(samples, estimator.jackknife(samples))
        return np.where(bartlett > 0, np.sqrt(rectangular / bartlett), 1.0)

    def formula_se(self, samples: Samples, estimator: Estimator) -> Floats:
        assert estimator.influence
        return self.error_from(samples, estimator.influence(samples))


def _lagged_products(values: Floats, lengths: Ints) -> Floats:
    """Sum the products of all pairs of values in a row whose lag is below the block length."""
    n, running = values.shape[1], np.cumsum(np.pad(values, ((0, 0), (1, 0))), axis=1)
    before, through = (
        np.take_along_axis(running, np.clip(np.arange(n) + shift, 0, n), axis=1)
        for shift in (1 - lengths, lengths)
    )
    return np.asarray(np.sum(values * (through - before), axis=1))


@dataclass(frozen=True, kw_only=True)
class _FixedBlocks(BlockScheme):
    length: Annotated[int, Field(ge=1)] | None = None

    def _automatic(self, group: Floats) -> Floats:
        return np.rint(automatic_lengths(group, FIXED))

    def _draw(
        self, n: int, lengths: Floats, streams: Streams, span: range
    ) -> tuple[Indices, Flags]:
        whole, indices = lengths.astype(np.int64), streams.indices(span, n, blocks.RAW)
        blocks.fill_fixed_blocks(indices, whole, self._choices(n, whole))
        return indices, np.arange(n) % whole[:, None, None] == 0


@part
@dataclass(frozen=True, kw_only=True)
class CircularBlock(_FixedBlocks):
    """The circular block bootstrap: join random blocks of `length` consecutive values.

    A block wraps around from the end of the series to its start. By default, the length is chosen
    for each sample by the method of Politis and White.
    """


@part
@dataclass(frozen=True, kw_only=True)
class MovingBlock(_FixedBlocks):
    """The moving block bootstrap: join random blocks of `length` consecutive values (Künsch 1989).

    By default, the length is chosen for each sample by the method of Politis and White. Values near
    the ends of the series are drawn less often. Deviations of the replicates are therefore measured
    from the estimand's value in the bootstrap distribution, and not from the estimate.
    """

    wraps: ClassVar[bool] = False
    recentres: ClassVar[bool] = True

    def centre(self, samples: Samples, setting: Setting) -> Floats:
        lengths, estimator = self._whole_lengths(samples), setting.require_estimator()
        if estimator.expansion and estimator.weighted:
            weights = np.concatenate(list(map(_expected_weights, samples.sizes, lengths)), axis=1)
            return estimator.weighted(samples, weights[:, None])[:, 0]
        centres = np.empty(len(samples))
        for row in range(len(samples)):
            pooled = map(
                _all_blocks, (x[row] for x in samples.groups), (x[row, 0] for x in lengths)
            )
            centres[row] = estimator.estimate(Samples.of(*pooled).named_like(samples)).item()
        return centres


def _expected_weights(n: int, lengths: Ints) -> Floats:
    """Return each observation's expected weight in a resample, whose last block may be shorter."""
    places, last_start = np.arange(n), n - lengths

    def starts_that_reach(length: Ints) -> Ints:
        count = np.minimum(places, last_start) - np.maximum(places - length + 1, 0) + 1
        return np.asarray(np.maximum(count, 0))

    counts = n // lengths * starts_that_reach(lengths) + starts_that_reach(n % lengths)
    return np.asarray(counts / (n * (last_start + 1)))


def _all_blocks(series: Floats, length: int) -> Floats:
    """Join all blocks of a series into one sample. For a huge series, use evenly spaced blocks."""
    choices = len(series) - length + 1
    starts = np.linspace(0, choices - 1, min(choices, max(_MAX_POOLED // length, 2)))
    places = np.rint(starts).astype(np.int64)[:, None] + np.arange(length)
    return np.asarray(series[places.reshape(1, -1)])


@part
@dataclass(frozen=True, kw_only=True)
class Stationary(BlockScheme):
    """The stationary bootstrap: join circular blocks of random length (Politis and Romano 1994).

    Block lengths are geometric with mean `length`. By default, this mean is chosen for each sample
    by the method of Politis and White.
    """

    length: Annotated[float, Field(ge=1)] | None = None

    def _automatic(self, group: Floats) -> Floats:
        return automatic_lengths(group, GEOMETRIC)

    def _draw(
        self, n: int, lengths: Floats, streams: Streams, span: range
    ) -> tuple[Indices, Flags]:
        indices, chances = (streams.child(use).indices(span, n, blocks.RAW) for use in range(2))
        starts = chances < np.rint(blocks.RAW / lengths).astype(np.uint32)[:, None, None]
        starts[:, :, 0] = True
        blocks.fill_geometric_blocks(indices, starts)
        return indices, starts


def automatic_lengths(group: Floats, constant: float) -> Floats:
    """Return each sample's block length, at least 1. For rows, use the maximum over variables.

    The tuning constants and the window are those of the `arch` package.
    """
    count, n = group.shape[:2]
    series = np.ascontiguousarray(np.moveaxis(group.reshape(count, n, -1), 1, 2)).reshape(-1, n)
    run = max(5, int(math.log10(n)))
    ratios = flat_top_ratios(deviations(series), math.ceil(math.sqrt(n)) + run, run)
    lengths = np.cbrt(constant * n * ratios**2).reshape(count, -1)
    longest = math.ceil(min(3 * math.sqrt(n), n / 3))
    return np.asarray(np.minimum(np.fmax(lengths, 1).max(axis=1), longest))
