"""Scoring replications from other software: `coverlab.score`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from coverlab.api import store_at
from coverlab.core.argument_types import DataLike, MissingCodes, Names
from coverlab.core.options import as_number, spell
from coverlab.core.streams import digest
from coverlab.datafiles.files import errors_in
from coverlab.datafiles.replications import read_replications
from coverlab.errors import InputError
from coverlab.kinds.intervals.kind import IntervalKind
from coverlab.kinds.intervals.targets import SHARES, TARGET_COLUMNS
from coverlab.methods.fits import FIELDS, FitArrays, checked_fits
from coverlab.methods.result import EXTRA, Result, joined_notes, with_checked_limits
from coverlab.report.documents import result_files
from coverlab.results import Results
from coverlab.runner.progress import say
from coverlab.spec.cells import CELL_COLUMNS, ESTIMATES, Columns
from coverlab.spec.extras import check_extra_name
from coverlab.spec.layouts import as_names
from coverlab.spec.study import GRIDS, SETTINGS, read_argument
from coverlab.store import pieces
from coverlab.store.base import Store
from coverlab.store.manifest import CellRecord, Manifest, RowRecord, relative_source
from coverlab.store.stored import StoredStudy

_KIND = IntervalKind()
_ROW = ["method", "level", "side"]
_RESERVED = {  # tables and figures use these names, so no factor may have one of them
    *_KIND.columns,
    *(name + end for name in _KIND.optional_measures for end in ("", "_mcse")),
    *("method", "among", "partial", "measure", "value", "mcse", "source"),
} - {"truth"}


def score(
    data: DataLike,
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
    by: Names | None = None,
    extras: Names | None = None,
    replications: int | None = None,
    level: float | str | None = None,
    null_value: float | str | None = None,
    out: str | Path | None = "results",
    name: str | None = None,
    report: bool = True,
    quiet: bool = False,
    separator: str | None = None,
    decimal: Literal[".", ","] | None = None,
    header: int | None = None,
    sheet: str | None = None,
    missing: MissingCodes | None = None,
) -> Results:
    """Score replications that were computed by other software.

    The data have a row for each replication and method. A row with neither an estimate nor
    limits counts as a failure. A file that `Results.export` wrote needs no other argument.

    Parameters
    ----------
    data : DataFrame, str or Path
        The replications, or the path of a CSV, text, xlsx or Parquet file.
    estimate : str, optional
        The column of estimates. Either `estimate` or the limits are required.
    se : str, optional
        The column of standard errors. Without limits, the interval is the estimate plus or
        minus a normal or t quantile times the standard error.
    truth : float or str, optional
        The true value, or its column. It is required, except for an exported file. If it
        varies within a cell, each replication is scored against its own value.
    method : str, optional
        The column of the methods' labels. By default, there is one method.
    lower, upper : str, optional
        The columns of the lower and the upper confidence limits.
    df : float or str, optional
        The degrees of freedom of the t quantile, or their column. By default, the normal
        quantile is used.
    p_value : str, optional
        The column of p-values for `null_value`.
    rep : str, optional
        The column that identifies the replications. By default, the methods' rows are paired
        by their order.
    by : str or list of str, optional
        The columns that are factors of the design. Each combination of values is a cell.
    extras : str or list of str, optional
        Other numeric columns. The mean of each becomes a measure.
    replications : int, optional
        The number of replications that were attempted for each method and cell. Replications
        without a row count as failures.
    level : float or str, optional
        The confidence level, or its column. The default is 0.95.
    null_value : float or str, optional
        The value under the null hypothesis. If given, the rejection rate is scored.
    out : str, Path or None, default "results"
        The results are written to the folder `out/name`. If None, they are kept in memory
        and no file is written.
    name : str, optional
        The name of the results folder. The default is the name of the file without its
        extension, or "scored" for a DataFrame.
    report : bool, default True
        If True, write the figures and `report.html` as well as the tables.
    quiet : bool, default False
        If True, print no notes on how the data were read.
    separator : str, optional
        The separator of a text file: one character, "tab" or "space". Like the next
        three arguments, it is inferred by default and is needed only for an ambiguous file.
    decimal : {".", ","}, optional
        The decimal mark.
    header : int, optional
        The number of the row with the column names, counted from 1, or 0 for no header.
    sheet : str, optional
        The name of the sheet in an xlsx workbook.
    missing : str, float or list, optional
        Additional codes for a missing value, such as -99.

    Returns
    -------
    Results
        The scores, with the same tables and figures as a study that coverlab ran.

    Raises
    ------
    InputError
        If the data cannot be read, a required column is not named, or the numbers in `rep`
        have gaps and `replications` is not given.

    See Also
    --------
    run : Simulate and score a study.

    Examples
    --------
    >>> import coverlab
    >>> import pandas as pd
    >>> fits = pd.DataFrame({"b": [0.42, 0.55, 0.61, 0.18], "se": [0.10, 0.11, 0.09, 0.10]})
    >>> results = coverlab.score(fits, estimate="b", se="se", truth=0.5, out=None)
    >>> results.summary[["replications", "coverage", "miss_left", "bias"]].round(3)
       replications  coverage  miss_left  bias
    0             4      0.75       0.25 -0.06
    """
    path = Path(data) if isinstance(data, str | os.PathLike) else None
    name = name or (path.stem if path and str(path) != "-" else "scored")
    named = {"estimate": estimate, "se": se, "df": df, "lower": lower, "upper": upper}
    named |= {"p_value": p_value, "truth": truth, "method": method, "rep": rep}
    if isinstance(level, str) and isinstance(as_number(level), str) and "%" not in level:
        named["level"], level = level, None
    numbers = (GRIDS["level"], level), (SETTINGS["null_value"], null_value)
    fixed = {option.name: read_argument(option, x) for option, x in numbers if x is not None}
    count = None if replications is None else read_argument(SETTINGS["replications"], replications)
    dialect = {
        "separator": separator,
        "decimal": decimal,
        "header": header,
        "sheet": sheet,
        "missing": missing,
    }
    with errors_in(path or "the data"):
        rows, factors, notes = read_replications(
            path or data, named, fixed, as_names(by), as_names(extras), _KIND.also_exported, dialect
        )
        extra_names = sorted(x.removeprefix(EXTRA) for x in rows.columns if x.startswith(EXTRA))
        for each in extra_names:
            check_extra_name(each, "--extra")
        if clashes := set(factors.columns) & {*_RESERVED, *extra_names}:
            raise InputError(
                f"--by {min(clashes)}: the results use this name for another column. Rename "
                "the column in your data."
            )
        cells = list(_cells(rows, factors, name, count))
    counts = {row.replications for record, _ in cells for row in record.rows}
    if len(counts) > 1:
        notes.append(
            f"Methods or cells have from {min(counts):,} to {max(counts):,} replications. If the "
            f"missing replications failed, give --replications {max(counts)}."
        )
    if "truth_source" not in rows and any(x.truth_source == "drawn" for x, _ in cells):
        notes.append(
            f"The true value in {truth} varies, so each replication is scored against its own "
            "value. If this column identifies different cells, name it with --by too."
        )
    for note in notes:
        say(f"{name}: {note}", quiet)
    return _write_store(store_at(out, name), path, cells, extra_names, report)


def _write_store(
    store: Store,
    path: Path | None,
    cells: list[tuple[CellRecord, dict[str, Columns]]],
    extras: list[str],
    page: bool,
) -> Results:
    with store.locked():
        earlier = store.manifest()
        if (earlier and not earlier.made_elsewhere) or (path and store.owns(path)):
            raise InputError(f"{store} already contains the results of a study. Use another --out.")
        manifest = Manifest(
            title=None,
            precision=None,
            complete=False,
            made_elsewhere=True,
            source=relative_source(path, store.folder),
            study={},
            seed=0,
            resamples=0,
            extras=extras,
            cells=[record for record, _ in cells],
        )
        store.save(manifest)
        store.publish({})
        store.clear()
        for record, results in cells:
            for key, columns in results.items():
                span = range(len(next(iter(columns.values()))))
                store.add(record.key, span, pieces.encode({key: columns}, pieces.About()))
        manifest.complete = True
        store.save(manifest)
        scored = Results(StoredStudy(store, manifest))
        if store.folder:
            store.publish(result_files(scored._scores, page))
    return scored


def _cells(
    rows: pd.DataFrame, factors: pd.DataFrame, stem: str, count: int | None
) -> Iterator[tuple[CellRecord, dict[str, Columns]]]:
    options = factors.filter(regex=r"^method\.")
    design = factors.drop(columns=options.columns)
    keys = [design[name] for name in design]
    for _, own in rows.groupby(keys or np.zeros(len(rows)), sort=False, dropna=False):
        first, names = _first(own), _first(design.loc[own.index[:1]])
        others = {k: x for k, x in names.items() if k not in CELL_COLUMNS}
        has_result = own.filter(items=["estimate", "lower", "upper"]).notna().any(axis=1)
        is_needed = has_result | bool(own["truth"].isna().all())
        if (missing_truth := own.index[is_needed & ~np.isfinite(own["truth"])]).size:
            raise InputError(f"row {missing_truth[0]} has no true value, or an infinite one.")
        # In an exported file, the labels already contain the options.
        details = [
            f"{k}={spell(x)}"
            for k, x in others.items()
            if "." not in k or "population" not in names
        ]
        label = ", ".join([*as_names(names.get("population")), *details]) or stem
        places = _replication_positions(own, count)
        results, records = _rows(own, places, options, count)
        truth, source = own["truth"].max(), first.get("truth_source", "given")
        if source == "drawn" or own["truth"].nunique() != 1:
            shared = results[ESTIMATES.key]
            shared |= _drawn_columns(own, places, len(shared["value"]))
            truth, source = np.nanmean(shared["truth"]), "drawn"
        valid_range = first.get("valid_low", -np.inf), first.get("valid_high", np.inf)
        record = CellRecord(
            key=digest("elsewhere", list(map(str, names.items()))).hex()[:20],
            population=label,
            n=names.get("n"),
            estimand=str(names.get("estimand", "parameter")),
            factors={k: x for k, x in others.items() if k != "truth"},
            definitions={"population": "", "estimand": ""},
            truth=truth,
            truth_source=source,
            truth_error=first.get("truth_error", 0),
            replications=len(results[ESTIMATES.key]["value"]),
            rows=records,
            references={
                _KIND.name: {
                    "valid_range": valid_range,
                    "null_value": first.get("null_value"),
                    "infinite_variance": "infinite_variance" in first,
                }
            },
            left_out={},
        )
        yield record, results


def _replication_positions(cell: pd.DataFrame, count: int | None) -> pd.Series[int]:
    """Number a cell's replications from 0. Raise InputError if failed ones may be missing."""
    by_row = cell.groupby(_ROW, sort=False)
    if "rep" not in cell:
        return by_row.cumcount()
    if (repeated := cell[cell.duplicated([*_ROW, "rep"])]).size:
        raise InputError(
            f"row {repeated.index[0]} repeats replication {spell(repeated['rep'].iloc[0])} of "
            f"{repeated['method'].iloc[0]}. Use --method, --level and --by to name the "
            "columns that distinguish these rows."
        )
    reps, places = np.unique(cell["rep"], return_inverse=True)
    if reps.dtype != np.int64:
        problem = (
            "some methods have missing replications" if by_row.size().min() < reps.size else ""
        )
    else:
        first = 1 if 1 < reps[0] <= reps.size else reps[0]
        steps = np.unique(np.diff(reps, prepend=[first - 1] if first < reps[0] else reps[:0]))
        gaps = f"only {reps.size:,} replications from {first} to {reps[-1]} have a row"
        problem = gaps if steps.size > 1 else ""
    if problem and count is None:
        raise InputError(
            f"in the cell that contains row {cell.index[0]}, {problem}. Give the number of "
            "attempted replications as --replications N. Replications without a row then count as "
            "failed."
        )
    return pd.Series(places, cell.index)


