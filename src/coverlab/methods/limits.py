"""What a rule returns, and how it is made ready for the store."""

import functools
import operator
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from coverlab.core.arrays import Flags, Floats

Notes = Mapping[str, Flags]

AT_LAST_REPLICATE = "a limit is at the last replicate"


class Limits(NamedTuple):
    """Intervals, one per replication. A NaN limit is a failure, and a note may say why."""

    lower: Floats
    upper: Floats
    notes: Notes = MappingProxyType({})
    own: Mapping[str, Floats] = MappingProxyType({})  # the other columns of a Fit, if any


class Intervals(NamedTuple):
    """Checked limits: both NaN where the method failed. A failure's note is its reason."""

    lower: Floats
    upper: Floats
    note: NDArray[np.object_]  # text or None
    own: Mapping[str, Floats]

    @property
    def columns(self) -> dict[str, NDArray[Any]]:
        return {"lower": self.lower, "upper": self.upper, "note": self.note, **self.own}


def joined_notes(count: int, *groups: Notes) -> NDArray[np.object_]:
    """Return each replication's notes as one text, or None."""
    note = np.empty(count, dtype=object)
    for text, flags in (each for notes in groups for each in notes.items()):
        for row in flags.nonzero()[0]:
            note[row] = f"{note[row]}; {text}" if note[row] else text
    return note


def checked(limits: Limits, remarks: Notes) -> Intervals:
    """Fail what is not an interval, and join each replication's notes and remarks."""
    lower, upper, notes, own = limits
    missing, reversed_ = np.isnan(lower) | np.isnan(upper), lower > upper
    fitted = ~np.isnan(own.get("estimate", np.nan))  # a fit need not have an interval
    explained = functools.reduce(operator.or_, notes.values(), fitted)
    faults = {"a limit is NaN": missing & ~explained, "the limits are reversed": reversed_}
    note = joined_notes(len(lower), faults, notes, remarks)
    failed = missing | reversed_
    return Intervals(np.where(failed, np.nan, lower), np.where(failed, np.nan, upper), note, own)
