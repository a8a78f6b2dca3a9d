"""Finding where a table starts below any titles, and the names of its columns."""

import itertools
import re
from collections.abc import Sequence

from coverlab.datafiles.source import (
    BOOLEANS,
    UNIT,
    Dialect,
    Record,
    Source,
    folded,
    is_number,
    listed,
    mostly,
    resembles_number,
)
from coverlab.errors import InputError

_MOST_SUBHEADERS = 3
_SYMBOL = (
    r"(?:[kcdmµμu]?(?:[gmslLVAWJN]|mol|M|Hz|Pa|cal)|°[CF]?|K|h|min|mmHg|bpm|ppm|lbs?|ft|in"
    rf"|years|months|weeks|days|hours|{UNIT})[²³]?"
)
# Units, or the ImportId row of Qualtrics. Any other text, such as ND, may represent a value.
_SUBHEADER = re.compile(rf'[(\[]?(1/)?{_SYMBOL}([-/·*^ \d]+{_SYMBOL})*[-^\d]*[)\]]?|{{"ImportId".*')
_COMMENT = re.compile(r"#(?!\d|N/A|NULL!)|sep=")


class _Head:
    """The first rows of a file. The numeric (or else boolean) columns show which rows are data."""

    def __init__(self, rows: list[Record], dialect: Dialect) -> None:
        self.rows, self.dialect = rows, dialect
        for pair in (None, *BOOLEANS):
            self.pair = pair
            below = itertools.dropwhile(lambda row: not any(map(self.is_value, row.cells)), rows)
            columns = list(itertools.zip_longest(*(row.cells for row in below), fillvalue=""))
            candidates = [
                i for i, x in enumerate(columns) if mostly(self.is_value, dialect.present(x))
            ]
            if candidates:
                break
        # A sparse column may be a calculation beside the table.
        self.columns = [
            i for i in candidates if 2 * columns[i].count("") < len(columns[i])
        ] or candidates
        self.start = next((i for i, row in enumerate(rows) if self.is_data(row)), len(rows))

    def is_value(self, cell: str) -> bool:
        return cell.lower() in self.pair if self.pair else is_number(cell)

    def cells(self, row: Record) -> list[str]:
        return self.dialect.present(map(row.cell, self.columns))

    def is_data(self, row: Record) -> bool:
        return bool(self.cells(row)) and all(map(self.is_value, self.cells(row)))


