"""Any measure by any factors, as a table for a paper."""

import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from coverlab.errors import InputError
from coverlab.report.rounding import column_with_errors, range_text, significant
from coverlab.report.scores import DOMINATED, Scores, is_unstable, lines_of
from coverlab.report.summaries import error_of_sum
from coverlab.report.table import Table
from coverlab.report.wording import (
    constants_text,
    largest_errors,
    measures_text,
    names_of,
    setting_text,
    summary_notes,
    title_of,
    value_text,
)
from coverlab.spec.kind import Kind
from coverlab.spec.layouts import MEASURE, TABLE, Arranged, Layout
from coverlab.spec.names import as_typed


def arrange(scores: Scores, layout: Layout, kind: Kind | None = None) -> Arranged:
    kind = layout.kind_among([kind] if kind else scores.stored.kinds)
    arranged = layout.arrange(kind, scores.frame(kind), scores.factors(kind))
    if not layout.over:
        return arranged
    long, lines = arranged.long, scores.lines(kind.name)
    errors, bounds = zip(
        *(
            error_of_sum(scores, kind, lines, name.removesuffix("_mcse"), weights)
            for name, weights in zip(long[MEASURE], long["_weights"], strict=True)
        ),
        strict=True,
    )
    long = long.assign(mcse=errors)
    is_error = long[MEASURE].str.endswith("_mcse")
    long.loc[is_error, "value"] = long["mcse"]
    long.loc[is_error, ["mcse", "_trials"]] = math.nan, 0
    return replace(arranged, long=long, has_bounds=any(bounds))


def arrange_checked(scores: Scores, layout: Layout, kind: Kind | None = None) -> Arranged:
    """Like `arrange`, but refuse a measure that no row has."""
    arranged = arrange(scores, layout, kind)
    for name, values in arranged.long.groupby(MEASURE)["value"]:
        if values.isna().all():
            key = arranged.kind.needs.get(str(name))
            raise InputError(f"no row has a {name}." + (f" It needs a `{key}`." if key else ""))
    return arranged


def study_layouts(scores: Scores, axes: tuple[str, ...]) -> Iterator[tuple[str, Arranged]]:
    """Yield the study's own tables or figures, each with a name for its files."""
    layouts = (each for each in scores.stored.manifest.layouts if tuple(each.axes) == axes)
    for number, layout in enumerate(layouts, 1):
        # Partial results may not yet have the rows that the layout names.
        with suppress(InputError) if scores.stored.manifest.is_partial else nullcontext():
            yield f"{number}_{layout.measures[0]}", arrange(scores, layout)


def pivoted(arranged: Arranged, values: str = "value") -> pd.DataFrame:
    """Return the values with rows and columns in the study's order."""
    rows, columns = arranged.layout.axes["rows"], arranged.layout.axes["columns"]
    (row, index), (column, header) = (_places(arranged.long, each) for each in (rows, columns))
    long = arranged.long.assign(_row=row, _column=column)
    table = long.pivot(index="_row", columns="_column", values=values)
    return table.set_axis(index).set_axis(header, axis=1).infer_objects()


def nested_order(long: pd.DataFrame, factors: list[str]) -> "pd.Series[int]":
    """Number the combinations of some factors, the first slowest, each in the study's order."""
    codes = [long[name].factorize(use_na_sentinel=False)[0] for name in factors]
    return long.groupby(codes).ngroup()


def _places(long: pd.DataFrame, factors: list[str]) -> tuple[Any, pd.Index]:
    if not factors:
        return 0, pd.Index([""])
    places = nested_order(long, factors)
    return places, long.loc[places.drop_duplicates().sort_values().index].set_index(factors).index


def _scaled(long: pd.DataFrame) -> pd.DataFrame:
    """Put the measures that are shown in percent on that scale."""
    if not (scaled := long["_scale"] > 1).any():
        return long
    long = long.astype({"value": object})
    scaled &= ~long["value"].map(lambda value: isinstance(value, str))
    long.loc[scaled, ["value", "mcse"]] = long.loc[scaled, ["value", "mcse"]].astype(float) * 100
    return long.infer_objects()


def paper_table(scores: Scores, arranged: Arranged) -> Table:
    layout, names = arranged.layout, names_of(arranged)
    long, (rows, columns) = _scaled(arranged.long).copy(), layout.axes.values()
    for measure, own in long.groupby(MEASURE):
        long.loc[own.index, "text"] = column_with_errors(
            own["value"].tolist(),
            own["mcse"].tolist(),
            own["_trials"].tolist(),
            layout.digits.get(str(measure)),
            own["_scale"].max(),
            layout.mcse == "beside",
        )
    failed = _failure_rates(scores, arranged)
    rates = failed.mask(long["source"].duplicated(), 0)  # once for each row of results
    marks = [f" [{significant(100 * rate)}% failed]" if rate else "" for rate in rates]
    long["text"] = long["text"].str.cat(marks)
    texts = pivoted(replace(arranged, long=long), "text").fillna("-")
    stubs = [_texts(rows, each, partial(value_text, names=names)) for each in texts.index]
    for above, stub in reversed(list(itertools.pairwise(stubs))):
        same = next(i for i, pair in enumerate(zip(above, stub, strict=True)) if len(set(pair)) > 1)
        stub[:same] = [""] * same
    headings = [_texts(columns, each, partial(setting_text, names=names)) for each in texts]
    *spanners, header = map(list, zip(*headings, strict=True))
    return Table(
        layout.title
        or ": ".join(
            filter(None, [measures_text(arranged), constants_text(arranged.constants, names)])
        ),
        [*(title_of(name, names) for name in rows), *header],
        [[*stub, *line] for stub, line in zip(stubs, texts.to_numpy().tolist(), strict=True)],
        _notes(scores, arranged),
        text_columns=tuple(range(len(rows))),
        spanners=[[""] * len(rows) + each for each in spanners],
    )


