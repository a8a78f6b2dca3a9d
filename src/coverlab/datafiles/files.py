"""Reading a file into a table of named columns: detecting its encoding, separator and rows."""

import array
import csv
import io
import itertools
import logging
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from bs4 import UnicodeDammit

from coverlab.datafiles.layout import layout_of
from coverlab.datafiles.source import (
    HEAD,
    Dialect,
    Record,
    Rows,
    Source,
    folded,
    is_number,
    marks_of,
    records_of,
)
from coverlab.datafiles.summaries import CAPTION, drop_summaries, refuse_footnotes
from coverlab.datafiles.table import DataTable
from coverlab.errors import InputError

MOST_BYTES = 2**29
_EXTRA_COLUMNS = 3  # unused columns of each type (numeric, text), kept to recognise rows of totals
_ENCODINGS = ["utf-8", "windows-1252"]  # tried for a file with no byte-order mark
_ONE_COLUMN = "\t"
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


@contextmanager
def errors_in(origin: Path | str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{'standard input' if str(origin) == '-' else origin}: {error}") from None


def read_table(
    path: Path,
    dialect: Dialect,
    values: Sequence[str],
    labels: Sequence[str],
    whole: bool = False,
    keep_empty: bool = False,
) -> DataTable:
    """Read the given columns of a file, or of standard input if the path is `-`.

    If `values` is empty, all columns of measurements are read. With `whole`, the other columns are
    also kept. With `keep_empty`, rows of empty cells are kept.
    """
    wanted = [*values, *labels]
    source = _open(path, dialect, wanted, keep_empty)
    names, body = layout_of(list(itertools.islice(source.records, HEAD)), wanted, dialect, source)
    separator, all_columns = source.separator, range(len(names))
    head, _ = _frame(iter(body), names, all_columns, separator)
    table = DataTable(head, replace(dialect, separator=separator), source.notes, is_file=True)
    table.merged = {i for row, some in source.merged.items() if row > body[0].number for i in some}
    # Decimal commas in one column make a point in another column ambiguous.
    marks = ({"".join(marks_of(cell)) for cell in table.head(i)} for i in all_columns)
    table.point_is_ambiguous = separator == ";" or (separator != "," and {","} in marks)
    measured = list(map(table.find, values)) or table.measured_columns()
    numberings = [i for i in measured if not values and measured[1:] and table.is_numbering(i)]
    measured = [i for i in measured if i not in numberings] or measured
    numeric = list(filter(table.is_numeric, all_columns))
    name_column = next(filter(table.head, all_columns), None)
    others = [
        *numeric[:_EXTRA_COLUMNS],
        *[i for i in all_columns if i not in numeric][:_EXTRA_COLUMNS],
    ]
    rows: Iterator[Record] = itertools.chain(body, source.records)
    if separator == "," and not dialect.separator:
        rows = _refuse_split_numbers(rows, body, len(names))
    kept = list(dict.fromkeys([*measured, *map(table.find, labels), *others, *numberings]))
    table.frame, blanks = _frame(rows, names, all_columns if whole else kept, separator)
    blanks = blanks if len(blanks) < len(table.frame) - 1 else {}  # ignore double spacing
    if blanks:
        table.notes.append(f"Blank rows among the data were skipped: {sum(blanks.values()):,}.")
    last_block = table.frame.index[max(blanks, default=-1) + 1]
    has_row_names = name_column in others and name_column not in measured
    drop_summaries(table, kept, name_column if has_row_names else None, blanks)
    if name_column is not None:
        refuse_footnotes(table, measured, name_column, last_block)
    return table


def _open(path: Path, dialect: Dialect, wanted: Sequence[str], keep_empty: bool) -> Source:
    try:
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read the file: {error.strerror}.") from None
    if len(content) > MOST_BYTES:
        raise InputError(
            f"the file is larger than the limit of {MOST_BYTES >> 20} MB. Save only the columns "
            "that you need."
        )
    if content.startswith(b"PK\x03\x04"):
        from coverlab.datafiles.workbook import open_workbook  # slow to import

        return open_workbook(content, dialect.sheet)
    return open_text(content or b"\n", dialect, wanted, keep_empty)


def _refuse_split_numbers(
    rows: Iterator[Record], head: list[Record], width: int
) -> Iterator[Record]:
    """Refuse a row whose extra cell may come from a number with an unquoted comma."""
    plain = (row for row in head if not any(map(CAPTION.match, row.cells)))
    sizes = [(row.width, n) for row in plain if (n := sum(map(is_number, row.cells)))]
    widths, least = [each for each, _ in sizes], min(sizes, default=[width])[0]
    usual = max((n for each, n in sizes if each == least), default=0)  # numbers in a short row
    is_ragged = widths == sorted(widths, reverse=True) and usual == least and widths[1:2] > [least]
    # If most rows are long, the short rows may omit their last value, so 3,5 is two numbers.
    marks = {"."} if 2 * widths.count(least) < len(widths) and max(widths) <= width else {".", ","}
    for row in rows:
        if row.width > least and not is_ragged and sum(map(is_number, row.cells)) > usual:
            pairs = map(",".join, filter(all, itertools.pairwise(row.cells)))
            if joined := next((x for x in pairs if marks.intersection(marks_of(x))), None):
                raise InputError(
                    f'row {row.number} has {row.width} cells, and "{joined}" may be one number or '
                    "two. If it is one number, put it in quotes. If it is two, give --separator ,"
                )
        yield row


def _frame(
    rows: Iterator[Record], names: list[str], kept: Collection[int], separator: str | None
) -> tuple[pd.DataFrame, dict[int, int]]:
    """Return the table as Arrow text, with only the `kept` columns filled.

    Also return the number of blank rows that follow each row position.
    """
    numbers, blanks, width = array.array("q"), dict[int, int](), len(names)
    pieces: dict[int, list[pa.Array]] = {i: [] for i in kept}
    for first in rows:  # in chunks, because Python strings use much memory
        cells: list[str] = []
        for number, own, _, above in itertools.chain([first], itertools.islice(rows, 2**14)):
            if (separator and len(own) > width) or (separator == " " and len(own) < width):
                raise InputError(
                    f"row {number} has {len(own)} cells, but the table has {width} columns. Put "
                    "quotes around any cell that contains the separator, write NA for each "
                    "missing value, or give the correct --separator."
                )
            if above and numbers:
                blanks[len(numbers) - 1] = above
            numbers.append(number)
            cells += own if len(own) == width else (own + [""] * width)[:width]
        for i, column in pieces.items():
            column.append(pa.array(cells[i::width], pa.string()))
    empty = [pa.repeat("", len(numbers))]
    table = pa.table([pa.chunked_array(pieces.get(i, empty)) for i in range(width)], names)
    return table.to_pandas(types_mapper=pd.ArrowDtype).set_axis(pd.Index(np.array(numbers))), blanks


# bs4 logs a warning about undecodable files, which are refused with a clearer message below.
logging.getLogger("bs4").addHandler(logging.NullHandler())


def open_text(content: bytes, dialect: Dialect, wanted: Sequence[str], keep_empty: bool) -> Source:
    """With `keep_empty`, a row of empty cells is read as missing values, not as a blank row."""
    decoded = UnicodeDammit(content, user_encodings=_ENCODINGS)
    # Any other encoding would only be a guess by an optional detection package.
    marked = decoded.detector.sniffed_encoding
    allowed = [marked] if marked else _ENCODINGS
    is_exact = decoded.original_encoding in allowed and not decoded.contains_replacement_characters
    if not is_exact or "\0" in (decoded.unicode_markup or ""):
        raise InputError(
            "the file is neither text nor an xlsx workbook, or its encoding is not UTF-8, "
            "Windows-1252 or UTF-16 with a byte-order mark. Save it as UTF-8 CSV or as xlsx."
        )
    # Decode line by line, because the whole text can take four times as much memory as the bytes.
    text = io.TextIOWrapper(io.BytesIO(decoded.markup), decoded.original_encoding)
    lines = ("NA\n" if line == '""\n' else line for line in text)  # pandas' missing value
    head = list(itertools.islice(lines, HEAD))
    separator = _SEPARATOR_NAMES.get(dialect.separator or "", dialect.separator)
    if separator is None:
        separator = _separator([line.strip(" \n") for line in head], dialect, wanted)
    if len(separator) != 1 or separator in '"\r\n':
        raise InputError(f'--separator must be one character, tab or space, not "{separator}".')
    rows = _rows(itertools.chain(head, lines), separator)
    if keep_empty:
        rows = ((i, ["NA"] * len(x) if x[1:] and not "".join(x).strip() else x) for i, x in rows)
    return Source(records_of(rows), separator, "".join(head).startswith('"'))


def _rows(lines: Iterable[str], separator: str) -> Rows:
    reader, number = csv.reader(lines, delimiter=separator, skipinitialspace=True), 1
    try:
        for cells in reader:
            if (
                reader.line_num > number
            ):  # a quoted cell has line breaks, and may have swallowed rows
                inner = [x for cell in cells for x in cell.split("\n")[1:-1] if re.search(r"\d", x)]
                if any(line.count(separator) >= len(cells) - 1 for line in inner):
                    raise csv.Error
            yield number, cells
            number = reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"row {number} opens a quote that is never closed. Add the closing quotation mark, or "
            "remove the opening one."
        ) from None


