"""Facts about a cell that are known only after the run: mean true values, extras, omitted rows."""

from dataclasses import replace

import numpy as np

from coverlab.methods.result import EXTRA
from coverlab.spec.plan import CellPlan
from coverlab.store.base import Store
from coverlab.store.manifest import cell_record
from coverlab.store.stored import StoredCell, StoredRow


def with_run_facts(store: Store, planned: CellPlan, count: int) -> CellPlan:
    """Add a cell's true value and extras, and drop the methods that never return its estimand."""
    stored = (x for piece in store.pieces(planned.cell.key) for x in piece.columns.items())
    keys = {key for key, names in stored if any(EXTRA in x or x == f"{key}.named" for x in names)}
    plans = [row for row in planned.rows if row.procedure.key in keys]
    record = cell_record(replace(planned, rows=plans), count)
    extras, left_out = set[str](), {kind: dict(each) for kind, each in planned.left_out.items()}
    cell, truth = StoredCell.of(store, record), planned.truth
    if truth.source == "drawn":
        truth = replace(truth, value=float(np.mean(cell.true_values)))
    for row in cell.rows(record.rows):
        extras.update(row.extras)
        if reason := _why_left_out(row):
            left_out[row.record.kind][row.record.label] = reason
    rows = [row for row in planned.rows if row.label not in left_out[row.kind.name]]
    return replace(planned, truth=truth, rows=rows, left_out=left_out, extras=frozenset(extras))


def _why_left_out(row: StoredRow) -> str | None:
    named = row.given("named")
    if named is None or (named == 1).any() or not row.failed.all():
        return None
    return str(row["note"][named == 0][0]).partition("; ")[0]
