"""How many replications a cell needs for a given Monte Carlo error.

A pilot determines the count. The pilot's replications are numbered separately from the study's and
are never scored, so the count does not depend on the outcomes that are averaged.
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
_MARGIN = 3.0  # standard errors by which a true rate or sd may exceed the observed one
_ROUND_TO = 100


def pilot_span(precision: float) -> range:
    """Return the pilot's replications: about a tenth of what rates near 2.5% need."""
    return range(_PILOT_START, _PILOT_START + min(max(round(0.0025 / precision**2), 200), 50_000))


def governing_rows(planned: CellPlan) -> list[RowPlan]:
    """Return the rows that determine the count. Rows with their own `replications` are excluded.

    If the precision names measures, these are the rows with such a measure. Otherwise they are the
    rows with rates, if there are any.
    """
    rows = [row for row in planned.rows if not row.most_replications]
    if named := planned.study.precisions:
        losses = {row.kind: row.kind.with_extras(planned.study.extras).losses for row in rows}
        return [row for row in rows if any(loss.name in named for loss in losses[row.kind])]
    usual = [(row, loss) for row in rows for loss in row.kind.losses if loss.sets_precision]
    governing = [row for row, loss in usual if loss.statistic == "rate"] or [x for x, _ in usual]
    return list({id(row): row for row in governing}.values())


def needed_count(store: Store, planned: CellPlan, span: range, is_pilot: bool) -> int:
    """Return a number of replications that reaches the precision with high probability.

    After the pilot, return the current count unless some Monte Carlo error is too large.
    """
    plans, needed = governing_rows(planned), [_ROUND_TO if is_pilot else len(span)]
    record = cell_record(replace(planned, rows=plans), len(span))
    rows = zip(plans, StoredCell.of(store, record, span.start).rows(record.rows), strict=True)
    # An extra may exist in only some of the cells.
    unmet = {*planned.study.precisions} - {*planned.study.extras} if plans else set()
    for plan, row in rows:
        for loss, values, precision in _targets(planned.study, plan.kind, row):
            unmet.discard(loss.name)
            sd, high = _spread(loss, values, row)
            if math.isfinite(high) and (is_pilot or sd > precision * math.sqrt(len(span))):
                needed.append(math.ceil((high / precision) ** 2 / _ROUND_TO) * _ROUND_TO)
    if unmet:
        raise InputError(
            f"precision: no method has the measure {min(unmet)} in {planned.cell.label}. `bias` "
            "needs a method that returns an estimate, and `rejection` needs a `null_value`."
        )
    return max(needed)


def _targets(study: Study, kind: Kind, row: StoredRow) -> list[tuple[Measure[Any], Any, float]]:
    """Return the losses that the precision applies to. If a row has none, use its first mean."""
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
    """Return a measure's sd for one replication, and an upper confidence limit for that sd."""
    if loss.statistic == "rate" and not row.targets:
        rate = min(values.mean(), 1 - values.mean())
        return mcse(rate, 1), mcse(min(wilson(rate, values.size, _MARGIN)[1], 0.5), 1)
    sd, error = spread_of(values)
    # Failures leave fewer values to average.
    failures = math.sqrt(values.size / max(np.isfinite(values).sum(), 1))
    return sd * failures, math.hypot((sd + _MARGIN * error) * failures, loss.reference_sd(row))
