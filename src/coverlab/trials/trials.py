"""The input of a method: a batch under one scheme and one number of resamples."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, TypeVar

import numpy as np
from scipy.special import ndtri

from coverlab.core.arrays import Flags, Floats
from coverlab.core.memo import Memo, Memoized
from coverlab.core.samples import Indexed, Replicates, Resamples, Samples
from coverlab.core.streams import Streams
from coverlab.core.tiles import tiles
from coverlab.estimands.estimator import Estimator
from coverlab.estimands.setting import Setting
from coverlab.kernels.summaries import count_numbers, shares_below, standard_deviations
from coverlab.schemes.base import Need, Scheme
from coverlab.schemes.iid import Iid
from coverlab.trials.batch import Batch, acceleration_of, jackknife_effects
from coverlab.trials.ranks import Ranked, tie_tolerance

_INNER_TILES = 4  # per outer tile; enough to make an outer tile's overhead small
ErrorKind = Literal["formula", "jackknife", "nested"]
INNER = 25
_NEGLIGIBLE = 1e-6  # of the replicates' spread
T = TypeVar("T")


@dataclass(frozen=True)
class Tile:
    rows: slice
    span: range
    resamples: Resamples


@dataclass(frozen=True)
class Resampling:
    """The resamples numbered `span` of each of some samples."""

    samples: Samples
    scheme: Scheme
    streams: Streams
    span: range

    @cached_property
    def _fitted(self) -> Samples:
        return self.scheme.fit(self.samples)

    def _tiles(self, inner: int = 1) -> Iterator[tuple[tuple[slice, slice], Tile]]:
        size = self.scheme.numbers_each(self.samples) * inner
        for rows, part in tiles(len(self.samples), len(self.span), size):
            span = self.span[part.start : part.stop]
            resamples = self.scheme.draw(self._fitted[rows], self.streams[rows], span)
            yield (rows, slice(part.start, part.stop)), Tile(rows, span, resamples)

    def vectors(self, function: Callable[[Resamples], Floats], size: int) -> Floats:
        """Collect (samples, size, resamples) numbers."""
        out = np.empty((len(self.samples), size, len(self.span)))
        for (rows, columns), tile in self._tiles():
            out[rows, :, columns] = function(tile.resamples)
        return out

    def each(self, function: Callable[[Tile], Floats], inner: int = 1) -> Floats:
        """Collect a number for every resample, in tiles with room for `inner` resamples of each."""
        out = np.empty((len(self.samples), len(self.span)))
        for where, tile in self._tiles(inner):
            out[where] = function(tile).reshape(tile.resamples.shape)
        return out

    def replicates(self, estimator: Estimator, with_errors: bool = False) -> Replicates:
        if fused := self.scheme.fused(estimator, self._fitted, self.streams, self.span):
            return fused
        shape = len(self.samples), len(self.span)
        values, errors, all_errors = np.empty(shape), np.empty(shape), True
        for where, tile in self._tiles():
            piece = self.scheme.evaluate(estimator, tile.resamples, with_errors)
            if piece.values.shape == values.shape:  # the only tile
                return piece
            values[where] = piece.values
            if piece.errors is None:
                all_errors = False
            else:
                errors[where] = piece.errors
        return Replicates(values, errors if all_errors else None)

    def within(self, tile: Tile, streams: Streams, inner: int) -> "Resampling":
        """Return `inner` resamples of each resample of a tile, given a stream per sample."""
        samples, scheme = self.scheme.within(tile.resamples)
        return Resampling(samples, scheme, streams[tile.rows].children(tile.span), range(inner))

    def nested_errors(self, estimator: Estimator, streams: Streams, inner: int) -> Floats:
        """Return the bootstrap standard error of each resample, from `inner` resamples of it."""

        def of_tile(tile: Tile) -> Floats:
            nested = self.within(tile, streams, inner)
            return standard_deviations(nested.replicates(estimator).values)

        return self.each(of_tile, max(inner // _INNER_TILES, 1))


@dataclass(frozen=True)
class Trials:
    """Every array has a row per replication, and is shared by all methods: never write to one."""

    batch: Batch
    scheme: Scheme
    count: int  # of resamples
    memo: Memo = field(default_factory=Memo)

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Cache a result for other methods and levels."""
        return self.memo.once(key, compute)

    @property
    def samples(self) -> Samples:
        return self.batch.samples

    @property
    def setting(self) -> Setting:
        return self.batch.setting

    @property
    def estimator(self) -> Estimator:
        return self.batch.estimator

    @property
    def n(self) -> int:
        return self.samples.sizes[0]

    @property
    def estimate(self) -> Floats:
        return self.batch.estimate

    @Memoized
    def fitted(self) -> Samples:
        return self.scheme.fit(self.samples)

    def streams(self, purpose: str) -> Streams:
        """Return each replication's own stream for a purpose under this scheme."""
        return self.batch.streams(purpose, self.scheme.stream_name)

    def resampling(self, purpose: str = "resample", count: int | None = None) -> Resampling:
        """Return the shared resamples or, for another purpose, independent resamples."""
        span = range(count or self.count)
        return Resampling(self.fitted, self.scheme, self.streams(purpose), span)

    def _evaluated(self, with_errors: bool = False) -> Replicates:
        """Resample once, or again if standard errors are requested later and were not computed."""

        def evaluate() -> Replicates:
            return self.resampling().replicates(self.estimator, with_errors)

        first = self.once("replicates", evaluate)
        is_enough = not with_errors or first.errors is not None
        return first if is_enough else self.once("replicates with errors", evaluate)

    @property
    def raw_replicates(self) -> Floats:
        """t*, the estimator on each resample, as a studentised rule uses it."""
        return self._evaluated().values

    @Memoized
    def raw_centre(self) -> Floats:
        """The estimand's value in the distribution from which resamples are drawn."""
        centre = self.scheme.centre(self.fitted, self.setting)
        return self.estimate if centre is None else centre

    @property
    def scale(self) -> float:
        return self.scheme.scale(self.samples.sizes)

    @Memoized
    def deviations(self) -> Floats:
        """The scaled t* - centre, which is the bootstrap analogue of t - θ."""
        return (self.raw_replicates - self.raw_centre[:, None]) * self.scale

    @Memoized
    def replicates(self) -> Floats:
        """t* as an unstudentised rule uses it: rescaled or recentred if the scheme requires."""
        if self.scheme.recentres:
            return self.estimate[:, None] + self.deviations
        return self.raw_replicates

    @property
    def centre(self) -> Floats:
        """The centre of `replicates`: the estimate, or the value in the fitted model."""
        return self.estimate if self.scheme.recentres else self.raw_centre

    @Memoized
    def tied_fraction(self) -> Floats:
        """The proportion of raw replicates that are tied with the estimate."""
        distances = np.abs(self.raw_replicates - self.estimate[:, None])
        ties = np.count_nonzero(distances <= self.tolerance[:, None], axis=1)
        return np.asarray(ties / count_numbers(self.raw_replicates))

    @Memoized
    def ranked(self) -> Ranked:
        return Ranked(self.replicates)

    def cut(self, below: float, above: float) -> tuple[Floats, Floats]:
        """Return the replicates that cut off these fractions of the lower and the upper tail."""
        return self.ranked.cut(below, above)

    @property
    def degenerate(self) -> Flags:
        """Which replications have a resample on which the estimator has no value."""
        return np.asarray(self.ranked.counts < self.count)

    @Memoized
    def bootstrap_se(self) -> Floats:
        return standard_deviations(self.replicates)

    @property
    def default_error_kind(self) -> ErrorKind:
        return "formula" if self.scheme.has_formula(self.estimator) else "nested"

    def standard_error(self, kind: ErrorKind) -> Floats:
        """Return the estimate's standard error, of the same kind as `replicate_errors`."""
        if kind == "jackknife":
            return self.scheme.error_from(self.fitted, self._effects)
        return self._formula_se if kind == "formula" else self._nested_se

    @Memoized
    def _formula_se(self) -> Floats:
        own = self.scheme.formula_se(self.fitted, self.estimator)
        return self.batch.formula_se if own is None else own

    @Memoized
    def spread_correction(self) -> Floats | float:
        return self.scheme.spread_correction(self.fitted, self.estimator)

    @Memoized
    def _nested_se(self) -> Floats:
        if Need.FULL_SIZE in self.scheme.offers:
            return self.bootstrap_se * self.spread_correction
        # A small resample is studentised by its own iid bootstrap, so the sample must be too.
        return Trials(self.batch, Iid(), self.count).bootstrap_se

    @Memoized
    def _effects(self) -> Floats:
        return jackknife_effects(self.samples, self.batch.jackknife)

    def replicate_errors(self, kind: ErrorKind, inner: int = INNER) -> Floats:
        """Return each raw replicate's standard error."""
        factor = Need.IID in self.scheme.offers and self.estimator.jackknife_factor(self.n)
        if kind == "jackknife" and factor:
            return self.once(kind, lambda: factor * self.replicate_errors("formula"))
        if kind == "jackknife":
            return self.once(kind, lambda: self.resampling().each(self._jackknife_errors))
        if kind == "nested":
            nested, streams = self.resampling().nested_errors, self.streams("inner")
            return self.once((kind, inner), lambda: nested(self.estimator, streams, inner))
        errors = self._evaluated(with_errors=True).errors
        assert errors is not None
        return errors

    def _jackknife_errors(self, tile: Tile) -> Floats:
        resamples = tile.resamples
        if type(resamples) is not Indexed:  # such as blocks, whose draws are dependent
            return self._written_jackknife_errors(resamples)
        errors = self.estimator.jackknife_errors(resamples)
        if (left := np.isnan(errors)).any():
            rest = resamples if left.all() else resamples.picked(left)
            errors[left] = self._written_jackknife_errors(rest)
        return errors

    def _written_jackknife_errors(self, resamples: Resamples) -> Floats:
        samples, scheme = self.scheme.within(resamples)
        return samples.mapped(
            lambda x: scheme.error_from(x, jackknife_effects(x, self.estimator.jackknife(x)))
        )

    @Memoized
    def tolerance(self) -> Floats:
        """The distance from the estimate within which a replicate counts as tied."""
        return tie_tolerance(self.batch.drawn.samples, self.estimate, self.raw_replicates)

    def normal_score(self, points: Floats) -> Floats:
        """Return the normal quantile of the proportion of replicates below each point."""
        return np.asarray(ndtri(shares_below(self.replicates, points, self.tolerance)))

    @Memoized
    def bias_correction(self) -> Floats:
        """z0: the normal score of the replicates' centre."""
        return self.normal_score(self.centre)

    @Memoized
    def acceleration(self) -> Floats:
        """The acceleration from the fitted model if available, and otherwise from the jackknife."""
        of_model = self._model_acceleration
        if of_model is not None and not self.has_no_score.any():
            return of_model
        effects, uses = self.scheme.drawn_effects(self.fitted, self._effects)
        within_rounding = np.abs(effects).max(axis=1) <= self.tolerance
        of_jackknife = np.where(within_rounding, 0.0, acceleration_of(effects, uses))
        return (
            of_jackknife
            if of_model is None
            else np.where(self.has_no_score, of_jackknife, of_model)
        )

    @property
    def has_no_score(self) -> Flags:
        """Which replications have a fitted model that gives no acceleration."""
        of_model = self._model_acceleration
        return np.zeros(len(self.samples), bool) if of_model is None else np.isnan(of_model)

    @Memoized
    def _model_acceleration(self) -> Floats | None:
        """One sixth of the score's skewness; 0 if the estimand's change is only rounding error."""
        cumulants = self.scheme.score_cumulants(self.fitted, self.setting)
        if cumulants is None:
            return None
        sd, third = np.sqrt(cumulants[0]), cumulants[1]
        is_flat = (sd == 0) | (sd < _NEGLIGIBLE * self.bootstrap_se)
        return np.where(is_flat, 0.0, third / sd / sd / sd / 6)


class SharedTrials:
    """Gives the same trials of a batch to all methods with the same scheme and resample count."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self._trials: dict[tuple[str, int], Trials] = {}

    def using(self, scheme: Scheme, count: int) -> Trials:
        if (key := (scheme.identity, count)) not in self._trials:
            batch = self.batch.seen_as(*scheme.observations(self.batch.samples, self.batch.setting))
            self._trials[key] = Trials(batch, *scheme.enumerating(batch.samples, count))
        return self._trials[key]

    @cached_property
    def selected(self) -> "SharedTrials":
        """The trials of the one variable that the design selects from rows."""
        samples, setting = self.batch.samples, self.batch.setting
        return SharedTrials(self.batch.seen_as(setting.design.selected(samples), setting.selected))
