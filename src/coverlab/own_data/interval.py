"""`coverlab.interval`, and its results as a printed table and as a DataFrame."""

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
_NO_INTERVAL = Interval("none", math.nan, math.nan, None, "")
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
    """Return the standard error, or a quarter of a width if all replicates are equal."""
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
        notes.append("The acceleration is unknown, because the jackknife fails or takes too long.")
    are_few = any(0 < (x.resamples or 0) < _FEW_RESAMPLES for x in result.lines)
    if are_few and not result.problem.request.resamples:
        notes.append(
            "With so few resamples, the limits depend on the seed. Use --resamples to draw more."
        )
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
        tables = [Table("Each group separately", header, rows, notes, text_columns=(0, 1))]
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
    for line in result.lines or [_NO_INTERVAL]:
        numbers = (resolved(x, _scale(result)) for x in (problem.estimate, line.lower, line.upper))
        yield [problem.group, line.method, f"{problem.data.sizes[0]:,}", *numbers]


def frame(results: Sequence[SideBySide]) -> pd.DataFrame:
    """Return a row for each interval. If there is no interval, one row gives the reason."""
    rows = []
    for result in results:
        estimate, group = result.problem.estimate, result.problem.group
        warnings = [] if result.recommended else [result.why]
        warnings += cautions(result.problem)
        for line in result.lines or [_NO_INTERVAL]:
            note = "; ".join(filter(None, [line.note, " ".join(warnings)]))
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
    """Compute the recommended confidence interval for your data, and a few alternatives.

    No interval is recommended if the rows appear to be dependent in a way that the arguments do
    not describe, or if the data are too few. The column `note` then gives the reason.

    Parameters
    ----------
    data : array_like, Series, DataFrame, dict, tuple, str or Path
        The data, or the path of a CSV, text or xlsx file. A tuple of sequences contains
        paired columns, or independent groups if the estimand compares groups. Rows with
        missing values are dropped.
    estimand : str, dict or callable, optional
        The quantity to estimate, as in a study: "median" or `{"name": "quantile", "p": 0.9}`,
        for example. A function with one argument receives the sample. A function with several
        receives one column or group in each, as in SciPy. The default is the mean of one
        column, the correlation of two columns, or the mean difference of two groups.
    methods : str, dict, callable or list, optional
        The methods, as in a study. The default is the recommended method and a few others.
    bands : str, dict, callable or list, optional
        For a vector estimand, the simultaneous bands to compute in place of `methods`.
    figure : str or Path, optional
        With `bands`, a PDF or PNG file in which to draw the bands.
    column : str, int or list, optional
        The columns to analyse, by name or by number, counted from 1. By default, the numeric
        columns are used.
    by : str, int or array_like, optional
        The group of each row: a column, or a label for each row.
    group : list of two labels, optional
        The two groups of `by` to compare. A difference is the first minus the second.
    paired : bool, str, int or array_like, optional
        With `by`, the pair that each row belongs to: a column, or a label for each row. If
        `data` is a tuple of sequences, True for pairs or False for independent groups.
    cluster : str, int or array_like, optional
        The cluster of each row: a column, or a label for each row.
    count : str, int or array_like, optional
        For a frequency table, the number of observations that each row represents: a column,
        or a number for each row.
    series : bool, default False
        If True, treat the rows as a time series.
    independent : bool, default False
        If True, treat the rows as independent, even if their order or labels suggest otherwise.
    level : float, default 0.95
        The confidence level.
    side : {"two", "lower", "upper"}, default "two"
        Whether to compute a two-sided interval, a lower bound or an upper bound.
    all : bool, default False
        If True, use every applicable method that takes less than ten seconds.
    resamples : int, optional
        The number of resamples. The default depends on the cost of the method, and is at most
        99,999.
    seed : int, default 0
        The random seed.
    plugins : str, Path, callable or list, optional
        Plugin files, or decorated functions, that define your own estimands and methods.
    quiet : bool, default False
        If True, do not print the title and the notes.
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
    pandas.DataFrame
        A row for each method, with the columns `method`, `estimate`, `lower`, `upper`, `note`
        and `recommended`. Its `attrs` contain `title`, `n`, `notes`, the bootstrap
        `standard_error` and `bias`, the BCa constants `z0` and `acceleration`, and `resamples`.

        If the groups of `by` are analysed separately, there is also a column `group`, and
        `attrs` contain only `title`, `n` and `notes`.

        With `bands`, there is a row for each band and component. The columns are `method`,
        `component`, `at`, `estimate`, `lower`, `upper` and `note`, and `attrs` contain `title`
        and `notes`.

    Raises
    ------
    InputError
        If the data cannot be read, or the estimand or a method does not apply to them.

    See Also
    --------
    advise : Simulate how well the methods work on populations like your data.
    pvalue : Test hypotheses on your data.

    Examples
    --------
    The mean time between failures of an aircraft's air conditioning:

    >>> import coverlab
    >>> hours = [3, 5, 7, 18, 43, 85, 91, 98, 100, 130, 230, 487]
    >>> table = coverlab.interval(hours, quiet=True)
    >>> table[["method", "estimate", "lower", "upper", "recommended"]].round(1)
            method  estimate  lower  upper  recommended
    0        tuned     108.1   43.9  494.5         True
    1    student_t     108.1   21.5  194.6        False
    2  bootstrap_t     108.1   46.8  290.7        False
    3          bca     108.1   56.8  224.6        False

    The difference between the means of two groups, by a method of your choice:

    >>> groups = ([12, 15, 11, 19, 14], [9, 13, 10])
    >>> table = coverlab.interval(groups, "mean_difference", methods="welch_t", quiet=True)
    >>> table[["method", "estimate", "lower", "upper"]].round(2)
        method  estimate  lower  upper
    0  welch_t      3.53  -1.01   8.08

    A proportion, from 4 successes and 36 failures:

    >>> table = coverlab.interval([1, 0], count=[4, 36], quiet=True)
    >>> table.loc[table["recommended"], ["method", "estimate", "lower", "upper"]].round(3)
       method  estimate  lower  upper
    0  wilson       0.1   0.04  0.231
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
