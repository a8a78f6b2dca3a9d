"""`coverlab.advise`."""

import hashlib
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from coverlab.api import run_plan
from coverlab.core.streams import digest
from coverlab.own_data.advice.design import design_for, effort_for
from coverlab.own_data.advice.result import Advice
from coverlab.own_data.advice.studyfile import written_study
from coverlab.own_data.advice.verdict import rates_of, size_needed, verdict_on
from coverlab.own_data.planning import read_problem
from coverlab.own_data.problem import Problem
from coverlab.own_data.recommend import choice_for
from coverlab.own_data.request import Request, dialect_of
from coverlab.own_data.side_by_side import Interval, interval_of, shortlist, sized
from coverlab.runner.pool import Pool
from coverlab.runner.progress import say
from coverlab.trials.trials import SharedTrials


def advise(
    data: Any,
    estimand: Any = None,
    *,
    methods: Any = None,
    column: str | int | Sequence[str | int] | None = None,
    by: Any = None,
    group: Sequence[str] | None = None,
    paired: Any = None,
    cluster: Any = None,
    count: Any = None,
    series: bool = False,
    independent: bool = False,
    level: float = 0.95,
    side: str = "two",
    all: bool = False,
    resamples: int | None = None,
    seed: int = 0,
    plugins: Any = None,
    out: str | Path = "results",
    jobs: int | None = None,
    report: bool = True,
    quiet: bool = False,
    **dialect: Any,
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
        dialect=dialect_of(advise, dialect),
    )
    return advice_for(request, Path(out), jobs, report)


def advice_for(request: Request, out: Path, jobs: int | None, report: bool) -> Advice:
    problem, quiet = read_problem(request), request.quiet
    name = f"{_name(problem)}_{_digest(problem)}"
    study = Path(out, name, f"{name}.yaml")
    with Pool(jobs) as pool:
        design = design_for(problem)
        say(
            f"{problem}: sizing {len(design.methods)} methods on {len(design.panel)} populations",
            quiet,
        )
        effort = effort_for(design)
        plan = written_study(design, effort, study)
        results = run_plan(plan, study.parent, pool, report, quiet)
        shared, again = SharedTrials(problem.batch()), SharedTrials(problem.batch(repeat=1))

        def apply(label: str) -> Interval:
            return interval_of(label, sized(problem, design.methods[label]), problem, shared, again)

        verdict, larger = verdict_on(design, rates_of(results), apply), None
        if design.can_vouch and not verdict.reliable and effort.n == design.problem.n:
            say(f"{name}: trying larger samples", quiet)
            larger = size_needed(design, verdict, effort.n, pool)
    return Advice(design, effort, verdict, larger, study, results)


def _name(problem: Problem) -> str:
    """Name the folder for the file, its column if there is just one, and the estimand."""
    data = problem.request.data
    stem = Path(data).stem if isinstance(data, str | os.PathLike) else ""
    columns = problem.data.columns if len(problem.data.columns) == 1 else ()
    words = re.findall(
        r"[^\W_]+", " ".join([stem[:30], *(x[:20] for x in columns), problem.estimand.part.name])
    )
    return "_".join(["advice", *words])


def _digest(problem: Problem) -> str:
    """Tell apart all that would write a different study."""
    methods = shortlist(problem, choice_for(problem))
    data, entries = problem.data, [problem.estimand, *methods]
    numbers = [hashlib.sha256(x.astype("<f8").tobytes()).hexdigest() for x in data.groups]
    parts = [(x.label, x.part.identity, x.part.fingerprint) for x in entries]
    question = (
        parts,
        problem.request.level,
        problem.request.side,
        problem.request.seed,
        problem.is_series,
        problem.lag,
        data.units,
    )
    return digest(numbers, data.columns, data.labels, question).hex()[:8]
