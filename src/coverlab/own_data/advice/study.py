"""The study that `advise` runs: what it simulates, with how much effort, and its study file.

The effort is scaled so that `advise` takes seconds at any n. The user can edit and run the file.
"""

import os
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from coverlab.core.parts import Part, definition_of
from coverlab.core.samples import Shape
from coverlab.datafiles.dataset import Dataset
from coverlab.errors import InputError, NotApplicableError
from coverlab.estimands.setting import Setting
from coverlab.methods.base import Method
from coverlab.own_data.advice.margins import Margin, is_discrete, looks_normal
from coverlab.own_data.advice.panel import PanelMember, panel_for, used_data
from coverlab.own_data.dependence import is_sorted
from coverlab.own_data.problem import Problem
from coverlab.own_data.recommend import cautions, choice_for
from coverlab.own_data.side_by_side import PILE_UP_WARNING, piles_up, shortlist
from coverlab.populations.data import family_of
from coverlab.runner.forecast import timed_pace
from coverlab.runner.tasks import Task, Work
from coverlab.spec.cells import Cell
from coverlab.spec.draft import Draft
from coverlab.spec.plan import Plan, plan_of
from coverlab.trials.ranks import fewest_for_tails

FEWEST_ROWS = 5
HIGHEST_LEVEL = 0.99
_MOST_RATIO = 100
_MANY_CLUSTERS = 30
# Replications and resamples, from the most to the least.
_STEPS = ((4000, 999), (4000, 399), (2000, 399), (1000, 399), (1000, 199), (500, 199))
_PLAIN_SECONDS = 3  # on one core, for the resamples that most methods share
_METHOD_SECONDS = 6  # for any other method
_LEEWAY = 3  # measured time overrides the operation count if it is this many times the budget
_SMALLEST_REDUCED_N = 200
_MOST_TIMED = 64  # replications
_TABLES = "panel"
_HEADING = """\
# Written by `coverlab advise`, which overwrites this file. To make changes, edit a copy of it in
# the same folder.
# The tables in panel/ represent the populations that are not named distributions.
"""
_NO_FILE = (
    "# To run this study, put the Python functions that you passed in a file under `plugins`.\n"
)


@dataclass(frozen=True)
class Simulation:
    problem: Problem
    data: Dataset  # only the columns that the estimand uses
    panel: list[PanelMember]
    methods: dict[str, Method]  # by label
    usual: str | None  # the method that `interval` recommends
    cautions: list[str]
    is_conclusive: bool  # whether good results on the panel show that a method is reliable

    def setting(self, n: int, member: int = 0) -> Setting:
        population = self.panel[member].population
        return Setting.bind(population, self.problem.estimand_for_used_columns, population.rows(n))

    def estimated_seconds(self, method: Method, n: int, resamples: int) -> float:
        """Return the cost of one replication, from the operation count."""
        setting = self.setting(n)
        numbers = self.data.samples.numbers_each * n // self.problem.n
        # With an expansion, a resample only adds up the sums of its clusters.
        if self.data.clusters and setting.require_estimator().expansion:
            numbers = n * len(self.data.columns) ** 2
        return self.problem.procedure(method, setting, resamples).seconds(setting.estimand, numbers)

    def affords(self, method: Method, n: int, step: tuple[int, int], seconds: float) -> bool:
        """Whether these replications and resamples on the whole panel take at most `seconds`."""
        replications, resamples = step
        each = seconds / (replications * len(self.panel))
        if self.estimated_seconds(method, n, resamples) > each:
            return False
        setting = self.setting(n)
        cell = Cell(0, setting, n)
        work = Work(cell, (self.problem.procedure(method, setting, resamples),))
        task = Task((work,), range(_MOST_TIMED))
        return timed_pace(task, _LEEWAY * each, time.thread_time) <= _LEEWAY * each


def simulation_for(problem: Problem) -> Simulation:
    _check(problem)
    is_maximum, order = problem.target == "maximum", _order_caution(problem)
    if problem.lag and not is_maximum:
        problem = replace(problem, request=replace(problem.request, series=True), question=None)
    is_series = problem.is_series and not is_maximum
    _check_constants(problem, needs_spread=is_maximum or is_series)
    data, choice = used_data(problem), choice_for(problem)
    if not (choice.best or choice.others):  # `advise` still reports the best available method
        small = {"name": "basic", "scheme": {"name": "m_out_of_n", "rate": 1}}
        choice = choice._replace(others=(small if is_maximum else "percentile",))
    usual = choice.label_in(problem)
    doubts = [None if choice.best else choice.why, problem.question]
    doubts += [_series_warning(data) if is_series else _cluster_warning(problem)]
    with np.errstate(all="ignore"):
        (percentile,) = problem.methods(["percentile"])
        trials = percentile.part.bind(problem.setting, 399).trials(problem.trials())
        doubts += [PILE_UP_WARNING if piles_up(problem, trials) else None]
    notes = list(filter(None, [*doubts, *cautions(problem), order]))
    panel = panel_for(problem, data, is_series)
    simulation = Simulation(problem, data, panel, {}, usual, notes, not any(doubts))
    methods = {x.label: x.part for x in shortlist(problem, choice) if _applies(x.part, simulation)}
    if not methods:
        raise InputError(
            "none of the methods given with --method applies to all the simulated populations. "
            "Leave out --method."
        )
    return replace(simulation, methods=methods)


