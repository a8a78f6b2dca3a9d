"""Saves a file, and reads it as `coverlab interval` does."""

import io
from dataclasses import fields
from pathlib import Path

import openpyxl

from coverlab.datafiles.source import Dialect
from coverlab.own_data.planning import read_problem
from coverlab.own_data.request import Request


def read_data(data, *columns, **options):
    names = [each.name for each in fields(Dialect) if each.name in options]
    dialect = Dialect.of({name: options.pop(name) for name in names})
    request = Request(data, column=list(columns), methods="percentile", dialect=dialect, **options)
    return read_problem(request).data


def read(content, *columns, **options):
    Path("d.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_data("d.csv", *columns, **options)


def groups(data):
    return dict(zip(data.labels, (each.tolist() for each in data.groups), strict=True))


def said(data):
    return " ".join(data.notes)


def workbook(*rows, merged=(), hidden=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    for row in hidden:
        book.active.row_dimensions[row].hidden = True
    book.save(content := io.BytesIO())
    return content.getvalue()


def short(value):
    return "bytes" if isinstance(value, bytes) else None