def _separator(lines: list[str], dialect: Dialect, wanted: Sequence[str]) -> str:
    """Return the first separator that splits most lines of data."""
    places = [i for i, x in enumerate(lines) if re.search(r"(?i)\d|\b(true|false|yes|no)\b", x)]
    places = [i for i in places if i >= (dialect.header or 0) and dialect.present([lines[i]])]
    body = list(itertools.dropwhile(lambda i: _is_title(lines[i]), places))
    if sum(is_number(lines[i]) for i in body) > 0.9 * len(body):
        return _separator_within_numbers(lines, body, dialect, wanted)
    data = [re.sub('"[^"]*"', '"', x) for x in [lines[i] for i in places] or filter(None, lines)]
    if all(re.match(r'" [-\w"]', line) for line in data):  # R's quoted row names
        return " "
    # If commas occur only between digits and the header uses spaces, the commas are decimal marks.
    spaced = any("," not in x and len(x.split()) == len(data[-1].split()) > 1 for x in lines)
    order = "\t;| ," if spaced and not re.search(r"\D,|,\D", "\n".join(lines)) else "\t;|, "
    split = [line for line in data if not re.fullmatch(r"[-\d.]+", line)]  # columns can end early
    for separator in order:
        among = data if separator == " " else split
        if 2 * sum(separator in line for line in among) > len(among):
            return separator
    return _ONE_COLUMN


