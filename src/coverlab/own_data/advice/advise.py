"""`coverlab.advise`, and the advice that it returns."""

from __future__ import annotations

import hashlib
import math
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from coverlab.api import run_plan
from coverlab.core.argument_types import (
    ColumnOrValues,
    DataLike,
    MissingCodes,
    PartLike,
    PluginLike,
    Side,
)
from coverlab.core.streams import digest
from coverlab.kinds.intervals.tables import SIDES
from coverlab.own_data.advice.study import (
    Effort,
    Simulation,
    effort_for,
    simulation_for,
    written_study,
)
from coverlab.own_data.advice.verdict import (
    MOST_IN_A_TAIL,
    MOST_MISSES,
    Verdict,
    rates_of,
    size_needed,
    verdict_on,
)
from coverlab.own_data.interval import in_words, kind_of
from coverlab.own_data.planning import read_problem
from coverlab.own_data.problem import Problem
from coverlab.own_data.recommend import choice_for, remarks_on_data
from coverlab.own_data.request import Request, dialect_of
from coverlab.own_data.side_by_side import Interval, interval_of, shortlist, timed
from coverlab.report.rounding import percent, resolved
from coverlab.report.table import Document, Table
from coverlab.results import Results
from coverlab.runner.pool import Pool
from coverlab.runner.progress import Progress, say
from coverlab.store.folder import FolderStore

_LEGEND = (
    "Tail error: the sum of the two miss rates' distances from {tail}. Worst: the worst value "
    "among the populations of the panel. Width: divided by the median of the methods' widths."
)
_MOMENT_ESTIMANDS = ("mean", "mean_difference", "exp_mean", "variance", "sd")


