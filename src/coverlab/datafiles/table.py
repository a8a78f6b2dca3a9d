"""A table of named columns, each of which can be read as numbers or as labels."""

import math
import re
import unicodedata
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pandas.api.types import is_list_like

from coverlab.core.arrays import Floats
from coverlab.datafiles.source import (
    BOOLEANS,
    DASH,
    HEAD,
    MARKS,
    NO_LABEL,
    NO_NUMBER,
    PADDED_DASH,
    SPACERS,
    UNIT,
    Dialect,
    Mark,
    as_text,
    folded,
    is_number,
    listed,
    marks_of,
    mostly,
    number_pattern,
    resembles_number,
)
from coverlab.errors import InputError, did_you_mean

_TEXT = pd.ArrowDtype(pa.string())
_ROW_NAMES = ("row names", "Unnamed: 0")  # coverlab's and pandas' names for an unnamed first column
_FEWEST_NUMBERED = 8  # distinct numbers, if they repeat; fewer may be a rating scale
Cells = Any  # a Series of Arrow text, named after its column and indexed by row number
_COMMON_MISSING_CODES = [
    9,
    77,
    88,
    98,
    99,
    99.9,
    777,
    888,
    998,
    999,
    999.9,
    8888,
    9998,
    9999,
    99999,
    999999,
]