def _is_title(line: str) -> bool:
    cells = [cell.strip() for cell in re.split("[\t;|,]", line)]
    return not (is_number(line) and all(cells)) and sum(map(is_number, cells)) < 2


def _separator_within_numbers(
    lines: list[str], body: list[int], dialect: Dialect, wanted: Sequence[str]
) -> str:
    """Use the header to decide whether lines like `3,5` or `45 120` are one number or two."""
    inner = [(x, i) for x in " ," for i in body if re.search(rf"\d{x}\d", lines[i])]
    top = body[0] if dialect.header is None else dialect.header
    place = max((i for i, line in enumerate(lines[:top]) if dialect.present([line])), default=-1)
    above = lines[place] if place >= 0 else ""
    if not inner or folded(above.strip('"')) in map(folded, wanted):
        return _ONE_COLUMN
    (separator, example), words = inner[0], len(above.lstrip("#").split())
    if separator == ",":  # "Weight, kg" is one name
        names_several = dialect.decimal != "," and bool(re.search(r",\S", above))
    else:
        names_several = "," not in above and all(len(lines[i].split()) == words for i in body)
    if names_several or (not above and set(wanted) - {"1"}):
        return separator
    if dialect.decimal:
        fits = all(dialect.decimal in marks_of(lines[i]) for i in body if is_number(lines[i]))
        return _ONE_COLUMN if fits else separator
    # A comment, or a line with blank lines below it, may be a title rather than a header.
    adjoins = body[0] - place <= body[:2][-1] - body[0]
    is_name = above and not above.startswith("#") and (adjoins or dialect.header)
    some_are_whole = separator == "," and any("," not in lines[i] for i in body)
    if separator not in above and (is_name or some_are_whole):
        return _ONE_COLUMN
    raise InputError(
        f'row {example + 1}: "{lines[example]}" may be one number or several. If it is one '
        "number, give its decimal mark (either --decimal , or --decimal .). If it is several "
        "numbers, give --separator " + separator.replace(" ", "space")
    )
