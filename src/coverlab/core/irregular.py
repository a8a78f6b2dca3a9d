"""Samples that do not form a regular array: samples of different sizes, and DataFrames."""

import copy
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from coverlab.core.arrays import Flags, Floats, Ints, read_only
from coverlab.core.samples import Names, Samples, Shape
from coverlab.errors import RunError

_COPIES_ON_WRITE = not pd.__version__.startswith("2.")


class Irregular(Samples):
    """A list of samples. Only samples of equal size (see `alike`) can form arrays."""

    items: list[Any]  # each a tuple with an array for each group

    def __init__(self, items: list[Any], names: Names) -> None:
        vars(self).update(items=items, names=names)

    def _holding(self, items: list[Any]) -> Self:
        other = copy.copy(self)
        vars(other).pop("groups", None)
        vars(other)["items"] = items
        return other

    def arrays_of(self, item: Any) -> tuple[Floats, ...]:
        return tuple(item)

    def as_numbers(self, sample: Any) -> Any:
        """Convert a sample from the form that `as_drawn` returns to arrays."""
        return sample

    @classmethod
    def joined(cls, pieces: Sequence[Any]) -> "Irregular":
        whole: Irregular = pieces[0]._holding([item for piece in pieces for item in piece.items])
        return whole

    def named_like(self, other: Samples) -> Self:
        return self  # the names were set in the constructor

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, rows: slice | Ints | Flags) -> Self:
        some = self._holding([self.items[i] for i in np.arange(len(self))[rows]])
        return some.with_truths(self.truths, rows)

    def split_by_size(self) -> Iterator[tuple[slice | Ints, Samples]]:
        by_size, label = defaultdict(list), self.names.cluster_place
        for row, item in enumerate(self.items):
            arrays = self.arrays_of(item)
            clusters = None if label is None else arrays[0][:, label].max()
            by_size[clusters, *map(len, arrays)].append(row)
        for rows in map(np.array, by_size.values()):
            yield rows, self[rows]

    @cached_property
    def groups(self) -> tuple[Floats, ...]:
        by_group = list(zip(*map(self.arrays_of, self.items), strict=True))
        if any(len(set(map(len, arrays))) > 1 for arrays in by_group):
            raise RunError("samples of unequal sizes cannot be combined into one array.")
        return Samples.of(*map(np.stack, by_group)).groups

    @property
    def shape(self) -> Shape:
        return Samples(self[:1].groups).shape

    @property
    def numbers_each(self) -> int:
        return max(sum(x.size for x in self.arrays_of(item)) for item in self.items)

    @property
    def numbers(self) -> tuple[Floats, ...]:
        return tuple(each[None] for item in self.items for each in item)

    @property
    def contents(self) -> tuple[Floats, ...]:
        """Each sample's size, sum and sum of squares."""
        return (np.array([[x.size, x.sum(), np.square(x).sum()] for x in self.numbers]),)

    def as_drawn(self, row: int | slice) -> Any:
        if isinstance(row, slice):
            return super().as_drawn(row)
        copied = self.names.as_frames if self.names.is_frame else lambda x: read_only(x.copy())
        groups = tuple(map(copied, self.items[row]))
        return groups if groups[1:] else groups[0]


def own_copy(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a copy such that changes to either frame do not affect the other."""
    return frame.copy(deep=not _COPIES_ON_WRITE)


def names_in(frames: Sequence[pd.DataFrame], cluster: str | None) -> Names:
    """A text column's levels are its categories, or otherwise its sorted values in the frames."""
    first, levels = frames[0], {}
    for place, (name, kind) in enumerate(first.dtypes.items()):
        if isinstance(kind, pd.CategoricalDtype):
            levels[str(name)] = tuple(map(str, kind.categories))
        elif kind.kind in "OUS":
            values = {str(x) for frame in frames for x in frame.iloc[:, place].dropna().unique()}
            levels[str(name)] = tuple(sorted(values))
    levels.pop(cluster or "", None)
    return Names(tuple(map(str, first.columns)), cluster, levels)


@dataclass(frozen=True)
class Frame:
    """One sample."""

    frame: pd.DataFrame
    names: Names
    source: str  # for messages

    @cached_property
    def rows(self) -> Floats:
        names = self.names
        if tuple(map(str, self.frame.columns)) != names.columns:
            raise RunError(f"{self.source} must return the same columns in every DataFrame.")
        try:
            if names.levels or names.cluster:
                columns = zip(names.columns, self.frame.items(), strict=True)
                values = np.column_stack([self._coded(name, x) for name, (_, x) in columns])
            else:
                values = self.frame.to_numpy(float)
        except (ValueError, TypeError):
            values = np.array(np.nan)
        if not np.isfinite(values).all():
            raise RunError(
                f"{self.source} returns DataFrames with missing values, which estimands and "
                "resamples do not support. Use `estimand: parameter`, and methods that read "
                "`trial.sample` and return a coverlab.Fit."
            )
        return values

    def _coded(self, name: str, column: "pd.Series[Any]") -> Floats:
        levels: Mapping[str, Sequence[str]] = self.names.levels
        if name != self.names.cluster and name not in levels:
            return column.to_numpy(float)
        codes, labels = pd.factorize(column.array)
        if name not in levels:
            return np.where(codes < 0, np.nan, codes)
        if unknown := set(map(str, labels)) - set(levels[name]):
            raise RunError(
                f'{self.source}: the level "{min(unknown)}" of {name} does not occur in the first '
                "samples. Make the column a pandas Categorical with all its levels."
            )
        places = [*(levels[name].index(str(each)) for each in labels), np.nan]
        return np.asarray(np.take(places, codes))


class Frames(Irregular):
    """DataFrames, which a user's methods receive unchanged. Only an estimator needs numbers."""

    items: list[Frame]
    shape = Shape.ROWS

    def __init__(self, frames: list[pd.DataFrame], names: Names, source: str) -> None:
        super().__init__([Frame(each, names, source) for each in frames], names)

    def arrays_of(self, item: Frame) -> tuple[Floats, ...]:
        return (item.rows,)

    def as_numbers(self, sample: Any) -> Any:
        is_frame = isinstance(sample, pd.DataFrame)
        return Frame(sample, self.names, "a method").rows if is_frame else sample

    @property
    def constant(self) -> Flags:
        return np.zeros(len(self), bool)

    @property
    def contents(self) -> tuple[Floats, ...]:
        """Only the frames' lengths, since a digest would cost more than building the frames.

        A full digest is not needed, because the versions of pandas and NumPy are part of such a
        population's key.
        """
        return (np.array([[len(each.frame)] for each in self.items], float),)

    @property
    def numbers(self) -> tuple[Floats, ...]:
        numeric = (each.frame.select_dtypes(["number", "bool"]) for each in self.items)
        return tuple(each.to_numpy(float, na_value=np.nan)[None] for each in numeric)

    def as_drawn(self, row: int | slice) -> Any:
        if isinstance(row, slice):
            return [own_copy(each.frame) for each in self.items[row]]
        return own_copy(self.items[row].frame)
