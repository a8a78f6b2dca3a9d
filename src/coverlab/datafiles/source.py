"""Code shared by text files and workbooks: reading options, rows, and the formats of a cell."""

import functools
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from pandas.api.types import is_list_like

from coverlab.errors import InputError

Mark = Literal[".", ","]
MARKS: tuple[Mark, ...] = (".", ",")
SPACERS = " '\u2019\u00a0\u2009\u202f"  # thousands separators
UNIT = r"[A-Z]{0,2}\$|[€£¥₹₩₽%]|USD|EUR|GBP|CHF"
DASH = "[-\u2013\u2014]"
PADDED_DASH = "- "  # 0 in a spreadsheet's accounting format, without a currency
BOOLEANS = (("true", "false"), ("yes", "no"), ("t", "f"), ("y", "n"))
_DECORATED = r"(?:[A-Z]{3} )?[^\w#]{0,3}(\d(?:[\d.,' ]*\d)?)\D{0,5}|(?i:[-+]?inf(?:inity)?)|=.+"
Rows = Iterator[tuple[int, list[str]]]  # each row's number and cells
HEAD = 200  # the number of rows that are used to detect the layout
_STATA_CODES = {f".{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"}
NO_LABEL = {"", ".", "na", "n/a", "#n/a", "nan", "<na>", "#null!", *_STATA_CODES}
NO_NUMBER = {*NO_LABEL, "null", "none"}


@functools.cache
def number_pattern(mark: Mark) -> str:
    """Return the pattern of a number with this decimal mark, with or without a unit."""
    decimals, other = rf"(?:[{mark}]\d*)?", "," if mark == "." else "."
    plain = rf"(?:\d+{decimals}|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    digits = rf"(?:{plain}|[1-9]\d{{0,2}}(?:[{other}{SPACERS}]\d{{3}})+{decimals})"
    sign, before, after = "[-+\u2212]?", f"(?:{UNIT})[{SPACERS}]*", f"[{SPACERS}]*(?:{UNIT})"
    forms = f"{sign}{digits}(?:{after})?", f"(?:{sign}{before}|{before}{sign}){digits}"
    negatives = rf"\({before}{digits}\)", rf"{before}\({digits}\)", rf"\({digits}{after}\)"
    zeros = f"{before}{DASH}", f"{DASH}{after}", PADDED_DASH
    return f"(?:{'|'.join([*forms, *negatives, *zeros])})"


def marks_of(cell: str) -> list[Mark]:
    """Return the decimal marks under which a cell is a number."""
    return [mark for mark in MARKS if re.fullmatch(number_pattern(mark), cell, re.ASCII)]


def is_number(cell: str) -> bool:
    return bool(marks_of(cell))


def resembles_number(cell: str) -> bool:
    """Whether a cell is probably meant as a number, such as `<0.5`, `12 kg` or a formula."""
    decorated = re.fullmatch(_DECORATED, cell)
    return is_number(cell) or bool(decorated and is_number(decorated[1] or "0"))


def mostly(test: Callable[[str], object], cells: Iterable[str]) -> bool:
    passed = [bool(test(cell)) for cell in cells]
    return 2 * sum(passed) >= len(passed) > 0


def as_text(value: object) -> str:
    """Convert a value to a cell. 1.234 gets a fourth decimal, so that it is not read as 1234."""
    if isinstance(value, float) and re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", str(value)):
        return f"{value}0"
    return "" if value is None else str(value)


def folded(name: str) -> str:
    """Normalise a name for matching: ignore letter case, extra spaces, and NumPy's leading #."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().lstrip("#").split())


def listed(names: Sequence[str]) -> str:
    return ", ".join(name[:40] for name in names[:20]) + (", ..." if len(names) > 20 else "")


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """Options for reading an ambiguous file. An option that is None is inferred from the file."""

    separator: str | None = None
    decimal: Mark | None = None
    header: int | None = None  # the row of column names, from 1; 0 if there is none
    sheet: str | None = None
    missing: tuple[str, ...] = ()  # additional missing-value codes, stripped and in lower case

    def __post_init__(self) -> None:
        if self.decimal not in (None, *MARKS):
            raise InputError(f'--decimal must be "." or ",", not "{self.decimal}".')

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Dialect":
        """Build a Dialect from keyword arguments. `missing` is one code or a list of codes."""
        codes = given.get("missing")
        codes = () if codes is None else codes if is_list_like(codes) else [codes]
        return cls(**{**given, "missing": tuple(str(each).strip().lower() for each in codes)})

    def present(self, cells: Iterable[str]) -> list[str]:
        """Return the cells that are not codes for a missing number."""
        codes = {*NO_NUMBER, *self.missing}
        return [x for x in cells if x.lower().rstrip() not in codes]


class Record(NamedTuple):
    number: int  # the row number that an editor or a spreadsheet shows
    cells: list[str]  # stripped, and without the empty ones at the end
    width: int  # the number of cells, including the empty ones
    blanks: int  # the number of blank rows directly above

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


@dataclass(frozen=True)
class Source:
    records: Iterator[Record]  # without blank rows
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