@dataclass(eq=False)
class DataTable:
    """Columns are identified by position. Reading a column may add to the notes."""

    frame: pd.DataFrame  # indexed by row number; all cells from a file are text
    dialect: Dialect
    notes: list[str] = field(default_factory=list)
    is_file: bool = False
    point_is_ambiguous: bool = False  # whether the point in 1.234 may well be a thousands separator
    merged: Container[int] = ()  # the columns in which a cell spans several rows

    @property
    def names(self) -> list[str]:
        return list(map(str, self.frame.columns))

    def find(self, wanted: str) -> int:
        """Return the position of a column given by its name, in any letter case, or its number."""
        names = self.names
        matches = [i for i, name in enumerate(names) if name == wanted]
        matches = matches or [i for i, name in enumerate(names) if folded(name) == folded(wanted)]
        if len(matches) > 1:
            places = " and ".join(str(i + 1) for i in matches)
            raise InputError(
                f'columns {places} are all named "{wanted}". Give a column number instead of the '
                "name."
            )
        if not matches and not (wanted.isdecimal() and 1 <= int(wanted) <= len(names)):
            hint = did_you_mean(wanted, names)
            raise InputError(
                f'there is no column "{wanted}".{hint} The columns are: {listed(names)}.'
            )
        return matches[0] if matches else int(wanted) - 1

    def cells(self, column: int, count: int | None = None) -> Cells:
        values = self.frame.iloc[:count, column]
        if self.is_file:
            return values
        texts = [as_text(each).strip() for each in values.astype(object).where(values.notna(), "")]
        return pd.Series(texts, values.index, _TEXT, values.name)

    def head(self, column: int) -> list[str]:
        return self.dialect.present(self.cells(column, HEAD))

    def is_numeric(self, column: int) -> bool:
        is_typed = self.frame.dtypes.iloc[column].kind in "biuf"
        return is_typed or mostly(resembles_number, self.head(column))

    def is_boolean(self, column: int) -> bool:
        words = set(map(str.lower, self.head(column)))
        return bool(words) and any(words <= set(each) for each in BOOLEANS)

    def is_text(self, column: int) -> bool:
        """Whether a column contains labels. Yes and no count as the numbers 1 and 0."""
        is_categorical = isinstance(self.frame.dtypes.iloc[column], pd.CategoricalDtype)
        return is_categorical or not (self.is_numeric(column) or self.is_boolean(column))

    def is_numbering(self, column: int) -> bool:
        """Whether a column counts up from 0 or 1, with few gaps and each number equally often."""
        if not mostly(str.isdecimal, self.head(column)):
            return False
        cells = self.cells(column)
        counts = cells[cells.str.fullmatch(r"\d{1,9}")].astype("int64[pyarrow]").value_counts()
        if counts.nunique() != 1 or counts.sum() < cells.str.contains(r"\d").sum():
            return False
        is_dense = counts.index.min() <= 1 and counts.index.max() <= 1.1 * len(counts)
        return bool(is_dense and len(counts) >= (2 if counts.iloc[0] == 1 else _FEWEST_NUMBERED))

    def measured_columns(self) -> list[int]:
        """Return the numeric columns. If all of them are numberings, add the yes/no columns."""
        free = [i for i, name in enumerate(self.names) if name not in _ROW_NAMES]
        numeric = list(filter(self.is_numeric, free))
        if all(map(self.is_numbering, numeric)):
            return [*numeric, *filter(self.is_boolean, free)]
        return numeric

    def numbers(self, column: int, is_measured: bool = True) -> Floats:
        """Return a column's numbers, with NaN for the missing ones.

        Unless `is_measured`, infinities are allowed, and suspected codes or totals get no note.
        """
        name, values = self.names[column], self.frame.iloc[:, column]
        if column in self.merged:
            raise InputError(
                f"{name}: a merged cell may mean one value, or the same value in each of its "
                "rows. Unmerge the cell."
            )
        if values.dtype.kind in "mMc":
            raise InputError(
                f"{name} contains {values.dtype} values. Convert them to real numbers."
            )
        numbers = np.full(len(values), np.nan)
        if not self.is_file:
            numbers[:] = pd.to_numeric(values, errors="coerce").to_numpy(
                np.float64, na_value=np.nan
            )
        if (~np.isfinite(numbers) & values.notna()).any():
            cells = self.cells(column)
            codes = [*NO_NUMBER, *self.dialect.missing]
            present = ~cells.str.lower().str.rstrip().isin(codes).to_numpy(bool)
            if not is_measured:
                infinite = cells.str.fullmatch(r"(?i)[-+]?inf(inity)?").to_numpy(bool)
                numbers[infinite] = [float(x) for x in cells[infinite]]
                present = present & ~infinite
            if present.any():
                numbers[present], notes = read_numbers(
                    cells[present], self.dialect, self.point_is_ambiguous
                )
                self.notes += notes
        numbers[self._is_code(numbers)] = np.nan
        if is_measured:
            self.notes += [
                f"In {name}, {doubt}" for doubt in notes_on_values(numbers, self.is_file)
            ]
        return numbers

    def _is_code(self, values: Floats) -> NDArray[np.bool_]:
        """Compare as numbers, so that the code -99 also matches -99.0."""
        codes = [x for x in self.dialect.missing if any(map(str.isdigit, x))]  # a dash is not 0
        return np.isin(values, values_of(pd.Series(codes, dtype=_TEXT)))

    def labels(self, column: int) -> NDArray[np.object_]:
        """Return a column's labels, which are empty where they are missing."""
        name, (places, distinct) = self.names[column], self.frame.iloc[:, column].factorize()
        labels = list(map(_as_label, distinct))
        texts = pd.Series(labels, dtype=_TEXT)
        is_code = texts.str.lower().isin(self.dialect.missing) | self._is_code(values_of(texts))
        # Python objects mark a missing label with None, so their text is literal. "Na" is sodium.
        usual = {x for x in labels if self.is_file and x.lower() in NO_LABEL and x != "Na"}
        absent = usual | set(texts[is_code])
        if "NA" in set(texts[~is_code]) & usual and any(map(str.isupper, set(labels) - absent)):
            raise InputError(
                f'{name}: "NA" may be a missing label, or an abbreviation like the other labels. '
                "If it means missing, give --missing NA. If it is a group, rename it, for "
                "example to N.A."
            )
        _check_letter_case(name, (x for x in labels if x not in absent))
        self.notes += [f'In {name}, "{x}" was read as missing.' for x in sorted(absent) if x]
        return np.take(np.array([*("" if x in absent else x for x in labels), ""], object), places)

    def in_order(self, column: int, labels: NDArray[np.object_], sort: bool) -> list[str]:
        """Return the distinct labels: in a categorical's order, sorted, or as they first appear."""
        distinct, kind = list(filter(None, dict.fromkeys(labels))), self.frame.dtypes.iloc[column]
        if isinstance(kind, pd.CategoricalDtype):
            places = {_as_label(each): i for i, each in enumerate(kind.categories)}
            return sorted(distinct, key=places.__getitem__)
        return sorted(distinct) if sort else distinct


