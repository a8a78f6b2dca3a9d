"""From a column of text to numbers. Each column's format is inferred from its own cells."""

import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from coverlab.core.arrays import Floats
from coverlab.datafiles.source import HEAD, Dialect
from coverlab.datafiles.spellings import (
    BOOLEANS,
    DASH,
    MARKS,
    PADDED_DASH,
    SPACERS,
    UNIT,
    Mark,
    is_number,
    marks_of,
    number_pattern,
    resembles_number,
)
from coverlab.errors import InputError

Cells = Any  # a Series of Arrow text, named for its column and indexed by its rows' numbers
_CODES = [9, 77, 88, 98, 99, 99.9, 777, 888, 998, 999, 999.9, 8888, 9998, 9999, 99999, 999999]


def values_of(cells: Cells, mark: Mark | None = None) -> Floats:
    """Return the numbers under this decimal mark or the evident one, and NaN for other cells."""
    mark = mark or _evident_mark(cells) or "."
    plain = cells.where(cells.str.fullmatch(number_pattern(mark)))
    plain = plain.str.replace(f"{UNIT}|[^-\u2212(0-9eE{mark}]", "", regex=True)
    plain = plain.str.replace("[\u2212(]", "-", regex=True).str.replace(",", ".")
    plain = plain.str.replace("^-?$", "0", regex=True)  # an accounting zero
    return np.array(plain.astype("float64[pyarrow]").to_numpy(np.float64, na_value=np.nan))


def _evident_mark(cells: Cells) -> Mark | None:
    """Return the decimal mark of the first number that can be read in one way only."""
    point, comma = (cells.str.fullmatch(number_pattern(mark)).to_numpy(bool) for mark in MARKS)
    return next(("." if point[i] else "," for i in np.flatnonzero(point != comma)), None)


def read_numbers(cells: Cells, dialect: Dialect, doubt_point: bool) -> tuple[Floats, list[str]]:
    """Return cells that must all be numbers of one form, with notes on how they were read."""
    first, notes = cells.iloc[0], []
    words = set() if is_number(first) else set(cells.str.lower().drop_duplicates()[:HEAD])
    for yes, no in (x for x in BOOLEANS if words and (words <= {*x} or words >= {*x})):
        _refuse(cells[~cells.str.lower().isin([yes, no])], f'is neither "{yes}" nor "{no}"')
        note = f'In {cells.name}, "{yes}" was read as 1 and "{no}" as 0.'
        return (cells.str.lower() == yes).to_numpy(np.float64), [note]
    if words and not any(resembles_number(x.upper()) for x in words):
        raise InputError(
            f'row {cells.index[0]}, {cells.name}: "{first[:60]}" is a label, like the other cells. '
            "For a proportion or an odds ratio, write 1 for the event and 0 for the others."
        )
    # A zero needs no unit.
    nonzero = cells.str.contains("[1-9]")
    first = cells.iloc[int(nonzero.argmax())]
    unit = "".join(re.findall(UNIT, first)) if marks_of(first) else ""
    if unit not in ("", "%"):
        cells = cells.mask(cells.str.fullmatch(DASH), PADDED_DASH)
    mark = dialect.decimal or _evident_mark(cells)
    if mark == "," and not dialect.decimal:
        notes.append("Commas were read as decimal marks.")
    if not mark and _checked_points(cells, unit, doubt_point) and dialect.separator != ",":
        notes.append("Points were read as decimal marks. If they mark thousands, give --decimal ,")
    mark = mark or "."
    values = values_of(cells, mark)
    unlike = ~cells.str.contains(unit, regex=False) if unit else cells.str.contains(UNIT)
    _refuse(cells[~np.isfinite(values) | (unlike & nonzero)], "is not a finite number", mark)
    for dash in cells[~cells.str.contains(r"\d")][:1].str.rstrip():
        notes.append(f"In {cells.name}, a dash is 0. If it is missing, give --missing='{dash}'.")
    decorated = cells.str.contains(rf"{UNIT}|\d[{',' if mark == '.' else '.'}{SPACERS}]\d")
    for i in np.flatnonzero(decorated)[:1]:
        notes.append(f'In {cells.name}, "{cells.iloc[i]}" is {values[i]:.15g}, and so on.')
    return values, notes


def _checked_points(cells: Cells, unit: str, doubt_point: bool) -> int:
    """Refuse 1,234 unless it is dollars or the like, and 1.234 if in doubt. Count the points."""
    numbers = cells[cells.str.fullmatch(number_pattern("."))]
    points, commas = (numbers[numbers.str.contains(mark, regex=False)] for mark in MARKS)
    uneven = len(points) < len(numbers) and points.str.contains(r"0\D*$").any()  # 2.500 and 987
    for some, doubt in ((points, doubt_point or uneven), (commas, unit not in ("$", "£", "¥"))):
        if doubt and len(some):
            readings = " or ".join(f"{values_of(some.iloc[:1], mark)[0]:g}" for mark in MARKS)
            raise InputError(
                f'row {some.index[0]}, {cells.name}: "{some.iloc[0]}" may be {readings}. '
                "Give the decimal mark, as --decimal . or --decimal ,"
            )
    return len(points)


def _refuse(bad: Cells, cause: str, mark: Mark | None = None) -> None:
    """Raise an error for the first of these cells, if there is one."""
    for row, cell in bad.iloc[:1].items():
        fix = f"Correct it, or give --missing '{cell[:60]}' if it stands for a missing value"
        if cell.startswith("="):
            cause, fix = "is a formula with no saved value", "Save the file from a spreadsheet"
        elif re.fullmatch(DASH, cell):
            fix = f"If it is zero, write 0. If it is missing, give --missing='{cell}'"
        elif mark and marks_of(cell) and "e" not in cell:
            cause = f'does not have the decimal mark ("{mark}") and the unit of the cells above'
        raise InputError(f'row {row}, {bad.name}: "{cell[:60]}" {cause}. {fix}.')


def doubts_about(values: Floats, is_file: bool) -> Iterator[str]:
    """Point out a usual code for a missing value that stands apart, and a total with no caption."""
    values = values[~np.isnan(values)]
    is_code = np.isin(np.abs(values), _CODES) | (values == -1)
    low, high = values[~is_code].min(initial=np.inf), values[~is_code].max(initial=-np.inf)
    for x, count in zip(*np.unique(values[is_code], return_counts=True), strict=True):
        is_apart = low <= high and (abs(x - (low + high) / 2) > high - low or x < 0 <= low)
        if is_apart and (abs(x) > 9 or count > 1):
            yield f"{x:g} stands apart. If it marks a missing value, give --missing {x:g}."
    if is_file and np.count_nonzero(values) > 3 and math.isclose(values[-1], values[:-1].sum()):
        yield "the last value equals the sum of the others. If it is a total, delete it."