class Advice:
    """A recommended interval method for your data, with the evidence for it.

    Do not create this class yourself: `advise` returns it. Print the advice to read it in full.

    The evidence comes from the panel, a set of simulated populations that resemble your data.
    Your real population may differ from all of them.

    Examples
    --------
    >>> import coverlab
    >>> advice = coverlab.advise([1, 0], count=[12, 28], methods=["wald", "wilson"],
    ...                          jobs=1, report=False, quiet=True)
    >>> advice.method, advice.estimate, advice.reliable
    ('wilson', 0.3, True)
    >>> advice.ranking[["method", "worst_coverage"]].round(2)
       method  worst_coverage
    0  wilson            0.94
    1    wald            0.92
    """

    def __init__(
        self,
        simulation: Simulation,
        effort: Effort,
        verdict: Verdict,
        larger: tuple[int, bool] | None,
        study: Path,
        results: Results,
    ) -> None:
        self._simulation, self._effort, self._verdict = simulation, effort, verdict
        self._larger = larger  # the largest n tried, and whether a method is reliable there
        self._study, self._results = study, results

    @property
    def method(self) -> str:
        """The label of the recommended method, or of the best method if none is reliable."""
        return self._verdict.line.method

    @property
    def reliable(self) -> bool:
        """Whether the recommended method is shown to be reliable.

        On every population of the panel, the method's miss rate must be at most twice the nominal
        rate, and neither tail of a two-sided interval may miss more than 2.5 times as often as it
        should. At the 95% level, that means a coverage of at least 90%, and at most 6.25% in each
        tail. The value is also False if the panel is not conclusive for these data, or if the
        interval on these data has a defect. `notes` then gives the reason.
        """
        return self._verdict.reliable

    @property
    def estimate(self) -> float:
        """The estimate on your data."""
        return self._simulation.problem.estimate

    @property
    def interval(self) -> tuple[float, float]:
        """The lower and the upper limit of the recommended method on your data."""
        return float(self._verdict.line.lower), float(self._verdict.line.upper)

    @property
    def n_simulated(self) -> int:
        """The sample size that was simulated, to which the verdict and the rates refer.

        It is smaller than the size of your data if simulating that size would take too long.
        """
        return self._effort.n

    @property
    def n_needed(self) -> int | None:
        """The approximate sample size at which a method becomes reliable, or None.

        The value is None if a method is already reliable, or if no such sample size was found.
        """
        return self._larger[0] if self._larger and self._larger[1] else None

    @property
    def expected(self) -> pd.DataFrame:
        """The error rates of the recommended method, with a row for each population of the panel.

        The columns are `population`, `miss_left`, `miss_right` and `coverage`. Half of the method's
        failures count as misses in each tail.
        """
        left, right = self._verdict.misses.T
        columns = {"miss_left": left, "miss_right": right, "coverage": 1 - left - right}
        return pd.DataFrame({"population": self._verdict.rates.populations, **columns})

    @property
    def ranking(self) -> pd.DataFrame:
        """All simulated methods, with a row for each, starting with the recommended method.

        The columns are `method`, `worst_tail_error`, `worst_coverage` and `relative_width`. The
        tail error here is the sum of the two miss rates' distances from their nominal rates, and
        "worst" is over the panel. Each width is divided by the median of the methods' widths.
        """
        rates = self._verdict.rates
        columns = {
            "method": rates.methods,
            "worst_tail_error": rates.worst_error,
            "worst_coverage": rates.worst_coverage,
            "relative_width": rates.relative_width,
        }
        return pd.DataFrame(columns).iloc[self._verdict.order].reset_index(drop=True)

    @property
    def notes(self) -> list[str]:
        """The assumptions and warnings that apply to the advice, as a list of sentences."""
        line = self._verdict.line
        own = [f"{line.method}: {line.note}."] if line.note else []
        if self.reliable:
            own.append(_panel_caveat(self._simulation.problem))
        if self._is_scaled:
            own.append(
                f"The verdict and the rates are for {self._size(self.n_simulated)}, because "
                f"simulating n = {self._simulation.problem.n:,} would take too long. Methods "
                "generally perform better at a larger n."
            )
        remarks = remarks_on_data(self._simulation.problem)
        return list(dict.fromkeys([*own, *remarks, *self._simulation.cautions]))

    @property
    def study(self) -> Path:
        """The path of the study file that was run. To try other populations, edit a copy."""
        return self._study

    @property
    def results(self) -> Results:
        """The full `Results` of the study on the panel."""
        return self._results

    def frame(self) -> pd.DataFrame:
        """Return the advice as a table with one row.

        Returns
        -------
        pandas.DataFrame
            The columns are `method`, `estimate`, `lower`, `upper`, `note`, `reliable`, `n_needed`,
            `miss_left` and `miss_right` (means over the panel), `worst_coverage` and
            `n_simulated`. `attrs["title"]` describes the question.

        Examples
        --------
        >>> import coverlab
        >>> advice = coverlab.advise([1, 0], count=[12, 28], methods=["wald", "wilson"],
        ...                          jobs=1, report=False, quiet=True)
        >>> advice.frame()[["method", "estimate", "lower", "upper", "reliable"]].round(3)
           method  estimate  lower  upper  reliable
        0  wilson       0.3  0.181  0.454      True
        """
        (lower, upper), expected = self.interval, self.expected
        row = {"method": self.method, "estimate": self.estimate, "lower": lower, "upper": upper}
        rates = {name: expected[name].mean() for name in ("miss_left", "miss_right")}
        verdict = {"reliable": self.reliable, "n_needed": self.n_needed}
        worst = {"worst_coverage": expected.coverage.min(), "n_simulated": self.n_simulated}
        note = " ".join(self.notes if self.reliable else [self._unreliable_text(), *self.notes])
        result = pd.DataFrame([row | {"note": note} | verdict | rates | worst])
        result.attrs["title"] = self._title()
        return result

    def _document(self) -> Document:
        problem = self._simulation.problem
        tables = [
            Table(self._headline(), [""], [], [self._miss_rates_text(), *self.notes]),
            _table(f"{self.method} on the panel", self.expected),
            _table("All methods, from best to worst", self.ranking),
        ]
        legend = _LEGEND.format(tail=f"{(1 - problem.two_sided) / 2:.4g}")
        return Document(self._title(), [self._effort_text(), f"{SIDES} {legend}"], tables)

    def __repr__(self) -> str:
        return self._document().text()

    @property
    def _is_scaled(self) -> bool:
        return self.n_simulated < self._simulation.problem.n

    def _size(self, n: int) -> str:
        data = self._simulation.problem.data
        return f"n = {n:,}" + (
            " clusters" if data.clusters else " in the first group" if data.labels else ""
        )

    def _title(self) -> str:
        problem = self._simulation.problem
        return f"Advice on a {percent(problem.request.level)} {kind_of(problem)} for the {problem}"

    def _headline(self) -> str:
        lower, upper = self.interval
        distances = [abs(x - self.estimate) for x in (lower, upper) if math.isfinite(x)]
        scale = min(upper - lower, 2 * max(distances, default=0)) / 4
        estimate = resolved(self.estimate, scale)
        interval = f"{self.method}: {in_words(self._verdict.line, scale)} (estimate {estimate})."
        return (
            f"Use {interval}"
            if self.reliable
            else f"{self._unreliable_text()} The best available is {interval}"
        )

    def _unreliable_text(self) -> str:
        if not self._simulation.is_conclusive:
            return "No method is shown to be reliable here."
        if self._is_scaled:
            return (
                f"No method is shown to be reliable at {self._size(self.n_simulated)}, but your "
                "sample is larger."
            )
        text = "No method is reliable here."
        if self._larger and self._larger[0] > self._effort.n:
            n, enough = self._larger
            size = self._size(round(n, 1 - int(math.log10(n))))
            text += (
                f" In simulations, a method becomes reliable at roughly {size}."
                if enough
                else f" The best methods are still unreliable at {size}."
            )
        return text

    def _miss_rates_text(self) -> str:
        misses, alpha = self._verdict.misses, 1 - self._simulation.problem.request.level
        (left, right), worst = misses.mean(axis=0), 1 - misses.sum(axis=1).max()
        shares = alpha / 2, 1 - MOST_MISSES * alpha, MOST_IN_A_TAIL * alpha
        tail, least, most = (percent(round(each, 8)) for each in shares)
        size = f", at {self._size(self.n_simulated)}," if self._is_scaled else ""
        opening = f"On the panel of simulated populations{size} this method misses"
        if self._simulation.problem.request.side != "two":
            return (
                f"{opening} about {left + right:.1%} of the time; the nominal rate is "
                f"{percent(round(alpha, 8))}. Its lowest coverage is {worst:.1%}. Reliable means a "
                f"coverage of at least {least} on every population of the panel."
            )
        return (
            f"{opening} left about {left:.1%} of the time and right {right:.1%}; the nominal rate "
            f"is {tail} for each tail. Its lowest coverage is {worst:.1%}, and its highest miss "
            f"rate in one tail is {misses.max():.1%}. Reliable means a coverage of at least "
            f"{least} and a miss rate of at most {most} in each tail, on every population of the "
            "panel."
        )

    def _effort_text(self) -> str:
        effort, problem = self._effort, self._simulation.problem
        tail = (1 - problem.two_sided) / 2
        error = math.sqrt(tail * (1 - tail) / effort.replications)
        parts = [
            f"Simulated {effort.replications:,} samples of n = {effort.n:,} from each population, "
            f"with {effort.resamples:,} resamples. A rate near {tail:.4g} has a Monte Carlo "
            f"error of {error:.1g}."
        ]
        if self._is_scaled or not effort.is_full:
            parts.append("The simulation was reduced to save time for this n and estimand.")
        if effort.reduced:
            own = (f"{k} ({r:,} samples, {b:,} resamples)" for k, (r, b) in effort.reduced.items())
            parts.append(f"Reduced further for slow methods: {', '.join(own)}.")
        if effort.left_out:
            parts.append(
                f"Too slow to simulate: {', '.join(effort.left_out)}. To include such a method, "
                "name it with --method."
            )
        return " ".join(parts)


