"""A study's grid of cells, each with the rows that apply to it."""

import itertools
import math
import time
import uuid
from collections import defaultdict
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from coverlab.core import caps
from coverlab.core.watchdog import Activity, recorded
from coverlab.errors import InputError, NotApplicableError
from coverlab.estimands.setting import Setting
from coverlab.spec.cells import CELL_COLUMNS, ESTIMATES, Cell, Procedure, Reference, auxiliary_span
from coverlab.spec.draft import Draft, read_draft
from coverlab.spec.entries import Entry
from coverlab.spec.extras import check_extras
from coverlab.spec.kind import Kind, kinds
from coverlab.spec.layouts import unknown_factor
from coverlab.spec.study import Scored, Study, read_study
from coverlab.spec.truths import Target, Truth, check_truth_keys
from coverlab.theory.scale import check_scale
from coverlab.usercode.calling import USER_CODE
from coverlab.usercode.environment import ProcessState

Source = str | Path | Mapping[str, Any]
Wanted = list[tuple[Procedure, range]]


@dataclass(frozen=True)
class RowPlan:
    """A line of a cell's table."""

    kind: Kind
    label: str
    procedure: Procedure
    most_replications: int | None = None  # an expensive method may use fewer than the cell
    factors: Mapping[str, Any] = field(default_factory=dict)
    is_partial: bool = False  # whether a time limit stopped it early

    def replications(self, of_cell: int) -> int:
        return min(self.most_replications or of_cell, of_cell)


@dataclass(frozen=True)
class CellPlan:
    cell: Cell
    target: Target
    truth: Truth
    rows: list[RowPlan] = field(default_factory=list)
    references: dict[str, Reference] = field(default_factory=dict)  # by kind
    left_out: dict[str, dict[str, str]] = field(default_factory=dict)  # kind: label: reason
    extras: frozenset[str] = frozenset()  # the extras that its methods returned, after the run
    # Lets caches distinguish plans, because a file that a plugin reads may change between plans.
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def study(self) -> Study:
        return self.target.study

    @property
    def setting(self) -> Setting:
        return self.cell.setting

    @property
    def factors(self) -> dict[str, Any]:
        return _prefixed("population", self.target.population) | _prefixed(
            "estimand", self.target.estimand
        )

    @property
    def needs_auxiliary(self) -> bool:
        return any(self.references[row.kind.name].get("auxiliary") for row in self.rows)

    def wanted(self, count: int, share: Fraction = Fraction(1)) -> Wanted:
        """Return the work for `count` replications, or for the first `share` of each row."""
        first = math.ceil(count * share)
        wanted = [(ESTIMATES, range(first))]
        if self.needs_auxiliary:
            wanted.append((ESTIMATES, auxiliary_span(first)))
        for row in self.rows:
            wanted.append((row.procedure, range(math.ceil(row.replications(count) * share))))
        return wanted


@dataclass(frozen=True)
class Plan:
    study: Study
    cells: list[CellPlan]
    seconds: float  # the time that planning took
    process_state: ProcessState | None = None  # if the plugins changed it
    has_own_files: bool = False  # whether coverlab itself wrote the study's data files

    def entered(self) -> AbstractContextManager[None]:
        """Restore the process state that the plugins set up when they were loaded."""
        return self.process_state.entered() if self.process_state else nullcontext()

    @property
    def notes(self) -> list[str]:
        """Notes on how the files of `data` populations were read, and what was left out."""
        entries = [] if self.has_own_files else self.study.populations
        return [f"{each.label}: {note}" for each in entries for note in each.part.notes]


def _prefixed(column: str, entry: Entry[Any]) -> dict[str, Any]:
    return {f"{column}.{name}": value for name, value in entry.factors.items()}


def plan_of(source: Source | Draft, overrides: Mapping[str, Any] | None = None) -> Plan:
    """Read and plan a study file or dict, or raise InputError with all of its mistakes."""
    if not isinstance(source, Draft):
        source = Draft(source) if isinstance(source, Mapping) else read_draft(Path(source))
    with USER_CODE:
        before = ProcessState()
        try:
            plan, after = _plan_study(read_study(source, overrides)), ProcessState()
        finally:
            before.restore()
    return plan if after == before else replace(plan, process_state=after)


