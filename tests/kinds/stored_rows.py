"""Rows of given replications, as the store would return them."""

import math
from types import SimpleNamespace

import numpy as np
import pyarrow as pa

from coverlab.spec.kind import kind_named, kinds
from coverlab.store.manifest import RowRecord
from coverlab.store.stored import StoredCell, StoredRow


def stored_row(kind, columns, reference, truth=0.0, level=None, estimates=None):
    """`estimates` are the estimand's, both of the scored samples and of further ones."""
    table = pa.table(columns)
    record = RowRecord(kind=kind, key="", label="", replications=len(table), level=level)
    cell = SimpleNamespace(rows=[record], references={kind: reference}, replications=len(table))
    cell.truth, cell.truth_error, cell.truth_source = truth, 0.0, "given"
    values = pa.table({"value": np.zeros(len(table)) if estimates is None else estimates})
    source = StoredCell(cell, lambda spans: dict.fromkeys(spans, values))
    return (kind_named(kind, kinds()).row_type or StoredRow)(source, record, table)


def interval_row(outcomes, level, valid_range=(-math.inf, math.inf)):
    reference = {"is_users": True, "has_se": False, "exact_coverage": None}
    reference["valid_range"] = valid_range
    limits = {"lower": outcomes.lower, "upper": outcomes.upper}
    return stored_row("summary", limits, reference, outcomes.truth, level)


def scores(row):
    """Return the columns of a row's line."""
    line = kind_named(row.record.kind, kinds()).score(row)
    return {name: value for name, value in line.items() if not name.startswith("_")}
