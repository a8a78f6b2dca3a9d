"""The rows of a sheet in an xlsx workbook."""

import io
import itertools
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from openpyxl import load_workbook
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import column_index_from_string

from coverlab.datafiles.source import HEAD, Rows, Source, as_text, folded, is_number, records_of
from coverlab.errors import InputError, did_you_mean

_MERGED = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')
_HIDDEN = re.compile(rb'row [^>]*hidden="(?:1|true)"[^>]*>\s*<[\w:]*c\b')  # a hidden row with cells


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # a damaged workbook fails in the zip, XML or cell layer
        raise InputError(
            f"the file is not a readable xlsx workbook ({error}). Open it in a spreadsheet "
            "program and save it again."
        ) from None


def open_workbook(content: bytes, name: str | None) -> Source:
    with (
        _readable(),
        warnings.catch_warnings(action="ignore"),
    ):  # warnings about styles and extensions
        values = load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        formulas = load_workbook(io.BytesIO(content), read_only=True)
        sheets = {each.title: (each, formulas[each.title]) for each in values.worksheets}
        sheet = sheets[_chosen_sheet(sheets, name)]
        merged, hidden = _merged_and_hidden(content, sheet[0].title)
    note = (
        f"Hidden rows were also read: {hidden:,}. To leave them out, copy the visible rows to a "
        "new sheet."
    )
    return Source(records_of(_rows(*sheet, merged)), merged=merged, notes=[note] if hidden else [])


def _chosen_sheet(sheets: dict[str, tuple[Any, Any]], name: str | None) -> str:
    def has_numbers(title: str) -> bool:
        head = itertools.islice(records_of(_rows(*sheets[title], {})), HEAD)
        return any(is_number(x) or x in ("True", "False") for row in head for x in row.cells)

    if name is None:
        titles = list(filter(has_numbers, sheets)) or [*sheets][:1]
        if len(titles) > 1:
            raise InputError(
                f"several sheets contain numbers: {', '.join(titles)}. Choose one with --sheet."
            )
    elif not (titles := [title for title in sheets if folded(title) == folded(name)]):
        hint = did_you_mean(name, sheets)
        raise InputError(f'there is no sheet "{name}".{hint} The sheets are: {", ".join(sheets)}.')
    return titles[0]


def _merged_and_hidden(content: bytes, title: str) -> tuple[dict[int, list[int]], int]:
    """Search the sheet's XML, because openpyxl reports these only if it loads every cell."""
    merged, hidden, rest = dict[int, list[int]](), 0, b""
    reader = ExcelReader(io.BytesIO(content), read_only=True)
    reader.read_manifest()
    reader.read_workbook()
    paths = {sheet.name: link.target for sheet, link in reader.parser.find_sheets()}
    with reader.archive.open(paths[title]) as xml:
        while block := xml.read(2**20):
            block, _, rest = (rest + block).rpartition(b"</")  # so that no tag is cut
            hidden += len(_HIDDEN.findall(block))
            for column, top, bottom in _MERGED.findall(block):
                for row in range(int(top) + 1, int(bottom) + 1):
                    merged.setdefault(row, []).append(column_index_from_string(column.decode()) - 1)
    return merged, hidden


def _rows(sheet: Any, formulas: Any, merged: dict[int, list[int]]) -> Rows:
    """Yield the rows. A merged cell is repeated. A formula with no saved value gives its text."""
    for each in (sheet, formulas):
        each.reset_dimensions()  # some programs save wrong dimensions
    written = enumerate(formulas.iter_rows(values_only=True), 1)  # read only as far as is needed
    above: list[str] = []
    with _readable():
        for number, cells in enumerate(sheet.iter_rows(), 1):
            values = [cell.value for cell in cells]
            unsaved = [i for i, x in enumerate(cells) if x.value is None and x.data_type == "n"]
            if unsaved:
                row = next(row for at, row in written if at == number)
                values = [row[i] if i in unsaved else x for i, x in enumerate(values)]
            texts = list(map(as_text, values))
            if number in merged:
                pairs = enumerate(itertools.zip_longest(above, texts, fillvalue=""))
                texts = [upper if i in merged[number] else own for i, (upper, own) in pairs]
            above = texts
            yield number, texts