def _panel_caveat(problem: Problem) -> str:
    """State the limits of a verdict of reliable. The evidence is in docs/findings/advice.md."""
    text = "The verdict applies to the panel, and your population may be different."
    if problem.target in _MOMENT_ESTIMANDS and not problem.is_binary:
        text += (
            " No sample can rule out rare, extreme values. On very skewed real data, such as "
            "costs, intervals that were rated as reliable missed far more often than on their "
            "panels."
        )
    return text


def _table(title: str, frame: pd.DataFrame) -> Table:
    header = [name.replace("relative_", "").replace("_", " ") for name in frame.columns]
    places = [2 if name == "width" else 3 for name in header[1:]]
    rows = []
    for label, *numbers in frame.itertuples(index=False):
        pairs = zip(numbers, places, strict=True)
        rows.append([label, *(f"{x:.{k}f}" if np.isfinite(x) else "inf" for x, k in pairs)])
    return Table(title, header, rows)


def advise(
    data: DataLike,
    estimand: PartLike | None = None,
    *,
    methods: PartLike | Sequence[PartLike] | None = None,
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
    out: str | Path = "results",
    jobs: int | None = None,
    report: bool = True,
    quiet: bool = False,
    separator: str | None = None,
    decimal: Literal[".", ","] | None = None,
    header: int | None = None,
    sheet: str | None = None,
    missing: MissingCodes | None = None,
) -> Advice:
    """Recommend an interval method, by simulation on populations like your data.

    The function builds a panel of populations that resemble the data, runs a study of the
    methods on that panel, and applies the best method to the data. The study file and its
    results are written to a folder within `out`.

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
        The methods to compare, as in a study. The default is the methods that `interval` shows.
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
        If True, compare every applicable method that is fast enough to simulate.
    resamples : int, optional
        The number of resamples for the interval on your data. The default depends on the cost
        of the method, and is at most 99,999. The simulation chooses its own number.
    seed : int, default 0
        The random seed.
    plugins : str, Path, callable or list, optional
        Plugin files, or decorated functions, that define your own estimands and methods.
    out : str or Path, default "results"
        The folder within which the study gets a folder of its own.
    jobs : int, optional
        The number of worker processes. The default is one for each core, or the
        `n_jobs` of an active `joblib.parallel_config`.
    report : bool, default True
        If True, write the figures and `report.html` as well as the tables.
    quiet : bool, default False
        If True, print no messages and no progress bar.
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
    Advice
        The recommended method, its interval, and whether it is reliable on the panel. Print
        the advice to read it in full.

    Raises
    ------
    InputError
        If the data cannot be read, or the estimand or the methods do not apply to them.

    See Also
    --------
    interval : Compute intervals without a simulation.

    Examples
    --------
    Which interval suits a proportion with 12 successes and 28 failures?

    >>> import coverlab
    >>> advice = coverlab.advise([1, 0], count=[12, 28], methods=["wald", "wilson"],
    ...                          jobs=1, report=False, quiet=True)
    >>> advice.method, advice.reliable
    ('wilson', True)
    >>> [round(limit, 3) for limit in advice.interval]
    [0.181, 0.454]
    """
    request = Request(
        data,
        estimand,
        methods=methods,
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
    with Pool(jobs) as pool:
        return advice_for(request, Path(out), pool, report)


def advice_for(request: Request, out: Path, pool: Pool, report: bool) -> Advice:
    problem, quiet = read_problem(request), request.quiet
    name = f"{_name(problem)}_{_digest(problem)}"
    study = Path(out, name, f"{name}.yaml")
    simulation = simulation_for(problem)
    methods, populations = len(simulation.methods), len(simulation.panel)
    say(f"{problem}: planning {methods} methods on {populations} populations", quiet)
    effort = effort_for(simulation)
    plan = written_study(simulation, effort, study)
    results = run_plan(
        plan, FolderStore(study.parent), pool, report, Progress(study.parent.name, quiet)
    )

    shared, again = problem.trials(), problem.trials(repeat=1)

    def apply(label: str) -> Interval:
        method = timed(problem, simulation.methods[label])
        return interval_of(label, method, problem, shared, again)

    verdict, larger = verdict_on(simulation, rates_of(results), apply), None
    if simulation.is_conclusive and not verdict.reliable and effort.n == simulation.problem.n:
        say(f"{name}: trying larger samples", quiet)
        larger = size_needed(simulation, verdict, effort.n, pool)
    return Advice(simulation, effort, verdict, larger, study, results)


def _name(problem: Problem) -> str:
    """Name the folder after the file, the column (if there is only one) and the estimand."""
    data = problem.request.data
    stem = Path(data).stem if isinstance(data, str | os.PathLike) else ""
    columns = problem.data.columns if len(problem.data.columns) == 1 else ()
    words = re.findall(
        r"[^\W_]+", " ".join([stem[:30], *(x[:20] for x in columns), problem.estimand.name])
    )
    return "_".join(["advice", *words])


def _digest(problem: Problem) -> str:
    """Return a digest of every input that changes the study file."""
    methods = shortlist(problem, choice_for(problem))
    data = problem.data
    parts = [(problem.label, problem.estimand), *((x.label, x.part) for x in methods)]
    numbers = [hashlib.sha256(x.astype("<f8").tobytes()).hexdigest() for x in data.groups]
    definitions = [(label, x.identity, x.fingerprint) for label, x in parts]
    request = problem.request
    settings = (request.level, request.side, request.seed)
    question = (definitions, *settings, problem.is_series, problem.lag, data.clusters)
    return digest(numbers, data.columns, data.labels, question).hex()[:8]
