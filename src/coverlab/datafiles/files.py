"""From a file to a table of named columns."""

import array
import itertools
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from coverlab.datafiles.layout import layout_of
from coverlab.datafiles.source import HEAD, Dialect, Record, Source
from coverlab.datafiles.spellings import is_number, marks_of
from coverlab.datafiles.summaries import CAPTION, drop_summaries, refuse_remarks
from coverlab.datafiles.table import DataTable
from coverlab.datafiles.text import open_text
from coverlab.errors import InputError

MOST_BYTES = 2**29
_EXTRA_COLUMNS = 3  # numeric columns, and as many text columns, kept to recognise rows of totals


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
    """Read these columns of a file, or `-` for standard input. No `values` means all measured.

    With `whole`, the other columns are kept too. With `keep_empty`, so are rows of empty cells.
    """
    wanted = [*values, *labels]
    source = _open(path, dialect, wanted, keep_empty)
    names, body = layout_of(list(itertools.islice(source.records, HEAD)), wanted, dialect, source)
    separator, all_columns = source.separator, range(len(names))
    head, _ = _frame(iter(body), names, all_columns, separator)
    table = DataTable(head, replace(dialect, separator=separator), source.notes, is_file=True)
    table.merged = {i for row, some in source.merged.items() if row > body[0].number for i in some}
    # Decimal commas in one column do not decide the mark in another, but make it doubtful.
    marks = ({"".join(marks_of(cell)) for cell in table.head(i)} for i in all_columns)
    table.doubt_point = separator == ";" or (separator != "," and {","} in marks)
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
    blanks = blanks if len(blanks) < len(table.frame) - 1 else {}  # else double-spaced
    if blanks:
        table.notes.append(f"Blank rows among the data were skipped: {sum(blanks.values()):,}.")
    last_block = table.frame.index[max(blanks, default=-1) + 1]
    has_row_names = name_column in others and name_column not in measured
    drop_summaries(table, kept, name_column if has_row_names else None, blanks)
    if name_column is not None:
        refuse_remarks(table, measured, name_column, last_block)
    return table


def _open(path: Path, dialect: Dialect, wanted: Sequence[str], keep_empty: bool) -> Source:
    try:
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read the file: {error.strerror}.") from None
    if len(content) > MOST_BYTES:
        raise InputError(f"the limit is {MOST_BYTES >> 20} MB. Save only the columns you need.")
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
    # If most rows are long, the others may omit a last value. Then 3,5 is two numbers.
    marks = {"."} if 2 * widths.count(least) < len(widths) and max(widths) <= width else {".", ","}
    for row in rows:
        if row.width > least and not is_ragged and sum(map(is_number, row.cells)) > usual:
            pairs = map(",".join, filter(all, itertools.pairwise(row.cells)))
            if joined := next((x for x in pairs if marks.intersection(marks_of(x))), None):
                raise InputError(
                    f'row {row.number} has {row.width} cells, and "{joined}" may be one number or '
                    "two. For one, put it in quotes. For two, give --separator ,"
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
    for first in rows:  # a piece at a time, since Python's strings are large
        cells: list[str] = []
        for number, own, _, above in itertools.chain([first], itertools.islice(rows, 2**14)):
            if (separator and len(own) > width) or (separator == " " and len(own) < width):
                raise InputError(
                    f"row {number} has {len(own)} cells, and the table has {width}. Quote a cell "
                    "that holds the separator, write NA in a gap, or give the right --separator."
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
