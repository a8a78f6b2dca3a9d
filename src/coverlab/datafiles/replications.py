"""Reading a table with a row for each replication and method, and standardising its columns."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from coverlab.core.options import as_number
from coverlab.datafiles.files import read_table
from coverlab.datafiles.source import Dialect, listed
from coverlab.datafiles.table import DataTable, table_of
from coverlab.errors import InputError

# The columns that `coverlab export` always writes.
_EXPORTED = {
    **{name: name for name in ("rep", "method", "level", "estimate", "se", "truth")},
    **{"lower": "conf_low", "upper": "conf_high"},
}
_CELL = ["population", "n", "estimand"]
_TEXTS = ("method", "side", "truth_source", "population", "estimand")


def read_replications(
    data: Any,
    named: Mapping[str, Any],
    fixed: Mapping[str, float],
    by: list[str],
    extras: list[str],
    optional: Sequence[str],
    dialect: Mapping[str, Any],
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """Return the rows, their factors, and notes on how they were read.

    `named` maps each role to a column; the truth and df may be numbers instead. `fixed` contains
    values that apply to all rows. The `extras` columns are returned as `extra.NAME`. `optional`
    lists the additional columns that an exported file may have.
    """
    named = {role: str(each) for role, each in named.items() if each is not None}
    wanted = [x for x in (*named.values(), *by, *extras) if isinstance(as_number(x), str)]
    # A row of empty cells is a failed replication, unless rows must have labels.
    keep_empty = bool(wanted) and not (by or named.keys() & {"method", "rep"})
    table = _table(data, wanted, dialect, keep_empty)
    if "p_value" in named and "null_value" not in fixed:
        raise InputError(
            "--p-value needs a null hypothesis, so also give the --null-value that the p-values "
            "test."
        )
    is_export = {*_EXPORTED.values(), *_CELL} <= set(table.names)
    if is_export:
        table.notes.clear()  # a label such as "mean" does not mark a summary here
        own = {**_EXPORTED, **{name: name for name in optional if name in table.names}}
        named, by = own | named, [*_CELL, *(name for name in table.names if "." in name), *by]
        others = (x for x in table.names if x not in {*own.values(), *named.values(), *by})
        extras = [
            *extras,
            *(x for x in others if x.isidentifier() and table.is_numeric(table.find(x))),
        ]
    columns = f"The columns are: {', '.join(table.names)}."
    if not named.keys() & {"estimate", "lower", "upper"}:
        raise InputError(
            "name the column of estimates with --estimate, or the columns of limits with --lower "
            f"and --upper. {columns}"
        )
    if "truth" not in named:
        raise InputError(f"give the true value, or its column, with --truth. {columns}")

    rows, factors = (pd.DataFrame(index=table.frame.index) for _ in range(2))
    for role, name in named.items():
        if role in ("truth", "df") and not isinstance(number := as_number(name), str):
            rows[role] = float(number)
        elif role in _TEXTS or role == "rep":
            rows[role] = _labels(table, name, role != "rep", is_export)
            if role in ("method", "rep") and (empty := rows.index[rows[role].isna()]).size:
                raise InputError(
                    f"row {empty[0]} has no value in the column {name}. Fill in the value, or "
                    "delete the row."
                )
        else:
            rows[role] = table.numbers(table.find(name), is_measured=False)
    for place in map(table.find, extras):
        rows[f"extra.{table.names[place]}"] = table.numbers(place, is_measured=False)
    for name in (table.names[table.find(each)] for each in by):
        factors[name] = _labels(table, name, name in _TEXTS, is_export)
    rows = _with_defaults(rows, fixed, factors, table.notes)
    keys = [*(factors[name] for name in factors), rows["method"], rows["level"], rows["side"]]
    if "rep" in rows and rows["rep"].dtype != np.int64:
        rows["rep"] = _numbered(rows["rep"].astype(str))
    groups = rows.groupby(keys, sort=False, dropna=False).ngroup()
    used = set(map(table.find, wanted))
    unused = [i for i in range(len(table.names)) if i not in used and not is_export]
    if pooled := [table.names[i] for i in unused if _has_subgroups(table.cells(i), groups)]:
        table.notes.append(
            f"Rows that differ in {listed(pooled)} were pooled. If a column distinguishes "
            "methods, levels or cells, name it with --method, --level or --by."
        )
    return rows, factors, table.notes


def _numbered(labels: "pd.Series[str]") -> "pd.Series[Any]":
    """Return the numbers in labels such as sim1 to sim100, or return other labels unchanged."""
    parts = labels.str.extract(r"^(\D*)(\d{1,18})(\D*)$")
    is_numbered = parts[1].notna().all() and len(parts[[0, 2]].drop_duplicates()) == 1
    return parts[1].astype(np.int64) if is_numbered else labels


def _has_subgroups(cells: "pd.Series[str]", groups: "pd.Series[int]") -> bool:
    """Whether a column has a few values that recur among rows that are scored together."""
    counts = cells.loc[groups.index].groupby(groups).agg(["nunique", "size"])
    return bool(counts["nunique"].between(2, counts["size"] / 2).any())


def _table(data: Any, wanted: list[str], options: Mapping[str, Any], keep_empty: bool) -> DataTable:
    dialect = Dialect.of(options)
    if not wanted and dialect.header is None:  # only an exported file needs no column names
        dialect = replace(dialect, header=1)
    if isinstance(data, Path) and data.suffix.lower() != ".parquet":
        return read_table(data, dialect, wanted, [], whole=True, keep_empty=keep_empty)
    try:
        return table_of(pd.read_parquet(data) if isinstance(data, Path) else data, dialect)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the table: {error}") from None


def _labels(table: DataTable, name: str, is_text: bool, is_export: bool) -> Any:
    """Return a factor's values as numbers if all are numeric and stay distinct, or else as text."""
    column = table.find(name)
    if is_export and is_text:
        # Remove the apostrophe that stops a spreadsheet from evaluating a label. NA is a label too.
        texts = table.frame.iloc[:, column].astype("string").replace("", None)
        return texts.str.replace(r"^'([=+\-@])", r"\1", regex=True).astype(object)
    labels = pd.Series(table.labels(column), table.frame.index).replace("", None)
    if is_text or not table.is_numeric(column):
        return labels
    try:
        numbers = pd.Series(table.numbers(column, is_measured=False), labels.index)
    except InputError:
        return labels
    if numbers.nunique() < labels.nunique():  # as with versions 1.1 and 1.10
        return labels
    return numbers.astype(int) if ((numbers % 1 == 0) & (numbers.abs() < 2**53)).all() else numbers


def _with_defaults(
    rows: pd.DataFrame, fixed: Mapping[str, float], factors: pd.DataFrame, notes: list[str]
) -> pd.DataFrame:
    if "level" in rows:
        if (lacks_level := rows["level"].isna()).any():
            notes.append(
                "Rows without a level, such as rows of standard errors, were left out: "
                f"{lacks_level.sum():,}."
            )
        rows = rows[rows["level"] == fixed["level"] if "level" in fixed else ~lacks_level]
        if rows.empty or not rows["level"].between(0, 1, inclusive="neither").all():
            raise InputError(
                "the column `level` must contain levels between 0 and 1, such as 0.95. If you "
                "give --level as a number, that level must occur in the column."
            )
    defaults: dict[str, Any] = {"method": "method", "level": 0.95, "side": "two"}
    rows = rows.assign(**{k: x for k, x in defaults.items() if k not in rows}).assign(**fixed)
    if not rows["side"].isin(["two", "lower", "upper"]).all():
        raise InputError("the column `side` may contain only two, lower or upper.")
    if "n" in factors and factors["n"].dtype != np.int64:
        raise InputError(
            "--by n: a column named n must contain sample sizes, as whole numbers. If it contains "
            "something else, rename it."
        )
    return rows