def _drawn_columns(cell: pd.DataFrame, places: pd.Series[int], count: int) -> Columns:
    """Return each replication's true value, and its number of targets if it has many."""
    by_place = cell.filter(items=["truth", "targets"]).dropna(axis=1, how="all").groupby(places)
    if (differing := cell.index[by_place["truth"].transform("nunique") > 1]).size:
        raise InputError(
            f"row {differing[0]} has a different true value from another row of the same "
            "replication. Use --by to name the columns that identify the cells, and --rep to name "
            "the column that identifies the replications."
        )
    firsts = by_place.first().reindex(range(count))
    return {str(name): values.to_numpy(float) for name, values in firsts.items()}


def _rows(
    cell: pd.DataFrame, places: pd.Series[int], options: pd.DataFrame, count: int | None
) -> tuple[dict[str, Columns], list[RowRecord]]:
    if count is not None and places.max() >= count:
        raise InputError(
            f"a cell has {places.max() + 1:,} replications, not {count:,}. "
            "Give a larger --replications."
        )
    shared = np.full(count or places.max() + 1, np.nan)  # the estimand's own estimates
    results, records = {ESTIMATES.key: {"value": shared}}, []
    for _, own in cell.groupby(_ROW, sort=False):
        first, factors = _first(own), _first(options.loc[own.index[:1]])
        label, level, side = first["method"], first["level"], first["side"]
        is_paired = "rep" in own or len(own) == len(shared)
        # A method may stop early, but a gap before its last replication counts as a failure.
        own = own.set_axis(places[own.index])
        own = own.reindex(range(count or own.index.max() + 1))
        only_limits = first.get("own_estimate") == 0 or "estimate" not in own
        # In an exported file, only a user's Fit has an estimate other than the estimand's.
        column = "estimand_estimate" if first.get("own_estimate") == 1 else "estimate"
        if "truth_source" in own and column in own:
            shared[: len(own)] = np.fmin(shared[: len(own)], own[column])
        key = digest(label, level, side).hex()[:16]
        if "targets" in first:
            results[key] = _target_columns(own, only_limits)
        else:
            results[key] = _columns(own, level if side == "two" else 2 * level - 1, only_limits)
        results[key] |= {x: own[x].to_numpy(float) for x in own.columns if x.startswith(EXTRA)}
        reference = {"exact_coverage": first.get("exact_coverage"), "is_users": True}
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
                is_paired=is_paired,
            )
        )
    return results, records