def _plan_study(study: Study) -> Plan:
    began = time.perf_counter()
    _check_size(study)
    for kind, entry in study.scored:
        kind.check(study, entry)
    for population in study.populations:
        check_truth_keys(study, population)
    cells = []
    for target, n, scored in _cells(study):
        try:
            with recorded(Activity(f"the plan for {target.cell_name(n)}")):
                cells.append(plan_cell(target, n, scored))
        except ValueError as error:
            study.draft.complain(target.population.where, str(error))
    grid = {study.places.get(key, ())[:1] for key in ("population", "n", "estimand", "cells")}
    if not (grid | {()}) & study.draft.faulty:
        check_all_apply(study, cells)
    check_extras(study, [(cell.cell, each) for cell in cells for each in _may_give_extras(cell)])
    study.draft.raise_mistakes()
    _check_layouts(study, cells)
    _check_rank_by(study, cells)
    study.draft.raise_mistakes()
    return Plan(study, cells, time.perf_counter() - began)


def _cells(study: Study) -> list[tuple[Target, int, Scored]]:
    """Return each distinct cell of the grids, with the entries that any grid scores in it."""
    targets: dict[tuple[str, str], Target] = {}
    listed: dict[tuple[tuple[str, str], int], set[tuple[Kind, str]]] = defaultdict(set)
    populations = {each.label: each for each in study.populations}  # shared by all grids
    for grid in study.grids:
        for population in (populations[each.label] for each in grid.populations):
            stand_in = [] if population.part.user_functions else [2]  # used if `n` is invalid
            for n, estimand in itertools.product(grid.sizes or stand_in, grid.estimands):
                labels = population.label, estimand.label
                targets.setdefault(labels, Target(study, population, estimand))
                listed[labels, n].update((kind, entry.label) for kind, entry in grid.scored)
    return [
        (targets[labels], n, [(kind, x) for kind, x in study.scored if (kind, x.label) in own])
        for (labels, n), own in listed.items()
    ]


def planned_replications(study: Study) -> int:
    """Return the number of replications. For a precision, estimate it from the nominal rates."""
    if study.precision is None:
        return study.replications
    tail = (1 - min(study.levels, default=0.95)) / 2
    return min(math.ceil(tail * (1 - tail) / study.precision**2), caps.REPLICATIONS)


def bound_cell(seed: int, setting: Setting, n: int, label: str, as_vector: bool) -> Cell:
    """Adapt a setting to a sample size and to the first samples, or raise NotApplicableError."""
    population = setting.population
    cell = Cell(seed, replace(setting, n=population.rows(n)), n, label)
    if as_vector or setting.estimand.user_functions:
        _, some = next(cell.batch(range(min(cell.block, 16))).split_by_size())
        cell = replace(cell, setting=cell.setting.adapted(some.samples, as_vector))
    if cell.estimand.reads_samples:
        cell.estimand.check(population, cell.setting.sizes[0])
    return cell


def plan_cell(target: Target, n: int, scored: Scored) -> CellPlan:
    """Plan one cell with some of a study's methods, or raise ValueError."""
    study, population = target.study, target.population.part
    population.check_size(n)
    try:
        takes_vectors = any(kind.takes_vectors for kind, _ in scored)
        cell = bound_cell(study.seed, target.setting_at(n), n, target.cell_name(n), takes_vectors)
    except NotApplicableError as reason:
        is_file = population.name == "data" and population.shape not in target.estimand.part.shapes
        fix = " ".join(["", *population.notes, "Choose the columns with `column`."]) * is_file
        raise ValueError(f"{target} is not defined: {reason}.{fix}") from None
    plan = CellPlan(cell, target, _checked_truth(target, cell))
    for kind, entry in scored:
        plan.left_out.setdefault(kind.name, {})
        try:
            if cell.setting.drawn_truth and not kind.takes_drawn_truths:
                raise NotApplicableError(
                    f"`{kind.key}` need one fixed true value, but {target} varies between "
                    "replications"
                )
            if kind.name not in plan.references:
                plan.references[kind.name] = kind.reference(plan)
            procedures, most = kind.procedures(plan, entry), entry.entry_options.get("replications")
            factors = _prefixed(kind.label_column, entry)
            plan.rows.extend(RowPlan(kind, entry.label, each, most, factors) for each in procedures)
        except NotApplicableError as reason:
            plan.left_out[kind.name][entry.label] = str(reason)
    return plan


