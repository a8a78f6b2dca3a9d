"""What the columns that are not used may be: labels, an order of the rows, or counts."""

import math
import shlex
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from coverlab.core.arrays import Floats, Ints
from coverlab.datafiles.dataset import Dataset
from coverlab.datafiles.numbers import values_of
from coverlab.datafiles.source import NO_LABEL
from coverlab.datafiles.table import DataTable
from coverlab.own_data.reading import Reading
from coverlab.own_data.request import Request

_FEWEST_CLUSTERS = 8
_LONGEST_SCALE, _LONGEST_FREQUENCY_TABLE = 11, 10_000  # rows


class Column(NamedTuple):
    name: str
    codes: Ints  # of its labels, alphabetical for text. Each missing one has a code of its own.
    numbers: Floats | None  # None for text
    is_date: bool = False

    @property
    def order(self) -> Floats:
        return self.codes.astype(np.float64) if self.numbers is None else self.numbers

    @property
    def is_whole(self) -> bool:
        return self.numbers is not None and not np.any(self.numbers > np.floor(self.numbers))

    @property
    def has_labels(self) -> bool:
        """Whether it holds text or whole numbers, some of which repeat."""
        return (self.numbers is None or self.is_whole) and np.bincount(self.codes).max() > 1

    @property
    def may_be_clusters(self) -> bool:
        repeated = self.codes[np.bincount(self.codes)[self.codes] > 1]
        return self.has_labels and not is_handful(repeated)

    @property
    def is_balanced(self) -> bool:
        """Whether its labels repeat equally often, as a design's do and a measurement's do not."""
        return self.has_labels and not np.ptp(np.bincount(self.codes))

    @property
    def is_in_runs(self) -> bool:
        """Whether its labels change far less often than they would in a random order."""
        shares, changes = np.bincount(self.codes) / len(self.codes), np.diff(self.codes) != 0
        return bool(changes.mean() < (1 - np.sum(shares**2)) / 4)


def is_handful(labels: Ints) -> bool:
    """Whether there are too few clusters, or so few hold most rows that the rest hardly count."""
    sizes = np.unique(labels, return_counts=True)[1]
    effective = sizes.sum() ** 2 / np.sum(sizes**2)
    return bool(min(len(sizes), 2 * effective) < _FEWEST_CLUSTERS)


def unused_columns(reading: Reading, rows: Ints) -> list[Column]:
    """Return these rows of each unused column. It leaves no note, and refuses nothing."""
    table = reading.table
    return [_column(table, place, rows) for place in reading.unused] if table else []


def _column(table: DataTable, place: int, rows: Ints) -> Column:
    name, values = table.names[place], table.frame.iloc[rows, place]
    codes, distinct = (values.astype("string") if values.dtype == object else values).factorize()
    numbers: Floats | None
    if values.dtype.kind in "iuf":
        numbers, is_date = values.to_numpy(np.float64, na_value=np.nan), False
        numbers = np.where(np.isinf(numbers), np.nan, numbers)
    else:  # only the distinct cells are read, which is faster
        cells = replace(table, frame=pd.Series(distinct).to_frame()).cells(0).str.lower()
        numbers = np.append(values_of(cells), np.nan)[codes] if table.is_numeric(place) else None
        is_date = bool(cells.str.match(r"\d{4}-\d\d").all())
        is_absent = cells.isin([*NO_LABEL, *table.dialect.missing])
        codes = np.append(np.where(is_absent, -1, cells.factorize(sort=True)[0]), -1)[codes]
    codes[codes < 0] = len(distinct) + np.arange(np.sum(codes < 0))
    return Column(name, codes, numbers, is_date)


def doubt_about_order(columns: list[Column]) -> str | None:
    """Object to a series if dates, or evenly spaced numbers, show that its rows are shuffled."""
    times = [x for x in columns if not x.has_labels and (x.is_date or _is_evenly_spaced(x.numbers))]
    if times and all(0.3 < np.mean(np.diff(x.order) > 0) < 0.7 for x in times):
        return f"The rows are not in order of {times[0].name}. For --series, sort them."
    return None


def doubt_about_counts(data: Dataset, request: Request, columns: list[Column]) -> str | None:
    """Ask whether the rows are a frequency table: each possible outcome once, beside a count."""
    if sum(data.sizes) > _LONGEST_FREQUENCY_TABLE:
        return None
    variables = list(np.concatenate([x.reshape(len(x), -1) for x in data.groups]).T)
    is_short = len(variables) == len(columns) == 1 and len(variables[0]) <= _LONGEST_SCALE
    is_guess = not (request.columns or data.labels) and is_short and columns[0].is_whole
    if is_guess and np.all(np.abs(variables[0]) // 1 == variables[0]):
        name = shlex.quote(data.columns[0])  # the numbering beside it may be a scale of scores
        return f"If {name} holds frequencies, give --count {name}. Otherwise give --column {name}."
    if not all(map(_is_evenly_spaced, variables)):
        return None
    variables.append(np.repeat(np.arange(len(data.sizes)), data.sizes))
    strata = [x for x in columns if x.is_balanced]
    for count in columns:
        numbers = count.order
        if not count.is_whole or not numbers.min() >= 0 or np.all(np.diff(numbers) == 1):
            continue
        cells = pd.DataFrame([*variables, *(x.codes for x in strata if x is not count)]).T
        is_full = len(cells) >= 0.75 * math.prod(map(int, cells.nunique()))
        if numbers.max() > 1 and is_full and not cells.duplicated().any():
            return (
                "Each outcome has one row, as in a frequency table. If the rows have frequencies, "
                f"give --count {shlex.quote(count.name)}. Otherwise give --independent."
            )
    return None


def _is_evenly_spaced(values: Floats | None) -> bool:
    """Whether most steps between the distinct values are the least one."""
    steps = np.zeros(0) if values is None else np.diff(np.unique(values))
    return bool(steps.size and np.mean(np.isclose(steps, steps.min(), atol=0)) >= 2 / 3)
