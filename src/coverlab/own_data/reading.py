"""Reading a user's data in the shape that the estimand needs: one column, pairs, or groups."""

import os
import shlex
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from coverlab.core.samples import Names, Shape
from coverlab.datafiles.dataset import Dataset, chosen_columns, dataset_of
from coverlab.datafiles.files import errors_in, read_table
from coverlab.datafiles.source import Dialect, folded
from coverlab.datafiles.table import DataTable, are_sequences, table_of
from coverlab.errors import InputError
from coverlab.own_data.request import Request
from coverlab.runner.progress import say

_LARGE_FILE = 2_000_000  # bytes
_AS_PAIRS = "If each row is a pair, such as before and after, give --estimand paired_difference."


@dataclass(frozen=True)
class DataNeeds:
    """The data that an estimand needs."""

    shapes: Collection[Shape]
    columns: list[str]  # named by the user or by the estimand
    is_fit: bool  # whether the estimand is a regression, which accepts factors
    named: Sequence[str]  # the term and response, if named; text columns are then used too


@dataclass(frozen=True)
class LoadedData:
    """The data, and the table whose unused columns may reveal the design."""

    data: Dataset
    table: DataTable | None = None  # None if each group was given as a separate column
    unused: Sequence[int] = ()


def read_data(request: Request, needs: DataNeeds) -> LoadedData:
    data, dialect = request.data, request.dialect
    if isinstance(data, str | os.PathLike):
        _say_reading(data, request.quiet)
        with errors_in(Path(data)):
            names = {role: str(name) for role, name in request.keys.items()}
            table = read_table(Path(data), dialect, needs.columns, [*names.values()], whole=True)
            return _shaped(table, request, names, needs)
    if not request.keys:
        if _are_groups(request, needs.shapes):
            return LoadedData(_of_groups(data, needs.columns, dialect))
        if isinstance(data, dict) and set(needs.shapes) == {Shape.GROUPS}:
            # Pad the shorter columns with missing values, as in a spreadsheet.
            data = {name: pd.Series(pd.Series(each).array) for name, each in data.items()}
    # Labels that are given row by row become additional columns.
    added = {f"`{role}`": x for role, x in request.keys.items() if is_list_like(x)}
    names = {role: f"`{role}`" if is_list_like(x) else str(x) for role, x in request.keys.items()}
    table = table_of(data, dialect, added)
    if isinstance(data, tuple) and Shape.ROWS in needs.shapes and not (needs.columns or names):
        used = range(len(table.names))  # every column of a tuple is used
        return LoadedData(dataset_of(table, used, factors=needs.is_fit), table)
    return _shaped(table, request, names, needs)


def _say_reading(path: str | os.PathLike[str], quiet: bool) -> None:
    if str(path) == "-":
        say("reading standard input", quiet)
    with suppress(OSError):  # `read_table` reports the error
        if (size := Path(path).stat().st_size) > _LARGE_FILE:
            say(f"reading {path} ({size / 1e6:,.0f} MB)", quiet)


def _are_groups(request: Request, shapes: Collection[Shape]) -> bool:
    data = request.data
    if not (isinstance(data, tuple | list) and are_sequences(data)) or request.has_pairs:
        return False
    if request.paired is False or set(shapes) == {Shape.GROUPS}:
        return True
    if isinstance(data, tuple) and data[1:] and Shape.GROUPS in shapes:
        raise InputError(
            "the sequences may be pairs or independent groups, and the estimand accepts both. "
            "Give paired=True or paired=False."
        )
    return False


def _shaped(
    table: DataTable, request: Request, key_names: dict[str, str], needs: DataNeeds
) -> LoadedData:
    keys = {role: table.find(name) for role, name in key_names.items()}
    shapes, by, cluster = needs.shapes, keys.get("by"), keys.get("cluster")
    several = by is None and (Shape.ROWS in shapes or Shape.GROUPS in shapes)
    columns = range(len(table.names))
    factors = [i for i in columns if needs.named and not needs.columns and _is_factor(table, i)]
    chosen = chosen_columns(
        table,
        needs.columns,
        keys.values(),
        several,
        fewest=2 if several and Shape.VECTOR not in shapes else 1,
        factors=factors,
        for_fit=list(map(folded, needs.named)) if needs.is_fit else None,
    )
    for role, key in keys.items():
        if key in chosen and not (role == "cluster" and needs.is_fit) and role != "count":
            raise InputError(f"{table.names[key]} is given as --{role}. Leave it out of --column.")
    names = [table.names[column] for column in chosen]
    lengths = [_length(table, column) for column in chosen]
    is_ragged = by is None and len(set(lengths)) > 1
    if not keys and chosen[1:] and Shape.GROUPS in shapes and Shape.ROWS not in shapes:
        if not (needs.columns or is_ragged):
            raise InputError(
                f"several columns contain numbers: {', '.join(names)}. {_AS_PAIRS} If each column "
                "is an independent group, give --column once for each. If one column contains "
                "group labels, name it with --by."
            )
        return LoadedData(_column_per_group(table, chosen, lengths))
    if is_ragged:
        sizes = " and ".join(f"{x} has {n:,} rows" for x, n in zip(names, lengths, strict=True))
        if Shape.GROUPS in shapes:
            raise InputError(
                f"the columns may be pairs or groups, since their lengths differ: {sizes}. For "
                "pairs, give --missing '' to drop the incomplete rows. For groups, put all the "
                "values in one column, and name a column of group labels with --by."
            )
        table.notes.append(
            f"The columns were read as pairs, although their lengths differ: {sizes}. If they are "
            "groups, give an --estimand such as mean_difference."
        )
    data = dataset_of(table, chosen, by, request.groups, cluster, needs.is_fit, keys.get("count"))
    data = _paired(data, table, keys["paired"]) if "paired" in keys else data
    return LoadedData(data, table, [i for i in columns if i not in (*chosen, *keys.values())])


