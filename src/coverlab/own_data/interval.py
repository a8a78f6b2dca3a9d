"""`coverlab.interval`, with its results as a table for people and as a frame."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

import pandas as pd

from coverlab.core.argument_types import (
    ColumnOrValues,
    DataLike,
    MissingCodes,
    PartLike,
    PluginLike,
    Side,
)
from coverlab.own_data.bands import bands_frame, check_band_options
from coverlab.own_data.planning import read_problems
from coverlab.own_data.problem import Problem
from coverlab.own_data.recommend import cautions, remarks_on_data
from coverlab.own_data.request import Request, dialect_of
from coverlab.own_data.side_by_side import Interval, SideBySide, side_by_side
from coverlab.report.rounding import percent, resolved
from coverlab.report.table import Document, Table
from coverlab.runner.progress import say

COLUMNS = ["method", "estimate", "lower", "upper", "note", "recommended"]
_NONE = Interval("none", math.nan, math.nan, None, "")
_FEW_RESAMPLES = 5000


def headline(result: SideBySide) -> str:
    line = next((x for x in result.lines if x.method == result.recommended), None)
    if result.recommended is None:
        return f"No interval is recommended. {result.why}"
    if line is None:
        return f"The recommended method is {result.recommended}. {result.why}"
    return f"Recommended: {line.method}, {in_words(line, _scale(result))}. {result.why}"


def in_words(line: Interval, scale: float) -> str:
    lower, upper = (resolved(x, scale) for x in (line.lower, line.upper))
    if math.isinf(line.lower) == math.isinf(line.upper):
        return f"{lower} to {upper}"
    return f"at least {lower}" if math.isinf(line.upper) else f"at most {upper}"


def _scale(result: SideBySide) -> float:
    """The standard error, or where the resamples are all alike, a quarter of a width."""
    widths = ((line.upper - line.lower) / 4 for line in result.lines)
    return next((x for x in (result.standard_error, *widths) if 0 < x < math.inf), 0.0)


def summary(result: SideBySide) -> str:
    problem, numbers = result.problem, (result.standard_error, result.bias)
    estimate, se, bias = (resolved(x, _scale(result)) for x in (problem.estimate, *numbers))
    z0, acceleration = (resolved(x, 0.01) for x in (result.z0, result.acceleration))
    units = " of clusters" if problem.data.clusters else " of blocks" if problem.is_series else ""
    for_bca = f", bias {bias}. z0 {z0}, acceleration {acceleration}" if _shows_bca(result) else ""
    return (
        f"Estimate {estimate}, bootstrap standard error {se}{for_bca}; "
        f"from {result.resamples:,} resamples{units}, seed {problem.request.seed}."
    )


def _shows_bca(result: SideBySide) -> bool:
    return any(line.rule in ("bc", "bca") for line in result.lines)


def _remarks(result: SideBySide) -> list[str]:
    notes = [*remarks_on_data(result.problem), *cautions(result.problem), *result.left_out]
    if math.isnan(result.acceleration) and _shows_bca(result):
        notes.append("The jackknife for the acceleration has no value, or takes too long.")
    are_few = any(0 < (x.resamples or 0) < _FEW_RESAMPLES for x in result.lines)
    if are_few and not result.problem.request.resamples:
        notes.append("With so few resamples, limits move with the seed. --resamples takes more.")
    return notes


def remarks(results: Sequence[SideBySide]) -> list[str]:
    if results[1:]:
        return list(dict.fromkeys(x for each in results for x in (_verdict(each), *_remarks(each))))
    return list(dict.fromkeys(_remarks(results[0])))


def _verdict(result: SideBySide) -> str:
    if result.recommended:
        return f"Recommended: {result.recommended}. {result.why}"
    return f"{result.problem.group}: no interval is recommended. {result.why}"


def kind_of(problem: Problem) -> str:
    return "interval" if problem.request.side == "two" else f"{problem.request.side} bound"


def title(results: Sequence[SideBySide]) -> str:
    problem = results[0].problem
    what = f"{problem.subject} in each group" if results[1:] else problem
    return f"{percent(problem.request.level)} {kind_of(problem)}s for the {what}"


def document(results: Sequence[SideBySide]) -> Document:
    by_note: dict[str, list[str]] = {}
    for result in results:
        for line in result.lines:
            by_note.setdefault(line.note, []).append(
                f"{result.problem.group} {line.method}".strip()
            )
    notes = [f"{', '.join(methods)}: {note}." for note, methods in by_note.items() if note]
    notes += remarks(results)
    if results[1:]:
        header = ["group", "method", "n", "estimate", "lower", "upper"]
        rows = [row for result in results for row in _group_rows(result)]
        tables = [Table("Each group on its own", header, rows, notes, text_columns=(0, 1))]
    else:
        (result,), header = results, ["method", "lower", "upper", "width", "resamples"]
        rows = [_row(line, _scale(result)) for line in result.lines]
        tables = [Table(headline(result), [""], []), Table(summary(result), header, rows, notes)]
    return Document(title(results), [], tables)


def _row(line: Interval, scale: float) -> list[str]:
    width = 0.0 if line.lower == line.upper else line.upper - line.lower
    numbers = (resolved(x, scale) for x in (line.lower, line.upper, width))
    return [line.method, *numbers, f"{line.resamples:,}" if line.resamples else "-"]


def _group_rows(result: SideBySide) -> Iterator[list[str]]:
    problem = result.problem
    for line in result.lines or [_NONE]:
        numbers = (resolved(x, _scale(result)) for x in (problem.estimate, line.lower, line.upper))
        yield [problem.group, line.method, f"{problem.data.sizes[0]:,}", *numbers]


def frame(results: Sequence[SideBySide]) -> pd.DataFrame:
    """Return a row for each line. Where there is none, one row says why."""
    rows = []
    for result in results:
        estimate, group = result.problem.estimate, result.problem.group
        doubts = [] if result.recommended else [result.why]
        doubts += cautions(result.problem)
        for line in result.lines or [_NONE]:
            note = "; ".join(filter(None, [line.note, " ".join(doubts)]))
            is_best = line.method == result.recommended
            rows.append((line.method, estimate, line.lower, line.upper, note, is_best, group))
    table = pd.DataFrame(rows, columns=[*COLUMNS, "group"])
    n = sum(sum(x.problem.data.sizes) for x in results)
    table.attrs = {"title": title(results), "n": n, "notes": remarks(results)}
    if results[1:]:
        return table
    names = ("standard_error", "bias", "z0", "acceleration", "resamples")
    table.attrs |= {name: getattr(results[0], name) for name in names}
    table.attrs["notes"].insert(0, headline(results[0]))
    return table[COLUMNS]


def interval(
    data: DataLike,
    estimand: PartLike | None = None,
    *,
    methods: PartLike | Sequence[PartLike] | None = None,
    bands: PartLike | Sequence[PartLike] | None = None,
    figure: str | Path | None = None,
    column: str | int | Sequence[str | int] | None = None,
    by: ColumnOrValues | None = None,
    group: Sequence[str | float] | None = None,
    paired: bool | ColumnOrValues | None = None,
    cluster: ColumnOrValues | None = None,
    count: ColumnOrValues | None = None,
    series: bool = False,
    independent: bool = False,
    level: float = 0.95,
    side: Side = "two",
    all: bool = False,
    resamples: int | None = None,
    seed: int = 0,
    plugins: PluginLike | Sequence[PluginLike] | None = None,
    quiet: bool = False,
    separator: str | None = None,
    decimal: Literal[".", ","] | None = None,
    header: int | None = None,
    sheet: str | None = None,
    missing: MissingCodes | None = None,
) -> pd.DataFrame:
    """Compute the recommended interval for your data, and a few others.

    Parameters
    ----------
    data : list, array, Series, DataFrame or path
        A tuple of sequences holds columns, or groups for an estimand of groups.
    estimand : str, dict or function, optional
        As in a study. By default the mean, the correlation of two columns, or the mean difference.
    methods, all : optional
        The methods, as in a study; or every method that applies.
    bands, figure : optional
        For a vector estimand: the bands, and a .pdf or .png file to draw them in.
    column : str, int or list, optional
        The variables, by name or by number from 1.
    by, cluster, paired, count : str or sequence, optional
        A column's name, or a value for each row: its group, cluster, pair or frequency. For a
        tuple of sequences, `paired` is True or False.
    group : pair of str, optional
        Two labels of `by`, in the order of the comparison.
    series, independent : bool
        Treat the rows as a time series; or as independent, whatever the data suggest.
    level, side, resamples, seed, plugins, quiet : optional
        As in a study, and in `run`.
    **dialect
        `separator`, `decimal`, `header` and `sheet` for an ambiguous file, and `missing` codes.

    Returns
    -------
    DataFrame
        The columns are method, estimate, lower, upper, note and recommended. Its `attrs` hold
        title, standard_error, bias, z0, acceleration, resamples, n and notes. With `bands` there
        is a row for each band and component.

    Examples
    --------
    >>> coverlab.interval([1, 0], count=[4, 36]).loc[0, ["method", "estimate"]].tolist()
    ['wilson', np.float64(0.1)]
    """
    has_bands = bool(bands or figure)
    if has_bands:
        check_band_options(bands, methods, side)
    request = Request(
        data,
        estimand,
        methods=bands if has_bands else methods,
        category="band" if has_bands else "method",
        column=column,
        by=by,
        group=group,
        paired=paired,
        cluster=cluster,
        count=count,
        series=series,
        independent=independent,
        level=level,
        side=side,
        all=all,
        resamples=resamples,
        seed=seed,
        plugins=plugins,
        quiet=quiet,
        dialect=dialect_of(separator, decimal, header, sheet, missing),
    )
    if has_bands:
        result = bands_frame(request, figure)
    else:
        result = frame([side_by_side(each) for each in read_problems(request)])
    for line in (result.attrs["title"], *result.attrs["notes"]):
        say(line, quiet)
    return result
