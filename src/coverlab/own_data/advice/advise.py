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
    "Tail error: the two rates' distances from {tail}, added. Worst: over the panel. "
    "Width: relative to the median method's."
)
_OF_MOMENTS = ("mean", "mean_difference", "exp_mean", "variance", "sd")


class Advice:
    """What `coverlab.advise` returns. Print it to read it."""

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
        """The recommended method, or the least bad one if none is `reliable`."""
        return self._verdict.line.method

    @property
    def reliable(self) -> bool:
        return self._verdict.reliable

    @property
    def estimate(self) -> float:
        return self._simulation.problem.estimate

    @property
    def interval(self) -> tuple[float, float]:
        return self._verdict.line.lower, self._verdict.line.upper

    @property
    def n_simulated(self) -> int:
        """The n of the verdict and the rates. It is below the data's if that is large."""
        return self._effort.n

    @property
    def n_needed(self) -> int | None:
        """Roughly the n at which a method would be reliable, if none is and one was found."""
        return self._larger[0] if self._larger and self._larger[1] else None

    @property
    def expected(self) -> pd.DataFrame:
        """The method's miss rates on each population of the panel."""
        left, right = self._verdict.misses.T
        columns = {"miss_left": left, "miss_right": right, "coverage": 1 - left - right}
        return pd.DataFrame({"population": self._verdict.rates.populations, **columns})

    @property
    def ranking(self) -> pd.DataFrame:
        """Every method that was simulated, the recommended one first."""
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
        line = self._verdict.line
        own = [f"{line.method}: {line.note}."] if line.note else []
        if self.reliable:
            own.append(_limit_of_panel(self._simulation.problem))
        if self._is_scaled:
            own.append(
                f"The verdict and the rates are for {self._size(self.n_simulated)}, since "
                f"{self._simulation.problem.n:,} would take too long. Methods generally do "
                "better at a larger n."
            )
        remarks = remarks_on_data(self._simulation.problem)
        return list(dict.fromkeys([*own, *remarks, *self._simulation.cautions]))

    @property
    def study(self) -> Path:
        return self._study

    @property
    def results(self) -> Results:
        return self._results

    def frame(self) -> pd.DataFrame:
        """Return the advice as one row."""
        (lower, upper), expected = self.interval, self.expected
        row = {"method": self.method, "estimate": self.estimate, "lower": lower, "upper": upper}
        rates = {name: expected[name].mean() for name in ("miss_left", "miss_right")}
        verdict = {"reliable": self.reliable, "n_needed": self.n_needed}
        worst = {"worst_coverage": expected.coverage.min(), "n_simulated": self.n_simulated}
        note = " ".join(self.notes if self.reliable else [self._refusal(), *self.notes])
        result = pd.DataFrame([row | {"note": note} | verdict | rates | worst])
        result.attrs["title"] = self._title()
        return result

    def _document(self) -> Document:
        problem = self._simulation.problem
        tables = [
            Table(self._headline(), [""], [], [self._expectation(), *self.notes]),
            _table(f"{self.method} on the panel", self.expected),
            _table("All methods, the best first", self.ranking),
        ]
        legend = _LEGEND.format(tail=f"{(1 - problem.two_sided) / 2:.4g}")
        return Document(self._title(), [self._effort_text(), f"{SIDES} {legend}"], tables)

    document = _document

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
        reaches = [abs(x - self.estimate) for x in (lower, upper) if math.isfinite(x)]
        scale = min(upper - lower, 2 * max(reaches, default=0)) / 4
        estimate = resolved(self.estimate, scale)
        interval = f"{self.method}: {in_words(self._verdict.line, scale)} (estimate {estimate})."
        return (
            f"Use {interval}" if self.reliable else f"{self._refusal()} The least bad is {interval}"
        )

    def _refusal(self) -> str:
        if not self._simulation.is_conclusive:
            return "None is shown reliable here."
        if self._is_scaled:
            return f"None is shown reliable at {self._size(self.n_simulated)}; yours is larger."
        text = "None is reliable here."
        if self._larger and self._larger[0] > self._effort.n:
            n, enough = self._larger
            size = self._size(round(n, 1 - int(math.log10(n))))
            text += (
                f" Roughly {size} would do on the panel."
                if enough
                else f" Nor are the best at {size}."
            )
        return text

    def _expectation(self) -> str:
        misses, alpha = self._verdict.misses, 1 - self._simulation.problem.request.level
        (left, right), worst = misses.mean(axis=0), 1 - misses.sum(axis=1).max()
        shares = alpha / 2, 1 - MOST_MISSES * alpha, MOST_IN_A_TAIL * alpha
        tail, least, most = (percent(round(each, 8)) for each in shares)
        size = f", at {self._size(self.n_simulated)}," if self._is_scaled else ""
        misses_it = f"On the panel of simulated populations{size} it misses"
        if self._simulation.problem.request.side != "two":
            return (
                f"{misses_it} about {left + right:.1%} of the time, against "
                f"{percent(round(alpha, 8))}. At worst it covers {worst:.1%}. Reliable means at "
                f"least {least} on the whole panel."
            )
        return (
            f"{misses_it} left about {left:.1%} of the time and right {right:.1%}, against "
            f"{tail} each. At worst it covers {worst:.1%}, with {misses.max():.1%} in one tail. "
            f"Reliable means at least {least}, and at most {most} in a tail, on the whole panel."
        )

    def _effort_text(self) -> str:
        effort, problem = self._effort, self._simulation.problem
        tail = (1 - problem.two_sided) / 2
        error = math.sqrt(tail * (1 - tail) / effort.replications)
        parts = [
            f"Simulated {effort.replications:,} samples of n = {effort.n:,} from each population, "
            f"with {effort.resamples:,} resamples; a rate near {tail:.4g} is good to ±{error:.1g}."
        ]
        if self._is_scaled or not effort.is_full:
            parts.append("The effort is scaled down for this n and estimand.")
        if effort.reduced:
            own = (f"{k} ({r:,} samples, {b:,} resamples)" for k, (r, b) in effort.reduced.items())
            parts.append(f"Less for costly methods: {', '.join(own)}.")
        if effort.left_out:
            parts.append(
                f"Too costly to simulate: {', '.join(effort.left_out)}; --method forces one."
            )
        return " ".join(parts)


