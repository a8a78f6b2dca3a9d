"""Many samples at once, and resamples of them.

A sample is a vector, a matrix of rows, or several groups of either. Rows may have named columns,
and one column may identify each row's cluster. Names are not part of any key or random stream.

Every array here has one leading axis that indexes the samples. An array with a value per
observation (weights, the jackknife) lists the groups one after the other.
"""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from enum import Enum
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from coverlab.core.arrays import Flags, Floats, Indices, Ints, read_only
from coverlab.kernels.sums import taken
from coverlab.kernels.undrawn import Undrawn

UserSample = Floats | tuple[Floats, ...]


class Shape(Enum):
    """What one sample looks like. The value describes it in messages."""

    VECTOR = "a single variable"
    ROWS = "rows of several variables"
    GROUPS = "several groups"


@dataclass(frozen=True)
class Names:
    """The names and roles of the columns."""

    columns: tuple[str, ...] = ()
    cluster: str | None = None  # the column that numbers the clusters, from 0
    # A text column stores the position of each value among its levels.
    levels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    is_frame: bool = False  # whether a user's method gets the rows as a DataFrame

    @property
    def cluster_place(self) -> int | None:
        return None if self.cluster is None else self.columns.index(self.cluster)

    def as_frames(self, rows: Floats) -> Any:
        """Return one sample as a DataFrame with its text columns, or a list for several samples."""
        import pandas as pd  # imported here, since a worker seldom needs it

        if rows.ndim > 2:
            return list(map(self.as_frames, rows))
        frame = pd.DataFrame(rows, columns=list(self.columns), copy=True)
        for name in self.levels.keys() - {self.cluster}:
            codes = frame[name].to_numpy(int)
            frame[name] = pd.Categorical.from_codes(codes, pd.Index(self.levels[name]))
        return frame


UNNAMED = Names()


@dataclass(frozen=True)
class Samples:
    """An array per group, each (samples, observations) or (samples, observations, variables)."""

    groups: tuple[Floats, ...]
    _: KW_ONLY
    names: Names = field(default_factory=Names)
    truths: NDArray[np.object_] | None = None  # each sample's dict of drawn true values, if any

    @classmethod
    def of(cls, *groups: Floats, names: Names = UNNAMED) -> "Samples":
        """Wrap arrays in a fixed memory order, so that results are the same in any batch."""
        arrays = tuple(np.require(group, np.float64, ["C", "W", "E"]) for group in groups)
        names = names if arrays[0].ndim == 3 else UNNAMED  # a single variable has no columns
        if names.columns and any(each.shape[2:] != (len(names.columns),) for each in arrays):
            raise ValueError(
                f"{len(names.columns)} names are given, but the sample has a different number of "
                "columns."
            )
        return cls(arrays, names=names)

    @classmethod
    def joined(cls, pieces: Sequence["Samples"]) -> "Samples":
        by_group = zip(*(piece.groups for piece in pieces), strict=True)
        return cls.of(*(np.concatenate(arrays) for arrays in by_group)).named_like(pieces[0])

    def named_like(self, other: "Samples") -> Self:
        """Give these samples the column names and clusters of the samples they were made from."""
        return replace(self, names=other.names) if other.names.columns else self

    def with_groups(self, groups: tuple[Floats, ...]) -> "Samples":
        """Return other samples of the same form, such as resamples of these."""
        return Samples(groups).named_like(self)

    def with_truths(self, truths: NDArray[np.object_] | None, rows: Any = slice(None)) -> Self:
        if truths is None:
            return self
        other = copy.copy(self)
        vars(other)["truths"] = truths[rows]
        return other

    def as_rows(self) -> "Samples":
        """Return the samples in the form that the population returns."""
        return self

    def with_parameters(self, parameters: Floats) -> "FittedSamples":
        return FittedSamples(self.groups, parameters).named_like(self)

    def split_by_size(self) -> Iterator[tuple[slice | Ints, "Samples"]]:
        """Yield groups of samples with equal numbers of rows and clusters, and their positions."""
        yield slice(None), self

    def mapped(self, function: Callable[["Samples"], Floats]) -> Floats:
        """Return a number per sample, from a function that takes samples of equal size."""
        out = np.empty(len(self))
        for rows, some in self.split_by_size():
            out[rows] = function(some)
        return out

    @property
    def clusters(self) -> Ints | None:
        """The number of each row's cluster, (samples, observations), if there are clusters."""
        place = self.names.cluster_place
        return None if place is None else self.values[:, :, place].astype(np.int64)

    @property
    def values(self) -> Floats:
        """The only group."""
        (values,) = self.groups
        return values

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(group.shape[1] for group in self.groups)

    @property
    def shape(self) -> Shape:
        if len(self.groups) > 1:
            return Shape.GROUPS
        return Shape.VECTOR if self.values.ndim == 2 else Shape.ROWS

    @property
    def numbers_each(self) -> int:
        """The count of numbers in one sample."""
        return sum(int(np.prod(group.shape[1:])) for group in self.groups)

    @property
    def constant(self) -> Flags:
        """Which samples are constant within every group."""
        constant = [
            (each == each[:, :1]).reshape(len(self), -1).all(axis=1) for each in self.groups
        ]
        return np.asarray(np.logical_and.reduce(constant))

    def __len__(self) -> int:
        return len(self.groups[0])

    def __getitem__(self, rows: slice | Ints | Flags) -> "Samples":
        return self.with_groups(tuple(x[rows] for x in self.groups)).with_truths(self.truths, rows)

    def by_group(self, per_observation: Floats) -> list[Floats]:
        """Split an array whose last axis runs over all observations."""
        return np.split(per_observation, np.cumsum(self.sizes)[:-1], axis=-1)

    def for_user(self, row: int | slice = slice(None)) -> UserSample:
        """Return what a user's function sees: a read-only array, or a tuple of them for groups."""
        groups = tuple(read_only(group[row]) for group in self.groups)
        return groups if len(groups) > 1 else groups[0]

    def as_drawn(self, row: int | slice) -> Any:
        """Return a copy for a user's method, in the form that the population gave."""
        if self.names.is_frame:
            frames = tuple(self.names.as_frames(group[row]) for group in self.groups)
            return frames if frames[1:] else frames[0]
        if len(self.groups) == 1:
            return read_only(self.groups[0][row].copy())
        return tuple(read_only(group[row].copy()) for group in self.groups)

    @property
    def contents(self) -> tuple[Floats, ...]:
        """The arrays from which the store computes its digest."""
        return self.groups

    @property
    def numbers(self) -> tuple[Floats, ...]:
        """All the numbers, even if the samples are irregular."""
        return self.groups

    @property
    def true_numbers(self) -> tuple[Floats, ...]:
        """All the true values that were drawn with the samples: a tuple of one array, or empty."""
        each = () if self.truths is None else filter(None, self.truths)
        values = [value for truths in each for value in truths.values()]
        return (np.concatenate(values, axis=None),) if values else ()


