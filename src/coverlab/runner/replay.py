"""Computing one replication again, from the study that the store describes."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from coverlab.core.arrays import Floats
from coverlab.core.options import as_listed
from coverlab.errors import InputError, did_you_mean
from coverlab.runner.tasks import compute
from coverlab.runner.tracebacks import traceback_of
from coverlab.spec.cells import ESTIMATES, Cell
from coverlab.spec.draft import Draft
from coverlab.spec.plan import CellPlan, Plan, RowPlan, plan_of
from coverlab.store.manifest import CellRecord, cell_record
from coverlab.store.pieces import as_table
from coverlab.store.stored import StoredCell, StoredStudy


@dataclass(frozen=True)
class Replay:
    """One replication of a study, computed again.

    Do not create this class yourself: `Results.replay` returns it.

    Attributes
    ----------
    cell : str
        The label of the cell: its population, sample size and estimand.
    rep : int
        The number of the replication, counted from 1.
    sample : object
        The sample, in the form in which a method receives it.
    estimate : float
        The estimand's estimate on the sample, or NaN if the estimand has no estimator.
    truth : float or numpy.ndarray
        The true value in this replication. It is an array if there are many targets.
    tables : dict of str to pandas.DataFrame
        A table for each kind of result, such as "summary", with a row for each method and
        level. For intervals, its columns include `lower`, `upper`, `outcome` and `note`.
    targets : pandas.DataFrame or None
        If there are many targets, each target's true value, estimate and limits, for each
        method and level. Otherwise None.
    tracebacks : dict of str to str
        The traceback of each method or estimand that raised an exception, by its label.
    changed : list of str
        The labels of the methods whose code or inputs have changed since the stored run.
        Their results here may differ from the stored results.

    Examples
    --------
    >>> import coverlab
    >>> study = {"population": "exponential", "n": [10, 40], "estimand": "mean",
    ...          "methods": ["student_t", "percentile"]}
    >>> results = coverlab.run(study, replications=200, out=None, jobs=1, quiet=True)
    >>> replay = results.replay(17, n=10)
    >>> replay.cell
    'exponential, n = 10, mean'
    >>> round(replay.estimate, 3), replay.truth
    (1.199, 1.0)
    """

    cell: str
    rep: int
    sample: object
    estimate: float
    truth: float | Floats
    tables: dict[str, pd.DataFrame]
    targets: pd.DataFrame | None
    tracebacks: dict[str, str]
    changed: list[str]


def stored_plan(stored: StoredStudy) -> Plan:
    """Plan the stored study, with the current versions of its plugin files."""
    manifest = stored.manifest
    if manifest.made_elsewhere:
        raise InputError(
            f"{stored.store} contains results from other software, so there are no samples to "
            "replay."
        )
    folder = (stored.folder or Path()).resolve()
    path = (folder / manifest.source).resolve() if manifest.source else None
    overrides = {"seed": manifest.seed, "replications": 1}  # the true values come from the store
    try:
        return plan_of(Draft(manifest.study, path), overrides)
    except InputError as error:
        raise InputError(
            f"the stored study cannot be set up again:\n{error}\nIf the study contains Python "
            "objects, replay it in Python: coverlab.run(study).replay(rep)."
        ) from None


def find_cell(stored: StoredStudy, **names: str | int | None) -> int:
    """Return the position of the only matching cell, or raise an error that lists the choices."""
    cells = list(enumerate(stored.manifest.cells))
    for name, wanted in names.items():
        available = list(dict.fromkeys(str(cell.names[name]) for _, cell in cells))
        cells = [(i, cell) for i, cell in cells if wanted in (None, cell.names[name])]
        if not cells:
            hint = did_you_mean(str(wanted), available)
            raise InputError(
                f'no cell has {name} "{wanted}".{hint} The values are: {", ".join(available)}.'
            )
    if len(cells) > 1:
        some = "; ".join([str(cell) for _, cell in cells[:4]] + (["..."] if cells[4:] else []))
        raise InputError(
            f"{len(cells)} cells match ({some}). Choose one with --population, --n and --estimand."
        )
    return cells[0][0]


def replay(record: CellRecord, planned: CellPlan, rep: int, method: str | None = None) -> Replay:
    """Compute replication `rep` (counted from 1) of a cell, for one method or for all methods."""
    if not 1 <= rep <= record.replications:
        raise InputError(f"rep must be from 1 to {record.replications:,}, not {rep}.")
    rows = [x for x in planned.rows if x.label not in record.left_out.get(x.kind.name, {})]
    labels = list(dict.fromkeys(row.label for row in rows))
    method = method and as_listed(method, labels)
    if method is not None and method not in labels:
        hint = did_you_mean(method, labels)
        raise InputError(
            f'{record} has no method "{method}".{hint} The methods are: {", ".join(labels)}.'
        )
    plans = [row for row in rows if method in (None, row.label)]
    cell, span = planned.cell, range(rep - 1, rep)
    results = compute(cell, (ESTIMATES, *(row.procedure for row in plans)), span)
    now = cell_record(replace(planned, rows=plans), 1).model_copy(update={"truth": record.truth})
    source = StoredCell(now, lambda keys, *_: {key: as_table(results[key]) for key in keys})
    lines: dict[str, list[dict[str, object]]] = {}
    for plan, row in zip(plans, source.rows(now.rows), strict=True):
        line = {plan.kind.label_column: plan.label, **plan.kind.replayed(row)}
        lines.setdefault(plan.kind.name, []).append(line)
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        procedures = {record.estimand: ESTIMATES} | {row.label: row.procedure for row in plans}
        raised = {label: traceback_of(cell, x, span.start) for label, x in procedures.items()}
    stored = {row.key for row in record.rows} if cell.key == record.key else set()
    batch = cell.batch(span)
    return Replay(
        str(record),
        rep,
        batch.samples.as_drawn(0),
        float(source.estimates[0]),
        batch.truths[0] if cell.setting.drawn_truth else record.truth,
        {name: pd.DataFrame(some) for name, some in lines.items()},
        _targets(cell, plans, span),
        {label: text for label, text in raised.items() if text},
        list(dict.fromkeys(row.label for row in now.rows if row.key not in stored)),
    )


def _targets(cell: Cell, plans: list[RowPlan], span: range) -> pd.DataFrame | None:
    """Return the results for each target, which the store does not keep."""
    shown = [
        (row, replace(row.procedure, compute=row.procedure.by_target))
        for row in plans
        if row.procedure.by_target
    ]
    if not shown:
        return None
    results, frames = compute(cell, tuple(each for _, each in shown), span), []
    for row, procedure in shown:
        names = {row.kind.label_column: row.label, "level": procedure.level, "side": procedure.side}
        own = {name: values[0] for name, values in results[procedure.key].items()}
        numbers = np.arange(len(own["truth"])) + 1
        frames.append(pd.DataFrame(names | {"target": numbers} | own).dropna(subset="truth"))
    return pd.concat(frames, ignore_index=True)
