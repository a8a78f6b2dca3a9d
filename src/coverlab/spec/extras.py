"""Checking the extras of users' methods: their names, and that the requested extras exist."""

import functools
import itertools
import warnings

import numpy as np

from coverlab.core.watchdog import Activity, recorded
from coverlab.errors import InputError
from coverlab.methods.result import EXTRA
from coverlab.spec.cells import CELL_COLUMNS, Cell, Procedure
from coverlab.spec.kind import kinds
from coverlab.spec.layouts import check_measures
from coverlab.spec.study import Study
from coverlab.trials.trials import SharedTrials

_SAMPLES_TRIED = 8  # per cell, to see whether a method returns an extra


@functools.cache
def _reserved_names() -> set[str]:
    """Return the columns of the scores and of an export, and the names that layouts use."""
    names = {*CELL_COLUMNS, "rep", "estimate", "among", "partial"}
    names |= {"measure", "value", "mcse", "source", "kind"}
    for kind in kinds():
        names.update([kind.label_column], kind.columns, kind.exported, kind.also_exported)
        names.update(measure.name for measure in kind.measures)
    return names


def check_extra_name(name: str, owner: str) -> None:
    """Reject a name that cannot be used for a new column, or in a file name."""
    if not name.isidentifier() or name.startswith("_"):
        raise InputError(
            f'{owner}: the extra "{name}" needs a name of letters, digits and underscores that '
            "starts with a letter."
        )
    if name.lower() in _reserved_names() or name.lower().endswith("_mcse"):
        raise InputError(
            f'{owner}: the extra "{name}" has the same name as a column of the results, or ends in '
            "_mcse. Rename it."
        )


def check_extras(study: Study, procedures: list[tuple[Cell, Procedure]]) -> None:
    """Run users' methods on the first samples until they have returned all requested extras."""
    has_users = any(kind.takes_extras and x.part.user_functions for kind, x in study.scored)
    if has_users and study.draft.mistakes:  # an invalid entry may be the method with the extra
        return
    given, raised = set[str](), ""
    for number, (cell, procedure) in itertools.product(range(_SAMPLES_TRIED), procedures):
        if given.issuperset(study.extras):
            break
        names, traceback = _trial_run(cell, procedure, range(number, number + 1))
        given.update(names)
        if traceback:
            raised = f"\nIt may be an extra of {procedure.name}, which raised:\n{traceback}"
    known = [kind.with_extras(sorted(given)) for kind in kinds()]
    for name, where in study.asked_measures:
        try:
            if name.removesuffix("_mcse") in study.extras:
                check_measures([name], known)
        except InputError as error:
            study.draft.complain(where, f"{error}{raised}")


def _trial_run(cell: Cell, procedure: Procedure, span: range) -> tuple[list[str], str | None]:
    """Return the names of a procedure's extras, and its traceback if it raises."""
    with (
        recorded(Activity(f"{procedure.name} for {cell.label}", span)),
        warnings.catch_warnings(action="ignore"),  # the run itself counts warnings
        np.errstate(all="ignore"),
    ):
        shared = SharedTrials(cell.batch(span))
        columns, traceback = procedure.compute(shared), procedure.traceback(shared)
    return [name.removeprefix(EXTRA) for name in columns if name.startswith(EXTRA)], traceback
