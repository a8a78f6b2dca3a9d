"""How many replications a cell needs for a given Monte Carlo error.

A pilot fixes the count. Its replications are numbered apart from the study's and are never
scored, so the count does not depend on the outcomes that it is used to average.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from coverlab.errors import InputError
from coverlab.scoring import mcse, spread_of, wilson
from coverlab.spec.kind import Kind, Measure
from coverlab.spec.plan import CellPlan, RowPlan
from coverlab.spec.study import Study
from coverlab.store.base import Store
from coverlab.store.manifest import cell_record
from coverlab.store.stored import StoredCell, StoredRow

_PILOT_START = 2**40
_SURENESS = 3.0  # standard errors by which the true value is allowed to exceed the one seen
_ROUND_TO = 100


def pilot_span(precision: float) -> range:
    """Return the pilot's replications: about a tenth of what rates near 2.5% need."""
    return range(_PILOT_START, _PILOT_START + min(max(round(0.0025 / precision**2), 200), 50_000))


def governing_rows(planned: CellPlan) -> list[RowPlan]:
    """Return the rows that a precision is for, of those that set no count of their own.

    They are those that have a measure that it names; or else those with rates, if there are any.
    """
    rows = [row for row in planned.rows if not row.most_replications]
    if named := planned.study.precisions:
        losses = {row.kind: row.kind.with_extras(planned.study.extras).losses for row in rows}
        return [row for row in rows if any(loss.name in named for loss in losses[row.kind])]
    usual = [(row, loss) for row in rows for loss in row.kind.losses if loss.sets_precision]
    governing = [row for row, loss in usual if loss.statistic == "rate"] or [x for x, _ in usual]
    return list({id(row): row for row in governing}.values())


def needed_count(store: Store, planned: CellPlan, span: range, is_pilot: bool) -> int:
    """Return a count that very surely meets the precision.

    After the pilot, it is the count at hand unless some error is too large.
    """
    plans, needed = governing_rows(planned), [_ROUND_TO if is_pilot else len(span)]
    record = cell_record(replace(planned, rows=plans), len(span))
    rows = zip(plans, StoredCell.of(store, record, span.start).rows(record.rows), strict=True)
    # Only some cells may have an extra.
    unmet = {*planned.study.precisions} - {*planned.study.extras} if plans else set()
    for plan, row in rows:
        for loss, values, precision in _targets(planned.study, plan.kind, row):
            unmet.discard(loss.name)
            sd, high = _spread(loss, values, row)
            if math.isfinite(high) and (is_pilot or sd > precision * math.sqrt(len(span))):
                needed.append(math.ceil((high / precision) ** 2 / _ROUND_TO) * _ROUND_TO)
    if unmet:
        raise InputError(
            f"precision: no method has a {min(unmet)} in {planned.cell.label}. A bias needs an "
            "estimate, and rejection a `null_value`."
        )
    return max(needed)


def _targets(study: Study, kind: Kind, row: StoredRow) -> list[tuple[Measure[Any], Any, float]]:
    """Return the losses that a precision is for. A row without those has its first mean."""
    losses = (
        loss for loss in kind.with_extras(study.extras).losses if loss.statistic in ("rate", "mean")
    )
    held = [(loss, values) for loss in losses if (values := loss.of(row)) is not None]
    if study.precisions:
        return [
            (x, values, study.precisions[x.name])
            for x, values in held
            if x.name in study.precisions
        ]
    chosen = [each for each in held if each[0].sets_precision or each[0].name in study.measures]
    chosen = chosen or [each for each in held if each[0].statistic == "mean"][:1]
    return [(loss, values, study.precision or 1) for loss, values in chosen]


def _spread(loss: Measure[Any], values: Any, row: StoredRow) -> tuple[float, float]:
    """Return the sd that one replication gives a measure, and an upper limit of it."""
    if loss.statistic == "rate" and not row.targets:
        rate = min(values.mean(), 1 - values.mean())
        return mcse(rate, 1), mcse(min(wilson(rate, values.size, _SURENESS)[1], 0.5), 1)
    sd, error = spread_of(values)
    failures = math.sqrt(values.size / max(np.isfinite(values).sum(), 1))  # leave fewer to average
    return sd * failures, math.hypot((sd + _SURENESS * error) * failures, loss.reference_sd(row))
