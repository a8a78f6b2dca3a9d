"""The numbers that a user chose from a table, without the incomplete rows."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from coverlab.core import caps
from coverlab.core.arrays import Flags, Floats, Ints
from coverlab.core.options import as_number
from coverlab.core.samples import Names, Samples
from coverlab.datafiles.source import BOOLEANS, folded, listed
from coverlab.datafiles.table import DataTable
from coverlab.errors import InputError, did_you_mean

COLUMNS_USED = "Columns used"


@dataclass(frozen=True, eq=False)
class Dataset:
    groups: tuple[Floats, ...]  # each has shape (rows,) for one column, or (rows, columns)
    names: Names
    labels: tuple[str, ...] = ()  # of the groups
    notes: tuple[str, ...] = ()  # what was left out, and how the rest was read
    rows: tuple[Ints, ...] = ()  # each group's row positions in the table

    @property
    def columns(self) -> tuple[str, ...]:
        return self.names.columns

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(map(len, self.groups))

    @property
    def samples(self) -> Samples:
        return Samples.of(*(group[None] for group in self.groups), names=self.names)

    @property
    def clusters(self) -> int:
        """The number of clusters, or 0 if the data are not clustered."""
        return int(max(x[:, 0].max() for x in self.groups)) + 1 if self.names.cluster else 0

    def renumbered(self) -> "Dataset":
        """Number the clusters consecutively. The dataset must have a single group."""
        if not self.names.cluster:
            return self
        (rows,) = self.groups
        codes = np.unique(rows[:, 0], return_inverse=True)[1]
        return replace(self, groups=(np.column_stack([codes, rows[:, 1:]]),))

    def by_group(self) -> list["Dataset"]:
        parts = zip(self.groups, self.rows, strict=True)
        return [
            replace(self, groups=(x,), labels=(), rows=(rows,)).renumbered() for x, rows in parts
        ]


def chosen_columns(
    table: DataTable,
    names: Sequence[str],
    taken: Container[int | None],
    several: bool,
    fewest: int = 1,
    factors: Sequence[int] = (),
    for_fit: Container[str] | None = None,
) -> list[int]:
    """Return the named columns. By default, return the only numeric column, or all if `several`.

    A numbering such as 1, 2, 3, ... is skipped if at least `fewest` columns remain. In a regression
    a numbering may be a time or a dose, so it is refused unless its name is in `for_fit`.
    """
    free = [i for i in range(len(table.names)) if i not in taken]
    if names or len(free) == 1:
        return [table.find(name) for name in names] if names else free
    measured = [i for i in sorted({*table.measured_columns(), *factors}) if i not in taken]
    numberings = [i for i in measured if table.is_numbering(i)]
    numberings = [i for i in numberings if folded(table.names[i]) not in (for_fit or ())]
    if numberings and len(measured) - len(numberings) >= fewest:
        if for_fit is not None and len(measured) - len(numberings) > 1:
            raise InputError(
                f"the column {table.names[numberings[0]]} counts up from 0 or 1, so it may be "
                "either an identifier or a variable. Name each variable with --column."
            )
        measured = [i for i in measured if i not in numberings]
    used = listed([table.names[i] for i in measured])
    skipped = listed([table.names[i] for i in free if i not in measured])
    if not measured:
        raise InputError(
            f"no column seems to contain measurements (skipped: {skipped}). Choose which to use "
            "with --column."
        )
    if len(measured) > 1 and not several:
        pairs = (
            " If each row is a pair, give --estimand paired_difference."
            if len(measured) == 2
            else ""
        )
        raise InputError(
            f"several columns contain numbers: {used}. Choose which to use with --column.{pairs}"
        )
    table.notes.append(f"{COLUMNS_USED}: {used}." + (f" Skipped: {skipped}." if skipped else ""))
    return measured


def dataset_of(
    table: DataTable,
    chosen: Sequence[int],
    by: int | None = None,
    groups: Sequence[str] = (),
    cluster: int | None = None,
    factors: bool = False,
    count: int | None = None,
) -> Dataset:
    """Drop the rows with a missing value or label, and group the other rows.

    `groups` selects some labels of `by`. The `cluster` column comes first, and has levels if it is
    also in `chosen`. With `factors`, a text column among several columns is read as labels. The
    column `count` says how many times each row is repeated.
    """
    has_effects = cluster in chosen
    chosen = [*([] if cluster is None else [cluster]), *(i for i in chosen if i != cluster)]
    is_text = {
        i: i == cluster or (factors and len(chosen) > 1 and table.is_text(i)) for i in chosen
    }
    data: dict[int, Any] = {i: table.labels(i) if is_text[i] else table.numbers(i) for i in chosen}
    complete = np.all([x != "" if is_text[i] else ~np.isnan(x) for i, x in data.items()], axis=0)
    counts = np.ones(len(complete), np.int64) if count is None else _counts(table, count, complete)
    members, notes = _members(table, by, groups), table.notes
    expected = sum(map(np.sum, members.values())) if groups else len(complete)
    places = {label: np.flatnonzero(rows & complete) for label, rows in members.items()}
    if dropped := expected - sum(map(len, places.values())):
        many = f"{dropped:,} rows with missing values were"
        notes.append(f"{'1 row with a missing value was' if dropped == 1 else many} dropped.")
    places = {label: np.repeat(rows, counts[rows]) for label, rows in places.items()}
    columns = tuple(table.names[i] for i in chosen)
    for label, rows in places.items():
        if len(rows) < 2:
            where = f'group "{label}"' if label else listed(columns)
            raise InputError(f"at least 2 complete rows are needed, but {where} has {len(rows)}.")
    used = np.any(list(members.values()), axis=0) & complete & (counts > 0)
    levels: dict[str, tuple[str, ...]] = {}
    for i in filter(is_text.get, chosen):
        distinct = table.in_order(i, data[i][used], sort=i != cluster)
        if len(distinct) < 2 or (i != cluster and len(distinct) > caps.LABELS):
            wanted = "at least 2 clusters" if i == cluster else f"2 to {caps.LABELS} levels"
            fix = (
                " For more levels, name it with --cluster. Also list it with --column."
                if distinct[1:]
                else ""
            )
            raise InputError(f"{table.names[i]} must have {wanted}, not {len(distinct):,}.{fix}")
        data[i] = pd.Index(distinct).get_indexer(data[i])
        if i != cluster or has_effects:
            levels[table.names[i]] = tuple(distinct)
    values = np.column_stack([data[i] for i in chosen]).astype(float)
    return Dataset(
        tuple(values[x, 0] if len(chosen) == 1 else values[x] for x in places.values()),
        Names(columns, None if cluster is None else columns[0], levels),
        tuple(filter(None, members)),
        tuple(dict.fromkeys(notes)),
        tuple(places.values()),
    )


def _counts(table: DataTable, column: int, complete: Flags) -> Ints:
    """Return how many observations each complete row represents."""
    name, counts = table.names[column], table.numbers(column, is_measured=False)
    counts = np.where(complete, counts, 0)
    invalid = table.frame.index[~(counts >= 0) | (counts != np.floor(counts))]
    if len(invalid):
        raise InputError(f"row {invalid[0]}, {name}: a count must be a whole number, 0 or more.")
    if counts.max() > caps.SAMPLE_SIZE or counts.sum() > caps.SAMPLE_SIZE:
        raise InputError(f"the counts in {name} must add up to at most {caps.SAMPLE_SIZE:,}.")
    return counts.astype(np.int64)


def _members(table: DataTable, by: int | None, wanted: Sequence[str]) -> dict[str, Flags]:
    """Return each group's rows, in the file's order, but with 1 before 0 and yes before no."""
    if by is None:
        return {"": np.ones(len(table.frame), bool)}
    labels = table.labels(by)
    distinct = table.in_order(by, labels, sort=False)
    if tuple(as_number(x.lower()) for x in reversed(distinct)) in ((1, 0), *BOOLEANS):
        distinct.reverse()
    by_number = {as_number(label): label for label in distinct}  # so that 1935 finds 1935.0
    wanted = [x if x in distinct else by_number.get(as_number(x), x) for x in wanted]
    for label in wanted:
        if label not in distinct:
            hint = f"{did_you_mean(label, distinct)} The groups are: {listed(distinct)}."
            raise InputError(f'{table.names[by]} has no group "{label}".{hint}')
    distinct = wanted or distinct
    if not 2 <= len(distinct) <= caps.LABELS:
        sizes = f"2 to {caps.LABELS} groups, not {len(distinct):,}"
        raise InputError(
            " ".join([f"the --by column must define {sizes}: {listed(distinct)}.", *table.notes])
        )
    return {label: labels == label for label in distinct}
