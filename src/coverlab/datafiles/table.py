"""A table of named columns, each of which can be read as numbers or as labels."""

import unicodedata
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pandas.api.types import is_list_like

from coverlab.core.arrays import Floats
from coverlab.datafiles.numbers import Cells, doubts_about, read_numbers, values_of
from coverlab.datafiles.source import HEAD, NO_LABEL, NO_NUMBER, Dialect
from coverlab.datafiles.spellings import BOOLEANS, as_text, folded, listed, mostly, resembles_number
from coverlab.errors import InputError, did_you_mean

_TEXT = pd.ArrowDtype(pa.string())
_ROW_NAMES = ("row names", "Unnamed: 0")  # what we and pandas call a first column with no name
_FEWEST_NUMBERED = 8  # of numbers that repeat. Fewer may be a scale's points.


@dataclass(eq=False)
class DataTable:
    """Columns are identified by position. Reading a column may add to the notes."""

    frame: pd.DataFrame  # its index is the rows' numbers; a file's cells are all text
    dialect: Dialect
    notes: list[str] = field(default_factory=list)
    is_file: bool = False
    doubt_point: bool = False  # whether 1.234 is as likely to be thousands as a decimal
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
            raise InputError(f'columns {places} are all named "{wanted}". Give the number of one.')
        if not matches and not (wanted.isdecimal() and 1 <= int(wanted) <= len(names)):
            hint = did_you_mean(wanted, names)
            raise InputError(f'there is no column "{wanted}".{hint} There are: {listed(names)}.')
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
        """Whether it holds labels. Yes and no are 1 and 0."""
        is_categorical = isinstance(self.frame.dtypes.iloc[column], pd.CategoricalDtype)
        return is_categorical or not (self.is_numeric(column) or self.is_boolean(column))

    def is_numbering(self, column: int) -> bool:
        """Whether it counts up from 0 or 1, with few gaps, and has each number equally often."""
        if not mostly(str.isdecimal, self.head(column)):
            return False
        cells = self.cells(column)
        counts = cells[cells.str.fullmatch(r"\d{1,9}")].astype("int64[pyarrow]").value_counts()
        if counts.nunique() != 1 or counts.sum() < cells.str.contains(r"\d").sum():
            return False
        is_dense = counts.index.min() <= 1 and counts.index.max() <= 1.1 * len(counts)
        return bool(is_dense and len(counts) >= (2 if counts.iloc[0] == 1 else _FEWEST_NUMBERED))

    def measured_columns(self) -> list[int]:
        """Return the columns of numbers, and of yes and no if those are only numberings."""
        free = [i for i, name in enumerate(self.names) if name not in _ROW_NAMES]
        numeric = list(filter(self.is_numeric, free))
        if all(map(self.is_numbering, numeric)):
            return [*numeric, *filter(self.is_boolean, free)]
        return numeric

    def numbers(self, column: int, is_measured: bool = True) -> Floats:
        """Return a column's numbers, with NaN for the missing ones.

        Unless `is_measured`, infinities are allowed, and no codes or totals are pointed out.
        """
        name, values = self.names[column], self.frame.iloc[:, column]
        if column in self.merged:
            raise InputError(f"{name}: a merged cell may be one value, or one a row. Unmerge it.")
        if values.dtype.kind in "mMc":
            raise InputError(f"{name} holds {values.dtype} values. Turn them into real numbers.")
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
                    cells[present], self.dialect, self.doubt_point
                )
                self.notes += notes
        numbers[self._is_code(numbers)] = np.nan
        if is_measured:
            self.notes += [f"In {name}, {doubt}" for doubt in doubts_about(numbers, self.is_file)]
        return numbers

    def _is_code(self, values: Floats) -> NDArray[np.bool_]:
        """Compare as numbers, so that the code -99 also finds -99.0."""
        codes = [x for x in self.dialect.missing if any(map(str.isdigit, x))]  # a dash is not 0
        return np.isin(values, values_of(pd.Series(codes, dtype=_TEXT)))

    def labels(self, column: int) -> NDArray[np.object_]:
        """Return a column's labels, which are empty where they are missing."""
        name, (places, distinct) = self.names[column], self.frame.iloc[:, column].factorize()
        labels = list(map(_as_label, distinct))
        texts = pd.Series(labels, dtype=_TEXT)
        is_code = texts.str.lower().isin(self.dialect.missing) | self._is_code(values_of(texts))
        # Outside files, None marks a missing label, so text is taken literally. "Na" is sodium.
        usual = {x for x in labels if self.is_file and x.lower() in NO_LABEL and x != "Na"}
        absent = usual | set(texts[is_code])
        if "NA" in set(texts[~is_code]) & usual and any(map(str.isupper, set(labels) - absent)):
            raise InputError(
                f'{name}: "NA" may be a missing label, or a code like the others. If it is '
                "missing, give --missing NA. If it is a group, rename it, say to N.A."
            )
        _check_letter_case(name, (x for x in labels if x not in absent))
        self.notes += [f'In {name}, "{x}" was read as missing.' for x in sorted(absent) if x]
        return np.take(np.array([*("" if x in absent else x for x in labels), ""], object), places)

    def in_order(self, column: int, labels: NDArray[np.object_], sort: bool) -> list[str]:
        """Return the distinct labels: as a categorical has them, else sorted or as they come."""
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
                f'{column}: "{first}" and "{label}" differ only in letter case. If they are one '
                "label, spell them alike. If they are two, rename one."
            )