def _is_factor(table: DataTable, column: int) -> bool:
    """Whether a column contains labels that repeat, unlike names or free text."""
    if not (table.is_text(column) or table.is_boolean(column)):
        return False
    return 2 <= len(table.dialect.present(table.cells(column).unique())) <= len(table.frame) / 2


def _paired(data: Dataset, table: DataTable, key: int) -> Dataset:
    """Pair the two groups' values by their labels in the column `key`."""
    name, has_clusters = table.names[key], bool(data.names.cluster)
    if len(data.groups) != 2 or len(data.columns) - has_clusters != 1:
        raise InputError(
            "--paired needs one --column and two groups. Choose two groups with --group."
        )
    labels = table.labels(key)
    first, second = (
        pd.Series(range(len(x)), labels[x]).drop("", errors="ignore") for x in data.rows
    )
    for group, places in zip(data.labels, (first, second), strict=True):
        if places.index.has_duplicates:
            raise InputError(
                f'{name} "{places.index[places.index.duplicated()][0]}" has several rows in group '
                f'"{group}", so the rows are not pairs. Give --cluster {shlex.quote(name)} '
                "instead of --paired."
            )
    both = first.index.intersection(second.index, sort=False)
    if len(both) < 2:
        raise InputError(f"at least 2 values of {name} must be in both groups, not {len(both)}.")
    a, b = (
        x[places[both].to_numpy()] for x, places in zip(data.groups, (first, second), strict=True)
    )
    columns = [*data.columns[:-1], *(f"{data.columns[-1]} ({x})" for x in data.labels)]
    notes = data.notes
    if unmatched := sum(data.sizes) - 2 * len(both):
        notes += (
            f"Rows whose {name} has no match in the other group were dropped: {unmatched:,}.",
        )
    rows = (data.rows[0][first[both].to_numpy()],)
    values = np.column_stack([a, b[:, -1] if has_clusters else b])
    return Dataset(
        (values,), Names(tuple(columns), data.names.cluster), (), notes, rows
    ).renumbered()


def _length(table: DataTable, column: int) -> int:
    """Count the rows down to the last filled cell, or all rows if '' is a missing-value code."""
    values = table.frame.iloc[:, column]
    filled = np.flatnonzero(values != "" if table.is_file else values.notna())
    return int(filled[-1]) + 1 if len(filled) and "" not in table.dialect.missing else len(values)


def _column_per_group(table: DataTable, chosen: list[int], lengths: list[int]) -> Dataset:
    tables = (replace(table, frame=table.frame.iloc[:n], notes=[]) for n in lengths)
    parts = [dataset_of(each, [column]) for each, column in zip(tables, chosen, strict=True)]
    notes = [*table.notes, "Each column was read as an independent group, so rows are not pairs."]
    return _joined(parts, [part.columns[0] for part in parts], notes)


def _of_groups(groups: Sequence[Any], columns: Sequence[str], dialect: Dialect) -> Dataset:
    labels = [f"group {i + 1}" for i in range(len(groups))]
    parts = []
    for label, group in zip(labels, groups, strict=True):
        with errors_in(label):
            table = table_of(group, dialect)
            parts.append(dataset_of(table, chosen_columns(table, columns, [], several=False)))
    return _joined(parts, labels, [])


def _joined(parts: list[Dataset], labels: list[str], notes: list[str]) -> Dataset:
    notes += [f"{x}: {note}" for x, part in zip(labels, parts, strict=True) for note in part.notes]
    names = {part.columns for part in parts}
    columns = Names(names.pop() if len(names) == 1 else ("the data",))
    groups, rows = zip(*((part.groups[0], part.rows[0]) for part in parts), strict=True)
    return Dataset(groups, columns, tuple(labels), tuple(notes), rows)
