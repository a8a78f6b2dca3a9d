"""`coverlab solve`: a search for each row of a study. The searches are simulated in rounds."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from coverlab.api import run_in_memory
from coverlab.core.argument_types import StudyLike
from coverlab.core.options import Option, Share, as_number, canonical
from coverlab.core.streams import digest
from coverlab.errors import InputError
from coverlab.report.rounding import counted, resolved
from coverlab.report.scores import Line, lines_of
from coverlab.report.table import Table
from coverlab.report.wording import constants_text, title_of, value_text
from coverlab.runner.pool import Pool
from coverlab.runner.progress import Progress
from coverlab.scoring import Z_95, limits_of
from coverlab.solving.curves import Curve, curves_of
from coverlab.solving.search import Point, Search, Solution
from coverlab.spec.draft import Draft, read_draft
from coverlab.spec.entries import is_list
from coverlab.spec.kind import Kind, declared_measures
from coverlab.spec.layouts import check_measures
from coverlab.spec.plan import CellPlan, Plan, plan_of
from coverlab.spec.study import Study, read_argument

_PILOT_SHARE, _FEWEST_IN_PILOT = 10, 200  # a pilot has a tenth of the study's replications
_ROUNDING = 1e-9  # the relative error assumed for a measure that has no Monte Carlo noise


def solve(
    study: StudyLike,
    factor: str,
    measure: str,
    target: float,
    between: Sequence[float],
    *,
    jobs: int | None = None,
    replications: int | None = None,
    seed: int | None = None,
    quiet: bool = False,
) -> pd.DataFrame:
    """Find the value of a factor at which a measure reaches a target.

    A typical use is to find the sample size that gives a test 80% power. There is one solution
    for each method and each combination of the other factors. No file is written.

    Parameters
    ----------
    study : str, Path or dict
        The path of a study file, or a dict with the same keys. The study's own values of
        `factor` are ignored.
    factor : str
        The factor to solve for: "n", "level", or a numeric option such as "population.mean".
    measure : str
        A measure that has a Monte Carlo error, such as "rejection", "coverage" or "width_mean".
    target : float
        The value that the measure should reach.
    between : (float, float)
        The lowest and the highest value of the factor to search.
    jobs : int, optional
        The number of worker processes. The default is one for each core, or the
        `n_jobs` of an active `joblib.parallel_config`.
    replications : int, optional
        The number of replications at each of up to nine values near a solution, in place of
        the study's value. A whole search typically uses 10 to 18 times this number.
    seed : int, optional
        The random seed, in place of the study's value.
    quiet : bool, default False
        If True, print no messages.

    Returns
    -------
    pandas.DataFrame
        A row for each method and combination of the other factors. After their labels come
        `factor`, `measure`, `target`, `solution`, its 95% Monte Carlo limits `solution_low` and
        `solution_high`, `note`, and the total number of `replications`. If a value is NaN,
        `note` gives the reason. An integer factor such as `n` is interpolated, so round its
        solution up.

    Raises
    ------
    InputError
        If the study or an argument is invalid, or the study has a `precision`.

    See Also
    --------
    run : Run a study at fixed values of its factors.

    Examples
    --------
    How many observations does the t test need to detect a mean of 0.5 with 80% power? The
    exact answer is 33.4.

    >>> import coverlab
    >>> study = {"population": {"name": "normal", "mean": 0.5}, "estimand": "mean",
    ...          "methods": "student_t", "null_value": 0, "replications": 2000}
    >>> power = coverlab.solve(study, "n", "rejection", 0.8, (5, 200), jobs=1, quiet=True)
    >>> power[["method", "solution", "solution_low", "solution_high"]].round(1)
          method  solution  solution_low  solution_high
    0  student_t      33.3          32.6           34.0
    """
    low, high = _range(between)
    draft = Draft(study) if isinstance(study, Mapping) else read_draft(Path(study))
    if (
        factor == "n"
        and isinstance(draft.data, Mapping)
        and "n" not in map(canonical, map(str, draft.data))
    ):
        draft.data = {**draft.data, "n": max(math.ceil(low), 2)}
    plan = plan_of(draft, {"replications": replications, "seed": seed})
    if plan.study.precision:
        raise InputError(
            "`solve` does not accept a study with a `precision`. Remove that key, and give "
            "--replications."
        )
    kind = _kind_with(plan.study, measure)
    is_rate = kind.measure(measure).statistic == "rate"
    target = read_argument(Option("target", Share if is_rate else float), target)
    progress = Progress(draft.path.stem if draft.path else "study", quiet)
    for note in plan.notes:
        progress.say(note)
    with plan.entered(), Pool(jobs) as pool:
        curves = curves_of(plan, kind, factor)
        searches = [_search(curve, target, low, high, is_rate) for curve in curves]
        solutions, replications_used = _solutions(plan, curves, searches, measure, pool, progress)
    question = {"factor": factor, "measure": measure, "target": target}
    answers = pd.DataFrame(question | each._asdict() for each in solutions)
    names = pd.DataFrame(curve.names for curve in curves)
    return pd.concat([names, answers.assign(replications=replications_used)], axis=1)


def _range(between: Sequence[float]) -> tuple[float, float]:
    ends = list(map(as_number, between)) if is_list(between) else []
    are_numbers = len(ends) == 2 and all(type(each) in (int, float) for each in ends)
    if not (are_numbers and -math.inf < ends[0] < ends[1] < math.inf):
        raise InputError("--between needs two numbers, the lower one first, as in --between 5 200.")
    return ends[0], ends[1]


def _kind_with(study: Study, measure: str) -> Kind:
    """Return the first kind of result in the study that has the measure, which may be an extra."""
    has_extras = any(kind.takes_extras and x.part.user_functions for kind, x in study.scored)
    extras = [measure] if has_extras and measure not in declared_measures() else []
    kinds = [kind.with_extras(extras) for kind in study.kinds]
    check_measures([measure], kinds)
    reason = f"{measure} has no Monte Carlo error, so its solution would have no limits."
    for kind in (each for each in kinds if measure in each.measure_names):
        if (key := kind.needs.get(measure)) and getattr(study, key) is None:
            reason = f"{measure} needs a `{key}`. Add one to the study."
        elif kind.measure(measure).uses_other_cells:
            reason = f"{measure} depends on other cells, so it cannot be solved for."
        elif f"{measure}_mcse" in kind.columns or measure in kind.optional_measures:
            return kind
    raise InputError(reason)


def _search(curve: Curve, target: float, low: float, high: float, is_rate: bool) -> Search:
    for end in (low, high):  # refuse an invalid range before anything is simulated
        curve.at(end, 0, 1)
    is_whole = low % 1 == high % 1 == 0 and not curve.takes(low + 0.5)
    is_jagged = curve.factor == "n" and is_rate and curve.has_discrete_data
    return Search(title_of(curve.factor), target, low, high, is_whole, is_jagged)


def _solutions(
    plan: Plan,
    curves: list[Curve],
    searches: list[Search],
    measure: str,
    pool: Pool,
    progress: Progress,
) -> tuple[list[Solution], list[int]]:
    """Run all searches together. Return their solutions, and the replications that each used."""
    steps, full = [search.steps() for search in searches], plan.study.replications
    requests = {i: next(each) for i, each in enumerate(steps)}
    solutions, replications_used = [Solution()] * len(curves), [0] * len(curves)
    rounds = [0] * len(curves)
    while requests:
        is_pilot = any(request.is_pilot for request in requests.values())
        count = max(full // _PILOT_SHARE, min(_FEWEST_IN_PILOT, full)) if is_pilot else full
        active = [i for i, request in requests.items() if request.is_pilot == is_pilot]
        wanted = [(i, x) for i in active for x in requests[i].places]
        values = counted(len(wanted), "value")
        progress.say(f"simulating at {values}, with {counted(count, 'replication')} each")
        # Each value has its own seed, because the fit assumes independent points.
        seeds = (
            int(digest(plan.study.seed, rounds[i], float(x)).hex()[:15], 16) for i, x in wanted
        )
        cells = [curves[i].at(x, seed, count) for (i, x), seed in zip(wanted, seeds, strict=True)]
        applied = [(i, x) for (i, x), cell in zip(wanted, cells, strict=True) if cell.rows]
        lines = _scored(replace(plan.study, replications=count), cells, pool)
        if lines and not any(f"{measure}_mcse" in line for line in lines) and not any(rounds):
            raise InputError(f"no method has a value of {measure} with a Monte Carlo error.")
        points: dict[int, list[Point]] = {i: [] for i in active}
        for (i, x), line in zip(applied, lines, strict=True):
            points[i] += _point(x, line, measure, curves[i].row.kind)
            replications_used[i] += curves[i].row.replications(count)
        for i in active:
            rounds[i] += 1
            try:
                requests[i] = steps[i].send(points[i])
            except StopIteration as finished:
                solutions[i] = finished.value
                del requests[i]
    return solutions, replications_used


def _scored(study: Study, cells: list[CellPlan], pool: Pool) -> list[Line]:
    """Return the scores of each cell that has a row."""
    if not (cells := [cell for cell in cells if cell.rows]):
        return []
    results = run_in_memory(Plan(study, cells, 0), pool)
    name = cells[0].rows[0].kind.name
    return [next(iter(lines.get(name, [])), {}) for lines in results._scores.by_cell]


def _point(x: float, line: Line, measure: str, kind: Kind) -> list[Point]:
    """Return the measure and its error, if both exist. A rate of 0 or 1 gets a positive error."""
    value, error = (line.get(name, math.nan) for name in (measure, f"{measure}_mcse"))
    if not math.isfinite(value + error):
        return []
    trials = line["replications"] if kind.measure(measure).statistic == "rate" else 0
    low, high = limits_of([value], [error], [trials])[:, 0]
    return [Point(x, value, max((high - low) / 2 / Z_95, _ROUNDING * (abs(value) or 1)))]


def solution_table(frame: pd.DataFrame) -> Table:
    lines, labels = lines_of(frame), list(frame.columns[: list(frame).index("factor")])
    shown = [name for name in labels if "." not in name and frame[name].nunique() > 1]
    first, factor = lines[0], title_of(lines[0]["factor"])
    shared = {x: first[x] for x in labels if "." not in x and x not in shown}
    rows, notes = [], []
    for line in lines:
        texts = [value_text(name, line[name]) for name in shown]
        numbers = [line[name] for name in ("solution", "solution_low", "solution_high")]
        known = [x for x in numbers if not math.isnan(x)] or [0]
        scale = 10 * (max(known) - min(known)) or abs(known[0])
        rows.append([*texts, *(resolved(x, scale) for x in numbers)])
        if note := line["note"]:
            notes.append(f"{', '.join(texts) or title_of(line['measure']).capitalize()}: {note}.")
    replications_used = counted(frame["replications"].sum(), "replication")
    title = f"Where {title_of(first['measure'])} reaches {first['target']:g}"
    return Table(
        ": ".join(filter(None, [title, constants_text(shared)])),
        [*shown, factor, "lower limit", "upper limit"],
        rows,
        [
            f"The limits are 95% Monte Carlo limits; {replications_used} in all.",
            *notes,
        ],
        text_columns=tuple(range(len(shown))),
    )