def _checked_truth(target: Target, cell: Cell) -> Truth:
    """Return a cell's true value, after checking that the cell's numbers have a safe magnitude."""
    if cell.setting.drawn_truth:
        if cell.setting.estimator:
            check_scale(cell.setting, cell.n, lambda: cell.batch(range(1)).truths.mean())
        return Truth(math.nan, "drawn")  # its mean is known after the run
    truth = partial(target.truth, cell.n, planned_replications(target.study))
    if cell.setting.estimator:
        check_scale(cell.setting, cell.n, lambda: truth().value)
    return truth() if cell.estimand.is_scalar else Truth(math.nan, "exact")


def _check_size(study: Study) -> None:
    sizes = {"level": len(study.levels), "side": len(study.sides)}
    each = {kind.name: math.prod(sizes.get(x, 1) for x in kind.variants) for kind in study.kinds}
    rows = sum(len(grid) * each[kind.name] for grid in study.grids for kind, _ in grid.scored)
    if rows > caps.ROWS:
        message = f"the grid has {rows:,} rows, and the limit is {caps.ROWS:,}. Split the study."
        study.draft.complain((), message)
        study.draft.raise_mistakes()


def _may_give_extras(cell: CellPlan) -> list[Procedure]:
    """Return one procedure for each of the user's methods."""
    by_label = {row.label: row.procedure for row in cell.rows if row.kind.takes_extras}
    return [each for each in by_label.values() if each.user_functions]


def _check_layouts(study: Study, cells: list[CellPlan]) -> None:
    """Check the layouts of the requested tables and figures, before any values are computed."""
    for kind, (name, where) in itertools.product(study.kinds, study.asked_measures):
        if (key := kind.needs.get(name)) and getattr(study, key) is None:
            study.draft.complain(where, f"{name} needs a `{key}`. Add one to the study.")
    for layout, where in study.layouts:
        try:
            kind = layout.kind_among(study.kinds)
            rows = ((cell, x) for cell in cells for x in cell.rows if x.kind.name == kind.name)
            frame = pd.DataFrame(itertools.starmap(row_names, rows))
            layout.arrange(kind, frame, [name for name in frame.columns if "." in name])
        except InputError as error:
            study.draft.complain(where, str(error))


def _check_rank_by(study: Study, cells: list[CellPlan]) -> None:
    where, ranked = study.places.get("rank_by", ()), kinds()[0]
    known = list(dict.fromkeys([*CELL_COLUMNS, *(name for x in cells for name in x.factors)]))
    for name in study.rank_by:
        if name not in known:
            study.draft.complain(where, str(unknown_factor("factor", name, known)))
    if study.rank_by and all(kind.name != ranked.name for kind in study.kinds):
        study.draft.complain(
            where, f"only `{ranked.key}` are ranked. Add some, or remove `rank_by`."
        )


def row_names(cell: CellPlan, row: RowPlan) -> dict[str, Any]:
    """Return the labels and factors that a row will have in its table."""
    labels = cell.target.population.label, cell.cell.n, cell.target.estimand.label
    return {
        **dict(zip(CELL_COLUMNS, labels, strict=True)),
        row.kind.label_column: row.label,
        **{name: getattr(row.procedure, name) for name in row.kind.variants},
        **cell.factors,
        **row.factors,
    }


def check_all_apply(study: Study, cells: list[CellPlan]) -> None:
    applied = {(row.kind.name, row.label) for cell in cells for row in cell.rows}
    for kind, entry in study.scored:
        if (kind.name, entry.label) not in applied:
            reasons = (cell.left_out.get(kind.name, {}).get(entry.label) for cell in cells)
            if reason := next(filter(None, reasons), None):
                message = f"{entry.label} applies to no cell: {reason}. Remove or change it."
                study.draft.complain(entry.where, message)
