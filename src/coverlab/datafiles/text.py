"""The rows of a text file, and the separator of its columns."""

import csv
import io
import itertools
import logging
import re
from collections.abc import Iterable, Sequence

from bs4 import UnicodeDammit

from coverlab.datafiles.source import HEAD, Dialect, Rows, Source, records_of
from coverlab.datafiles.spellings import folded, is_number, marks_of
from coverlab.errors import InputError

_ENCODINGS = ["utf-8", "windows-1252"]  # of a file with no byte-order mark
_ONE_COLUMN = "\t"
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}

logging.getLogger("bs4").addHandler(logging.NullHandler())  # it warns of files that are refused


def open_text(content: bytes, dialect: Dialect, wanted: Sequence[str], keep_empty: bool) -> Source:
    """With `keep_empty`, a row of empty cells holds missing values, and is not blank."""
    decoded = UnicodeDammit(content, user_encodings=_ENCODINGS)
    # Any other encoding would be the guess of an optional package.
    marked = decoded.detector.sniffed_encoding
    allowed = [marked] if marked else _ENCODINGS
    is_exact = decoded.original_encoding in allowed and not decoded.contains_replacement_characters
    if not is_exact or "\0" in (decoded.unicode_markup or ""):
        raise InputError(
            "this is neither text nor an xlsx workbook, or its encoding is not UTF-8, Windows-1252 "
            "or UTF-16 with a byte-order mark. Save it as UTF-8 CSV or xlsx."
        )
    # Lines come from the bytes, since the text can take four times their memory.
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
            if reader.line_num > number:  # a quoted cell has line breaks: are those lines rows?
                inner = [x for cell in cells for x in cell.split("\n")[1:-1] if re.search(r"\d", x)]
                if any(line.count(separator) >= len(cells) - 1 for line in inner):
                    raise csv.Error
            yield number, cells
            number = reader.line_num + 1
    except csv.Error:
        raise InputError(f"row {number} opens a quote that does not close. Fix it.") from None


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
    # Commas that stand only between digits are decimal marks if the header has spaces instead.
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
    """Decide by the line above them whether lines like `3,5` or `45 120` hold one number or two."""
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
    # A comment, or a line that is set off from the numbers, may be only a title.
    adjoins = body[0] - place <= body[:2][-1] - body[0]
    is_name = above and not above.startswith("#") and (adjoins or dialect.header)
    some_are_whole = separator == "," and any("," not in lines[i] for i in body)
    if separator not in above and (is_name or some_are_whole):
        return _ONE_COLUMN
    raise InputError(
        f'row {example + 1}: "{lines[example]}" may be one number or several. For one, give its '
        "decimal mark, as --decimal , or --decimal . For several, give --separator "
        + separator.replace(" ", "space")
    )