def layout_of(
    rows: list[Record], wanted: Sequence[str], dialect: Dialect, source: Source
) -> tuple[list[str], list[Record]]:
    """Return the columns' names and the rows of data, and add to the source's notes."""
    header = next((row for row in rows if row.number == dialect.header), None)
    body = list(itertools.dropwhile(lambda row: _COMMENT.match(row.cells[0]), rows))
    if dialect.header is None:
        head = _Head(rows, dialect)
        header = _header_with_names(head, wanted) or _header_above_data(head, source)
        body = rows[head.start :]
    elif dialect.header and not header:
        raise InputError(
            f"row {dialect.header} is blank or too far down in the file to contain the column "
            "names. Correct --header."
        )
    body = rows[rows.index(header) + 1 :] if header else body
    if header and (skipped := _subheaders(_Head(body, dialect))):
        source.notes.append(
            f"Left out as rows of units or labels: {', '.join(map(_quoted, skipped))}."
        )
        body = body[len(skipped) :]
    if not body:
        raise InputError("there are no rows of numbers. Check that this is the correct file.")
    width = sorted(len(row.cells) for row in body)[3 * (len(body) - 1) // 4]
    names = _names(header, body, width, wanted, source) if header else []
    if dialect.header is None and all(map(is_number, names)):
        row = (header if names and header else body[0]).number
        as_data = f"data. If it contains the column names, give --header {row}."
        as_names = "column names. If it is data, give --header 0."
        source.notes.append(f"Row {row} was read as {as_names if names else as_data}")
    names = names + [""] * (max(width, len(names) or len(body[0].cells)) - len(names))
    return [name or f"column {i}" for i, name in enumerate(names, 1)], body


def _quoted(row: Record) -> str:
    return f'row {row.number} ("{listed(list(filter(None, row.cells))[:3])}")'


def _header_with_names(head: _Head, wanted: Sequence[str]) -> Record | None:
    """Return the last row above the data that has these names, or else the first such row below."""
    width = max(head.columns, default=0) + 1
    # A small number is a column's position; a larger one, such as a year, is its name.
    names = {folded(name) for name in wanted if not (name.isdecimal() and 0 < int(name) <= width)}
    start = head.start if head.columns else 0
    below = [row for i, row in enumerate(head.rows[start:]) if i == 0 or not head.is_data(row)]
    rows = [*reversed(head.rows[:start]), *below]
    matching = [row for row in rows if names and names <= set(map(folded, row.cells))]
    return max(matching, key=lambda row: len(row.cells) >= width, default=None)


def _header_above_data(head: _Head, source: Source) -> Record | None:
    """Return the row of text above the data. Raise an error if the header is ambiguous."""
    if head.start == len(head.rows):  # no data; a header lets the later error name a column
        return head.rows[0] if head.rows else None
    above = head.rows[: head.start]  # among these, rows of only NA are data
    above = [row for row in above if head.cells(row) or not any(map(row.cell, head.columns))]
    named = [i for i in head.columns if i] or head.columns  # a saved index has no name
    wide = [row for row in above if all(map(row.cell, named))]
    full = [row for row in wide if not _COMMENT.match(row.cells[0])]
    cells = head.cells(above[-1]) if above and not _COMMENT.match(above[-1].cells[0]) else []
    may_be_data = any(map(is_number, cells)) or (cells and all(map(resembles_number, cells)))
    if may_be_data or (not above and _may_be_names(head)):
        row = above[-1] if above else head.rows[head.start]
        other = max((each.number for each in full if each is not row), default=0)
        fix = (
            f"If it contains the column names, give --header {row.number}. If it is data, give "
            f"--header {other}."
        )
        raise InputError(f"{_quoted(row)} may be column names or data. {fix}")
    if len(full) > 1 and not full[-1].blanks and head.rows[head.rows.index(full[-1]) - 1] in full:
        raise InputError(
            f"{_quoted(full[-2])} and {_quoted(full[-1])} both contain text above the numbers. "
            "Indicate which row contains the column names, with --header ROW or --column NAME."
        )
    return next(reversed(full or wide or (above if source.is_quoted else [])), None)


def _may_be_names(head: _Head) -> bool:
    """Whether the first row contains years, or pandas' 0, 1, 2, ..., unlike the rows below."""
    first, *others = head.rows[head.start :]
    cells, below = list(filter(None, first.cells)), [x for row in others for x in head.cells(row)]
    if cells == [str(i) for i in range(len(cells))]:
        is_like_data = any(cell.isdecimal() if len(cells) == 1 else cell in cells for cell in below)
        return not is_like_data or len(cells) > 2 or not all(map(first.cell, head.columns))
    years = all(re.fullmatch(r"(19|20)\d\d", cell) for cell in head.cells(first))
    return years and bool(below) and not any(re.match(r"\d{4}", cell) for cell in below)


def _subheaders(body: _Head) -> list[Record]:
    """Return the rows of units or labels above the data, if the last one is recognised."""
    cells = list(map(body.cells, body.rows))
    count = next((i for i, x in enumerate(cells) if not x or any(map(body.is_value, x))), 0)
    is_known = 0 < count <= _MOST_SUBHEADERS and any(map(_SUBHEADER.fullmatch, cells[count - 1]))
    return body.rows[:count] if is_known else []


def _names(
    header: Record, body: list[Record], width: int, wanted: Sequence[str], source: Source
) -> list[str]:
    """Return the header's names, or an empty list if it has more words than there are columns."""
    names, separator = header.cells, source.separator
    has_extra_words = separator == " " and all(len(row.cells) < len(names) for row in body)
    if has_extra_words and names[0] == "#" and len(names) == width + 1:
        return names[1:]
    if has_extra_words and all(map(str.isdecimal, wanted)):
        return []
    if not separator or (len(names) >= width and not has_extra_words):
        return [names[0] or "row names", *names[1:]]
    # R writes no header for row names. With unquoted commas, an extra cell may be half of a number.
    firsts = [row.cells[0] for row in body if row.width == len(names) + 1]
    counts = firsts in ([str(i + start) for i in range(len(body))] for start in (0, 1))
    is_text = not any(map(is_number, firsts)) and mostly(is_number, (x.cells[-1] for x in body))
    is_likely = source.is_quoted or (separator != "," and (counts or is_text))
    if is_likely and len(set(firsts)) == len(body):
        source.notes.append(
            "The header has one name fewer than there are columns, so the first column was read "
            "as row names."
        )
        return ["row names", *names]
    raise InputError(
        f"row {header.number} names {len(names)} columns, but the rows below have {width}. Give "
        "each column exactly one name, put quotes around any cell that contains the separator, "
        "write NA for each missing value, or give the correct --separator."
    )