def _check(problem: Problem) -> None:
    data = problem.data
    if min(*data.sizes, data.clusters or FEWEST_ROWS) < FEWEST_ROWS:
        raise InputError(
            f"`advise` needs at least {FEWEST_ROWS} rows in each group and, for clustered data, "
            f"at least {FEWEST_ROWS} clusters."
        )
    if len(data.groups) > 2 or (len(data.groups) == 2 and len(data.columns) > 1):
        raise InputError(
            "`advise` supports only one column, paired columns, or two groups with one column."
        )
    if max(data.sizes) > _MOST_RATIO * min(data.sizes):
        raise InputError(
            f"for `advise`, one group may be at most {_MOST_RATIO} times as large as the other."
        )
    if problem.two_sided > HIGHEST_LEVEL:
        raise InputError(
            f"above a two-sided level of {HIGHEST_LEVEL}, misses are too rare to count in the "
            "simulation. Lower --level."
        )


def _check_constants(problem: Problem, needs_spread: bool) -> None:
    """Refuse constant data. All zeros or all ones are a valid proportion, unless `needs_spread`."""
    constant = [x for x in problem.variables if (np.ptp(x, axis=0) == 0).any()]
    if any(needs_spread or not family_of(x) for x in constant):
        raise InputError(
            "a column or group is constant, so the shape of its population cannot be estimated."
        )


def _applies(method: Method, simulation: Simulation) -> bool:
    try:
        for member in range(len(simulation.panel)):
            method.bind(simulation.setting(simulation.problem.n, member), 1)
    except NotApplicableError:
        return False
    return True


def _order_caution(problem: Problem) -> str | None:
    if problem.lag and problem.target != "maximum":
        return (
            "The rows appear to be serially dependent, so they were treated as a series. If their "
            "order has no meaning, give --independent."
        )
    is_settled = problem.request.independent or problem.request.count is not None
    if not is_settled and any(x.ndim == 1 and is_sorted(x) for x in problem.variables):
        return "The rows are sorted, so serial dependence cannot be checked."
    return None


def _series_warning(data: Dataset) -> str | None:
    """Return a warning if the panel's populations do not resemble this series."""
    if data.samples.shape is Shape.ROWS:
        return (
            "The simulated populations have independent rows, so the simulated miss rates are too "
            "optimistic."
        )
    if any(is_discrete(x) or not looks_normal(x) for x in data.groups):
        return (
            "The data are skewed, heavy-tailed or discrete, but the simulated series are normal "
            "autoregressions, so the true miss rates may be much worse."
        )
    return None


def _cluster_warning(problem: Problem) -> str | None:
    if 0 < problem.data.clusters < _MANY_CLUSTERS and is_discrete(problem.data.groups[0][:, -1]):
        return (
            "The simulation only resamples the few observed clusters, so the true miss rates may "
            "be worse."
        )
    return None


@dataclass(frozen=True)
class Effort:
    n: int  # smaller than the data's n only if the full n would take too long
    replications: int
    resamples: int
    # The reduced replications and resamples of each expensive method.
    reduced: dict[str, tuple[int, int]] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)

    @property
    def is_full(self) -> bool:
        return (self.replications, self.resamples) == _STEPS[0]


def effort_for(simulation: Simulation) -> Effort:
    problem = simulation.problem
    (plain,) = problem.methods(["percentile"])
    least, n = 2 * fewest_for_tails(problem.two_sided) + 1, problem.n
    steps = [(count, max(resamples, least)) for count, resamples in _STEPS]
    while n > _SMALLEST_REDUCED_N and not simulation.affords(
        plain.part, n, steps[-2], _PLAIN_SECONDS
    ):
        n = _round_number_below(n)
    fitting = (x for x in steps if simulation.affords(plain.part, n, x, _PLAIN_SECONDS))
    steps = steps[steps.index(next(fitting, steps[-1])) :]
    plain_seconds = simulation.estimated_seconds(plain.part, n, 99)
    reduced, left_out = {}, []
    for label, method in simulation.methods.items():
        own = next((x for x in steps if simulation.affords(method, n, x, _METHOD_SECONDS)), None)
        is_plain = simulation.estimated_seconds(method, n, 99) <= plain_seconds
        if own is None and not (problem.requested or (is_plain and len(steps) == 1)):
            left_out.append(label)
        elif (own or steps[-1]) != steps[0]:
            reduced[label] = own or steps[-1]
    return Effort(n, *steps[0], reduced, left_out)


