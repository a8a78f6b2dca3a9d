"""What a study is about to do."""

import joblib

from coverlab.report.rounding import counted, truth_text
from coverlab.report.table import Table, as_text
from coverlab.runner.forecast import seconds_on_one_core
from coverlab.runner.progress import duration
from coverlab.spec.plan import CellPlan, Plan


def plan_text(plan: Plan, width: int = 80) -> str:
    study, cores = plan.study, joblib.cpu_count()
    left_out = [
        f"{label} is left out for {cell.target}: {reason}."
        for cell in plan.cells
        for of_kind in cell.left_out.values()
        for label, reason in of_kind.items()
    ]
    expected = [text for kind in study.kinds for text in kind.expectations(plan)]
    remarks = list(filter(None, (cell.cell.estimand.remark for cell in plan.cells)))
    seconds = seconds_on_one_core(plan) / cores
    time = f"Time from an empty store: about {duration(seconds)} on {counted(cores, 'core')}."
    table = Table(
        f"{study.draft.path}: valid, {counted(len(plan.cells), 'cell')}",
        ["population", "n", "estimand", "rows", "true value"],
        [_line(cell) for cell in plan.cells],
        [*dict.fromkeys(plan.notes + left_out + remarks + expected), time],
        text_columns=(0, 2, 4),
    )
    return as_text(table, width) + "\n"


def _line(planned: CellPlan) -> list[str]:
    truth, target = planned.truth, planned.target
    given = " (given)" if truth.source == "given" else ""
    return [
        target.population.label,
        str(planned.cell.n),
        target.estimand.label,
        str(len(planned.rows)),
        truth_text(truth.value, truth.source, truth.error) + given,
    ]