def study_tables(scores: Scores) -> list[Table]:
    """Return the tables that the study file asks for."""
    return [paper_table(scores, arranged) for _, arranged in study_layouts(scores, TABLE)]


def _failure_rates(scores: Scores, arranged: Arranged) -> "pd.Series[float]":
    """Return the failure rate for each value, or 0 if the table already shows failure rates."""
    rates = scores.frame(arranged.kind).reindex(columns=["failed"])["failed"].fillna(0)
    by_source = rates.to_dict()
    means = arranged.long["_weights"].map(lambda x: sum(by_source[k] * x[k] for k in x))
    return means * ("failed" not in arranged.layout.measures)


def _texts(factors: list[str], values: Any, write: Callable[[str, Any], str]) -> list[str]:
    values = values if isinstance(values, tuple) else [values]
    return [write(name, value) for name, value in zip(factors, values, strict=False)]


def _notes(scores: Scores, arranged: Arranged) -> list[str]:
    long, is_beside = arranged.long, arranged.layout.mcse == "beside"
    rows = scores.frame(arranged.kind).loc[sorted(set().union(*long["_weights"]))]
    notes = list(summary_notes(arranged))
    if long["mcse"].notna().any():
        errors = "± is one Monte Carlo standard error" if is_beside else largest_errors(arranged)
        counts = (
            f"; {range_text(rows['replications'])} replications" if "replications" in rows else ""
        )
        notes.append(f"{errors}{counts}{' for each cell' * bool(counts and arranged.layout.over)}.")
    measures, lines = arranged.layout.measures, lines_of(rows)
    if any(is_unstable(line, name) for line in lines for name in measures):
        notes.append(f"{'A value with no ±' if is_beside else 'At least one value'} {DOMINATED}.")
    if is_beside and ((long["_trials"] > 0) & long["value"].isin([0, 1])).any():
        notes.append("A rate of 0 or 1 is shown with its 95% limit.")
    return notes + scores.selection_notes


def _in_numbers(arranged: Arranged, values: str = "value") -> pd.DataFrame:
    """Return the values in the units, and under the names, that the layout specifies."""
    table = pivoted(replace(arranged, long=_scaled(arranged.long)), values)
    names = arranged.layout.names

    def named(name: Any) -> Any:
        return names.get(name, name)

    return table.rename(index=named, columns=named).rename_axis(index=named, columns=named)


def number_table(scores: Scores, arranged: Arranged) -> pd.DataFrame:
    """Return the table for Python: rounded only by `digits`, with its notes in `attrs`."""
    long = _scaled(arranged.long).copy()
    for measure, digits in arranged.layout.digits.items():
        own = long[MEASURE] == measure
        long.loc[own, "value"] = long.loc[own, "value"].map(partial(_rounded, digits=digits))
    table = _in_numbers(replace(arranged, long=long.assign(_scale=1)))
    in_a_note = replace(arranged, layout=replace(arranged.layout, mcse="note"))
    table.attrs["notes"] = list(map(as_typed, _notes(scores, in_a_note)))
    return table


def with_error_columns(scores: Scores, layout: Layout) -> Layout:
    """Add each measure's Monte Carlo error after it, as a separate measure."""
    columns = scores.frame(layout.kind_among(scores.stored.kinds)).columns
    both = (name + end for name in layout.measures for end in ("", "_mcse"))
    measures = [name for name in both if name in layout.measures or name in columns]
    digits = {f"{name}_mcse": count for name, count in layout.digits.items()} | layout.digits
    return replace(layout, measures=list(dict.fromkeys(measures)), digits=digits)


def _rounded(value: Any, digits: int) -> Any:
    return round(value, digits) if isinstance(value, float) else value


def table_frame(scores: Scores, arranged: Arranged) -> pd.DataFrame:
    """Return the table for a CSV file: each value unrounded, with its Monte Carlo error."""
    values, errors = _in_numbers(arranged), _in_numbers(arranged, "mcse")
    failed = _failure_rates(scores, arranged)
    failures = _in_numbers(replace(arranged, long=arranged.long.assign(value=failed, _scale=1)))
    factors, names, columns = arranged.layout.axes["columns"], arranged.layout.names, {}

    def heading(factor: str, value: Any) -> str:
        return names.get(value, value) if factor == MEASURE else setting_text(factor, value, names)

    for place, each in enumerate(pivoted(arranged).columns):
        name = ", ".join(_texts(factors, each, heading))
        columns[name] = values.iloc[:, place]
        if errors.iloc[:, place].notna().any():
            columns[f"{name} mcse"] = errors.iloc[:, place]
        if failed.any():
            columns[f"{name} failed"] = failures.iloc[:, place]
    frame = pd.DataFrame(columns).reset_index(drop=not arranged.layout.axes["rows"])
    return frame.assign(partial=True) if scores.stored.manifest.is_partial else frame
