"""What one cell can say: a name, a number as people write it, or a yes or a no."""

import functools
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import Literal

Mark = Literal[".", ","]
MARKS: tuple[Mark, ...] = (".", ",")
SPACERS = " '\u2019\u00a0\u2009\u202f"  # between thousands
UNIT = r"[A-Z]{0,2}\$|[€£¥₹₩₽%]|USD|EUR|GBP|CHF"
DASH = "[-\u2013\u2014]"
PADDED_DASH = "- "  # as a spreadsheet's accounting format writes 0, with no currency
BOOLEANS = (("true", "false"), ("yes", "no"), ("t", "f"), ("y", "n"))
_DECORATED = r"(?:[A-Z]{3} )?[^\w#]{0,3}(\d(?:[\d.,' ]*\d)?)\D{0,5}|(?i:[-+]?inf(?:inity)?)|=.+"


@functools.cache
def number_pattern(mark: Mark) -> str:
    """Return the pattern of a number with this decimal mark, with or without a unit."""
    decimals, other = rf"(?:[{mark}]\d*)?", "," if mark == "." else "."
    plain = rf"(?:\d+{decimals}|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    digits = rf"(?:{plain}|[1-9]\d{{0,2}}(?:[{other}{SPACERS}]\d{{3}})+{decimals})"
    sign, before, after = "[-+\u2212]?", f"(?:{UNIT})[{SPACERS}]*", f"[{SPACERS}]*(?:{UNIT})"
    forms = f"{sign}{digits}(?:{after})?", f"(?:{sign}{before}|{before}{sign}){digits}"
    debts = rf"\({before}{digits}\)", rf"{before}\({digits}\)", rf"\({digits}{after}\)"
    zeros = f"{before}{DASH}", f"{DASH}{after}", PADDED_DASH
    return f"(?:{'|'.join([*forms, *debts, *zeros])})"


def marks_of(cell: str) -> list[Mark]:
    """Return the decimal marks under which a cell is a number."""
    return [mark for mark in MARKS if re.fullmatch(number_pattern(mark), cell, re.ASCII)]


def is_number(cell: str) -> bool:
    return bool(marks_of(cell))


def resembles_number(cell: str) -> bool:
    """Whether a cell is meant as a number, as are `<0.5`, `12 kg` and a formula."""
    decorated = re.fullmatch(_DECORATED, cell)
    return is_number(cell) or bool(decorated and is_number(decorated[1] or "0"))


def mostly(test: Callable[[str], object], cells: Iterable[str]) -> bool:
    passed = [bool(test(cell)) for cell in cells]
    return 2 * sum(passed) >= len(passed) > 0


def as_text(value: object) -> str:
    """Write a typed value as a cell. A fourth decimal keeps 1.234 from looking like thousands."""
    if isinstance(value, float) and re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", str(value)):
        return f"{value}0"
    return "" if value is None else str(value)


def folded(name: str) -> str:
    """Normalise a name for matching: its letter case, spaces, and the # that NumPy writes."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().lstrip("#").split())


def listed(names: Sequence[str]) -> str:
    return ", ".join(name[:40] for name in names[:20]) + (", ..." if len(names) > 20 else "")
