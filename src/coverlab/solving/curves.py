"""The rows of a study as functions of one factor. Each can be planned at any value of it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from coverlab.errors import CoverlabError, InputError
from coverlab.runner.tracebacks import check_first_block
from coverlab.spec.draft import Draft
from coverlab.spec.entries import Entry, EntryReader
from coverlab.spec.kind import Kind
from coverlab.spec.layouts import part_and_option, unknown_factor, without_options
from coverlab.spec.plan import CellPlan, Plan, RowPlan, plan_cell, row_names
from coverlab.spec.study import GRIDS, entry_options_of
from coverlab.spec.truths import Target

_SAMPLES, _FEW_VALUES = 64, 30  # data with no more distinct values than this are discrete


@dataclass(frozen=True)
class Curve:
    planned: CellPlan
    row: RowPlan
    factor: str
    names: dict[str, Any]  # the row's labels and other factors

    @property
    def entries(self) -> dict[str, Entry[Any]]:
        kind, target = self.row.kind, self.planned.target
        (scored,) = (
            x for own, x in target.study.scored if own is kind and x.label == self.row.label
        )
        return {
            "population": target.population,
            "estimand": target.estimand,
            kind.label_column: scored,
        }

    def at(self, x: float, seed: int, replications: int) -> CellPlan:
        """Plan the row at one value. The plan has no rows if the method does not apply there."""
        base, kind, procedure = self.planned.study, self.row.kind, self.row.procedure
        given = {"n": self.planned.cell.n, "level": procedure.level or base.levels[0]}
        study = replace(
            base,
            draft=Draft(base.draft.data, base.draft.path, base.draft.lines),
            places={"level": (), **base.places},
            sides=[procedure.side or "two"],
            seed=seed,
            replications=replications,
        )
        entries, (part, path) = self.entries, part_and_option(self.factor)
        if path:
            entry = entries[part]
            options = entry_options_of(kind) if part == kind.label_column else []
            varied = _with_value(entry.given, path.split("."), x)
            reader = EntryReader(Draft(None, base.draft.path), base.catalogue)
            read = reader.entry(entry.definition.category, varied, (), *options)
            for _, mistake in reader.draft.mistakes:
                raise InputError(
                    f"at {self.factor} = {x:g}: {mistake.partition(':1: ')[2] or mistake}"
                )
            (entries[part],) = read
        else:
            given[part] = GRIDS[part].read_or_refuse(x, f"--between: {part}")
        study = replace(study, levels=[given["level"]])
        population, estimand, scored = entries.values()
        kind.check(study, scored)
        study.draft.raise_mistakes()
        try:
            return plan_cell(Target(study, population, estimand), int(given["n"]), [(kind, scored)])
        except ValueError as error:
            raise InputError(f"at {self.factor} = {x:g}: {error}") from None

    def takes(self, x: float) -> bool:
        """Whether the row can be computed at a value. An integer option fails at a fraction."""
        try:
            planned = self.at(x, self.planned.study.seed, 1)
            check_first_block(planned.cell, tuple(row.procedure for row in planned.rows))
        except CoverlabError:
            return False
        return True

    @property
    def has_discrete_data(self) -> bool:
        cell = self.planned.cell
        groups = cell.batch(range(min(cell.block, _SAMPLES))).samples.numbers
        values = np.concatenate([np.ravel(group) for group in groups])
        return 0 < np.unique(values).size <= min(_FEW_VALUES, values.size / 4)


def curves_of(plan: Plan, kind: Kind, factor: str) -> list[Curve]:
    """Return a curve for each row that has the factor. Rows that differ only in it share one."""
    pairs = [(cell, x) for cell in plan.cells for x in cell.rows if x.kind.name == kind.name]
    curves = [Curve(cell, row, factor, row_names(cell, row)) for cell, row in pairs]
    known = list(dict.fromkeys(name for curve in curves for name in _numeric_factors(curve)))
    if factor not in known:
        raise unknown_factor("numeric factor", factor, known)
    curves = [curve for curve in curves if factor in _numeric_factors(curve)]
    frame = pd.DataFrame([{factor: None} | curve.names for curve in curves], dtype=object)
    frame = without_options(frame, [factor]).drop(columns=factor).drop_duplicates()
    return [replace(curves[i], names=dict(frame.loc[i].dropna())) for i in frame.index]


def _numeric_factors(curve: Curve) -> Iterator[str]:
    yield from ["n", "level"] if "level" in curve.row.kind.variants else ["n"]
    for part, entry in curve.entries.items():
        for name, option in entry.definition.options.items():
            if option.takes_numbers or type(entry.given.get(name)) in (int, float):
                yield f"{part}.{name}"
        # The options of inner parts, if the study sets them.
        yield from (f"{part}.{k}" for k, x in entry.factors.items() if not isinstance(x, str))


def _with_value(given: Any, path: list[str], value: float) -> Any:
    """Return an entry with the option at the end of a path replaced. Lists count from 1."""
    if not path:
        return value
    step, *rest = path
    if isinstance(given, Mapping):
        return {**given, step: _with_value(given.get(step), rest, value)}
    return [_with_value(x, rest, value) if i == int(step) else x for i, x in enumerate(given, 1)]