def _check_letter_case(column: str, labels: Iterable[str]) -> None:
    """Refuse labels that differ only in case: `Control` may be a typo, but `Aa` is not `AA`."""
    spellings: dict[str, str] = {}
    for label in labels:
        if (first := spellings.setdefault(label.casefold(), label)) != label:
            raise InputError(
                f'{column}: "{first}" and "{label}" differ only in letter case. If they are the '
                "same label, spell them the same way. If they are different labels, rename one."
            )


def _as_label(value: object) -> str:
    return " ".join(unicodedata.normalize("NFC", str(value)).split())


def table_of(data: Any, dialect: Dialect, keys: Mapping[str, Any] | None = None) -> DataTable:
    """Return the data and a label column for each key. Each sequence in a tuple is a column."""
    is_columns = isinstance(data, tuple) and are_sequences(data)
    try:
        frame = _paired(data) if is_columns else pd.DataFrame(data)
    except (ValueError, TypeError) as error:
        raise InputError(f"the data must be numbers or rows of numbers: {error}") from None
    if frame.empty:
        raise InputError("at least 2 complete rows are needed, but the data are empty.")
    if not isinstance(data, pd.DataFrame | Mapping) and getattr(data, "name", None) is None:
        names = [f"column {i + 1}" for i in range(frame.shape[1])]
        frame.columns = pd.Index(["the data"] if len(names) == 1 else names)
    for name, labels in (keys or {}).items():
        parts = data if is_columns else data.values() if isinstance(data, dict) else [data]
        if any(isinstance(each, pd.Series | pd.DataFrame) for each in parts):
            labels = _aligned(labels, frame.index)
        if np.ndim(labels) != 1 or len(labels) != len(frame):
            raise InputError(
                f"{name} must name a column, or contain one value for each of the {len(frame):,} "
                "rows."
            )
        frame.insert(frame.shape[1], name, pd.Series(labels).set_axis(frame.index))
    return DataTable(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), dialect)


def are_sequences(data: Any) -> bool:
    return len(data) > 0 and all(map(is_list_like, data))


def _paired(columns: tuple[Any, ...]) -> pd.DataFrame:
    if len(set(map(len, columns))) > 1:
        raise ValueError(
            "the paired columns differ in length. For independent groups, give paired=False."
        )
    index = next((each.index for each in columns if isinstance(each, pd.Series)), None)
    aligned = (pd.Series(_aligned(each, index)).array for each in columns)
    return pd.DataFrame(dict(enumerate(aligned)), index=index)


def _aligned(values: Any, index: "pd.Index[Any] | None") -> Any:
    """Align a Series with the index. Any other sequence is matched by position."""
    if index is None or not isinstance(values, pd.Series) or values.index.equals(index):
        return values
    if not (values.index.is_unique and index.is_unique and index.isin(values.index).all()):
        raise InputError(
            "the Series have different indexes. To pair them by position, convert them with "
            ".to_numpy()."
        )
    return values.reindex(index)


def values_of(cells: Cells, mark: Mark | None = None) -> Floats:
    """Parse the cells with the given or detected decimal mark. A non-numeric cell becomes NaN."""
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