def _round_number_below(n: int) -> int:
    """Return the largest of 1, 2, 5, 10, 20, ... that is below n."""
    power = 10 ** (len(str(n - 1)) - 1)
    return int(max(digit * power for digit in (1, 2, 5) if digit * power < n))


def written_study(simulation: Simulation, effort: Effort, path: Path) -> Plan:
    """Write the study file and its tables, and plan it."""
    writer = _Writer(simulation, path.parent)
    study, functions = writer.study(effort), _functions(simulation)
    text = yaml.safe_dump(
        study, sort_keys=False, default_flow_style=None, allow_unicode=True, width=100
    )
    try:
        (path.parent / _TABLES).mkdir(parents=True, exist_ok=True)
        for name, values in writer.tables.items():
            rows = values.reshape(len(values), -1).tolist()
            header = "\t".join(f"x{i + 1}" for i in range(len(rows[0])))
            lines = [header, *("\t".join(map(repr, row)) for row in rows), ""]
            (path.parent / name).write_text("\n".join(lines), encoding="utf-8")
        path.write_text(_HEADING + (_NO_FILE if functions else "") + text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}. Give another --out.") from None
    study["plugins"] = [*study.get("plugins", []), *functions]
    return replace(plan_of(Draft(study, path) if functions else path), has_own_files=True)


def _functions(simulation: Simulation) -> list[Any]:
    return [each for each in simulation.problem.request.plugins if definition_of(each)]


class _Writer:
    def __init__(self, simulation: Simulation, folder: Path) -> None:
        self._simulation, self._problem, self._folder = simulation, simulation.problem, folder
        self.tables: dict[str, Any] = {}

    def study(self, effort: Effort) -> dict[str, Any]:
        problem = self._problem
        files = [each for each in problem.request.plugins if not definition_of(each)]
        folder = self._folder.resolve()
        plugins = [Path(os.path.relpath(Path(x).resolve(), folder)).as_posix() for x in files]
        methods = [k for k in self._simulation.methods if k not in effort.left_out]
        return {
            "title": f"Intervals for the {problem}",
            **({"plugins": plugins} if plugins else {}),
            "population": [self._population(member) for member in self._simulation.panel],
            "n": effort.n,
            "estimand": self._labelled(problem.estimand_for_used_columns, problem.label),
            "methods": [self._method(label, effort) for label in methods],
            "level": problem.request.level,
            **({} if problem.request.side == "two" else {"side": problem.request.side}),
            "replications": effort.replications,
            "resamples": effort.resamples,
            "seed": problem.request.seed,
        }

    def _population(self, member: PanelMember) -> dict[str, Any]:
        entries = [self._margin(each) for each in member.margins]
        entry = self._entry(member.population, of=entries) if len(entries) > 1 else entries[0]
        entry["label"] = member.label
        with np.errstate(all="ignore"):
            if self._simulation.setting(self._problem.n).truth_in(member.population) is None:
                entry["truth"] = {self._problem.label: member.truth}
        return entry

    def _margin(self, margin: Margin) -> dict[str, Any]:
        if margin.table is None:
            entry = self._entry(margin.source)
        else:
            entry = {"name": "data", "file": f"{_TABLES}/{len(self.tables) + 1}.tsv"}
            self.tables[entry["file"]] = margin.table
            if self._problem.data.clusters:
                entry["cluster"] = "x1"
        return self._entry(margin.population, of=entry) if margin.mildest else entry

    def _method(self, label: str, effort: Effort) -> Any:
        method = self._simulation.methods[label]
        if label not in effort.reduced:
            return self._labelled(method, label)
        replications, resamples = effort.reduced[label]
        own = {"resamples": method.resamples or resamples} if method.rule.resampling else {}
        return self._entry(method) | own | {"replications": replications, "label": label}

    def _labelled(self, part: Part, label: str) -> Any:
        entry = self._entry(part)
        return label if entry == {"name": label} else entry | {"label": label}

    def _entry(self, part: Part, of: Any = None) -> dict[str, Any]:
        """Return a part's entry in the study file. `of` is an option already in that form."""
        return self._problem.catalogue.entry_of(part) | ({"of": of} if of else {})
