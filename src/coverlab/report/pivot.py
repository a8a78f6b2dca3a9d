"""Any measure by any factors, as a paper's table."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import Any

import pandas as pd

from coverlab.core.options import spell
from coverlab.errors import InputError
from coverlab.report.rounding import column_with_errors, listed, percent, significant
from coverlab.report.scores import DOMINATED, Scores, lacks_error, lines_of
from coverlab.report.table import Table
from coverlab.spec.kind import Kind, in_words
from coverlab.spec.layouts import MEASURE, TABLE, Arranged, Layout, part_and_option


def arrange(scores: Scores, layout: Layout, kind: Kind | None = None) -> Arranged:
    kind = layout.kind_among([kind] if kind else scores.stored.kinds)
    return layout.arrange(kind, scores.frame(kind), scores.factors(kind))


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
        # Partial results may not have the rows that it names yet.
        with suppress(InputError) if scores.stored.manifest.is_partial else nullcontext():
            yield f"{number}_{layout.measures[0]}", arrange(scores, layout)


def title_of(name: str) -> str:
    """Spell a measure or a factor for people: `model_se` is model SE, and `population.p` is p."""
    return part_and_option(name)[1] or in_words(name)


def value_text(factor: str, value: Any) -> str:
    if pd.isna(value):
        return "-"
    if factor == "level":
        return percent(value)
    return title_of(value) if factor == MEASURE else spell(value)


def setting_text(factor: str, value: Any) -> str:
    """Write a number with its factor's name, or a label alone."""
    text = value_text(factor, value)
    if factor == "side":
        return "two-sided" if value == "two" else f"{value} bound"
    is_plain = factor == "level" or (isinstance(value, str) and "." not in factor)
    return text if is_plain else f"{title_of(factor)} = {text}"


def constants_text(arranged: Arranged) -> str:
    constants = {
        k: x
        for k, x in arranged.constants.items()
        if pd.notna(x) and x != "" and (k, x) != ("side", "two")
    }
    return ", ".join(setting_text(name, value) for name, value in constants.items())


def heading(arranged: Arranged) -> str:
    measures = listed(list(map(title_of, arranged.layout.measures)))
    text = ": ".join(filter(None, [measures[0].upper() + measures[1:], constants_text(arranged)]))
    return arranged.layout.title or text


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


def paper_table(scores: Scores, arranged: Arranged) -> Table:
    long, (rows, columns) = arranged.long.copy(), arranged.layout.axes.values()
    for _, own in long.groupby(MEASURE):
        long.loc[own.index, "text"] = column_with_errors(
            *(own[name].tolist() for name in ("value", "mcse", "_trials"))
        )
    failed = _failure_rates(scores, arranged)
    rates = failed.mask(long["source"].duplicated(), 0)  # once for each row of results
    marks = [f" [{significant(100 * rate)}% failed]" if rate else "" for rate in rates]
    long["text"] = long["text"].str.cat(marks)
    texts = pivoted(replace(arranged, long=long), "text").fillna("-")
    stubs = [_texts(rows, each, value_text) for each in texts.index]
    for above, stub in reversed(list(itertools.pairwise(stubs))):
        same = next(i for i, pair in enumerate(zip(above, stub, strict=True)) if len(set(pair)) > 1)
        stub[:same] = [""] * same
    headings = [_texts(columns, each, setting_text) for each in texts]
    *spanners, header = map(list, zip(*headings, strict=True))
    return Table(
        heading(arranged),
        [*map(title_of, rows), *header],
        [[*stub, *line] for stub, line in zip(stubs, texts.to_numpy().tolist(), strict=True)],
        _notes(scores, arranged),
        text_columns=tuple(range(len(rows))),
        spanners=[[""] * len(rows) + each for each in spanners],
    )


def study_tables(scores: Scores) -> list[Table]:
    """Return the tables that the study file asks for."""
    return [paper_table(scores, arranged) for _, arranged in study_layouts(scores, TABLE)]


def _failure_rates(scores: Scores, arranged: Arranged) -> "pd.Series[float]":
    """Return the failure rate behind each value, unless the table shows those anyway."""
    rates = scores.frame(arranged.kind).reindex(columns=["failed"])["failed"].fillna(0)
    return arranged.long["source"].map(rates) * ("failed" not in arranged.layout.measures)


def _texts(factors: list[str], values: Any, write: Callable[[str, Any], str]) -> list[str]:
    values = values if isinstance(values, tuple) else [values]
    return [write(name, value) for name, value in zip(factors, values, strict=False)]


def _notes(scores: Scores, arranged: Arranged) -> list[str]:
    rows = scores.frame(arranged.kind).loc[arranged.long["source"].unique()]
    counts = sorted(set(rows.get("replications", [])))
    notes = []
    if arranged.long["mcse"].notna().any():
        basis = " to ".join(dict.fromkeys(f"{x:,}" for x in counts[:1] + counts[-1:]))
        notes.append(f"± is one Monte Carlo standard error{basis and f'; {basis} replications'}.")
    measures, lines = arranged.layout.measures, lines_of(rows)
    if any(lacks_error(line, name) for line in lines for name in measures):
        notes.append(f"A value with no ± {DOMINATED}.")
    if ((arranged.long["_trials"] > 0) & arranged.long["value"].isin([0, 1])).any():
        notes.append("A rate of 0 or 1 is shown with its 95% limit.")
    return notes + scores.selection_notes


def table_frame(scores: Scores, arranged: Arranged) -> pd.DataFrame:
    """Return the table for a CSV file: each value unrounded, with its Monte Carlo error."""
    values, errors = pivoted(arranged), pivoted(arranged, "mcse")
    failed = _failure_rates(scores, arranged)
    failures = pivoted(replace(arranged, long=arranged.long.assign(value=failed)))
    factors, columns = arranged.layout.axes["columns"], {}
    for place, each in enumerate(values.columns):
        name = ", ".join(
            _texts(factors, each, lambda k, x: x if k == MEASURE else setting_text(k, x))
        )
        columns[name] = values.iloc[:, place]
        if errors.iloc[:, place].notna().any():
            columns[f"{name} mcse"] = errors.iloc[:, place]
        if failed.any():
            columns[f"{name} failed"] = failures.iloc[:, place]
    return pd.DataFrame(columns).reset_index(drop=not arranged.layout.axes["rows"])
