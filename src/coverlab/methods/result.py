"""The result that every rule returns, and its preparation for the store."""

import functools
import operator
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from coverlab.core.arrays import Flags, Floats

Notes = Mapping[str, Flags]
EXTRA = "extra."  # the prefix of the stored column of an extra
AT_LAST_REPLICATE = "a limit is at the last replicate"


class Result(NamedTuple):
    """Arrays with a row for each replication, or None for fields that a rule does not return.

    A NaN is a failure, and `notes` may say why. A band's limits have a column for each component.
    """

    lower: Floats | None = None
    upper: Floats | None = None
    notes: Notes = MappingProxyType({})
    estimate: Floats | None = None  # if the rule has its own estimate
    se: Floats | None = None
    statistic: Floats | None = None
    p_value: Floats | None = None
    empty: Flags | None = None
    note: NDArray[np.object_] | None = None  # the notes joined into one text, once finished
    extras: Mapping[str, Floats] = MappingProxyType({})
    named: Floats | None = None  # whether the mapping from a user's rule had this estimand
    traceback: str | None = None  # of a user's rule on the first replication

    @property
    def limits(self) -> tuple[Floats, Floats]:
        assert self.lower is not None
        assert self.upper is not None
        return self.lower, self.upper

    def note_of(self, replication: int) -> str:
        return "" if self.note is None else self.note[replication] or ""

    @property
    def columns(self) -> dict[str, NDArray[Any]]:
        arrays = {name: x for name, x in self._asdict().items() if isinstance(x, np.ndarray)}
        return arrays | {f"{EXTRA}{name}": values for name, values in self.extras.items()}


def joined_notes(count: int, *groups: Notes) -> NDArray[np.object_]:
    """Return each replication's notes as one text, or None."""
    note = np.empty(count, dtype=object)
    for text, flags in (each for notes in groups for each in notes.items()):
        for row in flags.nonzero()[0]:
            note[row] = f"{note[row]}; {text}" if note[row] else text
    return note


def anywhere(flags: Flags) -> Flags:
    """Return which replications have a flag in any component."""
    return np.asarray(flags.any(axis=1)) if flags.ndim > 1 else flags


def with_checked_limits(result: Result, remarks: Notes) -> Result:
    """Mark limits as failed unless all components are intervals, and join the notes and remarks."""
    lower, upper = result.limits
    missing, reversed_ = anywhere(np.isnan(lower) | np.isnan(upper)), anywhere(lower > upper)
    fitted = ~np.isnan(np.nan if result.estimate is None else result.estimate)
    explained = functools.reduce(operator.or_, result.notes.values(), fitted)
    faults = {"a limit is NaN": missing & ~explained, "the limits are reversed": reversed_}
    note = joined_notes(len(lower), faults, result.notes, remarks)
    lower, upper = (np.where(missing | reversed_, np.nan, each.T).T for each in (lower, upper))
    return result._replace(lower=lower, upper=upper, note=note)
