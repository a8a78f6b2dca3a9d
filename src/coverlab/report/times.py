"""Each method's processor time."""

import pandas as pd

from coverlab.report.rounding import significant
from coverlab.report.scores import cell_text, lines_of
from coverlab.report.table import Table
from coverlab.spec.cells import CELL_COLUMNS
from coverlab.store.stored import StoredStudy

_MOST_ROWS = 1000
_LEGEND = (
    "The mean time that a method takes on one sample, at one level. The time of shared resamples "
    "and shared calls is counted in full for each row that uses them. The time to draw the sample "
    "is not counted."
)


def seconds_of(stored: StoredStudy) -> pd.DataFrame:
    """Return the mean seconds of a replication for each cell and method, averaged over levels."""
    lines = [
        cell.names
        | {"method": row.label, "table": row.kind}
        | {"seconds": stored.store.seconds(cell.key, row.key, range(row.replications))}
        for cell in stored.manifest.cells
        for row in cell.rows
    ]
    names = [*CELL_COLUMNS, "method", "table"]
    rows = pd.DataFrame(lines, columns=[*names, "seconds"])
    return rows.groupby(names, sort=False, dropna=False).mean().reset_index()


def time_table(stored: StoredStudy) -> Table | None:
    """Return the times for the page, if any were stored."""
    lines = lines_of(seconds_of(stored).dropna(subset="seconds"))
    rows = [[cell_text(x), x["method"], _milliseconds(x["seconds"])] for x in lines[:_MOST_ROWS]]
    notes = [_LEGEND]
    if len(lines) > len(rows):
        notes.append(f"These are the first {len(rows):,} rows. `results.seconds` has all of them.")
    header = ["cell", "method", "milliseconds"]
    return Table("Processor time", header, rows, notes, text_columns=(0, 1)) if rows else None


def _milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:,.0f}" if seconds >= 0.1 else significant(1000 * seconds)