def _limit_of_panel(problem: Problem) -> str:
    """Say what a verdict of reliable cannot promise. docs/findings/advice.md has the evidence."""
    text = "The verdict is for the panel, and your population may differ."
    if problem.target in _OF_MOMENTS and not problem.is_binary:
        text += (
            " No sample rules out rare, extreme values. On very skewed real data, such as costs, "
            "intervals that were rated as reliable missed far more often than on their panels."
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
    """Simulate the methods on populations like your data, and recommend one.

    Parameters
    ----------
    data, estimand, methods, column, by, group, paired, cluster, count, series, independent
        As for `interval`, like the other arguments. `resamples` is for the final interval.
    out, jobs, report
        As for `run`. The study and its results go in a folder within `out`.

    Returns
    -------
    Advice
        Print it, or read its `method`, `interval`, `reliable` and `expected`.

    Examples
    --------
    >>> coverlab.advise([1, 0], count=[12, 28]).method
    'wilson'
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
    say(f"{problem}: sizing {methods} methods on {populations} populations", quiet)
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
    """Name the folder for the file, its column if there is just one, and the estimand."""
    data = problem.request.data
    stem = Path(data).stem if isinstance(data, str | os.PathLike) else ""
    columns = problem.data.columns if len(problem.data.columns) == 1 else ()
    words = re.findall(
        r"[^\W_]+", " ".join([stem[:30], *(x[:20] for x in columns), problem.estimand.name])
    )
    return "_".join(["advice", *words])


def _digest(problem: Problem) -> str:
    """Tell apart all that would write a different study."""
    methods = shortlist(problem, choice_for(problem))
    data = problem.data
    parts = [(problem.label, problem.estimand), *((x.label, x.part) for x in methods)]
    numbers = [hashlib.sha256(x.astype("<f8").tobytes()).hexdigest() for x in data.groups]
    definitions = [(label, x.identity, x.fingerprint) for label, x in parts]
    request = problem.request
    settings = (request.level, request.side, request.seed)
    question = (definitions, *settings, problem.is_series, problem.lag, data.clusters)
    return digest(numbers, data.columns, data.labels, question).hex()[:8]