def _as_label(value: object) -> str:
    return " ".join(unicodedata.normalize("NFC", str(value)).split())


def table_of(data: Any, dialect: Dialect, keys: Mapping[str, Any] | None = None) -> DataTable:
    """Return the data, then a column of labels for each key. A tuple of sequences is columns."""
    is_columns = isinstance(data, tuple) and are_sequences(data)
    try:
        frame = _paired(data) if is_columns else pd.DataFrame(data)
    except (ValueError, TypeError) as error:
        raise InputError(f"the data must be numbers, or rows of them: {error}") from None
    if frame.empty:
        raise InputError("at least 2 complete rows are needed, and the data are empty.")
    if not isinstance(data, pd.DataFrame | Mapping) and getattr(data, "name", None) is None:
        names = [f"column {i + 1}" for i in range(frame.shape[1])]
        frame.columns = pd.Index(["the data"] if len(names) == 1 else names)
    for name, labels in (keys or {}).items():
        parts = data if is_columns else data.values() if isinstance(data, dict) else [data]
        if any(isinstance(each, pd.Series | pd.DataFrame) for each in parts):
            labels = _aligned(labels, frame.index)
        if np.ndim(labels) != 1 or len(labels) != len(frame):
            raise InputError(f"{name} must name a column, or label all {len(frame):,} rows.")
        frame.insert(frame.shape[1], name, pd.Series(labels).set_axis(frame.index))
    return DataTable(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), dialect)


def are_sequences(data: Any) -> bool:
    return len(data) > 0 and all(map(is_list_like, data))


def _paired(columns: tuple[Any, ...]) -> pd.DataFrame:
    if len(set(map(len, columns))) > 1:
        raise ValueError("paired columns differ in length. For groups, give paired=False.")
    index = next((each.index for each in columns if isinstance(each, pd.Series)), None)
    aligned = (pd.Series(_aligned(each, index)).array for each in columns)
    return pd.DataFrame(dict(enumerate(aligned)), index=index)


def _aligned(values: Any, index: "pd.Index[Any] | None") -> Any:
    """Align a Series with the index. Any other sequence is matched by position."""
    if index is None or not isinstance(values, pd.Series) or values.index.equals(index):
        return values
    if not (values.index.is_unique and index.is_unique and index.isin(values.index).all()):
        raise InputError("the Series' indexes differ. To pair them by position, give .to_numpy().")
    return values.reindex(index)
