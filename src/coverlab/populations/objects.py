"""Samples from a user's population that do not form a regular array, and may be any objects."""

import inspect
import io
import pickle
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from coverlab.core.arrays import Flags, Floats
from coverlab.core.irregular import Irregular
from coverlab.core.samples import UNNAMED, Samples
from coverlab.errors import RunError
from coverlab.usercode.pickling import Pickler

Groups = tuple[Floats, ...]
_ARRAY_TYPES = (np.ndarray, list, range, pd.Series)
_FOR_PARAMETERS = "Any other kind of sample needs `estimand: parameter` and methods of your own."


class Pickled:
    """One sample, from which each method gets a copy."""

    def __init__(self, sample: Any, rng: np.random.Generator | None = None) -> None:
        self._referenced: list[Any] = []  # arrays and code; not pickling them is faster
        self._floats: list[float] = []

        def reference(thing: Any) -> int | None:
            if rng is not None and thing is rng.bit_generator:
                raise ValueError(
                    "a sample must not contain the population's `rng`, because replications "
                    "would then share its random numbers. Give the sample its own generator: "
                    "`rng.spawn(1)[0]`."
                )
            if type(thing) is float:
                self._floats.append(thing)
            is_array = type(thing) is np.ndarray and thing.dtype.kind in "biuf"
            if not (is_array or _is_code(thing)):
                return None
            self._referenced.append(thing.copy() if is_array else thing)
            return len(self._referenced) - 1

        file = io.BytesIO()
        _ReferencePickler(file, reference).dump(sample)
        self._content = file.getvalue()

    def copy(self) -> Any:
        return _ReferenceUnpickler(self._content, self._referenced).load()

    @property
    def numbers(self) -> Floats:
        arrays = (each.ravel() for each in self._referenced if isinstance(each, np.ndarray))
        return np.concatenate([self._floats, *arrays], dtype=float)


def _is_code(thing: Any) -> bool:
    """Whether the object is a class, a module, or a function that contains no data."""
    if inspect.isfunction(thing):
        return not (thing.__closure__ or thing.__defaults__ or thing.__kwdefaults__)
    return inspect.isclass(thing) or inspect.ismodule(thing)


class _ReferencePickler(Pickler):
    def __init__(self, file: io.BytesIO, reference: Callable[[Any], int | None]) -> None:
        self._reference = reference
        super().__init__(file)

    def persistent_id(self, thing: Any) -> int | None:
        return self._reference(thing)


class _ReferenceUnpickler(pickle.Unpickler):
    def __init__(self, content: bytes, referenced: list[Any]) -> None:
        super().__init__(io.BytesIO(content))
        self._referenced = referenced

    def persistent_load(self, place: int) -> Any:
        thing = self._referenced[place]
        return thing.copy() if isinstance(thing, np.ndarray) else thing


def copied_sample(sample: Any, rng: np.random.Generator) -> Groups | Pickled:
    """Copy a sample, since a sampler may reuse its buffers. Values and rows become float arrays."""
    groups = sample if type(sample) is tuple else (sample,)
    try:
        arrays = [np.array(each) for each in groups if type(each) in _ARRAY_TYPES]
    except ValueError:  # lists of unequal lengths
        arrays = []
    floats = [x.astype(float, copy=False) for x in arrays if _is_values_or_rows(x)]
    return tuple(floats) if 0 < len(floats) == len(groups) else Pickled(sample, rng)


def _is_values_or_rows(array: Any) -> bool:
    return array.dtype.kind in "biuf" and array.ndim in (1, 2)


def why_unusable(groups: Groups, n: int, stacked: int | None = None) -> str:
    """Return why an estimator cannot use a sample, or `stacked` samples; "" if it can."""
    for group in groups:
        shape = group.shape[1:] if stacked else group.shape
        is_sized = len(shape) in (1, 2) and (len(groups) > 1 or shape[0] == n)
        if not is_sized or (stacked and len(group) != stacked):
            return (
                f"shape {group.shape} for n = {n}. A sample must be n values, n rows, a tuple "
                "with an array for each group, or a DataFrame."
            )
        if not np.isfinite(group).all():
            return "a NaN or an infinite value. For missing values, return a DataFrame."
    return ""


class Objects(Irregular):
    """Samples that a user's methods receive unchanged. Only an estimator needs them as arrays."""

    items: list[Groups | Pickled]
    _n: int
    _source: str  # for messages

    def __init__(self, items: list[Groups | Pickled], n: int, source: str) -> None:
        super().__init__(items, UNNAMED)
        vars(self).update(_n=n, _source=source)

    def arrays_of(self, item: Groups | Pickled) -> Groups:
        if isinstance(item, Pickled):
            sample = item.copy()
            try:
                groups = sample if isinstance(sample, tuple) else (sample,)
                item = tuple(np.array(each, float) for each in groups)
            except (TypeError, ValueError):
                raise RunError(
                    f"{self._source} returned a {type(sample).__name__}, and an estimator needs "
                    f"arrays of numbers or a DataFrame. {_FOR_PARAMETERS}"
                ) from None
        if flaw := why_unusable(item, self._n):
            raise RunError(f"{self._source} returned {flaw} {_FOR_PARAMETERS}")
        return item

    def as_drawn(self, row: int | slice) -> Any:
        if isinstance(row, slice):
            with suppress(RunError):
                return Samples(self[row].groups).as_drawn(slice(None))
            return list(map(self.as_drawn, range(len(self))[row]))
        item = self.items[row]
        return item.copy() if isinstance(item, Pickled) else super().as_drawn(row)

    # The next two properties agree with `Samples` on samples that also fit in a regular array.

    @property
    def constant(self) -> Flags:
        return np.array(
            [not isinstance(x, Pickled) and all((y == y[:1]).all() for y in x) for x in self.items]
        )

    @property
    def contents(self) -> tuple[Floats, ...]:
        by_group = defaultdict(list)
        for item in self.items:
            for place, group in enumerate((item.numbers,) if isinstance(item, Pickled) else item):
                by_group[place].append(group.ravel())
        return tuple(map(np.concatenate, by_group.values()))

    @property
    def numbers(self) -> tuple[Floats, ...]:
        return tuple(each[None] for each in self.contents)
