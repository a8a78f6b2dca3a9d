"""Scoring replications that were made elsewhere: `coverlab.score`."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from coverlab.api import load
from coverlab.core.options import spell
from coverlab.core.streams import digest
from coverlab.datafiles.files import errors_in
from coverlab.datafiles.replications import read_replications
from coverlab.errors import InputError
from coverlab.kinds.intervals.kind import IntervalKind
from coverlab.methods.fit import Fit, checked_fits
from coverlab.methods.limits import Limits, checked
from coverlab.report.files import result_files
from coverlab.results import Results
from coverlab.runner.progress import say
from coverlab.spec.cells import CELL_COLUMNS
from coverlab.spec.layouts import as_names
from coverlab.spec.procedures import ESTIMATES, Columns
from coverlab.spec.study import GRIDS, SETTINGS, read_argument
from coverlab.store import pieces
from coverlab.store.folder import Store
from coverlab.store.manifest import CellRecord, Manifest, RowRecord, relative_source

_KIND = IntervalKind()
_TAKEN = ("method", "measure", "value", "mcse", "source")  # by tables and figures


def score(
    data: Any,
    *,
    estimate: str | None = None,
    se: str | None = None,
    truth: float | str | None = None,
    method: str | None = None,
    lower: str | None = None,
    upper: str | None = None,
    df: str | float | None = None,
    p_value: str | None = None,
    rep: str | None = None,
    by: str | Sequence[str] | None = None,
    level: float | None = None,
    null_value: float | None = None,
    out: str | Path = "results",
    name: str | None = None,
    report: bool = True,
    quiet: bool = False,
    **dialect: Any,
) -> Results:
    """Score a DataFrame or file with a row for each replication and method, into `out/name`.

    The arguments name its columns; `truth` and `df` may be numbers. Each of `by` is a factor of
    the design, and `rep` pairs the methods' rows. What `coverlab export` wrote needs none of them.
    A row with no estimate is a failure.
    """
    path = Path(data) if isinstance(data, str | os.PathLike) else None
    folder = Path(out, name or (path.stem if path and str(path) != "-" else "scored"))
    named = {"estimate": estimate, "se": se, "df": df, "lower": lower, "upper": upper}
    named |= {"p_value": p_value, "truth": truth, "method": method, "rep": rep}
    fixed = {
        option.name: read_argument(option, value)
        for option, value in ((GRIDS["level"], level), (SETTINGS["null_value"], null_value))
        if value is not None
    }
    with errors_in(path or "the data"):
        rows, factors, notes = read_replications(path or data, named, fixed, as_names(by), dialect)
        if taken := set(factors.columns) & {*_KIND.columns, *_KIND.optional_columns, *_TAKEN} - {
            "truth"
        }:
            raise InputError(
                f"--by {min(taken)}: the scores have a column of that name. Rename it."
            )
        cells = list(_cells(rows, factors, folder.name))
    for note in notes:
        say(f"{folder.name}: {note}", quiet)
    return _stored(folder, path, cells, report)


def _stored(
    folder: Path, path: Path | None, cells: list[tuple[CellRecord, dict[str, Columns]]], page: bool
) -> Results:
    store = Store(folder)
    with store.locked():
        earlier = store.manifest()
        if (earlier and not earlier.made_elsewhere) or (path and store.owns(path)):
            raise InputError(f"{folder} holds the results of a study. Use another --out.")
        manifest = Manifest(
            title=None,
            precision=None,
            complete=False,
            made_elsewhere=True,
            source=relative_source(path, folder),
            study={},
            seed=0,
            resamples=0,
            cells=[record for record, _ in cells],
        )
        store.save(manifest)
        store.publish({})
        store.clear()
        for record, results in cells:
            for key, columns in results.items():
                span = range(len(next(iter(columns.values()))))
                store.add(record.key, span, pieces.encode({key: columns}, "", {}))
        store.save(manifest.model_copy(update={"complete": True}))
        found = load(folder)
        store.publish(result_files(found.scores, page))
    return found


def _cells(
    rows: pd.DataFrame, factors: pd.DataFrame, stem: str
) -> Iterator[tuple[CellRecord, dict[str, Columns]]]:
    options = factors.filter(regex=r"^method\.")
    design = factors.drop(columns=options.columns)
    keys = [design[name] for name in design]
    for _, own in rows.groupby(keys or np.zeros(len(rows)), sort=False, dropna=False):
        first, names = _first(own), _first(design.loc[own.index[:1]])
        others = {k: x for k, x in names.items() if k not in CELL_COLUMNS}
        if own["truth"].nunique(dropna=False) > 1 or "truth" not in first:
            raise InputError(
                f"row {own.index[0]} is in a cell with no single true value. Name the columns that "
                "tell its cells apart with --by."
            )
        # The options in an export are in its labels already.
        details = [
            f"{k}={spell(x)}"
            for k, x in others.items()
            if "." not in k or "population" not in names
        ]
        label = ", ".join([*as_names(names.get("population")), *details]) or stem
        reps = np.unique(own["rep"])
        results, records = _rows(own, reps, options)
        record = CellRecord(
            key=digest("elsewhere", list(map(str, names.items()))).hex()[:20],
            population=label,
            n=names.get("n"),
            estimand=str(names.get("estimand", "parameter")),
            factors={k: x for k, x in others.items() if k != "truth"},
            definitions={"population": "", "estimand": ""},
            truth=first["truth"],
            truth_source=first.get("truth_source", "given"),
            truth_error=first.get("truth_error", 0),
            replications=len(reps),
            rows=records,
            references={
                _KIND.name: {
                    "valid_range": (
                        first.get("valid_low", -np.inf),
                        first.get("valid_high", np.inf),
                    ),
                    "null_value": first.get("null_value"),
                }
            },
            left_out={},
        )
        yield record, results


def _rows(
    cell: pd.DataFrame, reps: np.ndarray, options: pd.DataFrame
) -> tuple[dict[str, Columns], list[RowRecord]]:
    shared = np.full(len(reps), np.nan)  # the estimand's estimates, for methods that have none
    results, records = {ESTIMATES.key: {"value": shared}}, []
    for _, own in cell.groupby(["method", "level", "side"], sort=False):
        first = _first(own)
        factors = _first(options.loc[own.index[:1]])
        label, level, side = first["method"], first["level"], first["side"]
        if (twice := own[own["rep"].duplicated()]).size:
            raise InputError(
                f"row {twice.index[0]} repeats replication {spell(twice['rep'].iloc[0])} of "
                f"{label}. Name the columns that tell such rows apart with --method and --by."
            )
        # A method may have only the first replications. A gap before its last one is a failure.
        own = own.set_index("rep").reindex(reps[: np.searchsorted(reps, own["rep"].max()) + 1])
        is_bare = first.get("own_estimate") == 0
        if is_bare:
            shared[: len(own)] = np.fmin(shared[: len(own)], own["estimate"])
        key = digest(label, level, side).hex()[:16]
        results[key] = _columns(own, level if side == "two" else 2 * level - 1, is_bare)
        reference = {
            "exact_coverage": first.get("exact_coverage"),
            "has_se": True,
            "is_users": True,
        }
        records.append(
            RowRecord(
                kind=_KIND.name,
                key=key,
                label=label,
                replications=len(own),
                level=level,
                side=side,
                factors=factors,
                reference=reference,
            )
        )
    return results, records


def _first(rows: pd.DataFrame) -> dict[str, Any]:
    return {str(k): x for k, (x,) in rows.iloc[:1].to_dict("list").items() if pd.notna(x)}


def _columns(rows: pd.DataFrame, level: float, is_bare: bool) -> Columns:
    values = rows.reindex(columns=Fit._fields).to_numpy(float).T
    has_estimate = ~np.isnan(values[0])
    given = np.broadcast_to(~np.isnan(values).all(axis=1, keepdims=True), values.shape).copy()
    given[0], given[-1] = not is_bare, ~np.isnan(values[-1])  # an interval needs no p-value
    values[0] = np.nan if is_bare else values[0]
    columns, faults = checked_fits(values, given, level)
    if not is_bare and "truth_source" in rows:  # an export keeps the estimate of a failed interval
        columns |= {"estimate": values[0], "se": values[1]}
    absent = ~has_estimate & (not is_bare)
    notes = {text: flags & ~absent for text, flags in faults.items()} | {"no estimate": absent}
    return checked(Limits(columns.pop("lower"), columns.pop("upper"), notes, columns), {}).columns
