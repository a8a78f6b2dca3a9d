"""`coverlab.advise`."""

import hashlib
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from coverlab.advice.brief import brief_for
from coverlab.advice.effort import effort_for
from coverlab.advice.result import Advice
from coverlab.advice.simulation import rates_of
from coverlab.advice.studyfile import written_study
from coverlab.advice.verdict import size_needed, verdict_on
from coverlab.analysis.intervals import Line, line_of, sized
from coverlab.analysis.problem import Problem, check_keywords, read_problem
from coverlab.analysis.steps import say
from coverlab.api import run_plan
from coverlab.streams import digest
from coverlab.study.workers import workers_for
from coverlab.trials.trials import SharedTrials


def advise(
    data: Any,
    estimand: Any = None,
    *,
    methods: Any = None,
    column: str | int | Sequence[str | int] | None = None,
    by: Any = None,
    level: float = 0.95,
    resamples: int | None = None,
    seed: int = 0,
    plugins: Any = None,
    independent: bool = False,
    out: str | Path = "results",
    jobs: int | None = None,
    report: bool = True,
    quiet: bool = False,
    **dialect: Any,
) -> Advice:
    """Simulate the methods on populations like your data, and recommend one.

    The arguments are those of `interval`; `resamples` is for the final interval. `independent`
    overrules signs of serial dependence. The study and its results go in a folder within `out`,
    and `jobs` and `report` are as in `run`.
    """
    check_keywords(advise, dialect)
    settings = {"level": level, "resamples": resamples, "seed": seed, "plugins": plugins}
    problem = read_problem(
        data, estimand, methods=methods, column=column, by=by, quiet=quiet, **settings, **dialect
    )
    name = f"{_name(data, problem)}_{_digest(problem, independent)}"
    study = Path(out, name, f"{name}.yaml")
    with workers_for(jobs) as pool:
        brief = brief_for(problem, independent)
        say(
            f"{problem}: sizing {len(brief.methods)} methods on {len(brief.panel)} populations",
            quiet,
        )
        effort = effort_for(brief)
        plan = written_study(brief, effort, study)
        results = run_plan(plan, study.parent, pool, report, quiet)
    rows = results.summary.to_dict("records")
    rates = rates_of({(row["population"], row["method"]): row for row in rows}, problem.level)
    shared, again = SharedTrials(problem.batch()), SharedTrials(problem.batch(repeat=1))

    def apply(label: str) -> Line:
        return line_of(label, sized(problem, brief.methods[label]), problem, shared, again)

    verdict, larger = verdict_on(brief, rates, apply), None
    if brief.can_vouch and not verdict.reliable and effort.n == problem.setting.n:
        say(f"{name}: trying larger samples", quiet)
        larger = size_needed(brief, verdict, effort.n)
    return Advice(brief, effort, verdict, larger, study, results)


def _name(data: Any, problem: Problem) -> str:
    """Name the folder for the file, its column if there is just one, and the estimand."""
    stem = Path(data).stem if isinstance(data, str | os.PathLike) else ""
    columns = problem.data.columns if len(problem.data.columns) == 1 else ()
    words = re.findall(
        r"[^\W_]+", " ".join([stem[:30], *(x[:20] for x in columns), problem.estimand.part.name])
    )
    return "_".join(["advice", *words])


def _digest(problem: Problem, independent: bool) -> str:
    """Tell apart all that would write a different study."""
    methods = problem.asked or [x for x in problem.candidates() if x.part.fingerprint]  # plugins
    data, entries = problem.data, [problem.estimand, *methods]
    numbers = [hashlib.sha256(x.astype("<f8").tobytes()).hexdigest() for x in data.groups]
    parts = [(x.label, x.part.identity, x.part.fingerprint) for x in entries]
    question = parts, problem.level, problem.seed, bool(independent)
    return digest(numbers, data.columns, data.labels, question).hex()[:8]
