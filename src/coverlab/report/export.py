"""Every replication in long form, and CSV that is safe to open in a spreadsheet.

Unless one table is asked for, the long form is the format that R's `rsimsum` reads.
"""

import itertools
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from coverlab.core.options import spell
from coverlab.errors import InputError, RunError
from coverlab.spec.kind import Kind, kind_named
from coverlab.store.manifest import CellRecord
from coverlab.store.stored import StoredStudy

_NAMES = {
    **{"rep": pa.int64(), "population": pa.string(), "n": pa.int64(), "estimand": pa.string()},
    **{"level": pa.float64(), "method": pa.string()},
}
_USUAL = ("se", "conf_low", "conf_high")
_ROWS_AT_ONCE = 2**19
_FORMULA = re.compile(r"^(?=[=+\-@])")


def long_form(stored: StoredStudy, table: str | None = None) -> Iterator[pa.Table]:
    """Yield the table in parts, sorted by replication (from 1). A failure's values are null."""
    kinds = [kind for kind in stored.kinds if set(kind.exported) <= set(_USUAL)]
    columns = list(_USUAL)
    if table or not kinds:
        kinds = [kind_named(table, stored.kinds) if table else stored.kinds[0]]
        columns = list(kinds[0].exported)
    schema = pa.schema(_NAMES | dict.fromkeys(["estimate", *columns, "truth"], pa.float64()))
    cells = stored.manifest.cells
    given = [*(x.factors for x in cells), *(row.factors for x in cells for row in x.rows)]
    texts = {k for each in given for k, x in each.items() if isinstance(x, str)}  # text in any cell
    step = max(_ROWS_AT_ONCE // sum(len(cell.rows) for cell in cells), 1024)
    for start in range(0, max(cell.replications for cell in cells), step):
        span = range(start, start + step)
        parts = [x for cell in cells for x in _parts(stored, cell, kinds, span, texts)]
        # The first part has every row, and so every column. Later parts use its types.
        joined = pa.concat_tables([schema.empty_table(), *parts], promote_options="permissive")
        schema = joined.schema
        yield joined.sort_by("rep")  # a stable sort


def _parts(
    stored: StoredStudy, cell: CellRecord, kinds: list[Kind], span: range, texts: set[str]
) -> Iterator[pa.Table]:
    part = cell.within(span)
    source = stored.cell(part, span.start)
    for kind in kinds:
        for row in source.rows(part.rows_of(kind)):
            count, factors = row.record.replications, cell.factors | row.record.factors
            columns = {
                "rep": np.arange(span.start, span.start + count) + 1,
                **{name: value for name, value in cell.names.items() if value is not None},
                **{"level": row.record.level, "method": row.record.label, "truth": row.true_values},
                **{"estimate": row.estimates} | kind.export(row),
                **{name: row.extra(name) for name in kind.extras},
                **{k: spell(x) if k in texts else x for k, x in factors.items()},
            }
            yield pa.table({name: _column(values, count) for name, values in columns.items()})


def _column(values: Any, count: int) -> pa.Array:
    if isinstance(values, np.ndarray):
        return pa.array(values, from_pandas=True)  # NaN becomes null
    return pa.repeat(pa.scalar(values, pa.float64() if values is None else None), count)


def as_csv(frame: pd.DataFrame, header: bool = True) -> str:
    """Write numbers in full. Text that starts like a formula gets an apostrophe before it."""
    safe = frame.copy()
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        texts = {x: _FORMULA.sub("'", x) if isinstance(x, str) else x for x in frame[name].unique()}
        safe[name] = frame[name].map(texts)
    safe = safe.rename(columns=lambda name: _FORMULA.sub("'", str(name)))
    return safe.to_csv(index=False, header=header, lineterminator="\n")


def export(stored: StoredStudy, path: Path, table: str | None = None) -> None:
    """Write the long form atomically, in the format of the file name's extension."""
    write = {".csv": _write_csv, ".parquet": _write_parquet}.get(path.suffix.lower())
    if write is None:
        raise InputError(f"{path}: the name must end in .csv or .parquet.")
    if not path.parent.is_dir():
        raise InputError(f"{path}: there is no folder {path.parent}.")
    if stored.store.owns(path):
        raise InputError(f"{path} is one of the study's own files. Choose another name.")
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            write(long_form(stored, table), Path(scratch, path.name))
            Path(scratch, path.name).replace(path)
    except OSError as error:
        raise RunError(f"cannot write {path}: {error.strerror or error}.") from None


def _write_csv(parts: Iterator[pa.Table], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        for number, part in enumerate(parts):
            file.write(as_csv(part.to_pandas(), header=number == 0))


def _write_parquet(parts: Iterator[pa.Table], path: Path) -> None:
    first = next(parts)
    with pq.ParquetWriter(path, first.schema) as writer:
        for part in itertools.chain([first], parts):
            writer.write_table(part)
