"""What text files and workbooks have in common: the options for reading them, and their rows."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from pandas.api.types import is_list_like

from coverlab.datafiles.spellings import MARKS, PADDED_DASH, Mark
from coverlab.errors import InputError, did_you_mean

Rows = Iterator[tuple[int, list[str]]]  # each with its number
HEAD = 200  # rows that decide the layout
_STATA_CODES = {f".{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"}
NO_LABEL = {"", ".", "na", "n/a", "#n/a", "nan", "<na>", "#null!", *_STATA_CODES}
NO_NUMBER = {*NO_LABEL, "null", "none"}


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """Options for reading an ambiguous file. An option that is None is inferred from the file."""

    separator: str | None = None
    decimal: Mark | None = None
    header: int | None = None  # the row of column names, from 1; 0 if there is none
    sheet: str | None = None
    missing: tuple[str, ...] = ()  # further codes for a missing value, stripped and in lower case

    def __post_init__(self) -> None:
        if self.decimal not in (None, *MARKS):
            raise InputError(f'--decimal must be . or , and not "{self.decimal}".')

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Dialect":
        """Read the options as a function is given them: `missing` is a code or a list of them."""
        known = [each.name for each in fields(cls)]
        for name in given.keys() - set(known):
            raise InputError(f'unknown keyword "{name}".{did_you_mean(name, known)}')
        codes = given.get("missing")
        codes = () if codes is None else codes if is_list_like(codes) else [codes]
        return cls(**{**given, "missing": tuple(str(each).strip().lower() for each in codes)})

    def present(self, cells: Iterable[str]) -> list[str]:
        """Return the cells that do not stand for a missing number."""
        codes = {*NO_NUMBER, *self.missing}
        return [x for x in cells if x.lower().rstrip() not in codes]


class Record(NamedTuple):
    number: int  # as an editor or a spreadsheet shows it
    cells: list[str]  # stripped, and without the empty ones at the end
    width: int  # the number of cells, including the empty ones
    blanks: int  # the blank rows just above

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


@dataclass(frozen=True)
class Source:
    records: Iterator[Record]  # without the blank ones
    separator: str | None = None  # None for a workbook
    is_quoted: bool = False  # whether the first cell is quoted
    # For each row, the columns that are merged with the row above.
    merged: dict[int, list[int]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def records_of(rows: Rows) -> Iterator[Record]:
    blanks = 0
    for number, cells in rows:
        stripped = list(map(str.strip, cells))
        if "-" in stripped:
            stripped = [
                PADDED_DASH if x.endswith(" ") and x.strip() == "-" else x.strip() for x in cells
            ]
        while stripped and not stripped[-1]:
            stripped.pop()
        if stripped and not stripped[0].startswith("```"):
            yield Record(number, stripped, len(cells), blanks)
        blanks = 0 if stripped else blanks + 1