def _first(rows: pd.DataFrame) -> dict[str, Any]:
    return {str(k): x for k, (x,) in rows.iloc[:1].to_dict("list").items() if pd.notna(x)}


def _target_columns(rows: pd.DataFrame, only_limits: bool) -> Columns:
    """Return the shares and means of an exported file. A row without shares has failed."""
    rows = rows.fillna(dict.fromkeys(SHARES, 0) | {"failed": 1})
    names = [*TARGET_COLUMNS, "se", *([] if only_limits else ["estimate"])]
    has_failed = (rows["failed"] > 0) & (rows["estimate"].isna() | rows["width"].notna())
    note = joined_notes(len(rows), {"no result for some targets": has_failed.to_numpy()})
    return {name: rows[name].to_numpy(float) for name in names} | {"note": note}


def _columns(rows: pd.DataFrame, level: float, only_limits: bool) -> Columns:
    values = rows.reindex(columns=FIELDS).to_numpy(float, copy=True).T
    given = np.broadcast_to(~np.isnan(values).all(axis=1, keepdims=True), values.shape).copy()
    fit, has = FitArrays(*values), FitArrays(*given)
    if only_limits:
        fit.estimate[:] = np.nan
    has.estimate[:], has.p_value[:] = not only_limits, ~np.isnan(fit.p_value)
    columns, notes = checked_fits(values, given, level)
    if "truth_source" in rows:  # an exported file keeps the estimate of a failed interval
        columns |= {"estimate": fit.estimate, "se": fit.se}
    absent = np.isnan([fit.estimate, fit.lower, fit.upper]).all(axis=0) & ~columns["empty"]
    notes = {text: flags & ~absent for text, flags in notes.items()} | {"no result": absent}
    return with_checked_limits(Result(**columns, notes=notes), {}).columns