def read_numbers(
    cells: Cells, dialect: Dialect, point_is_ambiguous: bool
) -> tuple[Floats, list[str]]:
    """Parse cells that must all be numbers in one format. Also return notes on the parsing."""
    first, notes = cells.iloc[0], []
    words = set() if is_number(first) else set(cells.str.lower().drop_duplicates()[:HEAD])
    for yes, no in (x for x in BOOLEANS if words and (words <= {*x} or words >= {*x})):
        _refuse(cells[~cells.str.lower().isin([yes, no])], f'is neither "{yes}" nor "{no}"')
        note = f'In {cells.name}, "{yes}" was read as 1 and "{no}" as 0.'
        return (cells.str.lower() == yes).to_numpy(np.float64), [note]
    if words and not any(resembles_number(x.upper()) for x in words):
        raise InputError(
            f'row {cells.index[0]}, {cells.name}: "{first[:60]}" is text, not a number, and so '
            "are the other cells. For a proportion or an odds ratio, write 1 for the event and 0 "
            "for the others."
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
    if not mark and _checked_points(cells, unit, point_is_ambiguous) and dialect.separator != ",":
        notes.append(
            "Points were read as decimal marks. If they separate thousands, give --decimal ,"
        )
    mark = mark or "."
    values = values_of(cells, mark)
    has_other_unit = ~cells.str.contains(unit, regex=False) if unit else cells.str.contains(UNIT)
    _refuse(
        cells[~np.isfinite(values) | (has_other_unit & nonzero)], "is not a finite number", mark
    )
    for dash in cells[~cells.str.contains(r"\d")][:1].str.rstrip():
        notes.append(
            f"In {cells.name}, a dash was read as 0. If it means a missing value, give "
            f"--missing='{dash}'."
        )
    decorated = cells.str.contains(rf"{UNIT}|\d[{',' if mark == '.' else '.'}{SPACERS}]\d")
    for i in np.flatnonzero(decorated)[:1]:
        notes.append(
            f'In {cells.name}, "{cells.iloc[i]}" was read as {values[i]:.15g}, and similar cells '
            "were read in the same way."
        )
    return values, notes


def _checked_points(cells: Cells, unit: str, point_is_ambiguous: bool) -> int:
    """Count the cells with a point. Refuse an ambiguous 1.234, and 1,234 unless in $, £ or ¥."""
    numbers = cells[cells.str.fullmatch(number_pattern("."))]
    points, commas = (numbers[numbers.str.contains(mark, regex=False)] for mark in MARKS)
    uneven = len(points) < len(numbers) and points.str.contains(r"0\D*$").any()  # 2.500 and 987
    for some, doubt in (
        (points, point_is_ambiguous or uneven),
        (commas, unit not in ("$", "£", "¥")),
    ):
        if doubt and len(some):
            readings = " or ".join(f"{values_of(some.iloc[:1], mark)[0]:g}" for mark in MARKS)
            raise InputError(
                f'row {some.index[0]}, {cells.name}: "{some.iloc[0]}" may be {readings}. '
                "Give the decimal mark: either --decimal . or --decimal ,"
            )
    return len(points)


def _refuse(bad: Cells, cause: str, mark: Mark | None = None) -> None:
    """Raise an error for the first of these cells, if there is one."""
    for row, cell in bad.iloc[:1].items():
        fix = f"Correct it, or give --missing '{cell[:60]}' if it means a missing value"
        if cell.startswith("="):
            cause, fix = (
                "is a formula with no saved value",
                "Open the file in a spreadsheet program and save it again",
            )
        elif re.fullmatch(DASH, cell):
            fix = f"If it means zero, write 0. If it means a missing value, give --missing='{cell}'"
        elif mark and marks_of(cell) and "e" not in cell:
            cause = f'does not have the same decimal mark ("{mark}") and unit as the cells above'
        raise InputError(f'row {row}, {bad.name}: "{cell[:60]}" {cause}. {fix}.')


def notes_on_values(values: Floats, is_file: bool) -> Iterator[str]:
    """Yield a note for an outlying value that is a common missing code, and for an unnamed sum."""
    values = values[~np.isnan(values)]
    is_code = np.isin(np.abs(values), _COMMON_MISSING_CODES) | (values == -1)
    low, high = values[~is_code].min(initial=np.inf), values[~is_code].max(initial=-np.inf)
    for x, count in zip(*np.unique(values[is_code], return_counts=True), strict=True):
        is_outlying = low <= high and (abs(x - (low + high) / 2) > high - low or x < 0 <= low)
        if is_outlying and (abs(x) > 9 or count > 1):
            yield (
                f"{x:g} is far from the other values. If it means a missing value, give --missing "
                f"{x:g}."
            )
    if is_file and np.count_nonzero(values) > 3 and math.isclose(values[-1], values[:-1].sum()):
        yield "the last value equals the sum of the others. If it is a total, delete it."
