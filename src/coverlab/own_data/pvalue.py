"""`coverlab.pvalue`."""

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
    "The rows look serially dependent, and no test here allows for that. If their order means "
    "nothing, give --independent."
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
    data, estimand, column, by, group, paired, cluster, count, independent
        As for `interval`, like `resamples`, `seed`, `plugins`, `quiet` and `**dialect`.
    tests : str, dict, function or list, optional
        As in a study. By default it is `silverman` for one column, and with an estimand, groups,
        pairs or clusters `wild_restricted`, which tests that the estimand is 0.
    level : float
        Only a test that is calibrated for one level, as `hall_york` is, uses it.

    Returns
    -------
    DataFrame
        A row for each test, with the columns test, statistic, p_value, note and null_hypothesis.

    Examples
    --------
    >>> coverlab.pvalue(([5, 7, 6, 9], [4, 4, 5, 6]), paired=True).null_hypothesis[0]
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
        raise InputError("no test allows for a series. `interval` with --series does.")
    design = (request.estimand, request.by, request.paired, request.cluster)
    default = "silverman" if all(x is None for x in design) else "wild_restricted"
    problem = read_problem(replace(request, methods=request.methods or default))
    if request.level < 0.5:
        raise InputError(f"--level: {LOW_LEVEL}")
    question = _SERIES if problem.lag else problem.question
    questions = list(filter(None, [question, few_clusters(problem)]))
    doubts = " ".join([*questions, *cautions(problem)])
    shared, draws = problem.trials(), sum(problem.data.sizes)
    rows, own_notes, counts = [], [], []
    for entry in problem.asked:
        test = problem.prepared(entry.part, _RESAMPLES, lambda k: k * draws <= _MOST_DRAWS)
        null = _null_hypothesis(test, problem)
        columns = test.apply(test.trials(shared), request.level).columns
        statistic, p_value, note = (columns[name][0] for name in COLUMNS[1:4])
        notes = "; ".join(filter(None, [note, doubts]))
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
    """State what is tested. Refuse a built-in test that would ignore the estimand or the design."""
    if problem.label and not (test.user_code or test.rule.takes_rows):
        raise InputError(
            f"--test {test.name} is about the shape of one column of independent values, and not "
            f"about the {problem.subject}. To test that, leave out --test."
        )
    words = {name: spell(value) for name, value in test.options.items()}
    stated = test.rule.facts.null_hypothesis or f"that of your function {test.name}, on $subject"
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
        notes.append("± is the Monte Carlo error that the resamples leave.")
    table = Table("P-values", ["test", "statistic", "p-value", "resamples"], rows, notes)
    return Document(frame.attrs["title"], [], [table])
