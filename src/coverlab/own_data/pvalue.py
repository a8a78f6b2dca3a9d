"""`coverlab.pvalue`, and its results as a printed table and as a DataFrame."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from string import Template
from typing import Literal

import pandas as pd

from coverlab.core.argument_types import (
    ColumnOrValues,
    DataLike,
    MissingCodes,
    PartLike,
    PluginLike,
)
from coverlab.core.options import spell
from coverlab.errors import InputError
from coverlab.kinds.tests.rules import ENUMERATED, LOW_LEVEL
from coverlab.methods.base import Method
from coverlab.own_data.planning import read_problem
from coverlab.own_data.problem import Problem
from coverlab.own_data.recommend import cautions, few_clusters, remarks_on_data
from coverlab.own_data.request import Request, dialect_of
from coverlab.report.rounding import significant, with_error
from coverlab.report.table import Document, Table
from coverlab.runner.progress import say
from coverlab.scoring import mcse

COLUMNS = ["test", "statistic", "p_value", "note", "null_hypothesis"]
_RESAMPLES, _MOST_DRAWS = range(9999, 198, -1), 10**7
_SERIES = (
    "The rows appear to be serially dependent, and no test accounts for that. If the order of the "
    "rows has no meaning, give --independent."
)


def pvalue(
    data: DataLike,
    tests: PartLike | Sequence[PartLike] | None = None,
    *,
    estimand: PartLike | None = None,
    column: str | int | Sequence[str | int] | None = None,
    by: ColumnOrValues | None = None,
    count: ColumnOrValues | None = None,
    level: float = 0.95,
    resamples: int | None = None,
    seed: int = 0,
    plugins: PluginLike | Sequence[PluginLike] | None = None,
    quiet: bool = False,
    group: Sequence[str | float] | None = None,
    cluster: ColumnOrValues | None = None,
    paired: bool | ColumnOrValues | None = None,
    series: bool = False,
    independent: bool = False,
    separator: str | None = None,
    decimal: Literal[".", ","] | None = None,
    header: int | None = None,
    sheet: str | None = None,
    missing: MissingCodes | None = None,
) -> pd.DataFrame:
    """Test hypotheses on your data.

    Parameters
    ----------
    data : array_like, Series, DataFrame, dict, tuple, str or Path
        The data, or the path of a CSV, text or xlsx file. A tuple of sequences contains
        paired columns, or independent groups if the estimand compares groups. Rows with
        missing values are dropped.
    tests : str, dict, callable or list, optional
        The tests, as in a study. If `estimand`, `by`, `paired` or `cluster` is given, the
        default is "wild_restricted", which tests whether the estimand is 0. Otherwise the
        default is "silverman", which tests whether the density has only one mode.
    estimand : str, dict or callable, optional
        The quantity that the hypothesis is about, as for `interval`.
    column : str, int or list, optional
        The columns to analyse, by name or by number, counted from 1. By default, the numeric
        columns are used.
    by : str, int or array_like, optional
        The group of each row: a column, or a label for each row.
    count : str, int or array_like, optional
        For a frequency table, the number of observations that each row represents: a column,
        or a number for each row.
    level : float, default 0.95
        1 minus the significance level. Only a test that is calibrated for one significance
        level, such as "hall_york", uses this argument.
    resamples : int, optional
        The number of resamples. The default is 9,999, or fewer for more than 1,000 observations.
    seed : int, default 0
        The random seed.
    plugins : str, Path, callable or list, optional
        Plugin files, or decorated functions, that define your own estimands and tests.
    quiet : bool, default False
        If True, do not print the title and the notes.
    group : list of two labels, optional
        The two groups of `by` to compare. A difference is the first minus the second.
    cluster : str, int or array_like, optional
        The cluster of each row: a column, or a label for each row.
    paired : bool, str, int or array_like, optional
        With `by`, the pair that each row belongs to: a column, or a label for each row. If
        `data` is a tuple of sequences, True for pairs or False for independent groups.
    series : bool, default False
        Whether the rows are a time series. No test allows for serial dependence, so True
        raises an `InputError`.
    independent : bool, default False
        If True, treat the rows as independent, even if their order or labels suggest otherwise.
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
        A row for each test, with the columns `test`, `statistic`, `p_value`, `note` and
        `null_hypothesis`. Its `attrs` contain `title`, `notes`, and `resamples`, which lists
        each test's number of random resamples, or None where that does not apply.

    Raises
    ------
    InputError
        If the data cannot be read, or a test does not apply to them.

    See Also
    --------
    interval : Compute confidence intervals for your data.
    hypothesis_test : Define your own test.

    Examples
    --------
    >>> import coverlab
    >>> after = [5.1, 7.3, 6.2, 9.0, 6.8, 7.7, 5.9, 8.4]
    >>> before = [4.2, 6.1, 6.5, 7.2, 6.0, 6.3, 6.1, 7.1]
    >>> table = coverlab.pvalue((after, before), paired=True, quiet=True)
    >>> table[["test", "statistic", "p_value"]].round(3)
                  test  statistic  p_value
    0  wild_restricted      3.468    0.024
    >>> table.loc[0, "null_hypothesis"]
    'the mean of column 1 minus column 2 is 0'
    """
    request = Request(
        data,
        estimand,
        methods=tests,
        category="test",
        column=column,
        by=by,
        group=group,
        paired=paired,
        cluster=cluster,
        count=count,
        series=series,
        independent=independent,
        level=level,
        resamples=resamples,
        seed=seed,
        plugins=plugins,
        quiet=quiet,
        dialect=dialect_of(separator, decimal, header, sheet, missing),
    )
    frame = pvalues_frame(request)
    for line in (frame.attrs["title"], *frame.attrs["notes"]):
        say(line, quiet)
    return frame


def pvalues_frame(request: Request) -> pd.DataFrame:
    if request.series:
        raise InputError(
            "no test allows for serial dependence. Use `coverlab interval` with --series instead."
        )
    design = (request.estimand, request.by, request.paired, request.cluster)
    default = "silverman" if all(x is None for x in design) else "wild_restricted"
    problem = read_problem(replace(request, methods=request.methods or default))
    if request.level < 0.5:
        raise InputError(f"--level: {LOW_LEVEL}")
    question = _SERIES if problem.lag else problem.question
    questions = list(filter(None, [question, few_clusters(problem)]))
    warnings = " ".join([*questions, *cautions(problem)])
    shared, draws = problem.trials(), sum(problem.data.sizes)
    rows, own_notes, counts = [], [], []
    for entry in problem.requested:
        test = problem.prepared(entry.part, _RESAMPLES, lambda k: k * draws <= _MOST_DRAWS)
        null = _null_hypothesis(test, problem)
        columns = test.apply(test.trials(shared), request.level).columns
        statistic, p_value, note = (columns[name][0] for name in COLUMNS[1:4])
        notes = "; ".join(filter(None, [note, warnings]))
        rows.append((entry.label, statistic, p_value, notes, null))
        own_notes.append(note or "")
        counts.append(None if test.user_code or note == ENUMERATED else test.resamples)
    frame = pd.DataFrame(rows, columns=COLUMNS)
    frame.attrs = {
        "title": f"Tests of {problem}",
        "notes": [*remarks_on_data(problem), *questions],
        "resamples": counts,
        "own_notes": own_notes,
    }
    return frame


def _null_hypothesis(test: Method, problem: Problem) -> str:
    """State the null hypothesis. Refuse a built-in test that ignores the estimand or design."""
    if problem.label and not (test.user_code or test.rule.takes_rows):
        raise InputError(
            f"--test {test.name} tests the shape of one column of independent values, not the "
            f"{problem.subject}. To test this estimand, omit --test."
        )
    words = {name: spell(value) for name, value in test.options.items()}
    stated = (
        test.rule.facts.null_hypothesis
        or f"the one that your function {test.name} tests, on $subject"
    )
    return Template(stated).safe_substitute(words, subject=problem.subject)


def document(frame: pd.DataFrame) -> Document:
    rows, notes = [], []
    for (test, statistic, p, _, null), count, note in zip(
        frame.values, frame.attrs["resamples"], frame.attrs["own_notes"], strict=True
    ):
        text = with_error(p, mcse(p, count)) if count else significant(p)
        rows.append([test, significant(statistic, 6), text, f"{count:,}" if count else "-"])
        notes.append(f"Null hypothesis of {test}: {null}." + (f" Note: {note}." if note else ""))
    notes += frame.attrs["notes"]
    if any(frame.attrs["resamples"]):
        notes.append("± is the Monte Carlo error due to the finite number of resamples.")
    table = Table("P-values", ["test", "statistic", "p-value", "resamples"], rows, notes)
    return Document(frame.attrs["title"], [], [table])