@dataclass(frozen=True)
class FittedSamples(Samples):
    """Samples with the parameters that a scheme has estimated from each sample."""

    parameters: Floats

    def __getitem__(self, rows: slice | Ints | Flags) -> "FittedSamples":
        return super().__getitem__(rows).with_parameters(self.parameters[rows])


class Resamples(Protocol):
    """A tile of resamples: the same number of resamples for each of some samples."""

    @property
    def source(self) -> Samples:
        """The samples from which the resamples were drawn."""

    @property
    def shape(self) -> tuple[int, int]:
        """(samples, resamples of each)."""

    def as_samples(self) -> Samples:
        """Return the values of the resamples, sample by sample."""


@dataclass(frozen=True)
class Indexed:
    """Resamples given as indices. Kernels reduce them without building their values."""

    source: Samples
    indices: tuple[Indices, ...]  # per group: (samples, resamples, draws)

    @property
    def shape(self) -> tuple[int, int]:
        return self.indices[0].shape[0], self.indices[0].shape[1]

    def as_samples(self) -> Samples:
        return self.source.with_groups(tuple(map(taken, self.source.groups, self.indices)))

    def picked(self, wanted: Flags) -> "Indexed":
        """Return the flagged resamples, each with a copy of its sample."""
        return Indexed(
            self.source[wanted.nonzero()[0]], tuple(x[wanted, None] for x in self.indices)
        )


@dataclass(frozen=True)
class Materialised:
    """Resamples with new values, as from a fitted model, in sample order on the leading axis."""

    source: Samples
    samples: Samples

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.source), len(self.samples) // len(self.source)

    def as_samples(self) -> Samples:
        return self.samples.named_like(self.source)


@dataclass(frozen=True)
class Deferred:
    """Iid resamples of one variable, whose indices a kernel draws as it reduces them."""

    source: Samples
    indices: tuple[Undrawn]


AnyResamples = Resamples | Deferred


class Replicates(NamedTuple):
    """An estimator on resamples, (samples, resamples). NaN marks a resample with no estimate."""

    values: Floats
    errors: Floats | None = None  # formula standard errors, if requested or free to compute


def leaving_out(samples: Samples, group: int, left_out: range) -> Indexed:
    """Return the resamples that each omit one of these observations of a group."""
    indices = []
    for each, size in enumerate(samples.sizes):
        kept = np.tile(np.arange(size, dtype=np.uint32), (len(left_out), 1))
        if each == group:
            kept = kept[:, :-1] + (kept[:, :-1] >= np.array(left_out)[:, None])
        indices.append(np.tile(kept, (len(samples), 1, 1)))
    return Indexed(samples, tuple(indices))


def in_order(group: Floats) -> Indices:
    """Return the indices of one resample of each sample, which is the sample itself."""
    return np.tile(np.arange(group.shape[1], dtype=np.uint32), (len(group), 1, 1))
